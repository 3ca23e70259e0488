//! A job above kept folders gets the verdict that it would get in a plain one.

use std::os::unix::fs::PermissionsExt;

use mergegate_tests::harness::{Project, assert_has};

use super::{LOG, large};
use crate::defaults::oracle;

/// `mv` would copy where a rename is refused.
const RENAME: &str = r#"rename() { perl -e 'rename $ARGV[0], $ARGV[1] or exit 1' "$@"; }"#;
const SETUP: &str = "[setup]\nrun = 'mkdir -p deps/a ~/tools; touch deps/a/file'\ninputs = ['lock']";

#[test]
fn a_folder_of_the_tree_the_layer_or_the_home_can_be_renamed() {
    for run in [
        "rename many few; test -e few/7",
        "cd deps; rename a/ b; test -e b/file",
        "rename ~/tools ~/old",
        "ln -s /sandbox/tree/deps /tmp/link; rename /tmp/link/a deps/b",
        "python3 -c \"import os; at = os.open('deps', 0); os.rename('a', 'b', src_dir_fd=at, dst_dir_fd=at)\"",
    ] {
        let outcome = large(&oracle(&format!("{RENAME}\n{run}"), SETUP), &[]).check(&[]);
        assert_eq!(outcome.json()["verdict"], "pass", "{run}: {}", outcome.stdout);
    }
}

#[test]
fn a_warm_folder_can_be_renamed() {
    let run = format!(
        "{RENAME}\nmkdir -p build/new; test ! -e build/old || rename build/old build/warm; rename build/new build/old; ls build"
    );
    let project = Project::new(&oracle(&run, "cache = ['build']"), &[]);
    project.check(&["--head", "main"]).is("pass");
    project.commit("Change", &[("notes.md", "")]);
    project.check(&[]).is("pass");
    assert_has(&project.log(LOG), "warm");
}

#[test]
fn a_refused_rename_does_not_spare_a_change_its_test() {
    let project = large(&oracle(&format!("{RENAME}\nif rename many few; then test ! -e bad; fi"), ""), &[]);
    project.commit("Break", &[("bad", "")]);
    project.check(&[]).is("fail");
}

#[test]
fn a_refused_rename_on_the_base_verifies_no_task() {
    // Only the base has the folder beneath it: the change replaces it with another.
    let task = format!("title = 'Move'\nverification_cmd = \"\"\"\n{}\nrename only-* moved\n\"\"\"", RENAME);
    let project = large(&oracle("true", ""), &[(".mergegate/tasks/move.toml", &task), ("only-old/file", "")]);
    project.check(&["--head", "main"]).is("pass");
    project.git(&["mv", "only-old", "only-new"]);
    project.commit("Change", &[]);
    let outcome = project.check(&["--task", "move"]);
    assert_ne!(outcome.task_outcome(), "verified_outcome");
    assert_has(&outcome.result("task.move").to_string(), "on the base");
}

#[test]
fn other_renames_keep_the_overlay() {
    let run = format!(
        "{RENAME}\nmkdir own; rename own deps/own; rename many/1 deps/a/file; ! rename absent other; stat -f -c %T ."
    );
    let project = large(&oracle(&run, SETUP), &[]);
    project.check(&[]).is("pass");
    assert_eq!(project.log(LOG), "overlayfs\n");
}

#[test]
fn a_workspace_members_bin_runs_as_after_npm_ci() {
    let setup = "clean = true\n[setup]\nrun = 'npm install --offline --no-package-lock --no-audit'\ninputs = ['package.json']";
    let project = Project::new(
        &oracle("node_modules/.bin/tool; test ! -x tool/other", setup),
        &[
            ("package.json", r#"{"private": true, "workspaces": ["tool"]}"#),
            ("tool/package.json", r#"{"name": "tool", "version": "1.0.0", "bin": "cli"}"#),
            ("tool/other", ""),
            (".gitignore", "node_modules\n"),
        ],
    );
    project.write(&[("tool/cli", "#!/bin/sh\necho the tool ran\n")]);
    std::fs::set_permissions(project.root().join("tool/cli"), PermissionsExt::from_mode(0o644)).unwrap();
    project.land(&[]);
    project.reset();
    project.check(&[]).is("pass");
    assert_eq!(project.log(LOG), "the tool ran\n");
}
