//! Signing a person in to the App.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::form_urlencoded;

use super::{redirect, refusal};
use crate::emulator::app::random_secret;
use crate::emulator::auth::{CLIENT_ID, IssuedToken, USER_TOKEN_LIFETIME};
use crate::emulator::http::{FORM, Reply, Request};
use crate::emulator::state::State;

const CHALLENGE_LENGTH: usize = 43;

/// What a code that has not been used stands for.
pub struct Authorization {
    login: String,
    redirect_uri: String,
    challenge: Option<String>,
}

pub fn authorize(state: &mut State, request: &Request) -> Result<Reply, Reply> {
    if request.query("client_id").as_deref() != Some(CLIENT_ID) {
        return Err(refusal(404, "Not Found"));
    }
    let registered = state.app.callback_urls.as_ref();
    let redirect_uri = (request.query("redirect_uri").or_else(|| registered?.first().cloned()))
        .filter(|uri| registered.is_none_or(|urls| urls.contains(uri)))
        .ok_or_else(|| refusal(400, "The redirect_uri is not associated with this application."))?;
    let challenge = request.query("code_challenge");
    match (&challenge, request.query("code_challenge_method").as_deref()) {
        (None, None) => {}
        (Some(challenge), Some("S256")) if challenge.len() == CHALLENGE_LENGTH => {}
        _ => return redirect(request, &redirect_uri, "error", "invalid_request"),
    }
    let Some(login) = state.browser_user.clone() else {
        return redirect(request, &redirect_uri, "error", "access_denied");
    };
    let code = random_secret();
    let reply = redirect(request, &redirect_uri, "code", &code)?;
    state.authorizations.insert(code, Authorization { login, redirect_uri, challenge });
    Ok(reply)
}

/// As on GitHub, a refusal has status 200, and the reply is a form unless JSON is asked for.
pub fn exchange(state: &mut State, request: &Request) -> Result<Reply, Reply> {
    let fields = match issue_token(state, request) {
        Ok(secret) => json!({
            "access_token": secret,
            "expires_in": USER_TOKEN_LIFETIME.as_secs(),
            "scope": "",
            "token_type": "bearer",
        }),
        Err(error) => json!({ "error": error, "error_description": error.replace('_', " ") }),
    };
    if request.header("accept").is_some_and(|accept| accept.contains("application/json")) {
        return Ok(Reply::json(200, fields));
    }
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let pairs = fields.as_object().into_iter().flatten().map(|(name, value)| (name, text(value)));
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    Ok(Reply::raw(200, form).with_header("content-type", FORM))
}

fn issue_token(state: &mut State, request: &Request) -> Result<String, &'static str> {
    let sent = |name, expected: &str| request.parameter(name).as_deref() == Some(expected);
    if !sent("client_id", CLIENT_ID) || !sent("client_secret", &state.app.client_secret) {
        return Err("incorrect_client_credentials");
    }
    let granted = request.parameter("code").and_then(|code| state.authorizations.remove(&code));
    let granted = granted.ok_or("bad_verification_code")?;
    if request.parameter("redirect_uri").is_some_and(|uri| uri != granted.redirect_uri) {
        return Err("redirect_uri_mismatch");
    }
    let proof =
        request.parameter("code_verifier").map(|text| BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text)));
    if proof != granted.challenge {
        return Err("invalid_grant");
    }
    let token = IssuedToken::for_user(granted.login, state.app.permissions.clone());
    Ok(state.tokens.push_mut(token).secret.clone())
}
