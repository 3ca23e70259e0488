//! Changes to the policy that the record suggests. They are only shown: a person opens the pull request.

use std::collections::BTreeSet;

use mergegate_git::unified_diff;
use mergegate_policy::{POLICY_FILE, Policy};
use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, value};

use crate::ledger::{Entry, Event, Merged, Outcome};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Proposal {
    pub rule: String,
    pub why: String,
    /// For `git apply`.
    pub diff: String,
}

/// `flaky` holds rules.
pub(super) fn for_policy(text: &str, flaky: &BTreeSet<&str>, entries: &[Entry]) -> Vec<Proposal> {
    let Ok(policy) = Policy::parse(text.as_bytes()) else { return Vec::new() };
    let mut proposals = Vec::new();
    for oracle in &policy.oracles {
        let rule = format!("oracle.{}", oracle.id);
        if flaky.contains(rule.as_str()) && oracle.command.retries == 0 {
            let why = "Until it is mended, one retry keeps it out of the way of honest work. A pass on the retry still shows as flaky.";
            proposals.extend(propose(text, rule, why, |document| {
                document
                    .get_mut("oracle")?
                    .get_mut(oracle.section)?
                    .as_table_like_mut()?
                    .insert("retries", value(1));
                Some(())
            }));
        }
    }
    let broke_base = |pull: u64| {
        entries.iter().any(|entry| matches!(&entry.event, Event::Outcome(matured) if matured.pull == pull && matured.outcome == Outcome::BrokeBase))
    };
    let is_harmful = |merged: &Merged| !merged.shadow && broke_base(merged.pull);
    if entries.iter().any(|entry| matches!(&entry.event, Event::Merge(merged) if is_harmful(merged))) {
        let why = "A change passed by itself and broke the base. Judge the merge, and require up-to-date branches or a merge queue.";
        proposals.extend(propose(text, "merge.broke_base".into(), why, |document| {
            (document.get("test").and_then(|test| test.as_str()) != Some("merge"))
                .then(|| document["test"] = value("merge"))
        }));
    }
    proposals
}

/// `None` unless the edit leaves a valid policy.
fn propose(
    text: &str,
    rule: String,
    why: &str,
    edit: impl FnOnce(&mut DocumentMut) -> Option<()>,
) -> Option<Proposal> {
    let mut document: DocumentMut = text.parse().ok()?;
    edit(&mut document)?;
    let edited = if text.contains("\r\n") {
        document.to_string().replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        document.to_string()
    };
    Policy::parse(edited.as_bytes()).ok()?;
    Some(Proposal { rule, why: why.to_owned(), diff: unified_diff(POLICY_FILE, text, &edited).ok()? })
}
