//! `POST /webhook` with good and bad input.

use mergegate_tests::emulator::{Delivery, GitHub, sign};
use mergegate_tests::harness::{Gate, fixture};
use reqwest::Method;
use serde_json::{Value, json};

fn post(gate: &Gate, body: impl Into<Vec<u8>>, signature: Option<&str>) -> u16 {
    let mut request = gate.request(Method::POST, "/webhook").header("X-GitHub-Event", "pull_request");
    if let Some(signature) = signature {
        request = request.header("X-Hub-Signature-256", signature);
    }
    request.body(body.into()).send().unwrap().status().as_u16()
}

fn stored_deliveries(gate: &Gate) -> u32 {
    let database = rusqlite::Connection::open(gate.data_dir().join("gate.sqlite")).unwrap();
    database.query_row("SELECT count(*) FROM deliveries", [], |row| row.get(0)).unwrap()
}

#[test]
fn only_a_signed_delivery_is_stored_and_before_the_answer() {
    let github = GitHub::start();
    let mut gate = Gate::start(&github, &[]);
    let right = sign(github.webhook_secret(), "{}");
    for signature in
        [None, Some(""), Some("sha256=zz"), Some(&right[..20]), Some(&sign("another secret", "{}"))]
    {
        assert_eq!(post(&gate, "{}", signature), 401);
    }
    assert_eq!(post(&gate, "{ not json", Some(&right)), 401, "the signature comes before any parsing");
    assert_eq!(stored_deliveries(&gate), 0);

    assert_eq!(post(&gate, "{}", Some(&right)), 200);
    gate.kill();
    assert_eq!(stored_deliveries(&gate), 1);
}

#[test]
fn malformed_and_oversized_bodies_are_refused() {
    const LIMIT: usize = 25 << 20;
    let github = GitHub::start();
    let gate = Gate::start(&github, &[]);
    let signed = |body: &[u8]| post(&gate, body, Some(&sign(github.webhook_secret(), body)));
    for body in [&b"{ not json"[..], b"", b"[]", b"{\"a\": \"\xff\"}", &[b'['; 100_000]] {
        assert_eq!(signed(body), 400);
    }
    let padded = |size: usize| format!("{{}}{}", " ".repeat(size - 2));
    assert_eq!(post(&gate, padded(LIMIT + 1), None), 413);
    assert_eq!(stored_deliveries(&gate), 0);
    assert_eq!(signed(padded(LIMIT).as_bytes()), 200);
}

#[test]
fn odd_but_signed_payloads_get_2xx() {
    let github = GitHub::start();
    let _gate = Gate::start(&github, &[]);
    let odd_repository = json!({ "action": "opened", "installation": { "id": 1 }, "repository": { "id": u64::MAX, "full_name": "../.." } });
    for (event, payload) in [
        ("not_invented_yet", json!({})),
        ("pull_request", json!({ "action": 7 })),
        ("pull_request", odd_repository),
    ] {
        assert_eq!(github.deliver(&Delivery::new(event, payload)), Some(200));
    }
}

#[test]
fn every_example_payload_from_github_gets_2xx() {
    let index =
        std::fs::read(fixture("node_modules/@octokit/webhooks-examples/api.github.com/index.json")).unwrap();
    let github = GitHub::start();
    let gate = Gate::start(&github, &[]);
    for event in serde_json::from_slice::<Vec<Value>>(&index).unwrap() {
        for payload in event["examples"].as_array().unwrap() {
            let status = github.deliver(&Delivery::new(event["name"].as_str().unwrap(), payload.clone()));
            assert!(matches!(status, Some(200..300)), "{} got {status:?}", event["name"]);
        }
    }
    assert_eq!(stored_deliveries(&gate), 329);
    assert!(!gate.log().contains("panicked"));
}
