//! The settings of the go command.

use url::{Host, Url};

use super::Settings;
use crate::defaults::Manager;
use crate::registry::Kind;

impl Settings {
    pub(super) fn read_go(&mut self) {
        let usual = self.operator.config_folder().join("go/env");
        let file =
            self.read_file(&self.operator.variable("GOENV").map_or(usual, Into::into)).unwrap_or_default();
        for name in ["GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB"] {
            let written =
                || file.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.to_owned()));
            let Some(value) = self.operator.variable(name).or_else(written) else { continue };
            let mut shown = String::new();
            for entry in value.split_inclusive([',', '|', ' ']) {
                let word = entry.trim_end_matches([',', '|', ' ']);
                shown += &match name {
                    "GOPROXY" if word.contains('.') && !word.contains(":/") => {
                        self.admit_for_go(&format!("https://{word}"))
                    }
                    "GOPRIVATE" | "GONOPROXY" => self.admit_module_host(word),
                    _ => self.admit_for_go(word),
                };
                shown += &entry[word.len()..];
            }
            self.env.push((name.into(), shown));
        }
        // Also with another module proxy, it has its own checksum database.
        self.on_defaults.push(Manager::Go);
    }

    fn admit_for_go(&mut self, word: &str) -> String {
        let word = self.admit(word, Kind::Other, None);
        Url::parse(&word).ok().filter(is_loopback).map_or(word, |url| self.aliases.give(url).into())
    }

    /// go fetches these modules from their own host. It gets no credential: one for git opens far more than modules.
    fn admit_module_host(&mut self, pattern: &str) -> String {
        let is_a_name = |host: &&str| {
            host.contains('.') && host.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
        };
        if let Some(host) = pattern.split('/').next().filter(is_a_name) {
            self.admit(&format!("https://{host}"), Kind::GoModules, None);
        }
        pattern.into()
    }
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => url.domain() == Some("localhost"),
    }
}
