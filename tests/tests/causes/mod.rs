//! Every hold has a cause, shows it, and says who can lift it.

mod protection;

use mergegate_tests::harness::{Outcome, Project};

type Files<'a> = &'a [(&'a str, &'a str)];

/// Commits the files on top of `main`, and asks the gate.
fn judge(project: &Project, files: Files<'_>) -> Outcome {
    project.reset();
    project.commit("Change", files);
    project.check(&[])
}
