//! Signing and sending webhooks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::Sha256;
use url::form_urlencoded;
use uuid::Uuid;

use super::auth::APP_ID;
use super::contract;
use super::http::FORM;
use super::model::{next_id, now};
use super::world::World;

/// One webhook.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub id: String,
    pub event: String,
    pub payload: Value,
}

impl Delivery {
    /// A delivery with a fresh id.
    pub fn new(event: &str, payload: Value) -> Self {
        Self { id: Uuid::new_v4().to_string(), event: event.to_owned(), payload }
    }
}

/// The value of `X-Hub-Signature-256` for this body.
pub fn sign(secret: impl AsRef<[u8]>, body: impl AsRef<[u8]>) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_ref()).expect("HMAC takes a key of any length");
    mac.update(body.as_ref());
    format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
}

/// What became of sending a webhook once.
pub struct Attempt {
    pub id: u64,
    guid: String,
    event: String,
    action: Value,
    installation_id: Value,
    repository_id: Value,
    redelivery: bool,
    delivered_at: Timestamp,
    duration: Duration,
    status: Option<u16>,
}

impl Attempt {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status < 400)
    }

    pub fn render(&self) -> Value {
        let status = match self.status {
            Some(200..300) => "OK".to_owned(),
            Some(status) => format!("Invalid HTTP Response: {status}"),
            None => "failed to connect to host".to_owned(),
        };
        json!({
            "id": self.id,
            "guid": self.guid,
            "event": self.event,
            "action": self.action,
            "installation_id": self.installation_id,
            "repository_id": self.repository_id,
            "redelivery": self.redelivery,
            "delivered_at": self.delivered_at.to_string(),
            "duration": self.duration.as_secs_f64(),
            "status": status,
            "status_code": self.status.unwrap_or(0),
        })
    }
}

/// Sends or holds what a change put in its outbox. The caller must not hold the state lock.
pub(super) fn dispatch(world: &Arc<World>, outbox: Vec<Delivery>) {
    for delivery in outbox.into_iter().filter_map(|delivery| due(world, delivery)) {
        deliver(world, &delivery);
    }
}

/// For the App's own writes: it is waiting for the reply, so waiting for it could deadlock.
pub(super) fn dispatch_unawaited(world: &Arc<World>, outbox: Vec<Delivery>) {
    for delivery in outbox.into_iter().filter_map(|delivery| due(world, delivery)) {
        world.runtime.spawn(send(world.clone(), delivery));
    }
}

/// Completes the payload. `None` if the App does not hear of the event, or the webhook is held.
fn due(world: &World, mut delivery: Delivery) -> Option<Delivery> {
    let violations = contract::complete_webhook(&delivery.event, &mut delivery.payload);
    let mut state = world.state();
    state.violations.extend(violations);
    if !state.app.hears(&delivery.event) {
        return None;
    }
    let Some(held) = &mut state.held_webhooks else { return Some(delivery) };
    held.push(delivery);
    None
}

pub(super) fn deliver(world: &Arc<World>, delivery: &Delivery) -> Option<u16> {
    world.wait_for(send(world.clone(), delivery.clone()))?
}

async fn send(world: Arc<World>, delivery: Delivery) -> Option<u16> {
    let (request, started) = (signed_request(&world, &delivery)?, Instant::now());
    let status = request.send().await.ok().map(|response| response.status().as_u16());
    let attempts = &mut world.state().attempts;
    attempts.push(Attempt {
        id: next_id(),
        redelivery: attempts.iter().any(|earlier| earlier.guid == delivery.id),
        guid: delivery.id,
        event: delivery.event,
        action: delivery.payload["action"].clone(),
        installation_id: delivery.payload["installation"]["id"].clone(),
        repository_id: delivery.payload["repository"]["id"].clone(),
        delivered_at: now(),
        duration: started.elapsed(),
        status,
    });
    status
}

fn signed_request(world: &World, delivery: &Delivery) -> Option<reqwest::RequestBuilder> {
    let app = &world.state().app;
    let json = delivery.payload.to_string();
    let (content_type, body) = if app.form_encoded {
        (FORM, form_urlencoded::Serializer::new(String::new()).append_pair("payload", &json).finish())
    } else {
        ("application/json", json)
    };
    let request = world
        .client
        .post(app.webhook_url.as_ref()?)
        .header("content-type", content_type)
        .header("user-agent", "GitHub-Hookshot/emulator")
        .header("x-github-event", &delivery.event)
        .header("x-github-delivery", &delivery.id)
        .header("x-github-hook-id", 1)
        .header("x-github-hook-installation-target-id", APP_ID)
        .header("x-github-hook-installation-target-type", "integration")
        .header("x-hub-signature-256", sign(&app.webhook_secret, &body));
    Some(request.body(body))
}
