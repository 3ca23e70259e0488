//! A repository, its branches and its collaborators.

use serde_json::json;

use super::{Call, Outcome};
use crate::emulator::http::Reply;
use crate::emulator::model::Branch;
use crate::emulator::render;
use crate::emulator::state::RepoState;

pub fn get(repo: &mut RepoState, _: &Call) -> Outcome {
    Ok(Reply::json(200, render::repository(repo)))
}

pub fn get_ref(repo: &mut RepoState, call: &Call) -> Outcome {
    if repo.branches.is_empty() {
        return Err(Reply::error(409, "Git Repository is empty."));
    }
    let branch = call.path["ref"].strip_prefix("heads/").ok_or_else(Reply::not_found)?;
    let sha = repo.branches.get(&Branch::own(branch)).ok_or_else(Reply::not_found)?;
    Ok(Reply::json(200, render::branch_ref(repo, branch, sha)))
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
