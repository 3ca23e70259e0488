use std::time::Duration;

use crate::emulator::support::{Fixture, REPO};

#[test]
fn an_unchanged_reply_is_a_304_that_costs_nothing() {
    let fixture = Fixture::new();
    let first = fixture.get("/pulls");
    let tag = first.headers["etag"].to_str().unwrap();
    assert!(tag.starts_with("W/\""));
    let again = || {
        let request = fixture.page("GET", &format!("{REPO}/pulls")).bearer_auth(&fixture.token);
        (request.header("if-none-match", tag).send().unwrap().status().as_u16(), fixture.github.quota_spent())
    };
    assert_eq!(again(), (304, 1));
    assert_eq!(fixture.github.requests().pop().unwrap().if_none_match.as_deref(), Some(tag));
    fixture.open_pull("feature");
    assert_eq!(again(), (200, 2));
    fixture.assert_conforms();
}

#[test]
fn a_spent_quota_refuses_until_its_reset() {
    let fixture = Fixture::new();
    fixture.github.set_quota(2, Duration::from_secs(3600));
    let answers = [(); 3].map(|()| fixture.get(""));
    let seen = answers
        .each_ref()
        .map(|answer| (answer.status, answer.headers["x-ratelimit-remaining"].to_str().unwrap()));
    assert_eq!(seen, [(200, "1"), (200, "0"), (403, "0")]);
    assert_eq!(fixture.github.quota_spent(), 2);

    fixture.github.set_quota(0, Duration::ZERO);
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(fixture.get("").status, 200);
    fixture.assert_conforms();
}
