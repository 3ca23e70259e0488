//! Every hold has a cause, shows it, and says who can lift it.

mod chance;
mod changes_tests;
mod expectations;
mod lifting;
mod protection;
mod red_base;
mod reports;
pub mod runners;
mod select;

use mergegate_tests::browser::Browser;
use mergegate_tests::emulator::CheckRun;
use mergegate_tests::harness::{Outcome, Project, Scene};

type Files<'a> = &'a [(&'a str, &'a str)];

/// A browser on the page of the run behind `check`.
fn page_of(scene: &Scene, check: &CheckRun) -> Browser {
    let browser = Browser::start();
    browser.sign_in_as_admin(scene.gate.url());
    browser.open(&format!("{}/runs/{}", scene.gate.url(), check.external_id));
    browser.waits_for("#held", "asked to accept");
    browser
}

/// Commits the files on top of `main`, and asks the gate.
fn judge(project: &Project, files: Files<'_>) -> Outcome {
    project.reset();
    project.commit("Change", files);
    project.check(&[])
}
