//! `tools`, from a channel that the test serves.

use std::fs;
use std::process::Stdio;

use mergegate_tests::harness::{assert_has, assert_lacks, fixture, wait_for};
use walkdir::WalkDir;

use super::channel::Channel;
use super::{assert_result, oracle, was_reused};

const POLICY: &str = ".mergegate/policy.toml";

fn policy(tools: &str, run: &str) -> String {
    format!("[setup]\ntools = [{tools}]\n{}", oracle("unit", run, ""))
}

#[test]
fn tools_come_first_are_activated_and_cannot_be_changed() {
    let channel = Channel::with(&[]);
    channel.publish(
        "git",
        "1.0",
        &[("etc/conda/activate.d/git.sh", "export GIT_HOME=$CONDA_PREFIX/share\n")],
    );
    let run = r#"test "$(git)" = "git 1.0"; test "$(cat seen)" = "git 1.0 blue"; test "$COLOUR" = blue
test "$GIT_HOME" = /sandbox/tools/share; test -z "${CONDA_PREFIX:-}"
if touch /sandbox/tools/bin/new || echo broken >/sandbox/tools/bin/git; then exit 1; fi"#;
    let setup = "[setup]\ntools = ['git']\nenv = { COLOUR = 'blue' }\nrun = 'echo $(git) $COLOUR >seen; ! touch /sandbox/tools/x'\n";
    let project = channel.project(&format!("{setup}{}", oracle("unit", run, "")), &[]);
    project.check(&[]).is("pass").says("installing `git` (1 package)");
}

#[test]
fn the_first_answer_is_kept_and_a_second_repository_downloads_nothing() {
    let channel = Channel::with(&[("one", "1.0"), ("two", "1.0")]);
    let first = channel.project(&policy("'one', 'two'", "test \"$(one)\" = 'one 1.0'"), &[]);
    first.check(&[]).is("pass");
    assert!(channel.requests().iter().any(|(path, _)| path.ends_with("one-1.0-0.tar.bz2")));

    channel.publish("one", "2.0", &[]);
    let mut second = channel.project(&policy("'two', 'one'", "one | grep 1.0"), &[]);
    second.set_env("MERGEGATE_DATA_DIR", first.data_dir());
    second.check(&[]).is("pass");
    assert_eq!(channel.requests(), []);
}

#[test]
fn another_version_of_a_tool_forces_a_run_and_a_new_layer() {
    let channel = Channel::with(&[("one", "1.0"), ("one", "2.0")]);
    let setup =
        "[setup]\ntools = [{ name = 'one', from = 'version' }]\nrun = 'one >installed'\ninputs = []\n";
    let project = channel.project(
        &format!("{setup}{}", oracle("unit", "one | cmp - installed; one", "")),
        &[("version", "1\n")],
    );
    assert!(!was_reused(project.check(&[]), "oracle.unit"));
    assert!(was_reused(project.check(&[]), "oracle.unit"));

    project.commit("Move on", &[("version", "v2.0\r\n")]);
    assert!(!was_reused(project.check(&[]), "oracle.unit"));
    assert_eq!(project.log("oracle-unit.log"), "one 2.0\n");

    // The same tree and the same policy, with another answer for them.
    project.reset();
    channel.publish("one", "1.5", &[]);
    fs::remove_dir_all(project.data_dir().join("solutions")).unwrap();
    assert!(!was_reused(project.check(&[]), "oracle.unit"));
    assert_eq!(project.log("oracle-unit.log"), "one 1.5\n");
}

#[test]
fn a_release_that_the_channel_skips_gives_the_nearest_and_says_so() {
    let channel = Channel::with(&[("nodejs", "22.9.0"), ("nodejs", "24.0.0")]);
    let project = channel.project(
        &policy("{ name = 'nodejs', from = '.nvmrc' }", "nodejs | grep 22.9"),
        &[(".nvmrc", "22.8.0")],
    );
    project
        .check(&[])
        .is("pass")
        .says("asks for `nodejs=22.8.0`, which could not be solved, so it has 22.9.0");

    for (version, cause) in
        [("23", "nodejs =23 does not exist"), ("newest", "from `.nvmrc`, which says \"newest\"")]
    {
        project.commit("Break the version", &[(".nvmrc", version)]);
        let outcome = project.check(&[]).is("fail");
        assert_result(&outcome, "setup", "fail", "`setup.tools`");
        assert_result(&outcome, "setup", "fail", cause);
    }
}

#[test]
fn what_cannot_be_solved_is_named_with_its_key() {
    let channel = Channel::with(&[("one", "1.0")]);
    for (tool, cause) in [("nosuch", "nosuch does not exist"), ("one=9", "one =9 does not exist")] {
        let policy = format!(
            "[environment.web]\ntools = ['{tool}']\n{}",
            oracle("unit", "true", "environments = ['web']")
        );
        let outcome = channel.project(&policy, &[]).check(&[]).is("error");
        assert_result(&outcome, "setup@web", "error", &format!("`environment.web.tools`: {cause}"));
    }
}

