use mergegate_tests::emulator::Fault;
use serde_json::json;

use crate::emulator::support::Fixture;

#[test]
fn a_refusal_stores_nothing_and_runs_out() {
    let fixture = Fixture::new();
    fixture.github.inject(Fault::refuse("POST", "/check-runs", 500).times(2));
    assert_eq!(fixture.get("/commits/main/check-runs").status, 200);
    assert_eq!([(); 3].map(|()| fixture.create_check(&fixture.root, json!({})).status), [500, 500, 201]);
    assert_eq!(fixture.repo.check_runs(&fixture.root).len(), 1);
    fixture.assert_conforms();
}

#[test]
fn a_write_can_be_stored_and_still_fail() {
    let fixture = Fixture::new();
    fixture.github.inject(Fault::act_then_fail("POST", "/check-runs", 502));
    assert_eq!(fixture.create_check(&fixture.root, json!({})).status, 502);
    assert_eq!(fixture.repo.check_runs(&fixture.root).len(), 1);
    let logged = fixture.github.requests().pop().unwrap();
    assert_eq!((logged.status, &logged.body["name"]), (502, &json!("gate")));
}

#[test]
fn a_secondary_rate_limit_leaves_quota() {
    let fixture = Fixture::new();
    fixture.github.inject(Fault::rate_limit("*", "", 7).always());
    let answer = fixture.get("");
    assert_eq!(answer.status, 403);
    assert_eq!(answer.headers["retry-after"], "7");
    assert_ne!(answer.headers["x-ratelimit-remaining"], "0");
    fixture.github.clear_faults();
    assert_eq!(fixture.get("").status, 200);
}
