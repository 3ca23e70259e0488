//! The settings of npm, which pnpm and Yarn share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::HeaderValue;
use url::Url;

use super::go::is_loopback;
use super::{Settings, is_withheld};
use crate::defaults::Manager;
use crate::registry::{Kind, Registry};

type Config = BTreeMap<String, String>;

impl Settings {
    pub(super) fn read_npm(&mut self) {
        let config = self.npm_config();
        let mut shown = String::new();
        for (key, value) in &config {
            let is_registry = key == "registry" || key.ends_with(":registry");
            match key.as_str() {
                "cafile" => self.add_certificates(value),
                "https-proxy" | "proxy" => self.add_proxy(value),
                _ if is_registry || (!key.starts_with("//") && !is_withheld(key) && is_plain(value)) => {
                    let credential = (key == "registry").then(|| self.npm_credential(&config, "")).flatten();
                    shown += &format!("{key}={}\n", self.admit(value, Kind::Npm, credential));
                }
                _ => {}
            }
        }
        self.add_home_file(".npmrc", shown, false);
        self.pass_on("NPM_CONFIG_REGISTRY", Kind::Npm);
        for (registry, token) in [
            ("COREPACK_NPM_REGISTRY", "COREPACK_NPM_TOKEN"),
            ("YARN_NPM_REGISTRY_SERVER", "YARN_NPM_AUTH_TOKEN"),
        ] {
            let Some(url) = self.operator.variable(registry) else { continue };
            let credential =
                self.operator.variable(token).and_then(|token| self.credential(&format!("Bearer {token}")));
            let url = self.admit(&url, Kind::Npm, credential);
            self.env.push((registry.into(), url));
        }
        for place in config.keys().filter_map(|key| Some(key.strip_prefix("//")?.rsplit_once(':')?.0)) {
            self.add_npm_credential(&config, place);
        }
        self.on_defaults.extend((!config.contains_key("registry")).then_some(Manager::Npm));
    }

    /// `place` has no scheme. Plain HTTP gets the credential only where the operator chose it, or on loopback.
    fn add_npm_credential(&mut self, config: &Config, place: &str) {
        let Some(credential) = self.npm_credential(config, &format!("//{place}:")) else { return };
        let mut urls: Vec<Url> =
            ["http", "https"].iter().flat_map(|scheme| Url::parse(&format!("{scheme}://{place}"))).collect();
        let is_known = |url: &Url| self.registries.iter().any(|known| known.has_origin_of(url));
        if urls.iter().any(is_known) {
            urls.retain(is_known);
        } else {
            urls.retain(|url| url.scheme() == "https" || is_loopback(url));
        }
        self.registries
            .extend(urls.iter().map(|url| Registry::new(url, Kind::Npm, Some(credential.clone()))));
    }

    fn npm_credential(&mut self, config: &Config, prefix: &str) -> Option<HeaderValue> {
        let get = |key: &str| config.get(&format!("{prefix}{key}")).filter(|value| !value.is_empty());
        if let Some(token) = get("_authToken") {
            self.credential(&format!("Bearer {token}"))
        } else if let Some(login) = get("_auth") {
            self.credential(&format!("Basic {login}"))
        } else {
            self.secrets.extend(get("_password").cloned());
            let password = STANDARD.decode(get("_password")?).ok()?;
            self.login(get("username")?, &String::from_utf8_lossy(&password))
        }
    }

    /// The global files, then the user's, then the variables that are about the network.
    fn npm_config(&mut self) -> Config {
        let operator = &self.operator;
        let path = operator.variable("PATH").unwrap_or_default();
        let node = env::split_paths(&path).find_map(|folder| fs::canonicalize(folder.join("node")).ok());
        let files = [
            Some(PathBuf::from("/etc/npmrc")),
            node.and_then(|node| Some(node.parent()?.with_file_name("etc/npmrc"))),
            operator.variable("NPM_CONFIG_GLOBALCONFIG").map(PathBuf::from),
            Some(operator.config_folder().join("pnpm/rc")),
            Some(operator.path("NPM_CONFIG_USERCONFIG", ".npmrc")),
        ];
        let mut config = Config::new();
        for file in files.into_iter().flatten() {
            let text = self.read_file(&file).unwrap_or_default();
            let lines = text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']));
            for (key, value) in lines.filter_map(|line| line.split_once('=')) {
                let value =
                    value.split(" #").next().and_then(|value| value.split(" ;").next()).unwrap_or(value);
                let [key, value] =
                    [key, value].map(|text| self.expanded(text.trim().trim_matches(['"', '\''])));
                config.insert(key, value);
            }
        }
        for (name, value) in self.operator.variables.iter().filter(|(_, value)| !value.is_empty()) {
            let ours =
                name.split_at_checked(11).filter(|(start, _)| start.eq_ignore_ascii_case("npm_config_"));
            let Some((_, key)) = ours else { continue };
            let plain = key.to_lowercase().replace('_', "-");
            if key.starts_with("//") || key.starts_with("_auth") {
                config.insert(key.into(), value.clone());
            } else if ["registry", "proxy", "cafile"].iter().any(|end| plain.ends_with(end))
                && plain != "noproxy"
            {
                config.insert(if key.starts_with('@') { key.into() } else { plain }, value.clone());
            }
        }
        config
    }

    /// With each `${NAME}` replaced.
    fn expanded(&self, text: &str) -> String {
        let mut parts = text.split("${");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |done, part| {
            let (name, rest) = part.split_once('}').unwrap_or(("", part));
            done + self.operator.variables.get(name.trim_end_matches('?')).map_or("", String::as_str) + rest
        })
    }
}

/// Any package can have keys of its own here, so a value is shown only if it cannot be a token.
fn is_plain(value: &str) -> bool {
    let is_word = value.len() <= 12 && value.chars().all(|c| c.is_ascii_lowercase() || "-^~*".contains(c));
    is_word
        || value.parse::<u32>().is_ok()
        || ["/", "http://", "https://"].iter().any(|start| value.starts_with(start))
}
