use serde_json::{Value, json};

use crate::emulator::support::{Fixture, REPO, each};

#[test]
fn only_a_well_formed_jwt_of_the_app_is_accepted() {
    let fixture = Fixture::new();
    let status = |jwt: &str| fixture.send(jwt, "GET", "/app/installations", Value::Null).status;
    let id = fixture.github.app_id();
    assert_eq!(status(&fixture.jwt(json!(id), -60, 600)), 200);
    assert_eq!(status(&fixture.jwt(json!(id.to_string()), 0, 60)), 200);

    let (valid, other) = (fixture.valid_jwt(), fixture.jwt(json!(id), -1, 100));
    let wrongly_signed =
        format!("{}.{}", valid.rsplit_once('.').unwrap().0, other.rsplit_once('.').unwrap().1);
    for (flaw, jwt) in [
        ("signature", wrongly_signed),
        ("issuer", fixture.jwt(json!(id + 1), -60, 540)),
        ("expired", fixture.jwt(json!(id), -120, -1)),
        ("too long", fixture.jwt(json!(id), -60, 660)),
        ("from the future", fixture.jwt(json!(id), 60, 540)),
        ("not a JWT", fixture.token.clone()),
    ] {
        assert_eq!(status(&jwt), 401, "{flaw}");
    }
    assert_eq!(fixture.send(&valid, "GET", REPO, Value::Null).status, 401);
    fixture.assert_conforms();
}

#[test]
fn a_token_cannot_be_wider_than_the_app() {
    let fixture = Fixture::new();
    for scope in [
        json!({ "permissions": { "contents": "write" } }),
        json!({ "permissions": { "administration": "read" } }),
        json!({ "repositories": ["unknown"] }),
        json!({ "repository_ids": [1] }),
    ] {
        assert_eq!(fixture.ask_for_token(scope.clone()).status, 422, "{scope}");
    }
    assert_eq!(fixture.github.issued_tokens().len(), 1);
    fixture.assert_conforms();
}

#[test]
fn a_token_needs_the_permission_of_the_route() {
    let fixture = Fixture::new();
    let (pull, head) = fixture.open_pull("feature");
    let issue = fixture.repo.open_issue("Reports");
    let token = fixture.token_for(json!({ "permissions": { "checks": "read", "issues": "write" } }));
    let status =
        |method, path: &str, body| fixture.send(&token, method, &format!("{REPO}{path}"), body).status;
    assert_eq!(status("GET", &format!("/commits/{head}/check-runs"), Value::Null), 200);
    assert_eq!(status("POST", "/check-runs", json!({ "name": "gate", "head_sha": head })), 403);
    assert_eq!(status("GET", "/pulls", Value::Null), 403);
    assert_eq!(status("GET", "/git/ref/heads/main", Value::Null), 403);
    assert_eq!(status("POST", &format!("/issues/{issue}/comments"), json!({ "body": "Hello" })), 201);
    assert_eq!(status("POST", &format!("/issues/{pull}/comments"), json!({ "body": "Hello" })), 403);
    let logged = fixture.github.requests().pop().unwrap();
    assert_eq!(json!(logged.permissions), json!({ "checks": "read", "issues": "write", "metadata": "read" }));
    fixture.assert_conforms();
}

#[test]
fn a_token_does_not_see_other_repositories() {
    let fixture = Fixture::new();
    let other = fixture.github.create_repo("owner/other");
    for scope in [json!({ "repositories": ["other"] }), json!({ "repository_ids": [other.id()] })] {
        let token = fixture.token_for(scope);
        let get = |path| fixture.send(&token, "GET", path, Value::Null);
        assert_eq!(get("/repos/owner/other").body["clone_url"], other.clone_url());
        assert_eq!(get(REPO).status, 404);
        assert_eq!(each(&get("/installation/repositories").body["repositories"], "/name"), ["other"]);
    }
    fixture.assert_conforms();
}

#[test]
fn an_expired_token_is_refused() {
    let fixture = Fixture::new();
    assert_eq!(fixture.get("").status, 200);
    fixture.github.expire_tokens();
    assert_eq!(fixture.get("").status, 401);
}
