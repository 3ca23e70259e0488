//! `cargo test` and nextest.

mod libtest;

use regex::regex;

use crate::profile::{Output, OutputFormat, Profile, Run, Sign};

pub(super) const PROFILE: Profile = Profile {
    words: &["nextest"],
    calls: &["cargo test"],
    extensions: &["rs"],
    tests: &["*.snap"],
    settings: &[
        "**/.cargo/config",
        "**/.cargo/config.toml",
        "**/.config/nextest.toml",
        "Cargo.toml#package.autotests",
        "Cargo.toml#lib.test",
        "Cargo.toml#lib.doctest",
        "Cargo.toml#lib.harness",
        "Cargo.toml#test",
        "Cargo.toml#workspace.default-members",
    ],
    failure_codes: &[100, 101],
    signs: &[
        (Sign::FailedToCompile, |run| {
            run.failed_with_line(|line| line.starts_with("error: could not compile"))
        }),
        (Sign::Crashed, |run| run.failed_saying(&["process didn't exit successfully"])),
        (Sign::FoundNoTest, |run| {
            run.failed_with_line(|line| line.starts_with("error: no test target named"))
        }),
        (Sign::FoundNoTest, passed_with_no_test),
        (Sign::StoppedEarly, stopped_early),
    ],
    output: Some(OutputFormat {
        name: "libtest",
        is_implied_by: |_| false,
        prepare: |_| {},
        read: |output| Output { tests: libtest::read(output), log: None },
    }),
    ..Profile::PLAIN
};

fn passed_with_no_test(run: &Run<'_>) -> bool {
    // With a second command, cargo's empty run may be only a part of the check.
    let is_one_command = !run.command.trim().contains(['\n', ';', '&', '|']);
    let mut totals = run.log.lines().filter(|line| line.starts_with("test result: ")).peekable();
    run.code == 0
        && is_one_command
        && totals.peek().is_some()
        && totals.all(|line| line.contains(" 0 passed; 0 failed"))
}

/// Only with `--no-fail-fast` does cargo go on to the next target, and count those that failed at the end.
/// One with a harness of its own fails without naming a test.
fn stopped_early(run: &Run<'_>) -> bool {
    let explained = run.log.lines().filter(|line| line.starts_with("test result: FAILED")).count();
    match regex!(r"(?m)^error: ([0-9]+) targets? failed:").captures(run.log) {
        Some(failed) => failed[1].parse().map_or(true, |failed: usize| failed > explained),
        None => run.failed_saying(&["error: test failed, to rerun", " not run due to "]),
    }
}
