//! `mergegate replay`.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Project, Scene, UNIT_FAILS};
use serde_json::{Value, json};

use crate::e2e::{BETTER, BROKEN, FINE, POLICY, oracle};

fn draft(project: &Project, text: &str) -> [&'static str; 3] {
    project.write(&[("../draft.toml", &format!("version = 1\n{text}"))]);
    ["replay", "--policy", "../draft.toml"]
}

/// Oldest first.
fn verdicts(replay: Outcome) -> Value {
    let runs = replay.exits(0).json()["runs"].as_array().unwrap().clone();
    runs.iter().rev().map(|run| json!([run["before"], run["after"], run["needs_run"]])).collect()
}

#[test]
fn recorded_runs_answer_what_they_can_and_say_what_would_need_a_run() {
    let scene = Scene::new(&format!("protected = ['ci/']\n{POLICY}"), &[FINE]);
    for (name, file, conclusion) in [
        ("fine", BETTER, "success"),
        ("broken", BROKEN, UNIT_FAILS),
        ("ci", ("ci/script", ""), "action_required"),
    ] {
        scene.concludes(&scene.open(NewPull::new(name), &[file]).1, 1, conclusion);
    }
    let replay =
        |text: &str| verdicts(scene.admin(&[&draft(&scene.project, text)[..], &["--json"]].concat()));
    assert_eq!(
        replay(&format!("protected = ['state']\n{POLICY}")),
        json!([["pass", "hold", []], ["fail", "fail", []], ["hold", "pass", []]])
    );
    let lint = ["oracle.lint"];
    assert_eq!(
        replay(&format!("{POLICY}[[oracle]]\nid = 'lint'\nrun = 'true'")),
        json!([["pass", null, lint], ["fail", "fail", lint], ["hold", null, lint]])
    );
    let changed_command = scene.admin(&draft(&scene.project, &oracle("true", ""))).exits(0);
    changed_command.says("fail → ?").says("needs a new run of `oracle.unit`").says("3 cannot be told");
    assert_eq!(scene.repo.check_runs(&scene.repo.branch_tip("fine")).len(), 1);
}

#[test]
fn local_runs_are_replayed_too() {
    let project = Project::new(POLICY, &[FINE]);
    let forbids = draft(
        &project,
        &format!("{POLICY}[[rule]]\nid = 'no-logs'\nwhy = 'Logs are litter.'\nforbid = ['*.log']"),
    );
    project.run(&forbids).exits(0).says("nothing to replay");
    project.commit("Leave a log", &[("debug.log", "")]);
    project.check(&[]).is("pass");
    project
        .run(&forbids)
        .exits(0)
        .says("pass → fail  Leave a log")
        .says("rule.no-logs")
        .says("1 would change");
    project
        .run(&draft(&project, "[[oracle]]\nid = 'unit'\nrnu = 'true'"))
        .exits(2)
        .says("draft.toml:4:1")
        .says("did you mean `run`");
}

#[test]
fn the_last_commits_are_really_run_also_before_there_is_a_policy() {
    let project = Project::empty();
    [FINE, BETTER, BROKEN].iter().for_each(|file| drop(project.commit("Change", &[*file])));
    let replay = |text: &str, last| {
        verdicts(project.run(&[&draft(&project, text)[..], &["--json", "--last", last]].concat()))
    };
    assert_eq!(replay(POLICY, "9"), json!([[null, "pass", []], [null, "fail", []]]));

    project.commit("Add a policy", &[(".mergegate/policy.toml", &format!("version = 1\n{POLICY}"))]);
    project.commit("Mend", &[BETTER]);
    project.commit("Go back", &[FINE]);
    assert_eq!(
        replay(&oracle("grep better state", ""), "2"),
        json!([["pass", "pass", []], ["pass", "fail", []]])
    );
}
