use serde_json::json;

use crate::emulator::support::{Fixture, REPO, each};

#[test]
fn lists_are_paged_by_link_headers() {
    let fixture = Fixture::new();
    let issue = fixture.repo.open_issue("Reports");
    for index in 0..101 {
        fixture.repo.comment(issue, "maintainer", &index.to_string());
    }
    assert_eq!(each(&fixture.get("/issues/1/comments").body, "/id").len(), 30);
    let first = fixture.get("/issues/1/comments?per_page=500");
    assert_eq!(each(&first.body, "/id").len(), 100);
    let next = "/issues/1/comments?per_page=500&page=2";
    let link = format!("<{}{REPO}{next}>; rel=\"next\"", fixture.github.api_url());
    assert!(first.headers["link"].to_str().unwrap().contains(&link));
    let last = fixture.get(next);
    assert_eq!(each(&last.body, "/body"), ["100"]);
    assert!(!last.headers["link"].to_str().unwrap().contains("next"));
    fixture.assert_conforms();
}

#[test]
fn pull_requests_are_filtered_and_sorted() {
    let fixture = Fixture::new();
    let [first, _, third] = ["first", "second", "third"].map(|branch| fixture.open_pull(branch).0);
    fixture.repo.close_pull(third);
    fixture.repo.add_label(first, "urgent");
    let numbers = |query: &str| each(&fixture.get(&format!("/pulls?{query}")).body, "/number");
    assert_eq!(numbers(""), [2, 1]);
    assert_eq!(numbers("state=closed"), [3]);
    assert_eq!(numbers("head=owner:second"), [2]);
    assert_eq!(numbers("state=all&sort=updated&direction=desc"), [1, 3, 2]);
    assert_eq!(each(&fixture.get("/pulls/1").body["labels"], "/name"), ["urgent"]);
    fixture.assert_conforms();
}

#[test]
fn a_branch_name_may_hold_slashes_and_escapes() {
    let fixture = Fixture::new();
    let sha = fixture.push("release/1#é", "release.txt");
    for path in ["heads/release/1%23%C3%A9", "heads%2Frelease%2F1%23%C3%A9"] {
        assert_eq!(fixture.get(&format!("/git/ref/{path}")).body["object"]["sha"], sha);
    }
    assert_eq!(fixture.get("/git/ref/heads/release").status, 404);
    fixture.assert_conforms();
}

#[test]
fn roles_reviews_and_edits_show() {
    let fixture = Fixture::new();
    let (number, head) = fixture.open_pull("feature");
    fixture.repo.set_role("maintainer", "maintain");
    let role = fixture.get("/collaborators/maintainer/permission").body;
    assert_eq!((&role["permission"], &role["role_name"]), (&json!("write"), &json!("maintain")));
    assert_eq!(fixture.get("/collaborators/agent%5Bbot%5D/permission").body["permission"], "none");

    fixture.repo.dismiss_review(number, fixture.repo.review(number, "maintainer", "approved", &head));
    fixture.repo.review(number, "agent[bot]", "approved", &head);
    assert_eq!(each(&fixture.get("/pulls/1/reviews").body, "/state"), ["DISMISSED", "APPROVED"]);

    fixture.repo.edit_comment(fixture.repo.comment(number, "maintainer", "Before"), "After");
    let comment = &fixture.get("/issues/1/comments").body[0];
    assert_eq!(comment["body"], "After");
    assert_ne!(comment["updated_at"], comment["created_at"]);
    fixture.assert_conforms();
}

#[test]
fn a_comment_is_limited_in_characters() {
    let fixture = Fixture::new();
    let issue = fixture.repo.open_issue("Reports");
    let status =
        |length| fixture.call("POST", "/issues/1/comments", json!({ "body": "é".repeat(length) })).status;
    assert_eq!([0, 65_536, 65_537].map(status), [422, 201, 422]);
    assert_eq!(fixture.repo.comments(issue).len(), 1);
    fixture.assert_conforms();
}