#[test]
fn a_policy_cannot_choose_the_channel() {
    for tool in [
        "other::one",
        "https://example.com/one.conda",
        "--help",
        "one[channel=other]",
        "one; true",
        "one>=1 <2",
    ] {
        let project = mergegate_tests::harness::Project::new(&policy(&format!("'{tool}'"), "true"), &[]);
        project.run(&["validate"]).exits(2).says("`tools`: expected a conda-forge package");
    }
}

#[test]
fn the_channels_password_stays_in_the_proxy_and_a_refused_host_is_named() {
    let channel = Channel::with(&[]);
    let look = "(env; cat /sandbox/tree/*; cat /proc/[0-9]*/cmdline) >\"$PREFIX/seen\"\n";
    channel.publish("one", "1.0", &[("bin/.one-post-link.sh", look)]);
    let mut project = channel
        .project(&policy("'one'", "grep -a CHANNEL /sandbox/tools/seen; rev /sandbox/tools/seen"), &[]);
    project.set_env("MERGEGATE_TOOLS_CHANNEL", channel.url.replace("//", "//gate:hunter-22@"));
    project.set_env("MERGEGATE_SETUP_HOSTS", "none");
    project.check(&[]).is("pass");
    assert_lacks(&project.log("oracle-unit.log"), "22-retnuh");
    assert!(
        channel.requests().iter().all(|(_, login)| login.as_deref() == Some("Basic Z2F0ZTpodW50ZXItMjI="))
    );

    channel.redirect("/noarch/two-1.0-0.tar.bz2", "https://files.invalid/two");
    channel.publish("two", "1.0", &[]);
    project.land(&[(POLICY, &format!("version = 1\n{}", policy("'two'", "two")))]);
    let outcome = project.check(&[]).is("error");
    assert_result(
        &outcome,
        "setup",
        "error",
        "`setup.tools`: `setup` was refused `files.invalid`: not in the operator's",
    );
}

#[test]
fn an_install_that_is_killed_leaves_nothing_that_a_later_run_trusts() {
    let channel = Channel::with(&[]);
    // It hangs, with its files half in place, until the channel has the file `go`.
    let script = "touch \"$PREFIX/begun\"; until curl -fs \"$CHANNEL/go\"; do sleep 0.1; done; touch \"$PREFIX/ended\"\n";
    channel.publish("one", "1.0", &[("bin/.one-post-link.sh", script)]);
    let project = channel.project(&policy("'one'", "test -e /sandbox/tools/ended"), &[]);
    let mut first = project.command(&["check"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_for("the install", || {
        WalkDir::new(project.data_dir()).into_iter().flatten().find(|it| it.file_name() == "begun")
    });
    first.kill().and_then(|()| first.wait()).unwrap();
    channel.serve("/go", Vec::new());
    project.check(&[]).is("pass").says("installing");
}

#[test]
fn a_damaged_prefix_is_installed_again() {
    let channel = Channel::with(&[("one", "1.0")]);
    let project = channel.project(&policy("'one'", "one | grep 1.0"), &[]);
    project.check(&[]).is("pass");
    let mut files = WalkDir::new(project.data_dir().join("tools")).into_iter().flatten();
    fs::write(files.find(|it| it.path().ends_with("bin/one")).unwrap().path(), "").unwrap();
    project.check(&["--fresh"]).is("pass").says("installing");
    project.check(&["--cold"]).is("pass").says("installing");
}

#[test]
fn tools_work_without_the_sandbox() {
    let channel = Channel::with(&[]);
    channel.publish("one", "1.0", &[("etc/conda/activate.d/one.sh", "export ONE_HOME=$CONDA_PREFIX\n")]);
    let project = channel.project(&policy("'one'", "one | grep 1.0; test -x \"$ONE_HOME/bin/one\""), &[]);
    project.check(&["--no-sandbox"]).is("pass");
}

#[test]
fn the_pinned_micromamba_is_fetched_once_and_must_have_its_hash() {
    let channel = Channel::with(&[("one", "1.0"), ("two", "1.0")]);
    let mut project = channel.project(&policy("'one'", "one"), &[]);
    project.set_env("MERGEGATE_MICROMAMBA", format!("{}/micromamba", channel.url));
    assert_result(
        &project.check(&[]).is("error"),
        "setup",
        "error",
        "micromamba could not be fetched (HTTP status client error (404",
    );
    channel.serve("/micromamba", b"#!/bin/sh\n".into());
    assert_result(&project.check(&[]).is("error"), "setup", "error", "does not have the SHA-256 of 2.9.0-0");

    channel.serve("/micromamba", fs::read(fixture("micromamba/micromamba")).unwrap());
    assert_has(&project.check(&[]).is("pass").stderr, "installing");
    channel.requests();
    project.land(&[(POLICY, &format!("version = 1\n{}", policy("'two'", "two")))]);
    project.check(&[]).is("pass");
    assert!(channel.requests().iter().all(|(path, _)| path != "/micromamba"));
}
