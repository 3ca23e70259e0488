//! Merging a pull request, under branch protection.

use serde_json::json;

use super::{Call, Outcome, pulls};
use crate::emulator::http::Reply;
use crate::emulator::model::{Branch, RequiredCheck};
use crate::emulator::state::RepoState;

pub fn merge(repo: &mut RepoState, call: &Call) -> Outcome {
    let body = &call.request.json;
    let pull = pulls::in_path(repo, call)?.clone();
    let not_mergeable = || Reply::error(405, "Pull Request is not mergeable");
    if !pull.issue.open {
        return Err(not_mergeable());
    }
    if pull.draft {
        return Err(Reply::error(405, "Pull Request is still a draft"));
    }
    if body["sha"].as_str().is_some_and(|sha| sha != pull.head_sha) {
        return Err(Reply::error(409, "Head branch was modified. Review and try the merge again."));
    }
    for required in repo.required_checks.iter().filter(|required| required.branch == pull.base) {
        if let Some(reason) = obstacle(repo, required, &pull.head_sha) {
            return Err(Reply::error(405, format!("Required status check \"{}\" {reason}.", required.name)));
        }
    }

    let base = Branch::own(&pull.base);
    let base_tip = repo.tip(&base);
    let parents: &[&str] = match body["merge_method"].as_str() {
        Some("rebase") => return Err(Reply::error(405, "Rebase merges are not allowed on this repository.")),
        Some("squash") => &[&base_tip],
        _ => &[&base_tip, &pull.head_sha],
    };
    let tree = repo.git.merged_tree(&base_tip, &pull.head_sha).ok_or_else(not_mergeable)?;
    let number = pull.issue.number;
    let default_title = format!("Merge pull request #{number} from {}", pull.head.name);
    let title = body["commit_title"].as_str().unwrap_or(&default_title);
    let message = body["commit_message"].as_str().unwrap_or(&pull.issue.title);
    let sha = repo.git.commit(&tree, parents, &format!("{title}\n\n{message}"));
    repo.push(&base, &sha);
    repo.change_pull(number, json!({ "action": "closed" }), |pull| {
        pull.issue.open = false;
        pull.merge_commit = Some(sha.clone());
    });
    Ok(Reply::json(200, json!({ "sha": sha, "merged": true, "message": "Pull Request successfully merged" })))
}

/// Why the required check is not satisfied on this commit, in GitHub's words.
fn obstacle(repo: &RepoState, required: &RequiredCheck, sha: &str) -> Option<&'static str> {
    let runs = || repo.check_runs.iter().filter(|run| run.head_sha == sha && run.name == required.name);
    let run = runs().rfind(|run| required.app_id.is_none_or(|app_id| app_id == run.app_id));
    let status = repo.statuses.iter().rfind(|status| status.sha == sha && status.context == required.name);
    if run.is_none() {
        if status.is_none() && runs().next().is_none() {
            return Some("is expected");
        }
        if required.app_id.is_some() {
            return Some("was not set by the expected GitHub app");
        }
    }
    // A commit status of the same name must pass as well as the run.
    let run_state = run.map(|run| run.conclusion.as_ref().unwrap_or(&run.status));
    run_state.into_iter().chain(status.map(|status| &status.state)).find_map(|state| match state.as_str() {
        "success" | "neutral" | "skipped" => None,
        "queued" => Some("is queued"),
        "in_progress" => Some("is in progress"),
        "pending" => Some("is pending"),
        "cancelled" => Some("is cancelled"),
        _ => Some("is failing"),
    })
}
