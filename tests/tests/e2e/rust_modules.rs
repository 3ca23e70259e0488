//! Rust's `#[cfg(test)]` modules count as tests, though they live in source files.

use mergegate_tests::harness::{Outcome, Project};

use crate::slug::CARGO;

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
fn tests_that_no_longer_compile_are_unguarded_and_compared_by_id() {
    let renamed = |tests: &str| module("n * 2", tests).replace("helper", "assistant");
    judge("Rename", |_| {}, &[("src/math.rs", &renamed(DOUBLES))]).is("pass").says("unguarded");
    judge("Rename", |_| {}, &[("src/math.rs", &renamed(""))]).is("hold").says("math::tests::doubles");
}

#[test]
fn tests_move_with_their_file() {
    let rename = |project: &Project| {
        project.git(&["mv", "src/math.rs", "src/numbers.rs"]);
        project.replace(LIB, "mod math", "mod numbers");
    };
    judge("Move", rename, &[]).is("pass").says("unguarded");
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
