//! Signing and sending webhooks.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;
use uuid::Uuid;

use super::auth::{APP_ID, APP_LOGIN};
use super::contract;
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

/// Sends or holds what a change put in its outbox. The caller must not hold the state lock.
pub(super) fn dispatch(world: &World, outbox: Vec<Delivery>) {
    for mut delivery in outbox {
        let violations = contract::complete_webhook(&delivery.event, &mut delivery.payload);
        let mut state = world.state();
        state.violations.extend(violations);
        if let Some(held) = &mut state.held_webhooks {
            held.push(delivery);
            continue;
        }
        drop(state);
        if delivery.payload["sender"]["login"] != APP_LOGIN {
            deliver(world, &delivery);
        } else if let Some(request) = signed_request(world, &delivery) {
            // The App is waiting for the reply to this very write, so waiting for it could deadlock.
            world.runtime.spawn(send(request));
        }
    }
}

pub(super) fn deliver(world: &World, delivery: &Delivery) -> Option<u16> {
    world.wait_for(send(signed_request(world, delivery)?))?
}

async fn send(request: reqwest::RequestBuilder) -> Option<u16> {
    request.send().await.ok().map(|response| response.status().as_u16())
}

fn signed_request(world: &World, delivery: &Delivery) -> Option<reqwest::RequestBuilder> {
    let url = world.state().webhook_url.clone()?;
    let body = delivery.payload.to_string();
    let request = world
        .client
        .post(url)
        .header("content-type", "application/json")
        .header("user-agent", "GitHub-Hookshot/emulator")
        .header("x-github-event", &delivery.event)
        .header("x-github-delivery", &delivery.id)
        .header("x-github-hook-id", 1)
        .header("x-github-hook-installation-target-id", APP_ID)
        .header("x-github-hook-installation-target-type", "integration")
        .header("x-hub-signature-256", sign(&world.webhook_secret, &body));
    Some(request.body(body))
}
