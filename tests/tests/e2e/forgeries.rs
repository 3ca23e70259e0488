//! Wall 2: code that would forge a pass does not compile, and for the right reason.

use std::process::Command;
use std::{env, fs};

use mergegate_tests::harness::Outcome;

/// Compiles `source` against the crate as it was built for these tests, and asserts its only error.
#[track_caller]
fn is_refused(name: &str, source: &str, error: &str) {
    let (dir, built) = (tempfile::tempdir().unwrap(), env::current_exe().unwrap().with_file_name(""));
    let is_its_library =
        |file: &str| file.starts_with(&format!("libmergegate_{name}-")) && file.ends_with(".rlib");
    let libraries = fs::read_dir(&built)
        .unwrap()
        .flatten()
        .filter(|file| is_its_library(file.file_name().to_str().unwrap()));
    let newest = libraries.max_by_key(|file| file.metadata().unwrap().modified().unwrap()).unwrap().path();
    fs::write(dir.path().join("forgery.rs"), source).unwrap();

    let mut rustc = Command::new("rustc");
    rustc.args([
        "--edition=2024",
        "--crate-type=lib",
        "--emit=metadata",
        "--error-format=short",
        "--cap-lints=allow",
    ]);
    rustc
        .arg(format!("-Ldependency={}", built.display()))
        .arg(format!("--extern={name}={}", newest.display()));
    let said = Outcome::of(rustc.arg("--out-dir").arg(dir.path()).arg(dir.path().join("forgery.rs")))
        .exits(1)
        .stderr;
    let errors: Vec<&str> = said.lines().filter(|line| line.contains("forgery.rs")).collect();
    assert!(matches!(errors[..], [only] if only.contains(error)), "{said}");
}

#[test]
fn wall_2_a_record_does_not_turn_back_into_a_verdict() {
    let forge = "fn forge(record: oracles::Record) -> oracles::Verdict { oracles::Verdict { record, files: Default::default() } }";
    is_refused("oracles", forge, "fields `record` and `files` of struct `Verdict` are private");
}

#[test]
fn wall_2_a_partial_run_gives_no_verdict() {
    let forge = "fn forge(run: oracles::Finished) -> oracles::Verdict { run.into() }";
    is_refused("oracles", forge, "Finished>` is not implemented for `Verdict`");
    let forge = "fn forge(preview: oracles::Preview) -> oracles::Prepared { preview.prepared }";
    is_refused("oracles", forge, "field `prepared` of struct `Preview` is private");
}

#[test]
fn wall_2_a_verdict_cannot_be_edited() {
    let forge = "fn forge(verdict: &mut oracles::Verdict, pass: oracles::Record) { verdict.record().verdict = pass.verdict }";
    is_refused("oracles", forge, "cannot assign to data in a `&` reference");
}

#[test]
fn wall_2_nobody_else_can_decide_or_make_evidence() {
    is_refused("oracles", "use oracles::decide;", "module `decide` is private");
    is_refused("oracles", "fn forge() { oracles::Evidence::new; }", "associated function `new` is private");
}

#[test]
fn wall_2_only_the_gate_writes_to_a_check() {
    is_refused(
        "gate",
        "fn forge() { gate::CheckWrite::completed; }",
        "associated function `completed` is private",
    );
    is_refused(
        "gate",
        "fn forge() { gate::github::AdvisoryRun(42); }",
        "cannot initialize a tuple struct which contains private fields",
    );
}

#[test]
fn wall_2_a_review_cannot_approve_and_the_advisory_check_cannot_fail() {
    is_refused("advisory", "fn approve(review: advisory::Review) { review.event; }", "no field `event`");
    is_refused(
        "advisory",
        "fn fail(check: advisory::CheckText) { check.conclusion; }",
        "no field `conclusion`",
    );
}
