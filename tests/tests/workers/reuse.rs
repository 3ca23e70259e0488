//! Passes are kept on workers, and the gate says whether they may be used.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{UNIT_FAILS, wait_for};

use crate::workers::{Farm, PATIENT, WaitingJob, slow_on_demand};

/// The same files each time, under a new commit id.
fn reword(farm: &Farm, branch: &str) -> String {
    farm.scene.open(NewPull::new(branch), &[("slow", "")]).1
}

#[test]
fn a_failure_on_one_worker_evicts_the_pass_on_another_also_after_a_restart() {
    let mut farm = Farm::new(&slow_on_demand(), &[PATIENT]);
    let result = |farm: &Farm, head: &str| {
        wait_for("the record", || farm.scene.gate.runs(head).pop())["results"][0].clone()
    };
    let first = farm.worker();
    let passed = reword(&farm, "passed");
    WaitingJob::on(&first).exit(0);
    farm.concludes_once(&passed, "success");
    let reused = reword(&farm, "reused");
    farm.concludes_once(&reused, "success");
    assert_eq!(result(&farm, &reused)["reused"], true);

    // The first worker is kept busy, so that the second has to run the same inputs.
    let (busy, _) = farm.scene.open(NewPull::new("busy"), &[("slow", "other")]);
    let other_job = WaitingJob::on(&first);
    let mut second = farm.worker();
    let failed = reword(&farm, "failed");
    WaitingJob::on(&second).exit(1);
    farm.concludes_once(&failed, UNIT_FAILS);
    assert_eq!(result(&farm, &failed)["flaky"], true);
    second.kill();
    farm.scene.repo.close_pull(busy);
    other_job.stops();

    farm.scene.gate.restart(&farm.scene.github);
    let again = reword(&farm, "again");
    WaitingJob::on(&first).exit(1);
    farm.concludes_once(&again, UNIT_FAILS);
}
