//! The App's webhook: its settings, and what became of each delivery.

use serde_json::json;

use super::{Call, Outcome};
use crate::emulator::http::Reply;
use crate::emulator::state::State;
use crate::emulator::webhooks::Attempt;

pub fn get_config(state: &mut State, _: &Call) -> Outcome {
    let config = json!({
        "url": state.app.webhook_url.as_ref().ok_or_else(Reply::not_found)?,
        "content_type": if state.app.form_encoded { "form" } else { "json" },
        "secret": "********",
        "insecure_ssl": "0",
    });
    Ok(Reply::json(200, config))
}

/// Newest first.
pub fn list_deliveries(state: &mut State, call: &Call) -> Outcome {
    let request = call.request;
    let cursor = request.query("cursor").map_or(Ok(u64::MAX), |cursor| cursor.parse());
    let cursor = cursor.map_err(|_| Reply::error(400, "Invalid cursor"))?;
    let wants_success = request.query("status").map(|status| status == "success");
    let mut attempts = (state.attempts.iter().rev()).filter(|attempt| {
        attempt.id <= cursor && wants_success.is_none_or(|wanted| wanted == attempt.succeeded())
    });
    let reply = Reply::json(200, attempts.by_ref().take(request.per_page()).map(Attempt::render).collect());
    Ok(match attempts.next() {
        Some(next) => reply.with_header("link", request.link("cursor", next.id, "next")),
        None => reply,
    })
}
