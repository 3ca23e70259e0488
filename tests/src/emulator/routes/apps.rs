//! The installation and its tokens.

use serde_json::{Value, json};

use super::{Call, Outcome};
use crate::emulator::auth::{
    APP_ID, APP_SLUG, INSTALLATION_ID, IssuedToken, Permissions, app_permissions, grants,
};
use crate::emulator::http::Reply;
use crate::emulator::render;
use crate::emulator::schema::elements;
use crate::emulator::state::State;

const MAX_REPOSITORIES_PER_TOKEN: usize = 500;

pub fn list_installations(state: &mut State, call: &Call) -> Outcome {
    let owner = state.repos.first().map_or("owner", |repo| &repo.owner);
    let mut account = render::user(owner);
    // The description wants an account to be a user and an enterprise at once.
    account["name"] = json!(owner);
    let installation = json!({
        "id": INSTALLATION_ID,
        "app_id": APP_ID,
        "app_slug": APP_SLUG,
        "target_id": account["id"],
        "target_type": "User",
        "account": account,
        "repository_selection": "all",
        "permissions": app_permissions(),
    });
    Ok(call.request.page(&[installation], |page| json!(page)))
}

pub fn create_token(state: &mut State, call: &Call) -> Outcome {
    if call.number("installation_id")? != INSTALLATION_ID {
        return Err(Reply::not_found());
    }
    let body = &call.request.json;
    let token = IssuedToken::mint(requested_permissions(body)?, requested_repositories(state, body)?);
    let mut reply = json!({
        "token": token.secret,
        "expires_at": token.expires_at.to_string(),
        "permissions": token.permissions,
        "repository_selection": selection(&token),
    });
    if token.repository_ids.is_some() {
        reply["repositories"] = json!(repositories(state, &token));
    }
    state.tokens.push(token);
    Ok(Reply::json(201, reply))
}

pub fn list_repositories(state: &mut State, call: &Call, token: &IssuedToken) -> Outcome {
    let all = repositories(state, token);
    Ok(call.request.page(&all, |page| {
        json!({ "total_count": all.len(), "repositories": page, "repository_selection": selection(token) })
    }))
}

fn selection(token: &IssuedToken) -> &'static str {
    if token.repository_ids.is_some() { "selected" } else { "all" }
}

fn repositories(state: &State, token: &IssuedToken) -> Vec<Value> {
    state.repos.iter().filter(|repo| token.reaches(repo.id)).map(render::repository).collect()
}

fn requested_permissions(body: &Value) -> Result<Permissions, Reply> {
    let granted = app_permissions();
    let Some(requested) = body["permissions"].as_object().filter(|requested| !requested.is_empty()) else {
        return Ok(granted);
    };
    let mut permissions = Permissions::from([("metadata".to_owned(), "read".to_owned())]);
    for (name, level) in requested {
        let level = level.as_str().unwrap_or_default();
        if !grants(&granted, name, level) {
            return Err(Reply::error(422, "The permissions requested are not granted to this installation."));
        }
        permissions.insert(name.clone(), level.to_owned());
    }
    Ok(permissions)
}

fn requested_repositories(state: &State, body: &Value) -> Result<Option<Vec<u64>>, Reply> {
    let repos = || state.repos.iter();
    let by_name = elements(&body["repositories"]).map(|name| repos().find(|repo| *name == repo.name));
    let by_id = elements(&body["repository_ids"]).map(|id| repos().find(|repo| *id == repo.id));
    match by_name.chain(by_id).map(|found| found.map(|repo| repo.id)).collect::<Option<Vec<_>>>() {
        None => Err(Reply::error(
            422,
            "There is at least one repository that does not exist or is not accessible to the parent installation.",
        )),
        Some(ids) if ids.len() > MAX_REPOSITORIES_PER_TOKEN => {
            Err(Reply::error(422, "Too many repositories."))
        }
        Some(ids) => Ok((!ids.is_empty()).then_some(ids)),
    }
}
