use serde_json::{Value, json};

use crate::emulator::support::{Fixture, REPO, each, redirected};

fn manifest() -> Value {
    json!({
        "name": "Our gate",
        "url": "http://gate.invalid",
        "redirect_url": "http://gate.invalid/created",
        "hook_attributes": { "url": "http://gate.invalid/webhook" },
        "default_permissions": { "contents": "read", "merge_queues": "read" },
        "default_events": ["push", "merge_group"],
    })
}

fn register(fixture: &Fixture, page: &str, manifest: &Value) -> reqwest::blocking::Response {
    fixture.page("POST", page).form(&[("manifest", manifest.to_string())]).send().unwrap()
}

#[test]
fn a_manifest_becomes_the_app() {
    let fixture = Fixture::new();
    let back =
        redirected(&register(&fixture, "/organizations/team/settings/apps/new?state=mine", &manifest()));
    assert_eq!(back["state"], "mine");
    let convert =
        || fixture.page("POST", &format!("/app-manifests/{}/conversions", back["code"])).send().unwrap();
    let created: Value = convert().json().unwrap();
    assert_eq!(created["pem"], fixture.github.private_key_pem());
    assert_eq!(created["webhook_secret"], fixture.github.webhook_secret());
    assert_eq!(created["client_secret"], fixture.github.client_secret());
    assert_eq!(convert().status(), 404);

    let app = fixture.get_as_app("/app").body;
    assert_eq!((&app["name"], &app["owner"]["login"]), (&json!("Our gate"), &json!("team")));
    assert_eq!(app["permissions"], json!({ "contents": "read", "merge_queues": "read", "metadata": "read" }));
    assert_eq!(app["events"], manifest()["default_events"]);
    assert_eq!(fixture.get_as_app("/app/hook/config").body["url"], "http://gate.invalid/webhook");
    fixture.assert_conforms();
}

#[test]
fn an_invalid_manifest_is_refused_with_its_reason() {
    let fixture = Fixture::new();
    for (key, value, reason) in [
        ("url", Value::Null, "url"),
        ("colour", json!("red"), "colour"),
        ("name", json!("n".repeat(35)), "34"),
        ("default_permissions", json!({ "check": "write" }), "check"),
        ("default_events", json!(["pull_request"]), "pull_request"),
        ("default_events", json!(["installation"]), "installation"),
    ] {
        let mut invalid = manifest();
        invalid[key] = value;
        let response = register(&fixture, "/settings/apps/new", &invalid);
        assert_eq!(response.status(), 422, "{invalid}");
        assert!(response.text().unwrap().contains(reason), "{invalid}");
    }
}

#[test]
fn a_webhook_takes_a_subscription_and_a_permission() {
    let fixture = Fixture::new();
    let github = &fixture.github;
    github.set_app_permissions(&[("checks", "write"), ("contents", "read"), ("issues", "read")]);
    github.set_app_events(&["push", "pull_request"]);
    assert_eq!(fixture.ask_for_token(json!({ "permissions": { "issues": "write" } })).status, 422);
    github.hold_webhooks();
    let (_, head) = fixture.open_pull("feature");
    fixture.repo.open_issue("Unheard");
    fixture.repo.add_foreign_check_with_output(&head, "critic", "neutral", "4/5", "Fine");
    let output = &fixture.take_webhooks(&["push.", "check_run.completed"])["check_run"]["output"];
    assert_eq!((&output["title"], &output["summary"]), (&json!("4/5"), &json!("Fine")));
    fixture.assert_conforms();
}

#[test]
fn a_suspended_or_deleted_installation_can_do_nothing_and_hears_nothing() {
    let fixture = Fixture::new();
    let github = &fixture.github;
    let access =
        || (fixture.ask_for_token(json!({})).status, fixture.get("").status, fixture.fetch("main").is_some());
    github.hold_webhooks();
    github.suspend_installation();
    fixture.repo.open_issue("Unheard");
    assert_eq!(access(), (403, 403, false));
    assert!(fixture.get_as_app("/app/installations").body[0]["suspended_at"].is_string());
    github.unsuspend_installation();
    assert_eq!(access(), (201, 200, true));
    github.delete_installation();
    assert_eq!(access(), (404, 401, false));
    assert_eq!(fixture.get_as_app("/app/installations").body, json!([]));
    github.install();
    assert_eq!(fixture.ask_for_token(json!({})).status, 201);
    let expected =
        ["installation.suspend", "installation.unsuspend", "installation.deleted", "installation.created"];
    assert_eq!(each(&fixture.take_webhooks(&expected)["repositories"], "/name"), ["project"]);
    fixture.assert_conforms();
}

#[test]
fn a_repository_can_leave_the_installation() {
    let fixture = Fixture::new();
    let access = || {
        let listed = fixture.send(&fixture.token, "GET", "/installation/repositories", Value::Null);
        let installation = fixture.get_as_app(&format!("{REPO}/installation"));
        (listed.body["total_count"].as_u64().unwrap(), installation.status, fixture.get("").status)
    };
    fixture.github.hold_webhooks();
    fixture.repo.remove_from_installation();
    fixture.repo.open_issue("Unheard");
    let payload = fixture.take_webhooks(&["installation_repositories.removed"]);
    assert_eq!(each(&payload["repositories_removed"], "/id"), [fixture.repo.id()]);
    assert_eq!(access(), (0, 404, 404));
    fixture.repo.add_to_installation();
    fixture.take_webhooks(&["installation_repositories.added"]);
    assert_eq!(access(), (1, 200, 200));
    fixture.assert_conforms();
}
