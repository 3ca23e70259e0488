//! Reads the operator's package managers' settings, and splits them: credentials for the proxy, the rest for the run.

mod cargo;
mod go;
mod netrc;
mod npm;
mod python;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use hyper::header::HeaderValue;
use mergegate_core::text::decode;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::aliases::Aliases;
use crate::defaults::Manager;
use crate::registry::{Kind, Registry, basic, without_secrets};
use crate::tls::CERTIFICATE_VARIABLES;

/// A setting with one of these in its name is a secret, or is the proxy's business.
const WITHHELD: &[&str] = &[
    "auth",
    "cafile",
    "cert",
    "credential",
    "key",
    "otp",
    "pass",
    "proxy",
    "publish",
    "secret",
    "token",
    "user",
    "variables",
];

/// A settings file for a run's home.
pub struct HomeFile {
    pub path: &'static str,
    pub text: String,
    /// Whether later jobs need it, to find what was installed.
    pub stays: bool,
}

#[derive(Default)]
pub(crate) struct Operator {
    variables: BTreeMap<String, String>,
    home: PathBuf,
}

#[derive(Default)]
pub(crate) struct Settings {
    operator: Operator,
    pub(crate) registries: Vec<Registry>,
    /// The package managers that are set to no other registry than their own.
    pub(crate) on_defaults: Vec<Manager>,
    pub(crate) aliases: Aliases,
    pub(crate) http_proxy: Option<String>,
    pub(crate) https_proxy: Option<String>,
    pub(crate) no_proxy: String,
    pub(crate) certificates: Vec<PathBuf>,
    /// For the run.
    pub(crate) env: Vec<(String, String)>,
    pub(crate) home_files: Vec<HomeFile>,
    /// Those that were read.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) secrets: Vec<String>,
    /// They name no path and no value, since they can reach a check.
    pub(crate) problems: Vec<String>,
}

impl Operator {
    pub(crate) fn of_this_process() -> Self {
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self { variables: variables.collect(), home: env::home_dir().unwrap_or_else(|| "/".into()) }
    }

    /// By its name in upper or in lower case. An empty one is not set.
    fn variable(&self, name: &str) -> Option<String> {
        let spellings = [name.to_owned(), name.to_lowercase()];
        spellings.iter().filter_map(|name| self.variables.get(name)).find(|value| !value.is_empty()).cloned()
    }

    fn path(&self, variable: &str, in_home: &str) -> PathBuf {
        self.variable(variable).map_or_else(|| self.home.join(in_home), PathBuf::from)
    }

    fn config_folder(&self) -> PathBuf {
        self.path("XDG_CONFIG_HOME", ".config")
    }
}

impl Settings {
    pub(crate) fn read(operator: Operator, further_registries: &[String]) -> Self {
        let proxy = |name| operator.variable(name).or_else(|| operator.variable("ALL_PROXY"));
        let certificates = CERTIFICATE_VARIABLES.iter().filter_map(|name| operator.variable(name));
        let mut settings = Self {
            http_proxy: proxy("HTTP_PROXY"),
            https_proxy: proxy("HTTPS_PROXY"),
            no_proxy: operator.variable("NO_PROXY").unwrap_or_default(),
            certificates: certificates.map(PathBuf::from).collect(),
            operator,
            ..Self::default()
        };
        settings.read_npm();
        settings.read_pip();
        settings.read_uv();
        settings.read_cargo();
        settings.read_go();
        for url in further_registries {
            let known = settings.registries.len();
            settings.admit(url, Kind::Other, None);
            if settings.registries.len() == known {
                settings.problems.push(
                    "MERGEGATE_SETUP_REGISTRIES must hold URLs that start with https:// or http://".into(),
                );
            }
        }
        settings.read_netrc();
        settings
    }

    fn read_file(&mut self, path: &Path) -> Option<String> {
        let bytes = path.is_file().then(|| fs::read(path))?.ok()?;
        self.files.push(path.into());
        Some(decode(&bytes).into())
    }

    fn read_toml(&mut self, path: &Path, name: &str) -> toml::Table {
        // The parser's own message quotes the line, which may hold a secret.
        self.read_file(path).unwrap_or_default().parse().unwrap_or_else(|_| {
            self.problems.push(format!("the operator's {name} is not valid TOML"));
            toml::Table::new()
        })
    }

    fn add_home_file(&mut self, path: &'static str, text: String, stays: bool) {
        if !text.trim().is_empty() {
            self.home_files.push(HomeFile { path, text, stays });
        }
    }

    /// A package manager's own proxy counts where the environment names none.
    fn add_proxy(&mut self, url: &str) {
        if !["", "false", "null"].contains(&url) {
            self.http_proxy.get_or_insert_with(|| url.into());
            self.https_proxy.get_or_insert_with(|| url.into());
        }
    }

    fn add_certificates(&mut self, file: &str) {
        self.certificates
            .push(file.strip_prefix("~/").map_or_else(|| file.into(), |file| self.operator.home.join(file)));
    }

    /// Gives the run a variable, without the credentials in its URLs.
    fn pass_on(&mut self, name: &str, kind: Kind) {
        if let Some(value) = self.operator.variable(name) {
            let value = self.admit_all(&value, kind);
            self.env.push((name.into(), value));
        }
    }

    fn admit_all(&mut self, words: &str, kind: Kind) -> String {
        words.split_whitespace().map(|word| self.admit(word, kind, None)).collect::<Vec<_>>().join(" ")
    }

