//! `init` gives each member of a workspace its own oracles.

use mergegate_tests::harness::{Project, assert_has, assert_lacks};

use super::judge;

fn workspace(import_of_c: &str) -> Project {
    let member = |name: &str, more: &str, build: &str| {
        format!(
            r#"{{ "name": "{name}", "version": "1.0.0", {more} "scripts": {{ {build} "test": "node --test" }} }}"#
        )
    };
    let test = |import: &str| {
        format!("require('node:test')('it', () => require('node:assert').equal({import}, 1));")
    };
    let project = Project::empty();
    let build = r#""build": "mkdir -p dist && cp source.js dist/index.js","#;
    project.commit(
        "Start",
        &[
            ("package.json", r#"{ "workspaces": ["packages/*"] }"#),
            ("packages/a/package.json", &member("a", r#""main": "dist/index.js","#, build)),
            ("packages/a/source.js", "exports.one = 1; exports.same = 1;\n"),
            ("packages/a/a.test.js", &test("require('a').same")),
            ("packages/b/package.json", &member("b", r#""dependencies": { "a": "1" },"#, "")),
            ("packages/b/b.test.js", &test("require('a').one")),
            ("packages/c/package.json", &member("c", "", "")),
            ("packages/c/c.test.js", &test(import_of_c)),
        ],
    );
    project
}

#[test]
fn a_change_runs_its_member_and_those_that_depend_on_it() {
    let project = workspace("1");
    project.run(&["init"]).exits(0).says("it passes");
    let policy = project.read(".mergegate/policy.toml");
    assert_has(&policy, "inputs = [\"/packages/b/\", \"/packages/a/\"]\nneeds = [\"build-packages-a\"]");
    assert_has(&policy, "npm test -- {files}");
    project.commit("Add the policy", &[]);
    project.branch("change");

    let outcome =
        judge(&project, &[("packages/a/source.js", "exports.one = 2; exports.same = 1;\n")], &[]).is("fail");
    assert_eq!(outcome.result("oracle.packages-b")["cause"], "tests_failed");
    assert_eq!(outcome.result("oracle.packages-c")["reused"], true);
    let new_member = [("packages/d/package.json", r#"{ "name": "d", "version": "1.0.0" }"#)];
    assert_eq!(judge(&project, &new_member, &["--only", "packages-c"]).json()["partial"], true);
    assert_eq!(project.check(&[]).is("hold").result("protected")["status"], "hold");
}

#[test]
fn members_that_use_what_they_do_not_declare_get_one_oracle() {
    let project = workspace("require('../a/source').one");
    project.run(&["init"]).exits(0).says("do not pass one by one").says("it passes");
    assert_lacks(&project.read(".mergegate/policy.toml"), "packages-c");
}
