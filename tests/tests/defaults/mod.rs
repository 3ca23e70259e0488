//! With default settings the gate is never wrongly green, leaks nothing, and blames no author for its own trouble.

mod audiences;
mod guards;
mod network;
mod reports;
mod runs;
mod server;
mod working_copies;

/// A policy with one oracle, `unit`. `more` holds further keys of it, or further sections.
fn oracle(run: &str, more: &str) -> String {
    format!("[[oracle]]\nid = 'unit'\nrun = '''\n{run}\n'''\n{more}\n")
}
