//! A file is guarded under every path that it has, or will have once it is merged.

use std::os::unix::fs::symlink;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_has};

use super::judge;
use crate::defaults::oracle;

const SCRIPT: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\ncheck\n";

fn with_link(policy: &str, files: &[(&str, &str)], link: &str, target: &str) -> Project {
    let project = Project::new(policy, files);
    project.git(&["checkout", "main"]);
    symlink(target, project.root().join(link)).unwrap();
    project.commit("Link", &[]);
    project
}

fn move_script(project: &Project) {
    project.git(&["rm", "--quiet", "check"]);
    project.commit("Move", &[("ci/check", SCRIPT)]);
}

#[test]
fn guards_scope_and_rules_see_where_a_merge_carries_an_edit() {
    let task =
        (".mergegate/tasks/t.toml", "title = 't'\nverification_cmd = 'grep weak check'\nscope = ['/check']");
    for (keys, message, rule) in [
        ("protected = ['/ci/']", "Tidy", "protected"),
        ("rule = [{ id = 'ci', paths = ['/ci/'], approvals = 1 }]", "Tidy", "rule.ci"),
        ("", "Task: t", "scope"),
    ] {
        let project = Project::new(&format!("{keys}\n{}", oracle("true", "")), &[("check", SCRIPT), task]);
        project.commit(message, &[("check", &SCRIPT.replace("check", "weak"))]);
        project.check(&[]).is("pass");
        project.git(&["checkout", "main"]);
        move_script(&project);
        assert_has(
            project.check(&["--head", "change"]).is("hold").result(rule)["reason"].as_str().unwrap(),
            "`ci/check`",
        );
    }
}

#[test]
fn a_merge_group_sees_where_an_entry_ahead_has_moved_a_file() {
    let scene = Scene::new(&format!("protected = ['/ci/']\n{}", oracle("true", "")), &[("check", SCRIPT)]);
    let (weakening, weak) =
        scene.open(NewPull::new("weaken"), &[("check", &SCRIPT.replace("check", "weak"))]);
    scene.project.branch("move");
    move_script(&scene.project);
    let moved = scene.repo.push(&scene.project.root(), "HEAD", "move");
    let moving = scene.repo.open_pull(NewPull::new("move"));
    scene.concludes(&moved, 1, "action_required");
    scene.repo.review(moving, "maintainer", "approved", &moved);
    scene.concludes(&moved, 2, "success");
    scene.concludes(&weak, 1, "success");

    let [_, group] = [moving, weakening].map(|number| scene.repo.enqueue(number));
    assert_has(&scene.concludes(&group.head_sha, 1, "action_required").summary, "ci/check");
}

#[test]
fn a_pattern_matches_the_path_that_it_spells() {
    for path in ["{{starter.name}}/release.sh", "app/[team]/access.js"] {
        let project =
            Project::new(&format!("protected = ['/{path}']\n{}", oracle("true", "")), &[(path, "")]);
        judge(&project, "Tidy", &[(path, "changed")]).is("hold");
    }
}

#[test]
fn a_change_behind_a_link_counts_wherever_a_pattern_matches_the_link() {
    let api = "[[oracle]]\nid = 'api'\nrun = 'true'\npaths = ['/api/']\n";
    let files = [("api/limit", "grep 10 state"), ("web/app", ""), ("state", "10")];
    let after = |policy: &str, edits: &[(&str, &str)]| {
        judge(&with_link(policy, &files, "web/limit", "../api/limit"), "Tidy", edits)
    };
    let (failing, lax) = ([("api/limit", "false")], [("api/limit", "true"), ("state", "20")]);

    after(&(oracle("sh web/limit", "paths = ['/web/']") + api), &failing).is("fail");
    after(&format!("unchecked = ['/api/']\n{}", oracle("sh web/limit", "")), &failing).is("fail");
    after(&format!("protected = ['/web/']\n{api}"), &failing).is("hold");
    after(&format!("rule = [{{ id = 'r', forbid = ['/web/'] }}]\n{api}"), &failing).is("fail");
    after(&format!("tests = ['/web/']\n{}", oracle("cat web/* | sh", "")), &lax).is("hold");
    let setup = "[setup]\nrun = 'cat web/limit > installed'\ninputs = ['/web/']";
    after(&oracle("sh installed", setup), &failing).is("fail");
}

#[test]
fn a_link_from_the_tests_to_the_code_hides_no_weakened_test() {
    let files = [("src/state", "fine"), ("tests/a.sh", "grep fine tests/src/state")];
    let project = with_link(&oracle("cat tests/*.sh | sh", ""), &files, "tests/src", "../src");
    judge(&project, "Tidy", &[("src/state", "broken"), ("tests/a.sh", "true")]).is("hold");
    judge(&project, "Improve", &[("src/state", "fine, and better")]).is("pass");
}
