use mergegate_tests::emulator::{MergeMethod, NewPull, Rules};
use serde_json::{Value, json};

use crate::emulator::support::{Fixture, each};

fn ruleset(name: &str, include: &str) -> Value {
    json!({
        "name": name,
        "enforcement": "active",
        "conditions": { "ref_name": { "include": [include], "exclude": ["refs/heads/release/old"] } },
        "rules": [{ "type": "deletion" }],
    })
}

#[test]
fn rulesets_show_with_metadata_but_bypass_actors_need_administration() {
    let mut fixture = Fixture::new();
    let rules = Rules::default().check("gate").unpinned_check("lint").strict().resolved_conversations();
    let id = fixture.repo.add_ruleset("main", rules.merge_queue(MergeMethod::Squash).admins_bypass());
    let rules = fixture.get("/rules/branches/main").body;
    assert_eq!(each(&rules, "/type"), ["required_status_checks", "pull_request", "merge_queue"]);
    assert_eq!(
        rules[0]["parameters"]["required_status_checks"],
        json!([{ "context": "gate", "integration_id": fixture.github.app_id() }, { "context": "lint" }])
    );
    assert_eq!(each(&fixture.get("/rulesets").body, "/id"), [id]);
    let branch = fixture.get("/branches/main").body;
    assert_eq!((&branch["protected"], &branch["protection"]["enabled"]), (&json!(true), &json!(false)));
    assert_eq!(fixture.get(&format!("/rulesets/{id}")).body.get("bypass_actors"), None);
    assert_eq!(fixture.call("POST", "/rulesets", ruleset("More", "~ALL")).status, 403);

    fixture.grant("administration", "write");
    assert_eq!(each(&fixture.get(&format!("/rulesets/{id}")).body["bypass_actors"], "/actor_id"), [5]);
    assert_eq!(
        [(); 2].map(|()| fixture.call("POST", "/rulesets", ruleset("More", "~ALL")).status),
        [201, 422]
    );
    fixture.assert_conforms();
}

#[test]
fn an_imported_ruleset_is_validated_and_applies_by_its_conditions() {
    let fixture = Fixture::new();
    let with = |key: &str, value| {
        let mut changed = ruleset(key, "~ALL");
        changed[key] = value;
        fixture.repo.import_ruleset(changed)
    };
    assert!(with("rule", json!([])).unwrap_err().contains("rule"));
    assert!(
        with("rules", json!([{ "type": "pull_request", "parameters": {} }]))
            .unwrap_err()
            .contains("/rules/0")
    );
    with("enforcement", json!("evaluate")).unwrap();
    for include in ["~DEFAULT_BRANCH", "refs/heads/release/*", "refs/heads/team/**/stable"] {
        fixture.repo.import_ruleset(ruleset(include, include)).unwrap();
    }
    let count = |branch| each(&fixture.get(&format!("/rules/branches/{branch}")).body, "/type").len();
    assert_eq!(["main", "release/1", "team/a/b/stable", "team/stable"].map(count), [1; 4]);
    assert_eq!(["other", "release/old", "release/1/fix"].map(count), [0; 3]);
    fixture.assert_conforms();
}

#[test]
fn classic_protection_shows_in_full_only_with_administration() {
    let mut fixture = Fixture::new();
    fixture.push("release/1", "release.txt");
    let rules =
        Rules::default().check("gate").strict().approvals(2).resolved_conversations().enforce_admins();
    fixture.repo.set_protection("release/1", rules);
    assert_eq!(fixture.get("/branches/main").body["protected"], false);
    assert_eq!(fixture.get("/rules/branches/release/1").body, json!([]));
    let summary = &fixture.get("/branches/release/1").body["protection"]["required_status_checks"];
    assert_eq!(summary["checks"], json!([{ "context": "gate", "app_id": fixture.github.app_id() }]));
    assert_eq!(fixture.get("/branches/release/1/protection").status, 403);

    fixture.grant("administration", "read");
    assert_eq!(fixture.get("/branches/main/protection").status, 404);
    let full = fixture.get("/branches/release/1/protection").body;
    assert_eq!(full["required_status_checks"]["strict"], true);
    assert_eq!(full["required_conversation_resolution"]["enabled"], true);
    assert_eq!(full["enforce_admins"]["enabled"], true);
    assert_eq!(full["required_pull_request_reviews"]["required_approving_review_count"], 2);
    fixture.assert_conforms();
}

#[test]
fn a_merge_obeys_a_ruleset() {
    let fixture = Fixture::new();
    let repo = &fixture.repo;
    let (number, behind) = fixture.open_pull("feature");
    repo.add_ruleset("main", Rules::default().check("gate").strict().approvals(1));
    fixture.create_check(&behind, json!({ "conclusion": "success" }));
    fixture.push("main", "later.txt");
    assert!(repo.merge(number).unwrap_err().contains("\"gate\" is expected"));
    repo.push(fixture.local.path(), &fixture.root, "main");
    repo.review(number, "agent[bot]", "approved", &behind);
    assert!(repo.merge(number).unwrap_err().contains("At least 1 approving review"));
    repo.set_role("agent[bot]", "write");
    repo.merge(number).unwrap();
}

#[test]
fn an_admin_bypasses_only_the_rules_that_let_them() {
    let fixture = Fixture::new();
    let repo = &fixture.repo;
    let (number, _) = fixture.open_pull("feature");
    let refusal = |login| repo.merge_bypassing(number, login, MergeMethod::Merge).unwrap_err();
    repo.set_role("admin", "admin");
    repo.set_protection("main", Rules::default().check("classic").enforce_admins());
    assert!(refusal("admin").contains("classic"));
    repo.set_protection("main", Rules::default().check("classic"));
    assert!(refusal("contributor").contains("classic"));
    repo.add_ruleset("main", Rules::default().check("lenient").admins_bypass());
    let binding = repo.add_ruleset("main", Rules::default().check("binding"));
    assert!(refusal("admin").contains("binding"));
    repo.delete_ruleset(binding);

    fixture.github.hold_webhooks();
    let sha = repo.merge_bypassing(number, "admin", MergeMethod::Squash).unwrap();
    assert_eq!(fixture.take_webhooks(&["push.", "pull_request.closed"])["sender"]["login"], "admin");
    let pull = fixture.get("/pulls/1").body;
    assert_eq!((&pull["merge_commit_sha"], &pull["merged_by"]["login"]), (&json!(sha), &json!("admin")));
    assert_eq!(pull["merged_at"].as_str().map(|time| time.parse::<jiff::Timestamp>().is_ok()), Some(true));
    fixture.assert_conforms();
}

#[test]
fn a_stacked_pull_request_obeys_the_rules_of_the_base_of_its_stack() {
    let fixture = Fixture::new();
    let (bottom, _) = fixture.open_pull("bottom");
    fixture.push("top", "top.txt");
    let top = fixture.repo.open_pull(NewPull::new("top").base("bottom"));
    fixture.repo.protect("main", "gate");
    fixture.github.hold_webhooks();
    fixture.repo.stack(&[bottom, top]);
    let stack = &fixture.take_webhooks(&["pull_request.stacked"; 2])["stack"];
    assert_eq!(stack["base"], json!({ "ref": "main", "sha": fixture.root }));
    assert_eq!(each(&fixture.get("/pulls").body, "/stack/position"), [2, 1]);
    assert!(fixture.repo.merge(top).unwrap_err().contains("gate"));
    fixture.assert_conforms();
}
