//! The MCP server, with the official client.

use std::path::Path;
use std::process::Command;

use mergegate_tests::harness::{Outcome, Project, assert_has, fixture, path_with};
use serde_json::{Value, json};

use crate::e2e::{FINE, POLICY, TASK, oracle, unique_long_sleep};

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
fn c16_a_client_that_gives_up_gets_the_same_run_with_its_next_call() {
    // A second run would sleep too, and nothing would wake it.
    let seconds = unique_long_sleep();
    let project = Project::new(&oracle(&format!("sleep {seconds} || true"), ""), &[FINE]);
    let steps = [json!(["give_up", {}]), json!(["wake", { "seconds": seconds }]), json!(["verify", {}])];
    let (_, replies) = talk(&project, &steps);
    assert!(matches!(&replies[..], [(text, false)] if text.starts_with("PASS")), "{replies:?}");
    assert_eq!(std::fs::read_dir(project.data_dir().join("local-runs")).unwrap().count(), 1);
}

#[test]
fn a_tasks_description_reaches_the_agent_and_the_json() {
    let project = Project::new(POLICY, &[FINE]);
    let description = "Round half up.\n\nKeep \"quotes\", \\ and é as they are.";
    project.git(&["checkout", "main"]);
    project.run(&["task", "new", "round", "--title", "Round", "--description", description]).exits(0);
    project.commit("Ask for it", &[]);
    assert_has(&talk(&project, &[json!(["get_task", { "id": "round" }])]).1[0].0, description);
    assert_eq!(project.run(&["task", "show", "round", "--json"]).exits(0).json()["description"], description);
}
