//! The settings of pip and of uv.

use std::collections::BTreeMap;
use std::path::PathBuf;

use toml::{Table, Value};

use super::{Settings, is_withheld};
use crate::defaults::Manager;
use crate::registry::Kind;

const PIP_VARIABLES: &[&str] =
    &["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_DEFAULT_TIMEOUT"];
const UV_INDEX_VARIABLES: &[&str] = &["UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL"];

impl Settings {
    pub(super) fn read_pip(&mut self) {
        let operator = &self.operator;
        let mut files: Vec<PathBuf> = vec!["/etc/xdg/pip/pip.conf".into(), "/etc/pip.conf".into()];
        files.extend([operator.home.join(".pip/pip.conf"), operator.config_folder().join("pip/pip.conf")]);
        files.extend(operator.variable("PIP_CONFIG_FILE").map(PathBuf::from));
        let mut is_set = operator.variable("PIP_INDEX_URL").is_some();
        if let Some(proxy) = operator.variable("PIP_PROXY") {
            self.add_proxy(&proxy);
        }
        let mut sections = Sections::new();
        files.iter().for_each(|file| read_ini(&self.read_file(file).unwrap_or_default(), &mut sections));

        let mut shown = String::new();
        for (section, keys) in sections {
            let mut lines = String::new();
            for (key, value) in keys {
                is_set |= key == "index-url";
                match key.as_str() {
                    "cert" => self.add_certificates(&value),
                    "proxy" => self.add_proxy(&value),
                    _ if is_withheld(&key) => {}
                    _ => lines += &format!("{key} = {}\n", self.admit_all(&value, Kind::Python)),
                }
            }
            if !lines.is_empty() {
                shown += &format!("[{section}]\n{lines}");
            }
        }
        self.add_home_file(".config/pip/pip.conf", shown, false);
        PIP_VARIABLES.iter().for_each(|name| self.pass_on(name, Kind::Python));
        self.on_defaults.extend((!is_set).then_some(Manager::Pip));
    }

    pub(super) fn read_uv(&mut self) {
        let usual = vec!["/etc/uv/uv.toml".into(), self.operator.config_folder().join("uv/uv.toml")];
        let files = self.operator.variable("UV_CONFIG_FILE").map_or(usual, |file| vec![file.into()]);
        let mut config = Table::new();
        for file in files {
            for (key, mut value) in self.read_toml(&file, "uv.toml") {
                if let (Value::Array(first), Some(Value::Array(then))) = (&mut value, config.remove(&key)) {
                    first.extend(then);
                }
                config.insert(key, value);
            }
        }
        let indexes = config.get("index").and_then(Value::as_array).cloned().unwrap_or_default();
        for index in &indexes {
            if let [Some(name), Some(url)] = ["name", "url"].map(|key| index.get(key).and_then(Value::as_str))
            {
                self.add_uv_login(name, url);
            }
        }
        let words: Vec<String> =
            UV_INDEX_VARIABLES.iter().filter_map(|name| self.operator.variable(name)).collect();
        for (name, url) in
            words.iter().flat_map(|words| words.split_whitespace()).filter_map(|word| word.split_once('='))
        {
            self.add_uv_login(name, url);
        }
        let is_set = config.contains_key("index-url")
            || indexes.iter().any(|index| index.get("default") == Some(&Value::Boolean(true)))
            || UV_INDEX_VARIABLES[..2].iter().any(|name| self.operator.variable(name).is_some());
        self.on_defaults.extend((!is_set).then_some(Manager::Uv));

        self.split_uv_table(&mut config);
        self.add_home_file(".config/uv/uv.toml", config.to_string(), false);
        UV_INDEX_VARIABLES.iter().for_each(|name| self.pass_on(name, Kind::Python));
    }

    fn add_uv_login(&mut self, index: &str, url: &str) {
        let index = index.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let [user, password] =
            ["USERNAME", "PASSWORD"].map(|part| self.operator.variable(&format!("UV_INDEX_{index}_{part}")));
        if user.is_some() || password.is_some() {
            let credential = self.login(&user.unwrap_or_default(), &password.unwrap_or_default());
            self.admit(url, Kind::Python, credential);
        }
    }

    fn split_uv_table(&mut self, table: &mut Table) {
        table.retain(|key, _| !is_withheld(key));
        table.iter_mut().for_each(|(_, value)| self.split_uv_value(value));
    }

    fn split_uv_value(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.admit_all(text, Kind::Python),
            Value::Array(items) => items.iter_mut().for_each(|item| self.split_uv_value(item)),
            Value::Table(table) => self.split_uv_table(table),
            _ => {}
        }
    }
}

type Sections = BTreeMap<String, BTreeMap<String, String>>;

/// As Python's `configparser` reads it: a line that is indented further continues the value before it.
fn read_ini(text: &str, sections: &mut Sections) {
    let (mut section, mut last) = (String::new(), None::<(String, usize)>);
    for whole in text.lines() {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        let keys = sections.entry(section.clone()).or_default();
        if let Some(value) =
            last.as_ref().filter(|(_, before)| indent > *before).and_then(|(key, _)| keys.get_mut(key))
        {
            *value += &format!(" {line}");
        } else if let Some(name) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            (section, last) = (name.into(), None);
        } else if let Some((key, value)) = line.split_once(['=', ':']) {
            let key = key.trim().to_lowercase().replace('_', "-");
            keys.insert(key.clone(), value.trim().into());
            last = Some((key, indent));
        }
    }
}
