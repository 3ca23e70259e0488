use std::fs;
use std::process::Command;

use mergegate_tests::harness::{Outcome, assert_has, assert_lacks, path_with};

use crate::ops::clinic::{Clinic, Report};

#[test]
fn with_no_app_the_machine_is_still_checked_and_nothing_is_created() {
    let clinic = Clinic::new();
    let report = Report::of(clinic.command(&["--json", "acme/widget"]).env_remove("MERGEGATE_APP_ID"));
    report.finds("sandbox", "fine", "").finds("disk", "fine", "is free").finds("secrets", "fine", "key.pem");
    report.finds("key", "problem", "mergegate setup").finds("installed", "unread", "");
    assert!(!clinic.project.data_dir().exists());
    assert!(clinic.github.requests().is_empty());
}

#[test]
fn a_broken_sandbox_an_open_key_and_a_useless_data_folder_are_problems() {
    let clinic = Clinic::new();
    clinic
        .project
        .write(&[("../bin/bwrap", "#!/bin/sh\necho 'bwrap: no namespaces' >&2\nexit 1\n"), ("../data", "")]);
    clinic.set_key_mode(0o644);
    let report =
        Report::of(clinic.command(&["--json"]).env("PATH", path_with(&clinic.project.beside("bin"))));
    report.finds("sandbox", "problem", "no namespaces").finds(
        "sandbox",
        "problem",
        "apt-get install bubblewrap",
    );
    report.finds("secrets", "problem", "chmod 600").finds("disk", "problem", "is not a folder");
}

#[test]
fn a_git_that_is_too_old_is_a_problem() {
    let clinic = Clinic::new();
    clinic.doctor(&[]).finds("git", "fine", "git version");
    clinic.project.write(&[("../bin/git", "#!/bin/sh\necho git version 2.25.1\n")]);
    Report::of(clinic.command(&["--json"]).env("PATH", path_with(&clinic.project.beside("bin")))).finds(
        "git",
        "problem",
        "needs git 2.31 or later, and this one says `git version 2.25.1`",
    );
}

#[test]
fn a_disk_is_measured_against_a_floor_and_against_one_job() {
    let clinic = Clinic::new();
    clinic.set_key_mode(0o640);
    let report = clinic.doctor(&["--max-disk", "900TiB"]);
    report.finds("disk", "warning", "one job may use 900").finds("secrets", "warning", "its group");

    let (doctor, data_dir) = (clinic.command(&["--json"]), clinic.project.data_dir());
    fs::create_dir(&data_dir).unwrap();
    let mut on_a_small_disk = Command::new("bwrap");
    on_a_small_disk.args(["--dev-bind", "/", "/", "--size", "1048576", "--tmpfs"]).arg(data_dir);
    on_a_small_disk.arg(doctor.get_program()).args(doctor.get_args());
    on_a_small_disk.envs(doctor.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Report::of(&mut on_a_small_disk).finds("disk", "problem", "only 1.0 MiB is free");
}

#[test]
fn the_terminal_gets_each_fix_and_no_secret() {
    let clinic = Clinic::new();
    let key = clinic.github.private_key_pem();
    let outcome = Outcome::of(clinic.command(&[]).env("MERGEGATE_PRIVATE_KEY_FILE", &key)).exits(1);
    let outcome =
        outcome.says("✗ problem  key").says("fix: Set `private_key_file`").says("1 problem, 5 unread");
    assert_lacks(&outcome.stdout, key.lines().nth(1).unwrap());

    Outcome::of(&mut clinic.command(&["../app"])).exits(2).says("expected OWNER/NAME");
    Outcome::of(&mut clinic.command(&["--branch", "main"])).exits(2).says("needs a repository");
}

#[test]
fn c10_root_has_the_sandbox_tried_by_the_owner_of_the_data_folder() {
    const NOBODY: u32 = 65534;
    let clinic = Clinic::new();
    let (mut doctor, data_dir) = (clinic.command(&["--json"]), clinic.project.data_dir());
    fs::create_dir(&data_dir).unwrap();
    // Any other user becomes root in a namespace, where the real root's folders are nobody's.
    if std::os::unix::fs::chown(&data_dir, Some(NOBODY), Some(NOBODY)).is_err() {
        let mut as_root = Command::new("bwrap");
        as_root
            .args(["--dev-bind", "/", "/", "--unshare-user", "--uid", "0", "--ro-bind", "/usr"])
            .arg(data_dir);
        as_root.arg(doctor.get_program()).args(doctor.get_args());
        as_root.envs(doctor.get_envs().filter_map(|(name, value)| Some((name, value?))));
        doctor = as_root;
    }
    let report = Report::of(&mut doctor);
    let found = report.0.iter().find(|finding| finding["id"] == "sandbox").unwrap();
    assert_has(&found["message"].to_string(), "as user 65534");
}
