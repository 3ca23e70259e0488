//! The App, its installation and its tokens.

use serde_json::{Value, json};

use super::{Call, Outcome, bad_credentials};
use crate::emulator::app::Installation;
use crate::emulator::auth::{self, INSTALLATION_ID, IssuedToken, Permissions, grants};
use crate::emulator::http::Reply;
use crate::emulator::render;
use crate::emulator::schema::elements;
use crate::emulator::state::State;

const MAX_REPOSITORIES_PER_TOKEN: usize = 500;

pub fn get(state: &mut State, call: &Call) -> Outcome {
    Ok(Reply::json(200, state.app.render(&call.request.server_url)))
}

pub fn convert_manifest(state: &mut State, call: &Call) -> Outcome {
    state.registrations.remove(&call.path["code"]).ok_or_else(Reply::not_found)?.apply(&mut state.app);
    let app = &state.app;
    Ok(Reply::json(201, app.render(&call.request.server_url))
        .with_field("pem", json!(auth::private_key_pem()))
        .with_field("client_secret", json!(app.client_secret))
        .with_field("webhook_secret", json!(app.webhook_url.as_ref().map(|_| &app.webhook_secret))))
}

pub fn get_user(_: &mut State, call: &Call) -> Outcome {
    let login = call.token.ok_or_else(bad_credentials)?.user();
    let login = login.ok_or_else(|| Reply::error(403, "Resource not accessible by integration"))?;
    Ok(Reply::json(200, render::user(login)))
}

fn installation(state: &State) -> Option<Value> {
    (state.app.installation != Installation::Deleted).then(|| state.render_installation())
}

pub fn list_installations(state: &mut State, call: &Call) -> Outcome {
    Ok(call.request.page(installation(state).as_slice(), |page| json!(page)))
}

pub fn get_installation(state: &mut State, call: &Call) -> Outcome {
    let id = call.number("installation_id")?;
    Ok(Reply::json(200, installation(state).filter(|_| id == INSTALLATION_ID).ok_or_else(Reply::not_found)?))
}

pub fn get_repository_installation(state: &mut State, call: &Call) -> Outcome {
    call.repo(state, |repo| !repo.uninstalled)?;
    Ok(Reply::json(200, installation(state).ok_or_else(Reply::not_found)?))
}

pub fn create_token(state: &mut State, call: &Call) -> Outcome {
    get_installation(state, call)?;
    auth::require_unsuspended(state)?;
    let body = &call.request.json;
    let token = IssuedToken::mint(requested_permissions(state, body)?, requested_repositories(state, body)?);
    let mut reply = json!({
        "token": token.secret,
        "expires_at": token.expires_at.to_string(),
        "permissions": token.permissions,
        "repository_selection": selection(state, &token),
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
        json!({ "total_count": all.len(), "repositories": page, "repository_selection": selection(state, token) })
    }))
}

fn selection(state: &State, token: &IssuedToken) -> &'static str {
    if token.repository_ids.is_some() { "selected" } else { state.repository_selection() }
}

fn repositories(state: &State, token: &IssuedToken) -> Vec<Value> {
    state.repos.iter().filter(|repo| token.reaches(repo)).map(render::repository).collect()
}

fn requested_permissions(state: &State, body: &Value) -> Result<Permissions, Reply> {
    let granted = state.app.installed_permissions();
    let Some(requested) = body["permissions"].as_object().filter(|requested| !requested.is_empty()) else {
        return Ok(granted.clone());
    };
    let mut permissions = auth::permissions([]);
    for (name, level) in requested {
        let level = level.as_str().unwrap_or_default();
        if !grants(granted, name, level) {
            return Err(Reply::error(422, "The permissions requested are not granted to this installation."));
        }
        permissions.insert(name.clone(), level.to_owned());
    }
    Ok(permissions)
}

fn requested_repositories(state: &State, body: &Value) -> Result<Option<Vec<u64>>, Reply> {
    let repos = || state.repos.iter().filter(|repo| !repo.uninstalled);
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
