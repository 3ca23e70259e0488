//! What `mergegate init` writes for a repository, and what it says about it.

mod compiled;
mod lost_tests;
mod node;
mod odd_files;
mod python;
mod trial;
mod workflows;

use mergegate_tests::harness::Project;

type Files<'a> = &'a [(&'a str, &'a str)];

const POLICY_FILE: &str = ".mergegate/policy.toml";
const WORKFLOW: &str = ".github/workflows/ci.yml";

fn repository(files: Files<'_>) -> Project {
    let project = Project::empty();
    project.commit("Start", files);
    project
}

/// The policy that `init` writes, which must be valid.
#[track_caller]
fn policy_of(project: &Project) -> String {
    project.run(&["init", "--no-check", "--force"]).exits(0);
    project.run(&["validate"]).exits(0);
    project.read(POLICY_FILE)
}

#[track_caller]
fn policy(files: Files<'_>) -> String {
    policy_of(&repository(files))
}

/// Leaves out the top-level keys and the comments that explain keys.
#[track_caller]
fn assert_writes(name: &str, files: Files<'_>) {
    let policy = policy(files);
    let explains = |line: &str| line.starts_with("# ") && line.ends_with('.');
    let lines = policy.lines().skip_while(|line| !line.starts_with('[')).filter(|line| !explains(line));
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, lines.collect::<Vec<_>>().join("\n"));
    });
}

/// Lands the policy, and then `change` must fail a test.
#[track_caller]
fn assert_catches(project: &Project, change: (&str, &str)) {
    project.commit("Add the policy", &[]);
    project.branch("change");
    project.commit("Break it", &[change]);
    let verdict = project.check(&[]).is("fail").json();
    let results = verdict["results"].as_array().unwrap();
    assert!(results.iter().any(|result| result["cause"] == "tests_failed"), "{verdict}");
}
