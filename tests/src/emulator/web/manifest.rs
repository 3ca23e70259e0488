//! Registering the App from a manifest.

use serde_json::Value;

use super::{redirect, refusal};
use crate::emulator::app::{App, may_subscribe, random_secret};
use crate::emulator::auth::{Permissions, permissions};
use crate::emulator::http::{Reply, Request};
use crate::emulator::schema::{self, UndeclaredKeys, described, elements};
use crate::emulator::state::{MAINTAINER, State};

const MAX_NAME_CHARACTERS: usize = 34;
const KEYS: [&str; 12] = [
    "callback_urls",
    "default_events",
    "default_permissions",
    "description",
    "hook_attributes",
    "name",
    "public",
    "redirect_url",
    "request_oauth_on_install",
    "setup_on_update",
    "setup_url",
    "url",
];

/// An accepted manifest, whose code has not been converted.
pub struct Registration {
    owner: String,
    manifest: Value,
}

pub fn register(state: &mut State, request: &Request) -> Result<Reply, Reply> {
    let manifest =
        serde_json::from_str(&request.parameter("manifest").unwrap_or_default()).unwrap_or_default();
    check(&manifest).map_err(|reason| refusal(422, format!("Invalid GitHub App configuration: {reason}")))?;
    let organization = request.path.strip_prefix("/organizations/").and_then(|rest| rest.split('/').next());
    let owner = organization.or(state.browser_user.as_deref()).unwrap_or(MAINTAINER).to_owned();
    let code = random_secret();
    let reply = redirect(request, manifest["redirect_url"].as_str().unwrap_or_default(), "code", &code)?;
    state.registrations.insert(code, Registration { owner, manifest });
    Ok(reply)
}

fn check(manifest: &Value) -> Result<(), String> {
    let fields = manifest.as_object().ok_or("the manifest is not a JSON object")?;
    if let Some(key) = fields.keys().find(|key| !KEYS.contains(&key.as_str())) {
        return Err(format!("\"{key}\" is not a permitted key"));
    }
    if !manifest["url"].is_string()
        || fields.get("hook_attributes").is_some_and(|hook| !hook["url"].is_string())
    {
        return Err("\"url\" wasn't supplied".to_owned());
    }
    if manifest["name"].as_str().is_some_and(|name| name.chars().count() > MAX_NAME_CHARACTERS) {
        return Err(format!("the name is longer than {MAX_NAME_CHARACTERS} characters"));
    }
    let known = described("components/schemas/app-permissions");
    if let Some(asked) = fields.get("default_permissions")
        && let Some(mismatch) = schema::mismatches(known, asked, UndeclaredKeys::Report).first()
    {
        return Err(format!("default_permissions {}", mismatch.message));
    }
    let permissions = asked_permissions(manifest);
    match texts(&manifest["default_events"]).iter().find(|event| !may_subscribe(&permissions, event)) {
        Some(event) => Err(format!("default events are not supported by permissions: {event}")),
        None => Ok(()),
    }
}

fn asked_permissions(manifest: &Value) -> Permissions {
    let asked = manifest["default_permissions"].as_object().into_iter().flatten();
    permissions(asked.filter_map(|(name, level)| Some((name.as_str(), level.as_str()?))))
}

fn texts(list: &Value) -> Vec<String> {
    elements(list).filter_map(Value::as_str).map(str::to_owned).collect()
}

impl Registration {
    /// Gives the App these settings and fresh secrets. Its id, key and installation stay.
    pub fn apply(self, app: &mut App) {
        let (manifest, hook) = (&self.manifest, &self.manifest["hook_attributes"]);
        *app = App {
            name: manifest["name"].as_str().unwrap_or(&app.name).to_owned(),
            owner: self.owner,
            permissions: asked_permissions(manifest),
            events: texts(&manifest["default_events"]),
            webhook_url: hook["url"].as_str().filter(|_| hook["active"] != false).map(str::to_owned),
            callback_urls: Some(texts(&manifest["callback_urls"])),
            installation: app.installation,
            ..App::default()
        };
    }
}
