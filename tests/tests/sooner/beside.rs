//! The run with the base's tests starts beside the head's, in a slot that nobody else wants.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, wait_for};

use super::{jobs, judge};

const POLICY: &str = "[[oracle]]\nid = 'unit'\nrun = '. tests/run'";
const STAMP: &str = "date +%s%3N";

#[test]
fn it_starts_before_the_heads_run_ends_and_counts_only_if_that_passes() {
    let mut project = Project::new(POLICY, &[("tests/run", STAMP)]);
    project.set_env("MERGEGATE_JOBS", "2");
    judge(&project, &[("tests/run", &format!("sleep 10; {STAMP}"))], &[]).is("pass");
    assert!(project.log("base-tests-unit.log") < project.log("oracle-unit.log"));

    judge(&project, &[("tests/run", "sleep 1; false")], &[]).is("fail");
    assert_eq!(jobs(&project), ["oracle-unit"]);
}

#[test]
fn it_gives_its_slot_to_a_job_that_is_certain() {
    let project = Project::new(POLICY, &[("tests/run", "sleep $(cat wait)"), ("wait", "0")]);
    let scene = Scene::of(project, &[("MERGEGATE_JOBS", "2")]);
    let (_, slow) = scene.open(NewPull::new("slow"), &[("wait", "500"), ("tests/new", "")]);
    wait_for("both slots to be taken", || {
        let metrics = scene.gate.request(reqwest::Method::GET, "/metrics").send().ok()?.text().ok()?;
        metrics.contains("mergegate_jobs_running 2").then_some(())
    });
    let (_, quick) = scene.open(NewPull::new("quick"), &[("other", "")]);
    scene.concludes(&quick, 1, "success");
    assert_eq!(scene.checks(&slow)[0].status, "in_progress");
}
