//! The names of the public hosts that `setup` may reach.

use serde::{Deserialize, Serialize};

/// Names in lower case. `*.example.com` stands for every name below `example.com`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hosts(Vec<String>);

impl Hosts {
    pub const FORM: &str =
        "a host's name such as \"example.com\" or \"*.example.com\", with no scheme, port or path";

    /// The error is the first entry that is not of that [form](Self::FORM).
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a str>) -> Result<Self, &'a str> {
        entries.into_iter().map(|entry| name(entry).ok_or(entry)).collect::<Result<_, _>>().map(Self)
    }

    pub fn allows(&self, host: &str) -> bool {
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        self.0.iter().any(|entry| entry.strip_prefix('*').map_or(*entry == host, |end| host.ends_with(end)))
    }
}

impl FromIterator<Self> for Hosts {
    fn from_iter<T: IntoIterator<Item = Self>>(lists: T) -> Self {
        Self(lists.into_iter().flat_map(|hosts| hosts.0).collect())
    }
}

fn name(entry: &str) -> Option<String> {
    let entry = entry.trim().trim_end_matches('.').to_ascii_lowercase();
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    };
    entry.strip_prefix("*.").unwrap_or(&entry).split('.').all(is_label).then_some(entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_allows_itself_and_a_star_what_is_below() {
        let hosts = Hosts::of(["One.example", "*.two.example"]).unwrap();
        assert!(["one.example", "ONE.example.", "a.b.two.example"].iter().all(|host| hosts.allows(host)));
        assert!(!["a.one.example", "two.example", "atwo.example"].iter().any(|host| hosts.allows(host)));
    }

    #[test]
    fn refuses_what_is_no_name() {
        for entry in ["https://one.example", "one.example:443", "one.example/a", "*", "a.*.example", ""] {
            assert_eq!(Hosts::of([entry]), Err(entry));
        }
    }
}
