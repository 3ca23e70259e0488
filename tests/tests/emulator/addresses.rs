use mergegate_tests::emulator::GitHub;
use serde_json::{Value, json};

use crate::emulator::support::{Fixture, REPO, each};

#[test]
fn the_old_name_of_a_repository_redirects() {
    let fixture = Fixture::new();
    fixture.github.hold_webhooks();
    fixture.repo.rename("renamed");
    assert_eq!(
        fixture.take_webhooks(&["repository.renamed"])["changes"]["repository"]["name"]["from"],
        "project"
    );
    let by_id = format!("/repositories/{}", fixture.repo.id());
    let moved = fixture.get("/pulls?state=all");
    assert_eq!(moved.status, 301);
    assert_eq!(moved.headers["location"], format!("{}{by_id}/pulls?state=all", fixture.github.api_url()));
    assert_eq!(fixture.create_check(&fixture.root, json!({})).status, 307);
    assert_eq!(fixture.send(&fixture.token, "GET", &by_id, Value::Null).body["full_name"], "owner/renamed");
    assert_eq!(fixture.fetch("main").as_ref(), Some(&fixture.root));
    fixture.assert_conforms();
}

#[test]
fn pull_requests_and_protection_follow_a_renamed_default_branch() {
    let fixture = Fixture::new();
    fixture.open_pull("feature");
    fixture.repo.protect("main", "gate");
    fixture.github.hold_webhooks();
    fixture.repo.rename_branch("main", "trunk");
    fixture.take_webhooks(&["push.", "repository.edited", "pull_request.edited", "push."]);
    assert_eq!(fixture.get("").body["default_branch"], "trunk");
    assert_eq!(each(&fixture.get("/pulls").body, "/base/ref"), ["trunk"]);
    assert_eq!(fixture.get("/branches/trunk").body["protected"], true);
    assert_eq!(fixture.get("/git/ref/heads/main").status, 404);
    assert_eq!(fixture.fetch("HEAD").as_ref(), Some(&fixture.root));
    fixture.assert_conforms();
}

#[test]
fn enterprise_server_has_its_api_under_a_prefix_and_git_at_the_root() {
    let fixture = Fixture::on(GitHub::start_enterprise());
    let root = fixture.github.web_url();
    assert_eq!(fixture.github.api_url(), format!("{root}/api/v3"));
    let answer = fixture.get("");
    assert_eq!(answer.body["clone_url"], format!("{root}/owner/project.git"));
    assert!(!answer.headers.contains_key("x-ratelimit-limit"));
    let merged = fixture.repo.merge(fixture.open_pull("feature").0).unwrap();
    assert_eq!(fixture.fetch("main"), Some(merged));
    fixture.assert_conforms();
    assert_eq!(fixture.page("GET", REPO).bearer_auth(&fixture.token).send().unwrap().status(), 404);
}
