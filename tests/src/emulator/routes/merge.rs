//! Merging a pull request.

use serde_json::json;

use super::{Call, Outcome, pulls};
use crate::emulator::http::Reply;
use crate::emulator::merging::{MergeMethod, Merger};
use crate::emulator::state::RepoState;

pub fn merge(repo: &mut RepoState, call: &Call) -> Outcome {
    let body = &call.request.json;
    let pull = pulls::in_path(repo, call)?;
    if body["sha"].as_str().is_some_and(|sha| sha != pull.head_sha) {
        return Err(Reply::error(409, "Head branch was modified. Review and try the merge again."));
    }
    let merger = Merger { login: call.login(), bypass: false };
    let merged = repo.merge(pull.issue.number, &merger, MergeMethod::named(&body["merge_method"]));
    let sha = merged.map_err(|refusal| Reply::error(405, refusal))?;
    Ok(Reply::json(200, json!({ "sha": sha, "merged": true, "message": "Pull Request successfully merged" })))
}
