//! A repository, its branches and its collaborators.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Call, Outcome};
use crate::emulator::auth::IssuedToken;
use crate::emulator::http::Reply;
use crate::emulator::model::Branch;
use crate::emulator::render;
use crate::emulator::state::RepoState;

const MAX_SENT_FILE_BYTES: usize = 1 << 20;

pub fn get(repo: &mut RepoState, call: &Call) -> Outcome {
    let mut rendered = render::repository(repo);
    if let Some(login) = call.token.and_then(IssuedToken::user) {
        let has = |role| repo.has_role(login, role);
        rendered["permissions"] = json!({
            "admin": has("admin"),
            "maintain": has("maintain"),
            "push": has("write"),
            "triage": has("triage"),
            "pull": repo.public || has("read"),
        });
    }
    Ok(Reply::json(200, rendered))
}

fn require_commits(repo: &RepoState) -> Result<(), Reply> {
    if repo.branches.is_empty() { Err(Reply::error(409, "Git Repository is empty.")) } else { Ok(()) }
}

pub fn list_matching_refs(repo: &mut RepoState, call: &Call) -> Outcome {
    require_commits(repo)?;
    let matching = (repo.branches.iter()).filter(|(branch, _)| {
        !branch.in_fork && format!("heads/{}", branch.name).starts_with(&call.path["ref"])
    });
    Ok(Reply::json(200, matching.map(|(branch, sha)| render::branch_ref(repo, &branch.name, sha)).collect()))
}

pub fn get_ref(repo: &mut RepoState, call: &Call) -> Outcome {
    require_commits(repo)?;
    let branch = call.path["ref"].strip_prefix("heads/").ok_or_else(Reply::not_found)?;
    let sha = repo.branches.get(&Branch::own(branch)).ok_or_else(Reply::not_found)?;
    Ok(Reply::json(200, render::branch_ref(repo, branch, sha)))
}

/// Only a regular file, at the tip of a branch.
pub fn get_file(repo: &mut RepoState, call: &Call) -> Outcome {
    let (path, reference) = (&call.path["path"], call.request.query("ref"));
    let branch = reference
        .as_deref()
        .map_or(repo.default_branch.as_str(), |name| name.trim_start_matches("refs/heads/"));
    let tip = repo.branches.get(&Branch::own(branch)).ok_or_else(Reply::not_found)?;
    let content = repo.git.file(tip, path).ok_or_else(Reply::not_found)?;
    let is_sent = content.len() <= MAX_SENT_FILE_BYTES;
    let lines = content.chunks(45).filter(|_| is_sent).map(|line| BASE64_STANDARD.encode(line) + "\n");
    let file = json!({
        "type": "file",
        "name": path.rsplit('/').next(),
        "path": path,
        "size": content.len(),
        "sha": repo.git.run(&["rev-parse", &format!("{tip}:{path}")]),
        "encoding": if is_sent { "base64" } else { "none" },
        "content": lines.collect::<String>(),
        "url": format!("{}{}", call.request.server_url, call.request.path),
        "git_url": null,
        "html_url": null,
        "download_url": null,
        "_links": { "self": format!("{}{}", call.request.server_url, call.request.path), "git": null, "html": null },
    });
    Ok(Reply::json(200, file))
}

pub fn get_role(repo: &mut RepoState, call: &Call) -> Outcome {
    let login = &call.path["username"];
    let role = repo.role(login);
    let permission = match role {
        "maintain" => "write",
        "triage" => "read",
        other => other,
    };
    let mut user = render::user(login);
    user["role_name"] = json!(role);
    Ok(Reply::json(200, json!({ "permission": permission, "role_name": role, "user": user })))
}
