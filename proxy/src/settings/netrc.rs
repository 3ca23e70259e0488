//! The logins in `.netrc`, which pip, uv and go read. An entry there makes no host a registry.

use super::Settings;
use crate::registry::Kind;
use crate::report::name_of;

#[derive(Default)]
struct Entry<'a> {
    machine: &'a str,
    login: &'a str,
    password: &'a str,
}

impl Settings {
    pub(super) fn read_netrc(&mut self) {
        let text = self.read_file(&self.operator.path("NETRC", ".netrc")).unwrap_or_default();
        let entries = entries(&text);
        let mut registries = std::mem::take(&mut self.registries);
        let has_one: Vec<_> =
            registries.iter().filter(|it| it.credential.is_some()).map(|it| it.url.clone()).collect();
        for registry in &mut registries {
            let names = [name_of(&registry.url), registry.url.host_str().unwrap_or_default().into()];
            let entry = names
                .iter()
                .find_map(|name| entries.iter().find(|entry| entry.machine.eq_ignore_ascii_case(name)));
            let wants_one =
                matches!(registry.kind, Kind::Python | Kind::Other) && !has_one.contains(&registry.url);
            if let Some(entry) = entry.filter(|_| wants_one) {
                registry.credential = self.login(entry.login, entry.password);
            }
        }
        self.registries = registries;
    }
}

fn entries(text: &str) -> Vec<Entry<'_>> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = lines.flat_map(str::split_whitespace).map(|word| word.trim_matches('"'));
    let mut entries: Vec<Entry<'_>> = Vec::new();
    while let Some(word) = words.next() {
        match (word, entries.last_mut()) {
            ("machine", _) => {
                entries.push(Entry { machine: words.next().unwrap_or_default(), ..Entry::default() })
            }
            ("default", _) => entries.push(Entry::default()),
            ("login", Some(entry)) => entry.login = words.next().unwrap_or_default(),
            ("password", Some(entry)) => entry.password = words.next().unwrap_or_default(),
            _ => {}
        }
    }
    entries
}
