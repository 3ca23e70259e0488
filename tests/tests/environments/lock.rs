//! `mergegate lock`, and what a lock file does.

use mergegate_tests::harness::{Project, assert_has};

use super::channel::Channel;
use super::{assert_result, oracle};

const LOCK: &str = ".mergegate/tools.lock";

/// With a lock file for version 1.0 on `main`.
fn locked(channel: &Channel) -> Project {
    let policy =
        format!("[setup]\ntools = [{{ name = 'one', from = 'version' }}]\n{}", oracle("unit", "one", ""));
    let project = channel.project(&policy, &[("version", "1")]);
    project.git(&["checkout", "main"]);
    project.run(&["lock"]).exits(0).says("setup.tools: one 1.0 (1 package for linux-");
    project.commit("Lock", &[]);
    project.branch("change");
    project
}

#[test]
fn the_lock_decides_until_it_is_updated() {
    let channel = Channel::with(&[("one", "1.0")]);
    let project = locked(&channel);
    assert_has(&project.read(LOCK), r#"{ name = "one", version = "1.0", build = "0", sha256 = ""#);
    channel.publish("one", "1.1", &[]);
    channel.requests();
    project.check(&[]).is("pass");
    assert_eq!(project.log("oracle-unit.log"), "one 1.0\n");
    project.run(&["lock"]).exits(0).says("is up to date");
    assert!(channel.requests().iter().all(|(path, _)| !path.contains("repodata")));

    project.run(&["lock", "--update"]).exits(0).says("one 1.1");
    project.check(&[]).is("hold");
    assert_eq!(project.log("oracle-unit.log"), "one 1.0\n");
    project.check(&["--as-approved"]).is("pass");
    assert_eq!(project.log("oracle-unit.log"), "one 1.1\n");
}

#[test]
fn a_change_of_version_must_bring_its_lock_and_an_older_branch_is_not_stuck() {
    let channel = Channel::with(&[("one", "1.0"), ("one", "2.0")]);
    let project = locked(&channel);
    project.commit("Move on", &[("version", "2")]);
    let outdated =
        "`setup.tools` is `one=2`, which `.mergegate/tools.lock` does not match; run `mergegate lock`";
    assert_result(&project.check(&[]).is("fail"), "setup", "fail", outdated);
    project.run(&["validate"]).exits(2).says(outdated);

    project.run(&["lock"]).exits(0);
    project.run(&["validate"]).exits(0);
    assert_result(&project.check(&[]).is("hold"), "oracle.unit", "pass", "passed");

    let lock = project.read(LOCK);
    project.reset();
    project.commit("Unrelated", &[("other", "")]);
    project.land(&[("version", "2"), (LOCK, &lock)]);
    project.check(&[]).is("pass");
    assert_eq!(project.log("oracle-unit.log"), "one 1.0\n");
}

#[test]
fn a_lock_that_is_wrong_is_named() {
    let channel = Channel::with(&[("one", "1.0")]);
    let project = locked(&channel);
    let lock = project.read(LOCK);
    let hash = &lock.split_once("sha256 = \"").unwrap().1[..64];
    for (old, new, cause) in [
        (
            hash,
            &*"0".repeat(64),
            "`setup.tools`: `noarch/one-1.0-0.tar.bz2` does not have the SHA-256 that was locked",
        ),
        ("1.0", "3.0", "which `.mergegate/tools.lock` does not match"),
        ("noarch/", "../other/", "`file`: expected a path such as"),
        ("platform = \"linux-", "platform = \"osx-", "and this machine is linux-"),
        ("[[tools]]", "<<<<<<< HEAD", "has a lock file that is not valid"),
    ] {
        project.land(&[(LOCK, &lock.replace(old, new))]);
        project.reset();
        assert_result(&project.check(&[]).is("error"), "setup", "error", cause);
    }
    project.run(&["lock"]).exits(0);
    assert_eq!(project.read(LOCK), lock);
    project.write(&[(LOCK, &format!("\u{feff}{}", lock.replace('\n', "\r\n")))]);
    project.check(&["--as-approved"]).is("pass");
}

#[test]
fn a_lock_matches_what_it_was_made_for() {
    let channel = Channel::with(&[("zones", "2025c"), ("one", "1.5"), ("one", "2.0")]);
    let policy =
        format!("[setup]\ntools = ['zones=2025', 'one >= 1, < 2']\n{}", oracle("unit", "one | grep 1.5", ""));
    let project = channel.project(&policy, &[]);
    project.run(&["lock"]).exits(0);
    assert_eq!(project.check(&["--as-approved"]).is("pass").json()["notes"], serde_json::json!([]));
}

#[test]
fn a_lock_that_cannot_be_made_leaves_the_old_one() {
    let channel = Channel::with(&[("one", "1.0")]);
    let project = locked(&channel);
    let before = project.read(LOCK);
    project.write(&[("version", "7")]);
    project.run(&["lock"]).exits(2).says("`setup.tools`: one =7 does not exist");
    assert_eq!(project.read(LOCK), before);
    Project::new(&oracle("unit", "true", ""), &[]).run(&["lock"]).exits(2).says("nothing to lock");
}
