//! The ledger: verdicts, decisions, merges, and what became of them.

use mergegate_tests::emulator::{MergeMethod, NewPull};
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, assert_lacks, wait_for};
use serde_json::{Value, json};

use crate::e2e::{BETTER, BROKEN, FINE, POLICY, oracle};

fn ledger(scene: &Scene, arguments: &[&str]) -> Vec<Value> {
    let export = scene.admin(&[&["ledger"], arguments].concat()).exits(0);
    export.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn entry(scene: &Scene, kind: &str, pull: u64) -> Value {
    wait_for(&format!("the ledger's {kind}"), || {
        ledger(scene, &[]).into_iter().find(|entry| entry["kind"] == kind && entry["pull"] == pull)
    })
}

pub fn pull_main(scene: &Scene) {
    scene.project.git(&["fetch", scene.repo.git_dir().to_str().unwrap(), "+main:main"]);
}

#[test]
fn it_has_each_verdict_and_decision_by_fingerprint_and_no_output() {
    let scene = Scene::new(&format!("protected = ['ci/']\nwaivers = ['lead']\n{POLICY}"), &[FINE]);
    let (number, head) =
        scene.open(NewPull::new("change"), &[("state", "broken, says the transcript\n"), ("ci/script", "")]);
    scene.concludes(&head, 1, UNIT_FAILS);
    scene.admin(&["waive", "unit", &head, "--why", "known"]).exits(0);
    scene.concludes(&head, 2, "action_required");
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.concludes(&head, 3, "success");
    scene.admin(&["stop", "--why", "a drill"]).exits(0);
    scene.concludes(&head, 4, "action_required");

    let entries = ledger(&scene, &[]);
    let kinds: Vec<_> =
        entries.iter().map(|entry| entry["verdict"].as_str().or(entry["kind"].as_str()).unwrap()).collect();
    assert_eq!(kinds, ["fail", "waiver", "hold", "approval", "pass", "stop", "hold"]);
    assert_eq!(
        entries.iter().map(|entry| entry["seq"].as_u64().unwrap()).collect::<Vec<_>>(),
        [1, 2, 3, 4, 5, 6, 7]
    );
    assert_eq!(entries[3]["items"], entries[2]["held"]);
    assert_eq!(
        (&entries[3]["who"], &entries[0]["repository"]),
        (&json!("maintainer"), &json!("acme/widget"))
    );
    assert_ne!(entries[2]["basis"], entries[4]["basis"]);
    assert_lacks(&json!(entries).to_string(), "transcript");

    assert_eq!(ledger(&scene, &["--after", "5"]), entries[5..]);
    assert_eq!(ledger(&scene, &["--since", "2999-01-01"]), [(); 0].map(|()| Value::Null));
    scene.admin(&["ledger", "--since", "yesterday"]).exits(2).says("expected 2027-01-15");
}

#[test]
fn a_merge_without_a_pass_is_a_bypass_also_while_the_gate_is_down() {
    let mut scene = Scene::new(POLICY, &[FINE]);
    scene.repo.set_role("owner", "admin");
    let (failed, head) = scene.open(NewPull::new("failed"), &[BROKEN]);
    scene.concludes(&head, 1, UNIT_FAILS);
    scene.repo.merge_bypassing(failed, "owner", MergeMethod::Squash).unwrap();
    let bypass = entry(&scene, "bypass", failed);
    assert_eq!((&bypass["verdict"], &bypass["merged_by"]), (&json!("fail"), &json!("owner")));

    scene.gate.kill();
    let (unseen, _) = scene.open(NewPull::new("unseen"), &[("other", "")]);
    scene.repo.merge_bypassing(unseen, "owner", MergeMethod::Merge).unwrap();
    scene.gate.restart(&scene.github);
    assert_eq!(entry(&scene, "bypass", unseen)["verdict"], Value::Null);
    assert_eq!(ledger(&scene, &[]).iter().filter(|entry| entry["kind"] == "bypass").count(), 2);
}

#[test]
fn a_merge_that_lasts_has_held() {
    let scene = Scene::of(
        Project::new(POLICY, &[FINE]),
        &[("MERGEGATE_MATURES_AFTER", "2s"), ("MERGEGATE_SWEEP_INTERVAL", "300ms")],
    );
    let (number, head) = scene.open(NewPull::new("change"), &[BETTER]);
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.shows(&head, "mergegate", "success");
    scene.repo.merge(number).unwrap();
    assert_eq!(entry(&scene, "merge", number)["reviewed"], true);
    assert_eq!(entry(&scene, "outcome", number)["outcome"], "held");
}

#[test]
fn only_the_merge_that_broke_the_base_is_blamed_and_its_revert_is_seen() {
    let scene = Scene::new(&oracle("test ! -e left || test ! -e right", ""), &[FINE]);
    let [left, right, later] =
        ["left", "right", "later"].map(|name| scene.open(NewPull::new(name), &[(name, "")]));
    // A second commit, so that the series has to be told from what came before it.
    scene.project.git(&["checkout", "right"]);
    scene.project.commit("More", &[("more", "")]);
    let right = (right.0, scene.repo.push(&scene.project.root(), "HEAD", "right"));
    for (number, head) in [&left, &right, &later] {
        scene.shows(head, "mergegate", "success");
        scene.repo.merge_by(*number, MergeMethod::Rebase).unwrap();
    }
    let broke = entry(&scene, "outcome", right.0);
    assert_eq!((&broke["outcome"], &broke["rules"]), (&json!("broke_base"), &json!(["oracle.unit"])));

    entry(&scene, "merge", later.0);
    pull_main(&scene);
    scene.project.git(&["checkout", "main"]);
    scene.project.git(&["revert", "--no-edit", "HEAD"]);
    scene.project.git(&["rm", "left"]);
    scene.project.commit("Say nothing of a revert", &[]);
    scene.repo.push(&scene.project.root(), "main", "main");
    assert_eq!(entry(&scene, "outcome", left.0)["outcome"], "reverted");
    assert_eq!(entry(&scene, "outcome", later.0)["outcome"], "reverted");
    assert_eq!(ledger(&scene, &[]).iter().filter(|entry| entry["kind"] == "outcome").count(), 3);
    scene.admin(&["brief"]).exits(0).says("its merge broke `oracle.unit`").says("+test = \"merge\"");
}

#[test]
fn a_merge_past_a_withdrawn_pass_is_a_bypass() {
    let scene = Scene::new(POLICY, &[FINE]);
    scene.repo.set_role("owner", "admin");
    let (number, head) = scene.open(NewPull::new("change"), &[BETTER]);
    scene.concludes(&head, 1, "success");
    scene.land(&[(
        ".mergegate/policy.toml",
        &format!("version = 1\n{}", oracle("test -e never || sleep 999", "")),
    )]);
    let queued_at = scene.reaches(&head, 2, "in_progress").started_at;
    wait_for("GitHub's next second", || {
        (jiff::Timestamp::now().as_second() > queued_at.as_second()).then_some(())
    });
    scene.repo.merge_bypassing(number, "owner", MergeMethod::Merge).unwrap();
    assert_eq!(entry(&scene, "bypass", number)["verdict"], Value::Null);
}
