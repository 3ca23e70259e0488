use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use mergegate_tests::emulator::{Delivery, GitHub, NewPull, sign};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::emulator::support::{Fixture, each};

/// Receives the emulator's webhooks for as long as the runtime lives.
fn listen(github: &GitHub) -> (Runtime, Receiver<(HeaderMap, String)>) {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    github.set_webhook_url(&format!("http://{}/webhook", listener.local_addr().unwrap()));
    let (sender, received) = mpsc::channel();
    let router = Router::new().fallback(move |headers: HeaderMap, body: String| async move {
        sender.send((headers, body)).unwrap();
        StatusCode::ACCEPTED
    });
    runtime.spawn(axum::serve(listener, router).into_future());
    (runtime, received)
}

#[test]
fn the_signature_matches_the_documented_example() {
    assert_eq!(
        sign("It's a Secret to Everybody", "Hello, World!"),
        "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    );
}

#[test]
fn a_signed_webhook_has_arrived_when_the_change_returns() {
    let fixture = Fixture::new();
    let (_runtime, received) = listen(&fixture.github);
    fixture.push("feature", "feature.txt");
    let (headers, body) = received.try_recv().unwrap();
    assert_eq!(headers["x-github-event"], "push");
    assert_eq!(headers["x-hub-signature-256"], sign(fixture.github.webhook_secret(), body));
}

#[test]
fn the_app_hears_of_its_own_writes() {
    let fixture = Fixture::new();
    let (_runtime, received) = listen(&fixture.github);
    fixture.create_check(&fixture.root, json!({}));
    assert_eq!(received.recv_timeout(Duration::from_secs(30)).unwrap().0["x-github-event"], "check_run");
}

#[test]
fn held_webhooks_can_be_lost_repeated_or_released() {
    let Fixture { github, repo, .. } = Fixture::new();
    let (_runtime, received) = listen(&github);
    github.hold_webhooks();
    repo.open_issue("Taken");
    let taken = github.take_held_webhooks().remove(0);
    repo.open_issue("Released");
    assert_eq!(received.try_iter().count(), 0);
    github.release_webhooks();
    assert!(received.try_recv().unwrap().1.contains("Released"));
    for _ in 0..2 {
        assert_eq!(github.deliver(&taken), Some(202));
        assert_eq!(received.try_recv().unwrap().0["x-github-delivery"], taken.id);
    }
}

#[test]
fn a_receiver_that_hangs_up_loses_the_webhook() {
    let github = GitHub::start();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    github.set_webhook_url(&format!("http://{}/", listener.local_addr().unwrap()));
    let receiver = std::thread::spawn(move || drop(listener.accept()));
    assert_eq!(github.deliver(&Delivery::new("ping", json!({}))), None);
    receiver.join().unwrap();
}

#[test]
fn the_api_works_from_inside_another_runtime() {
    let refusal =
        Runtime::new().unwrap().block_on(async { GitHub::start().create_repo("owner/project").merge(1) });
    assert_eq!(refusal, Err("Not Found".to_owned()));
}

#[test]
fn each_change_sends_its_webhook() {
    let fixture = Fixture::new();
    let (github, repo) = (&fixture.github, &fixture.repo);
    github.hold_webhooks();
    let take = |expected: &[&str]| fixture.take_webhooks(expected);
    fixture.push("lax", "lax.txt");
    fixture.push("feature", "first.txt");
    let number = repo.open_pull(NewPull::new("feature").base("lax").title("Old").draft());
    assert_eq!(
        take(&["push.", "push.", "pull_request.opened"])["installation"]["id"],
        github.installation_id()
    );
    let head = fixture.push("feature", "second.txt");
    assert_eq!(take(&["push.", "pull_request.synchronize"])["after"], head);
    repo.edit_pull_title(number, "New");
    assert_eq!(take(&["pull_request.edited"])["changes"], json!({ "title": { "from": "Old" } }));
    repo.edit_pull_body(number, "Why");
    assert_eq!(take(&["pull_request.edited"])["pull_request"]["body"], "Why");
    repo.retarget_pull(number, "main");
    assert_eq!(take(&["pull_request.edited"])["changes"]["base"]["ref"]["from"], "lax");
    repo.mark_ready(number);
    repo.close_pull(number);
    repo.reopen_pull(number);
    take(&["pull_request.ready_for_review", "pull_request.closed", "pull_request.reopened"]);
    fixture.create_check(&head, json!({ "conclusion": "failure" }));
    repo.rerequest_check_run(repo.latest_check(&head, "gate").unwrap().id);
    repo.rerequest_check_suite(&head);
    let rerun = take(&[
        "check_run.created",
        "check_run.completed",
        "check_run.rerequested",
        "check_suite.rerequested",
    ]);
    assert_eq!(rerun["check_suite"]["pull_requests"][0]["number"], number);
    repo.review(number, "maintainer", "APPROVED", &head);
    assert_eq!(take(&["pull_request_review.submitted"])["review"]["state"], "approved");
    repo.comment(number, "maintainer", "Thanks");
    assert!(take(&["issue_comment.created"])["issue"]["pull_request"].is_object());
    repo.merge(number).unwrap();
    assert_eq!(take(&["push.", "pull_request.closed"])["pull_request"]["merged"], true);
    repo.delete_branch("feature");
    assert_eq!(take(&["push."])["deleted"], true);
    fixture.assert_conforms();
}

#[test]
fn a_form_is_signed_as_sent_with_the_current_secret() {
    let fixture = Fixture::new();
    let (_runtime, received) = listen(&fixture.github);
    fixture.github.set_webhook_form_encoded(true);
    fixture.github.set_webhook_secret("rotated");
    fixture.repo.open_issue("a+b & c");
    let (headers, body) = received.try_recv().unwrap();
    assert_eq!(headers["content-type"], "application/x-www-form-urlencoded");
    assert_eq!(headers["x-hub-signature-256"], sign("rotated", &body));
    let (name, payload) = url::form_urlencoded::parse(body.as_bytes()).next().unwrap();
    assert!(name == "payload" && payload.contains(r#""title":"a+b & c""#), "{body}");
    assert_eq!(fixture.get_as_app("/app/hook/config").body["content_type"], "form");
}

#[test]
fn deliveries_are_listed_newest_first_with_their_outcome() {
    let fixture = Fixture::new();
    let (_runtime, _received) = listen(&fixture.github);
    let ping = Delivery::new("ping", json!({}));
    fixture.repo.open_issue("Heard");
    fixture.github.deliver(&ping);
    // The emulator wants credentials here, so it serves as a receiver that refuses.
    fixture
        .github
        .set_webhook_url(&format!("{}/app/installations/1/access_tokens", fixture.github.api_url()));
    fixture.github.deliver(&ping);

    let first = fixture.get_as_app("/app/hook/deliveries?per_page=2");
    assert_eq!(each(&first.body, "/status_code"), [401, 202]);
    assert_eq!(each(&first.body, "/redelivery"), [true, false]);
    let link = first.headers["link"].to_str().unwrap();
    let next = &link[link.find("/app/").unwrap()..link.find('>').unwrap()];
    assert_eq!(each(&fixture.get_as_app(next).body, "/event"), ["issues"]);
    assert_eq!(each(&fixture.get_as_app("/app/hook/deliveries?status=failure").body, "/guid"), [ping.id]);
    fixture.assert_conforms();
}
