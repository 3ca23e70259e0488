//! The settings of cargo.

use std::collections::BTreeMap;

use toml::{Table, Value};

use super::Settings;
use crate::defaults::Manager;
use crate::registry::Kind;

/// cargo asks a registry that demands a token for nothing until it has one. The proxy replaces it.
const PLACEHOLDER: &str = "held-by-the-proxy";
const SHOWN: &[(&str, &[&str])] = &[
    ("http", &["timeout", "low-speed-limit"]),
    ("net", &["retry", "git-fetch-with-cli", "offline"]),
    ("registry", &["default"]),
    ("resolver", &["incompatible-rust-versions"]),
];
const SOURCE_KEYS: &[&str] =
    &["replace-with", "registry", "local-registry", "directory", "git", "branch", "tag", "rev"];

impl Settings {
    pub(super) fn read_cargo(&mut self) {
        let home = self.operator.path("CARGO_HOME", ".cargo");
        let [config, credentials] = ["config", "credentials"].map(|name| {
            let file = if home.join(name).is_file() { name.to_owned() } else { format!("{name}.toml") };
            self.read_toml(&home.join(file), &format!("cargo {name} file"))
        });
        let http = |key: &str| Some(config.get("http")?.get(key)?.as_str()?.to_owned());
        self.add_proxy(&self.operator.variable("CARGO_HTTP_PROXY").or(http("proxy")).unwrap_or_default());
        http("cainfo").inspect(|file| self.add_certificates(file));
        self.pass_on("CARGO_HTTP_TIMEOUT", Kind::Other);

        let section =
            |(name, keys): &(&str, &[&str])| (name.to_string(), only(config.get(*name), keys).into());
        let mut shown: Table = SHOWN.iter().map(section).collect();
        let mut sources = Table::new();
        for (name, source) in entries(&config, "source") {
            let mut source = only(Some(source), SOURCE_KEYS);
            for (_, value) in &mut source {
                if let Value::String(text) = value {
                    *text = self.admit(text, kind_of(text), None);
                }
            }
            sources.insert(name.clone(), source.into());
        }
        let is_replaced = sources.get("crates-io").is_some_and(|source| source.get("replace-with").is_some());
        self.on_defaults.extend((!is_replaced).then_some(Manager::Cargo));
        shown.insert("source".into(), sources.into());
        shown.insert("registries".into(), self.cargo_registries(&config, &credentials).into());
        shown.retain(|_, table| table.as_table().is_some_and(|table| !table.is_empty()));
        // cargo finds a downloaded crate again by its registry's URL.
        self.add_home_file(".cargo/config.toml", shown.to_string(), true);
    }

    /// The table `registries`, with only their indexes.
    fn cargo_registries(&mut self, config: &Table, credentials: &Table) -> Table {
        let index = |(name, registry): (&String, &Value)| {
            Some((name.clone(), registry.get("index")?.as_str()?.to_owned()))
        };
        let mut indexes: BTreeMap<String, String> = entries(config, "registries").filter_map(index).collect();
        for (variable, index) in &self.operator.variables {
            if let Some(name) =
                variable.strip_prefix("CARGO_REGISTRIES_").and_then(|rest| rest.strip_suffix("_INDEX"))
            {
                // A variable's name cannot tell the two apart.
                let name = name.to_lowercase();
                indexes.extend([name.replace('_', "-"), name].map(|name| (name, index.clone())));
            }
        }
        let mut shown = Table::new();
        for (name, index) in indexes {
            let variable = format!("CARGO_REGISTRIES_{}", name.to_uppercase().replace('-', "_"));
            let token =
                |file: &Table| Some(file.get("registries")?.get(&name)?.get("token")?.as_str()?.to_owned());
            let token =
                self.operator.variable(&format!("{variable}_TOKEN")).or(token(credentials)).or(token(config));
            let credential = token.and_then(|token| self.credential(&token));
            let mut registry = Table::new();
            if credential.is_some() {
                registry.insert("token".into(), PLACEHOLDER.into());
                registry.insert("credential-provider".into(), "cargo:token".into());
            }
            registry.insert("index".into(), self.admit(&index, kind_of(&index), credential).into());
            shown.insert(name, registry.into());
        }
        shown
    }
}

fn kind_of(index: &str) -> Kind {
    if index.starts_with("sparse+") { Kind::Cargo } else { Kind::Other }
}

fn entries<'a>(config: &'a Table, name: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    config.get(name).and_then(Value::as_table).into_iter().flatten()
}

fn only(table: Option<&Value>, keys: &[&str]) -> Table {
    keys.iter().filter_map(|key| Some(((*key).to_owned(), table?.get(key)?.clone()))).collect()
}
