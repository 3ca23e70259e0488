//! Small projects for the real runners.

use mergegate_tests::harness::{Project, fixture, path_with};

pub const PYTEST: &str = "pytest -p no:cacheprovider --junitxml=junit.xml";
pub const NODE: &str = "node --test --test-reporter=junit --test-reporter-destination=junit.xml";
pub const JUNIT: &str = "report = 'junit.xml'";

/// `top` has top-level keys, and `keys` those of the oracle `unit`. pytest is on `PATH`.
pub fn project(top: &str, run: &str, keys: &str, files: &[(&str, &str)]) -> Project {
    let policy = format!("{top}\n[[oracle]]\nid = 'unit'\nrun = '''\n{run}\n'''\n{keys}\n");
    let mut project = Project::new(&policy, files);
    project.set_env("PATH", path_with(&fixture("pytest/bin")));
    project
}
