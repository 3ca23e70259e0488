//! `mergegate brief`.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene};

use crate::e2e::ledger::entry;
use crate::e2e::{FINE, POLICY, TASK, oracle};

#[test]
fn each_line_has_its_topic_and_names_its_rule() {
    let tasks = [
        FINE,
        TASK,
        (".mergegate/tasks/lie.toml", "title = 'Lie'\nverification_cmd = 'cat truth'\n"),
        (".mergegate/tasks/tidy.toml", "title = 'Tidy up'\n"),
        (".mergegate/tasks/late.toml", "title = 'Late'\ndue = 2001-01-01\n"),
    ];
    let scene = Scene::new(&format!("protected = ['ci/']\n{POLICY}"), &tasks);
    let changes = [
        ("feature", "feature", "success"),
        ("lie", "other", "fail: lie: false_success"),
        ("tidy", "ci/script", "action_required"),
    ];
    let [merged, ..] = changes.map(|(task, file, conclusion)| {
        let (number, head) = scene.open(NewPull::new(task).body(&format!("Task: {task}")), &[(file, "")]);
        scene.concludes(&head, 1, conclusion);
        number
    });
    scene.repo.merge(merged).unwrap();
    entry(&scene, "merge", merged);

    let brief = scene.admin(&["brief", "--json", "--days", "3"]).exits(0).json();
    let lines = brief["lines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| format!("{} {}", line["topic"], line["rule"]).replace('"', ""));
    let expected = [
        "needs_person protected",
        "verified task.feature",
        "only_claimed task.lie",
        "only_claimed task.tidy",
        "overdue task.late.due",
        "merged_unreviewed merge.unreviewed",
    ];
    assert_eq!(lines.collect::<Vec<_>>(), expected);
    let trend = brief["trend"].as_array().unwrap();
    let total = |name: &str| trend.iter().map(|day| day[name].as_u64().unwrap()).sum::<u64>();
    assert_eq!(
        (trend.len(), ["pass", "fail", "hold", "verified", "false_success", "merges"].map(total)),
        (3, [1; 6])
    );
    scene.admin(&["brief"]).exits(0).says("Needs a person").says("self-asserted").says("[task.late.due]");
}

#[test]
fn a_flaky_oracle_gets_a_proposal_that_git_can_apply_and_that_is_not_applied() {
    let project = Project::new(POLICY, &[FINE]);
    project.land(&[(
        ".mergegate/policy.toml",
        &format!(
            "version = 1\n{}",
            oracle(&format!("test -e {}", project.beside("flag").display()), "# stays")
        ),
    )]);
    project.reset();
    project.check(&["--no-sandbox"]).is("fail");
    project.write(&[("../flag", "")]);
    project.check(&["--no-sandbox"]).is("pass");

    let brief = project.run(&["brief", "--json"]).exits(0).says("local runs").json();
    assert_eq!(
        (brief["lines"][0]["topic"].as_str(), brief["lines"][0]["rule"].as_str()),
        (Some("flaky"), Some("oracle.unit"))
    );
    assert_eq!(project.git(&["status", "--short"]), "");
    project.write(&[("../proposal.diff", brief["proposals"][0]["diff"].as_str().unwrap())]);
    project.git(&["apply", "../proposal.diff"]);
    assert!(
        ["retries = 1", "# stays"].iter().all(|part| project.read(".mergegate/policy.toml").contains(part))
    );
    project.run(&["validate"]).exits(0);
}
