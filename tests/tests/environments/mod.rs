//! Tools, services, matrices and outputs, with the real micromamba, PostgreSQL and Redis.

mod artifacts;
pub mod channel;
mod commands;
pub mod conda_forge;
mod lock;
mod matrix;
mod outputs;
mod services;
mod shell;
mod tools;

use mergegate_tests::harness::{Outcome, assert_has};

/// `more` are further keys of the section.
fn oracle(id: &str, run: &str, more: &str) -> String {
    format!("[[oracle]]\nid = '{id}'\nrun = '''{run}'''\n{more}\n")
}

#[track_caller]
fn assert_result(outcome: &Outcome, rule: &str, status: &str, part: &str) {
    let result = outcome.result(rule);
    assert_eq!(result["status"], status, "{result}");
    assert_has(result["reason"].as_str().unwrap(), part);
}

#[track_caller]
fn was_reused(outcome: Outcome, rule: &str) -> bool {
    outcome.is("pass").result(rule)["reused"] == true
}