    /// Takes the URL in `word`, such as `name=https://…`, for a registry. Returns what a run may see of the word.
    fn admit(&mut self, word: &str, kind: Kind, credential: Option<HeaderValue>) -> String {
        let Some((before, _)) = word.split_once("://") else { return word.into() };
        let lower = before.to_ascii_lowercase();
        let Some(start) = lower.strip_suffix("https").or(lower.strip_suffix("http")).map(str::len) else {
            let has_password = Url::parse(word).map_or(word.contains('@'), |url| url.password().is_some());
            return if has_password { String::new() } else { word.into() };
        };
        let Ok(url) = Url::parse(&word[start..]) else {
            self.problems.push("a registry in the operator's settings has a URL that is not valid".into());
            return String::new();
        };
        let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let (user, password) = (decoded(url.username()), decoded(url.password().unwrap_or_default()));
        let own = (!user.is_empty() || !password.is_empty()).then(|| self.login(&user, &password)).flatten();
        self.registries.push(Registry::new(&url, kind, own.or(credential)));
        match without_secrets(&url) {
            plain if plain == url => word.into(),
            plain => format!("{}{plain}", &word[..start]),
        }
    }

    fn login(&mut self, user: &str, password: &str) -> Option<HeaderValue> {
        // With no password, the user is a token.
        self.secrets.push(if password.is_empty() { user } else { password }.into());
        self.credential(&basic(user, password))
    }

    /// From the value of `Authorization`.
    fn credential(&mut self, value: &str) -> Option<HeaderValue> {
        self.secrets.extend(value.split_whitespace().last().map(String::from));
        let mut credential = HeaderValue::from_str(value.trim()).ok()?;
        credential.set_sensitive(true);
        Some(credential)
    }
}

fn is_withheld(name: &str) -> bool {
    let name = name.to_lowercase();
    WITHHELD.iter().any(|part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)], files: &[(&str, &str)]) -> Settings {
        let home = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::create_dir_all(home.path().join(name).parent().unwrap()).unwrap();
            fs::write(home.path().join(name), text).unwrap();
        }
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Settings::read(Operator { variables, home: home.path().into() }, &[])
    }

    #[test]
    fn every_form_of_a_credential_goes_to_the_proxy_and_none_to_the_run() {
        let npmrc = "registry=https://a.example/npm\n_auth=SECRET1\n@token:registry=\"https://b.example/\"\n\
                     //b.example/:_authToken=${FROM_ENV}\n//c.example/x/:username=u\n//c.example/x/:_password=U0VDUkVUMw==\n\
                     licence=SECRET\nfund=false\nproxy=http://u:SECRET@proxy.example";
        let pip = "[global]\nextra-index-url =\n  https://u:SECRET4@d.example/simple\n  https://e.example/p/simple?t=SECRET";
        let uv = "[[index]]\nname = 'my-f'\nurl = 'https://f.example/simple'\nauthenticate = 'always'";
        let cargo = "[registries.g-proxy]\nindex = 'sparse+https://g.example/i/'\n[env]\nA = 'SECRET'";
        let settings = read(
            &[
                ("FROM_ENV", "SECRET2"),
                ("UV_INDEX_MY_F_PASSWORD", "SECRET6"),
                ("GOPROXY", "https://SECRET8@h.example|off"),
            ],
            &[
                (".npmrc", npmrc),
                (".config/pip/pip.conf", pip),
                (
                    ".netrc",
                    "machine other.example login u password SECRET\nmachine e.example\n login u\n password SECRET5",
                ),
                (".config/uv/uv.toml", uv),
                (".cargo/config.toml", cargo),
                (
                    ".cargo/credentials.toml",
                    "[registry]\ntoken = 'SECRET'\n[registries.g-proxy]\ntoken = 'SECRET7'",
                ),
            ],
        );
        let credential =
            |it: &Registry| Some((it.url.to_string(), it.credential.as_ref()?.to_str().ok()?.to_owned()));
        let found: BTreeMap<_, _> = settings.registries.iter().filter_map(credential).collect();
        let expected = [
            ("https://a.example/npm/", "Basic SECRET1".into()),
            ("https://b.example/", "Bearer SECRET2".into()),
            ("https://c.example/x/", basic("u", "SECRET3")),
            ("https://d.example/", basic("u", "SECRET4")),
            ("https://e.example/p/", basic("u", "SECRET5")),
            ("https://f.example/", basic("", "SECRET6")),
            ("https://g.example/i/", "SECRET7".into()),
            ("https://h.example/", basic("SECRET8", "")),
        ];
        assert_eq!(found, expected.map(|(url, credential)| (url.to_owned(), credential)).into());

        let files = settings.home_files.iter().map(|file| file.text.as_str());
        let shown: String = files.chain(settings.env.iter().map(|(_, value)| value.as_str())).collect();
        assert!(!shown.contains("SECRET") && !shown.contains("U0VD"), "{shown}");
        for part in [
            "fund=false",
            "@token:registry=https://b",
            "https://d.example/simple",
            "g-proxy",
            "h.example/|off",
        ] {
            assert!(shown.contains(part), "{part} in {shown}");
        }
        assert_eq!(settings.https_proxy.unwrap(), "http://u:SECRET@proxy.example");
    }

    #[test]
    fn a_setting_that_cannot_be_read_is_named_and_not_quoted() {
        let settings = read(
            &[("PIP_INDEX_URL", "https://u:SE/CRET@a.example")],
            &[(".cargo/config.toml", "token = SECRET")],
        );
        assert_eq!(settings.problems.len(), 2);
        assert!(!format!("{:?} {:?}", settings.problems, settings.env).contains("CRET"));
    }
}
