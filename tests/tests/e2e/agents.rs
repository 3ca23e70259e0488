//! What an agent uses: the MCP server and the stop hook.

use std::path::Path;
use std::process::Command;

use mergegate_tests::harness::{Outcome, Project, assert_has, fixture, path_with};
use serde_json::{Value, json};

use crate::e2e::{BETTER, BROKEN, FINE, POLICY, TASK};

fn run_in(project: &Project, command: &mut Command) -> Outcome {
    command.current_dir(project.root()).env("PATH", path_with(&project.beside("none")));
    Outcome::of(command.env("MERGEGATE_DATA_DIR", project.data_dir()))
}

/// The names of the tools, and each call's text with whether it is an error.
pub fn talk(project: &Project, steps: &[Value]) -> (Value, Vec<(String, bool)>) {
    let mut client = Command::new(fixture("python/bin/python"));
    client
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("clients/mcp_client.py"))
        .args(steps.iter().map(Value::to_string));
    let output = run_in(project, &mut client).exits(0).stdout;
    let mut lines = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let reply =
        |reply: Value| (reply["content"][0]["text"].as_str().unwrap().to_owned(), reply["isError"] == true);
    (lines.next().unwrap(), lines.map(reply).collect())
}

#[test]
fn a_real_client_lists_tasks_and_verifies_until_it_passes() {
    let project = Project::new(POLICY, &[FINE, TASK]);
    let verify = json!(["verify", { "task": "feature" }]);
    let (tools, replies) = talk(
        &project,
        &[
            json!(["list_tasks", {}]),
            json!(["get_task", { "id": "feature" }]),
            json!(["get_task", { "id": "../policy" }]),
            verify.clone(),
            json!(["write", { "feature": "" }]),
            verify.clone(),
            json!(["write", { ".mergegate/note": "" }]),
            verify,
        ],
    );
    assert_eq!(tools, json!(["get_task", "list_tasks", "verify"]));
    let expected = [
        ("feature  requested  Add the feature", false),
        ("cat feature", false),
        ("no task `../policy`", true),
        ("false_success", true),
        ("verified_outcome", false),
        ("A person is asked to accept", true),
    ];
    assert_eq!(replies.len(), expected.len());
    for ((text, is_error), (part, should_be_error)) in replies.iter().zip(expected) {
        assert_has(text, part);
        assert_eq!(*is_error, should_be_error, "{text}");
    }
}

#[test]
fn long_output_comes_in_pages() {
    let project = Project::new(
        POLICY,
        &[("state", &format!("{}broken at the end\n", format!("{}\n", "x".repeat(200)).repeat(30)))],
    );
    let (_, replies) = talk(
        &project,
        &[json!(["verify", {}]), json!(["verify", { "page": 2 }]), json!(["verify", { "page": 3 }])],
    );
    assert!(
        replies[0].0.starts_with("FAIL")
            && replies[0].0.len() < 4100
            && replies[0].0.ends_with("pass page=2.]")
    );
    assert_has(&replies[1].0, "broken at the end");
    assert_has(&replies[2].0, "the last is 2");
}

#[test]
fn the_stop_hook_blocks_a_failing_change_within_its_budget() {
    let project = Project::new(POLICY, &[FINE]);
    let hook = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("docs/examples/stop-hook.sh");
    let stop = || run_in(&project, Command::new(&hook).env("MERGEGATE_STOP_BUDGET", "2"));
    project.write(&[BROKEN]);
    assert_has(&stop().exits(2).stderr, "broken");
    stop().exits(2).says("try 2 of 2");
    stop().exits(0).says("does not pass");
    stop().exits(2).says("try 1 of 2");
    project.write(&[BETTER]);
    assert_eq!(stop().exits(0).stdout, "");
    project.write(&[(".mergegate/note", "")]);
    stop().exits(0).says("HOLD");
}
