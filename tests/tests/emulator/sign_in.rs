use serde_json::{Value, json};

use crate::emulator::support::{Fixture, REPO, git, redirected};

const CALLBACK: &str = "http://gate.invalid/signed-in";
// The example in RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

fn authorize(fixture: &Fixture) -> reqwest::blocking::Response {
    let query = json!({
        "client_id": fixture.github.client_id(),
        "redirect_uri": CALLBACK,
        "state": "a&b",
        "code_challenge": CHALLENGE,
        "code_challenge_method": "S256",
    });
    fixture.page("GET", "/login/oauth/authorize").query(&query).send().unwrap()
}

fn code_for(fixture: &Fixture, login: &str) -> String {
    fixture.github.set_browser_user(Some(login));
    redirected(&authorize(fixture))["code"].clone()
}

fn exchange(fixture: &Fixture, code: &str, secret: &str, verifier: &str) -> Value {
    let id = fixture.github.client_id();
    let form = json!({ "client_id": id, "client_secret": secret, "code": code, "code_verifier": verifier });
    let request = fixture.page("POST", "/login/oauth/access_token").header("accept", "application/json");
    request.form(&form).send().unwrap().json().unwrap()
}

#[test]
fn a_code_needs_a_person_the_secret_and_the_verifier_and_works_once() {
    let fixture = Fixture::new();
    let denied = redirected(&authorize(&fixture));
    assert_eq!(json!(denied), json!({ "error": "access_denied", "state": "a&b" }));
    let secret = fixture.github.client_secret();
    assert_eq!(exchange(&fixture, &code_for(&fixture, "reader"), &secret, "wrong")["error"], "invalid_grant");
    let code = code_for(&fixture, "reader");
    assert_eq!(exchange(&fixture, &code, "wrong", VERIFIER)["error"], "incorrect_client_credentials");
    let granted = exchange(&fixture, &code, &secret, VERIFIER);
    assert_eq!(granted["access_token"], fixture.github.user_tokens()[0].secret);
    assert_eq!(exchange(&fixture, &code, &secret, VERIFIER)["error"], "bad_verification_code");

    let plain = fixture.page("POST", "/login/oauth/access_token").send().unwrap().text().unwrap();
    assert!(plain.starts_with("error=incorrect_client_credentials&"), "{plain}");
    fixture.github.set_callback_urls(&["http://gate.invalid/other"]);
    assert_eq!(authorize(&fixture).status(), 400);
    fixture.assert_conforms();
}

#[test]
fn a_users_token_sees_what_both_the_person_and_the_app_see() {
    let fixture = Fixture::new();
    let granted =
        exchange(&fixture, &code_for(&fixture, "reader"), &fixture.github.client_secret(), VERIFIER);
    let token = granted["access_token"].as_str().unwrap();
    let get = |path| fixture.send(token, "GET", path, Value::Null);
    assert_eq!(get("/user").body["login"], "reader");
    assert_eq!(fixture.send(&fixture.token, "GET", "/user", Value::Null).status, 403);
    assert_eq!(get(REPO).status, 404);
    fixture.repo.set_role("reader", "read");
    let rights = get(REPO).body["permissions"].take();
    assert_eq!((&rights["pull"], &rights["push"]), (&json!(true), &json!(false)));
    fixture.repo.remove_from_installation();
    assert_eq!(get(REPO).status, 404);
    fixture.github.revoke_user_tokens();
    assert_eq!(get("/user").status, 401);
    fixture.assert_conforms();
}

#[test]
fn anyone_reads_a_public_repository_and_nobody_unnamed_writes() {
    let fixture = Fixture::new();
    let anonymous = || {
        let listed = git(fixture.local.path(), &["ls-remote", &fixture.repo.clone_url()]).status.success();
        (fixture.page("GET", REPO).send().unwrap().status().as_u16(), listed)
    };
    assert_eq!(anonymous(), (404, false));
    fixture.repo.set_private(false);
    assert_eq!(anonymous(), (200, true));
    assert_eq!(fixture.get("").body["private"], false);
    let run = json!({ "name": "gate", "head_sha": fixture.root });
    assert_eq!(fixture.page("POST", &format!("{REPO}/check-runs")).json(&run).send().unwrap().status(), 401);
    fixture.assert_conforms();
}
