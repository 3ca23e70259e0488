//! `setup` and the layer that it leaves.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Project, Scene, assert_has, assert_lacks, path_with};

use crate::e2e::oracle;

fn with_setup(setup: &str, run: &str) -> String {
    oracle(run, &format!("[setup]\nrun = '''\n{setup}\n'''\ninputs = ['lock']"))
}

#[test]
fn a_layer_is_shared_only_while_the_inputs_are_the_trusted_ones() {
    let policy =
        with_setup("cat /proc/sys/kernel/random/uuid lock > ~/built", "cat ~/built; echo spoiled > ~/built");
    let project = Project::new(&policy, &[("lock", "one")]);
    let layer_of = |branch: &str, files: &[(&str, &str)]| {
        project.branch(branch);
        project.commit(branch, files);
        project.check(&[]).is("pass");
        project.log("oracle-unit.log")
    };
    let shared = layer_of("a", &[("code", "a")]);
    assert!(shared.ends_with("one"));
    let own = layer_of("b", &[("lock", "two")]);
    assert!(own.ends_with("two"));
    assert_ne!(layer_of("c", &[("lock", "two"), ("code", "c")]), own);
    assert_eq!(layer_of("d", &[("code", "d")]), shared);
}

/// `setup` copies the project, tampers with a tracked file, and takes a path that the head will track.
fn assert_the_layer_holds_dependencies_only(mut project: Project, tools: Option<&str>) {
    let setup = "mkdir -p deps/sub; cp src/code lock deps/; echo setup > src/code; echo setup > later; ln -s sub deps/link";
    let run = r#"test "$(cat deps/code)" = ""; test "$(cat deps/lock)" = locked; test -d deps/link; test -L deps/link
                 test "$(cat src/code later)" = headhead; test ! -e old; rm -r deps"#;
    let policy = format!("version = 1\n{}", with_setup(setup, run));
    project.commit(
        "Start",
        &[(".mergegate/policy.toml", &policy), ("lock", "locked"), ("src/code", "base"), ("old/file", "x")],
    );
    project.branch("change");
    project.git(&["rm", "-r", "old"]);
    project.commit("Change", &[("src/code", "head"), ("later", "head")]);
    if let Some(tools) = tools {
        project.set_env("PATH", path_with(&project.beside(tools)));
    }
    project.check(&[]).is("pass");
    project.check(&[]).is("pass");
}

#[test]
fn a_layer_holds_dependencies_and_hides_no_tracked_file() {
    assert_the_layer_holds_dependencies_only(Project::empty(), None);
}

#[test]
fn a_bubblewrap_without_overlays_gives_the_same_tree() {
    let project = Project::empty();
    let real = Outcome::of(std::process::Command::new("sh").args(["-c", "command -v bwrap"])).stdout;
    let old = format!(
        "#!/bin/sh\nif /bin/grep -qa -e --overlay /proc/self/fd/3; then echo 'bwrap: Unknown option' >&2; exit 1; fi\nexec {} \"$@\"",
        real.trim()
    );
    project.write(&[("../bin/bwrap", &old)]);
    assert_the_layer_holds_dependencies_only(project, Some("bin"));
}

#[test]
fn a_setup_that_needs_more_than_its_inputs_runs_for_that_head_alone() {
    let project =
        Project::new(&with_setup("test -s code; cp code copy", "cmp code copy"), &[("code", "base")]);
    for code in ["first", "second"] {
        project.commit("Change", &[("code", code)]);
        project.check(&[]).is("pass").says("ran on the whole tree");
    }
}

#[test]
fn a_failed_setup_is_the_authors_fault_only_if_it_works_on_the_base() {
    let project = Project::new(&with_setup("echo no such package; false", "true"), &[]);
    project.commit("Change the code", &[("code", "")]);
    project.check(&[]).is("error").says("no such package").says("not run: it needs `setup`");
    project.commit("Change the inputs", &[("lock", "")]);
    project.check(&[]).is("error").says("it fails on the base too");

    let project = Project::new(&with_setup("test ! -e lock", "true"), &[]);
    project.commit("Change the inputs", &[("lock", "")]);
    project.check(&[]).is("fail");
}

#[test]
fn setup_alone_gets_the_proxy_and_the_registry_settings() {
    let setup = "echo $HTTPS_PROXY $PIP_INDEX_URL; cat ~/.npmrc";
    let run = "test ! -e ~/.npmrc; test -z \"$HTTPS_PROXY$PIP_INDEX_URL\"";
    let mut project = Project::new(&with_setup(setup, run), &[]);
    project.write(&[("../home/.npmrc", "//127.0.0.1/:_authToken=registry-token\nfund=false\n")]);
    project.set_env("HOME", project.beside("home"));
    project.set_env("PIP_INDEX_URL", "http://user:index-password@127.0.0.1:1/");
    project.check(&[]).is("pass");
    let log = project.log("setup.log");
    assert_has(&log, "http://127.0.0.1:3128 http://127.0.0.1:1/\n");
    assert_has(&log, "fund=false");
    assert_lacks(&log, "_authToken");
}

#[test]
fn a_fork_that_changes_the_inputs_waits_for_a_person() {
    let scene = Scene::new(&with_setup("cat lock", "true"), &[("lock", "")]);
    let (_, code) = scene.open(NewPull::new("code").fork(), &[("code", "")]);
    let (_, inputs) = scene.open(NewPull::new("inputs").fork(), &[("lock", "the fork's own")]);
    scene.concludes(&code, 1, "success");
    let summary = scene.concludes(&inputs, 1, "action_required").summary;
    assert_has(&summary, "with a network");
    assert_lacks(&summary, "the fork's own");
}
