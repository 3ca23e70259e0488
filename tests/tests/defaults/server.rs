//! Approvals, stops and stored data on the server.

mod approvals;
mod data;
mod descriptions;
mod release;

use mergegate_tests::harness::{ADMIN_TOKEN, Scene};
use reqwest::Method;
use serde_json::Value;

const SCRIPT: (&str, &str) = ("ci/script", "one");

/// Its policy holds a change to `ci/`.
fn guarded_scene() -> Scene {
    Scene::new(&format!("protected = ['ci/']\n{}", crate::defaults::oracle("true", "")), &[])
}

fn ask(scene: &Scene, route: &str) -> Value {
    let reply = scene.gate.request(Method::GET, route).bearer_auth(ADMIN_TOKEN).send().unwrap();
    reply.error_for_status().unwrap().json().unwrap()
}
