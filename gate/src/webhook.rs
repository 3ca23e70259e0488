//! `POST /webhook`: verify, store, answer. The work itself is the reconciler's.

mod hint;
mod payload;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use hmac::{Hmac, KeyInit, Mac};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use parking_lot::Mutex;
use sha2::Sha256;

use self::hint::Hint;
use crate::metrics::count;
use crate::notification::Notification;
use crate::pace::Pace;
use crate::reconciler::Reconciler;
use crate::store::Delivery;

const MAX_BODY_BYTES: usize = 25 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const GAP_BETWEEN_SPANS: Duration = Duration::from_millis(20);
const SPANS_AT_ONCE: u32 = 200;

type Answer = (StatusCode, &'static str);

struct Receiver {
    secrets: Vec<String>,
    reconciler: Reconciler,
    spans: Mutex<Pace>,
}

/// A delivery may be signed with any of `secrets`, so that one can replace another with none lost.
pub fn webhook_route(secrets: Vec<String>, reconciler: Reconciler) -> Router {
    let spans = Mutex::new(Pace::new(GAP_BETWEEN_SPANS, SPANS_AT_ONCE));
    let receiver = Arc::new(Receiver { secrets, reconciler, spans });
    Router::new().route("/webhook", post(answer)).with_state(receiver)
}

async fn answer(State(receiver): State<Arc<Receiver>>, headers: HeaderMap, body: Body) -> Answer {
    let (Ok(answer) | Err(answer)) = receive(&receiver, &headers, body).await;
    count(&receiver.reconciler.outlets().metrics.webhooks, "status", answer.0.as_u16());
    answer
}

async fn receive(receiver: &Receiver, headers: &HeaderMap, body: Body) -> Result<Answer, Answer> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let body = read(body).await?;
    let signature = header("x-hub-signature-256").unwrap_or_default();
    if !receiver.secrets.iter().any(|secret| is_signed(secret, &body, signature)) {
        tracing::warn!("refused a webhook whose signature is missing or wrong");
        let why = "X-Hub-Signature-256 is missing, or does not match the webhook secret\n";
        return Err((StatusCode::UNAUTHORIZED, why));
    }
    let payload =
        payload::parse(&body).ok_or((StatusCode::BAD_REQUEST, "the body is not a JSON object\n"))?;
    let event = header("x-github-event").ok_or((StatusCode::BAD_REQUEST, "X-GitHub-Event is missing\n"))?;
    let hint = Hint::of(event, &payload);
    let repo = hint::repo(&payload);
    let parts = receiver.reconciler.parts();
    // Deliveries that ask for nothing, or come in a flood, would crowd out the spans that matter.
    let has_span = hint.is_some() && receiver.spans.lock().take(parts.clock.now()).is_ok();
    let _span = has_span.then(|| {
        tracing::info_span!(
            target: "spans",
            parent: None,
            "delivery",
            otel.name = format!("delivery {event}"),
            otel.kind = "server",
            mergegate.delivery.id = header("x-github-delivery"),
            mergegate.delivery.action = payload["action"].as_str(),
            mergegate.repository = repo.as_ref().map(|repo| repo.full_name.as_str()),
            mergegate.repository.id = repo.as_ref().map(|repo| repo.id.cast_signed()),
            "vcs.ref.head.revision" = hint::head(event, &payload).as_deref(),
        )
    });

    let delivery = Delivery {
        id: header("x-github-delivery").map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned),
        event: event.to_owned(),
        action: payload["action"].as_str().map(str::to_owned),
        repository_id: hint::id(&payload["repository"]),
        news: hint::news(event, &payload),
        received_at: parts.clock.now(),
    };
    parts.store.add_delivery(delivery).await.map_err(|error| {
        tracing::error!(%error, "could not store a webhook");
        (StatusCode::SERVICE_UNAVAILABLE, "the delivery could not be stored\n")
    })?;

    if let Some(word) = hint::bot_post(event, &payload) {
        receiver.reconciler.outlets().tell(Notification::BotPosted(word.into()));
    }
    match hint {
        Some(Hint::Look(repo, cue)) => receiver.reconciler.look_at(repo, cue),
        Some(Hint::Installed) => receiver.reconciler.sweep_now(),
        None => return Ok((StatusCode::OK, "nothing to do\n")),
    }
    Ok((StatusCode::ACCEPTED, "accepted\n"))
}

async fn read(body: Body) -> Result<axum::body::Bytes, Answer> {
    match tokio::time::timeout(READ_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            Err((StatusCode::PAYLOAD_TOO_LARGE, "the body is over 25 MB\n"))
        }
        Ok(Err(_)) => Err((StatusCode::BAD_REQUEST, "the body broke off\n")),
        Err(_) => Err((StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time\n")),
    }
}

/// `verify_slice` compares in constant time.
fn is_signed(secret: &str, body: &[u8], signature: &str) -> bool {
    let Some(claimed) = signature.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok()) else {
        return false;
    };
    Hmac::<Sha256>::new_from_slice(secret.as_bytes())
        .is_ok_and(|mac| mac.chain_update(body).verify_slice(&claimed).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_example_in_githubs_documentation() {
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let secret = "It's a Secret to Everybody";
        assert!(is_signed(secret, b"Hello, World!", signature));
        assert!(!is_signed(secret, b"Hello, World?", signature));
        for cut in ["", "sha256=", &signature[..39], &signature[7..]] {
            assert!(!is_signed(secret, b"Hello, World!", cut));
        }
    }
}
