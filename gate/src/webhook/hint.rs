//! A webhook only says where to look. Nothing in its payload reaches a verdict.

use serde_json::Value;

use crate::github::{RepoRef, is_commit_id, is_full_name};

pub(super) enum Hint {
    /// `new_head` is a commit that the API may not show yet.
    Changed {
        repo: RepoRef,
        new_head: Option<String>,
    },
    Rerun {
        repo: RepoRef,
        head: String,
    },
    Installed,
}

impl Hint {
    pub(super) fn of(event: &str, payload: &Value) -> Option<Self> {
        let changed = |new_head| Some(Self::Changed { repo: repo(payload)?, new_head });
        match (event, payload["action"].as_str().unwrap_or_default()) {
            ("pull_request", "opened" | "reopened" | "synchronize") => {
                changed(commit(&payload["pull_request"]["head"]["sha"]))
            }
            ("pull_request", "edited" | "closed" | "ready_for_review" | "converted_to_draft") => {
                changed(None)
            }
            ("push", _) if payload["ref"].as_str()?.starts_with("refs/heads/") => changed(None),
            ("check_run" | "check_suite", "rerequested") => {
                Some(Self::Rerun { repo: repo(payload)?, head: commit(&payload[event]["head_sha"])? })
            }
            ("installation", "created" | "unsuspend" | "new_permissions_accepted")
            | ("installation_repositories", "added") => Some(Self::Installed),
            _ => None,
        }
    }
}

fn repo(payload: &Value) -> Option<RepoRef> {
    let full_name = payload["repository"]["full_name"].as_str().filter(|name| is_full_name(name))?;
    Some(RepoRef {
        installation: id(&payload["installation"])?,
        id: id(&payload["repository"])?,
        full_name: full_name.to_owned(),
    })
}

/// SQLite's integers are signed.
pub(super) fn id(object: &Value) -> Option<u64> {
    object["id"].as_i64()?.try_into().ok()
}

fn commit(value: &Value) -> Option<String> {
    value.as_str().filter(|id| is_commit_id(id)).map(str::to_owned)
}
