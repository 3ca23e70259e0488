//! The policy on a branch, as GitHub shows it.

use base64::prelude::{BASE64_STANDARD, Engine};
use mergegate_core::json::text;
use mergegate_gate::github::{Inspection, RepoRef};
use mergegate_policy::{MAX_FILE_BYTES, POLICY_FILE, Policy};
use serde_json::Value;

use super::findings::Finding;

pub enum TrustedPolicy {
    Valid(Box<Policy>),
    Missing,
    Invalid(String),
    Unread(Finding),
}

impl TrustedPolicy {
    pub async fn read(github: &Inspection, repo: &RepoRef, branch: &str) -> Self {
        match github.file(repo, branch, POLICY_FILE).await {
            Ok(Some(file)) => Self::parse(&file),
            Ok(None) => Self::Missing,
            Err(error) => Self::Unread(error.into()),
        }
    }

    fn parse(file: &Value) -> Self {
        // GitHub follows a link, which the gate does not.
        if file["type"] != "file" || file["path"] != POLICY_FILE {
            return Self::Invalid("it is not a regular file".into());
        }
        if file["size"].as_u64().is_some_and(|size| size > MAX_FILE_BYTES as u64) {
            return Self::Invalid("it is larger than the limit of 1 MiB".into());
        }
        let bytes = BASE64_STANDARD.decode(text(&file["content"]).replace('\n', "")).ok();
        match bytes.filter(|_| file["encoding"] == "base64").map(|bytes| Policy::parse(&bytes)) {
            Some(Ok(policy)) => Self::Valid(Box::new(policy)),
            Some(Err(problems)) => {
                Self::Invalid(problems.0.first().map(|problem| problem.message.clone()).unwrap_or_default())
            }
            None => Self::Unread(Finding::unread(
                format!("GitHub did not send the content of {POLICY_FILE}"),
                "Run `mergegate validate` in a clone.",
            )),
        }
    }

    pub fn valid(&self) -> Option<&Policy> {
        if let Self::Valid(policy) = self { Some(policy) } else { None }
    }
}
