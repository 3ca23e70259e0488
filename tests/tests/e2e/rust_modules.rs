//! Rust's `#[cfg(test)]` modules count as tests, though they live in source files.

use mergegate_tests::harness::{Outcome, Project};

use crate::e2e::slug::CARGO;

const LIB: &str = "src/lib.rs";

fn module(code: &str, tests: &str) -> String {
    format!(
        "pub fn double(n: u32) -> u32 {{ {code} }}\nfn helper() {{}}\n#[cfg(test)]\nmod tests {{\n    use super::*;\n    {tests}\n}}\n"
    )
}

const DOUBLES: &str = "#[test] fn doubles() { helper(); assert_eq!(double(2), 4); }";

/// Judges `files` against a base whose module `math` has a test module.
fn judge(message: &str, prepare: impl FnOnce(&Project), files: &[(&str, &str)]) -> Outcome {
    let project = CARGO.checkout();
    let base = project.commit(
        "Add math",
        &[(LIB, &(project.read(LIB) + "pub mod math;\n")), ("src/math.rs", &module("n * 2", DOUBLES))],
    );
    prepare(&project);
    project.commit(message, files);
    project.check(&["--base", &base])
}

#[test]
fn a_weakened_or_removed_test_is_held() {
    for tests in [DOUBLES.replace('4', "6"), String::new()] {
        judge("Tidy", |_| {}, &[("src/math.rs", &module("n * 3", &tests))])
            .is("hold")
            .says("math::tests::doubles");
    }
}

#[test]
fn a_task_is_proven_by_a_new_test_in_a_module() {
    let tests = format!("{DOUBLES} #[test] fn punct() {{ assert_eq!(double(u32::MAX), u32::MAX); }}");
    let outcome = judge("Task: punct", |_| {}, &[("src/math.rs", &module("n.saturating_mul(2)", &tests))]);
    assert_eq!(outcome.is("pass").task_outcome(), "verified_outcome");
}

#[test]
fn tests_that_no_longer_compile_are_held() {
    let renamed = |tests: &str| module("n * 2", tests).replace("helper", "assistant");
    judge("Rename", |_| {}, &[("src/math.rs", &renamed(DOUBLES))])
        .is("hold")
        .says("cannot find function `helper`");
    judge("Rename", |_| {}, &[("src/math.rs", &renamed(""))]).is("hold").says("math::tests::doubles");
}

#[test]
fn tests_move_with_their_file() {
    let rename = |project: &Project| {
        project.git(&["mv", "src/math.rs", "src/numbers.rs"]);
        project.replace(LIB, "mod math", "mod numbers");
    };
    judge("Move", rename, &[]).is("pass").says("have moved, word for word");
}

#[test]
fn a_test_module_in_its_own_file_is_guarded() {
    let project = CARGO.checkout();
    let checks =
        |expected: &str| format!("#[test] fn marks() {{ assert_eq!(crate::slug(\"a!\"), \"{expected}\"); }}");
    let declaration = "#[cfg(test)]\nmod checks;\n";
    let base = project
        .commit("Check", &[(LIB, &(project.read(LIB) + declaration)), ("src/checks.rs", &checks("a!"))]);
    project.commit(
        "Change",
        &[(LIB, &(CARGO.code(CARGO.solved) + declaration)), ("src/checks.rs", &checks("a"))],
    );
    project.check(&["--base", &base]).is("hold").says("checks::marks");
}

#[test]
fn a_change_cannot_call_the_bases_source_a_test() {
    let project = CARGO.checkout();
    let weakened = CARGO.tests(&[&CARGO.case("lower", "Abc", "Abc"), &CARGO.spaces()]);
    project.commit(
        "Tidy",
        &[
            (LIB, &CARGO.code(CARGO.broken)),
            (CARGO.test_file, &weakened),
            ("src/mod.rs", "#[cfg(test)] mod lib;"),
        ],
    );
    project.check(&[]).is("hold").says("slugs::lower");
}

#[test]
fn modules_are_guarded_behind_a_script_with_no_report() {
    let policy = crate::e2e::oracle("sh ci.sh", "");
    let project =
        Project::new(&policy, &[("ci.sh", "rustc --test a.rs && ./a"), ("a.rs", &module("n * 2", DOUBLES))]);
    project.commit("Tidy", &[("a.rs", &module("n * 3", &DOUBLES.replace('4', "6")))]);
    project.check(&[]).is("hold");
}

#[test]
fn a_task_whose_test_is_in_a_new_module_goes_to_a_person() {
    let new_module = |project: &Project| project.write(&[(LIB, &(project.read(LIB) + "pub mod marks;\n"))]);
    let outcome = judge(
        "Task: punct",
        new_module,
        &[("src/marks.rs", &module("n * 2", &DOUBLES.replace("doubles", "punct")))],
    );
    assert_eq!(outcome.is("hold").says("cannot be shown to fail on the base").task_outcome(), "unverified");
}

#[test]
fn a_task_can_fix_a_crash() {
    let project = CARGO.checkout();
    let base = project.commit(
        "Crash",
        &[(LIB, &CARGO.code(&format!("if text == \"Hi!\" {{ std::process::abort() }} {}", CARGO.good)))],
    );
    let tests = CARGO.tests(&[&CARGO.lower(), &CARGO.spaces(), &CARGO.case("punct", "Hi!", "hi")]);
    project.commit("Task: punct", &[(LIB, &CARGO.code(CARGO.solved)), (CARGO.test_file, &tests)]);
    assert_eq!(
        project.check(&["--base", &base]).says("verified_outcome").is("pass").task_outcome(),
        "verified_outcome"
    );
}

#[test]
fn cargo_running_no_test_verifies_nothing_even_without_a_report() {
    let project = CARGO.checkout();
    let task = "title = 't'\nverification_cmd = 'cargo test --offline nothing'\nfails_on_base = false";
    let base = project.commit("Ask", &[(".mergegate/tasks/t.toml", task)]);
    project.commit("Task: t", &[("README.md", "")]);
    project.check(&["--base", &base]).is("fail").says("runs no test");
}
