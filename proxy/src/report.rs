//! What the result says of a run's requests.

use std::collections::{BTreeMap, BTreeSet};

use url::{Position, Url};

/// For each reason. A run can ask for any number of hosts.
const MOST_NAMED: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "not a public address, nor a registry of the operator, who can add one to `MERGEGATE_SETUP_REGISTRIES`"
    )]
    NotPublic,
    #[error("not in the policy's `hosts`")]
    NotInPolicy,
    #[error("not in the operator's `MERGEGATE_SETUP_HOSTS`")]
    NotAllowedByOperator,
    #[error("no address was found")]
    NoAddress,
    #[error(
        "no address was found; the operator's proxy is given a name only if `MERGEGATE_SETUP_HOSTS` has it"
    )]
    NotVouchedFor,
    #[error(
        "the operator's proxy did not connect; it is given an address, unless `MERGEGATE_SETUP_HOSTS` has the name"
    )]
    ByUpstream,
    #[error("the operator's registries can only be read")]
    Write,
}

#[derive(Clone, Default)]
pub struct Report {
    refused: BTreeMap<Refusal, BTreeSet<String>>,
    /// The first failure of one of the operator's registries, for which no author is to blame.
    pub trouble: Option<String>,
}

impl Report {
    pub(crate) fn refuse(&mut self, url: &Url, refusal: Refusal) {
        let hosts = self.refused.entry(refusal).or_default();
        if hosts.len() <= MOST_NAMED {
            hosts.insert(name_of(url));
        }
    }

    /// A sentence for each reason, with the hosts that were refused for it.
    pub fn notes(&self) -> Vec<String> {
        let note = |(refusal, hosts): (&Refusal, &BTreeSet<String>)| {
            let named: Vec<_> = hosts.iter().take(MOST_NAMED).map(|host| format!("`{host}`")).collect();
            let more = if hosts.len() > MOST_NAMED { " and more" } else { "" };
            format!("`setup` was refused {}{more}: {refusal}.", named.join(", "))
        };
        self.refused.iter().map(note).collect()
    }
}

/// The host, and any port that is not the usual one. It cannot end a code span.
pub(crate) fn name_of(url: &Url) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:[]".contains(c);
    let name = &url[Position::BeforeHost..Position::AfterPort];
    name.chars().take(260).map(|c| if is_plain(c) { c } else { '?' }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_hosts_gives_one_short_note() {
        let mut report = Report::default();
        for number in 0..1000 {
            report.refuse(&format!("https://h{number}.example/").parse().unwrap(), Refusal::NotInPolicy);
        }
        let [note] = &report.notes()[..] else { panic!("one reason gives one note") };
        assert_eq!(note.matches(".example").count(), MOST_NAMED);
        assert!(note.ends_with(" and more: not in the policy's `hosts`."));
    }
}
