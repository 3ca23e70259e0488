//! Workers, NATS and the gate go away. Every verdict is still right, and is published once.

use mergegate_tests::harness::{Project, UNIT_FAILS, assert_has, assert_lacks};
use mergegate_tests::nats::{Nats, signal};

use crate::workers::{Farm, IMPATIENT, PATIENT, WaitingJob, jobs_taken, slow_on_demand};

#[test]
fn a_worker_that_is_killed_mid_run_costs_only_time() {
    let farm = Farm::new(&slow_on_demand(), &[IMPATIENT]);
    let mut first = farm.worker();
    let head = farm.open("change", &["slow"]);
    WaitingJob::on(&first);
    let second = farm.worker();
    first.kill();

    WaitingJob::on(&second).exit(0);
    farm.concludes_once(&head, "success");
    assert_lacks(&farm.scene.gate.log(), "will try again");
}

#[test]
fn a_long_job_and_the_queue_behind_it_outlast_every_wait() {
    let farm = Farm::new(&slow_on_demand(), &[IMPATIENT, ("MERGEGATE_WORKER_WAIT", "1s")]);
    let worker = farm.worker();
    let long = farm.open("long", &["slow"]);
    let job = WaitingJob::on(&worker);
    let behind = farm.open("behind", &["broken"]);
    farm.queues(&behind);
    std::thread::sleep(std::time::Duration::from_secs(5));

    job.exit(0);
    farm.concludes_once(&long, "success");
    assert_has(&farm.concludes_once(&behind, UNIT_FAILS).title, "exit code 1");
    assert_eq!(jobs_taken(&worker), 2);
    assert_lacks(&farm.scene.gate.log(), "will try again");
}

#[test]
fn a_job_that_loses_three_workers_ends_and_says_so() {
    let farm = Farm::new(&slow_on_demand(), &[("MERGEGATE_WORKER_TIMEOUT", "2s")]);
    let head = farm.open("change", &["slow"]);
    for _ in 0..3 {
        farm.worker().says("took a job");
    }
    let worker = farm.worker();
    farm.gate_says("its worker died or fell silent, 3 times in a row");
    WaitingJob::on(&worker).exit(0);
    farm.concludes_once(&head, "success");
}

#[test]
fn a_worker_that_is_told_to_stop_hands_its_job_back() {
    let farm = Farm::new(&slow_on_demand(), &[PATIENT]);
    let head = farm.open("change", &["slow"]);
    // More often than a job may lose its worker.
    for _ in 0..3 {
        let mut worker = farm.worker();
        let job = WaitingJob::on(&worker);
        worker.signal("TERM");
        assert_eq!(worker.exit_code(), Some(0));
        job.stops();
    }
    let worker = farm.worker();
    WaitingJob::on(&worker).exit(3);
    assert_has(&farm.concludes_once(&head, "fail: unit: exit code 3").title, "exit code 3");
    assert_lacks(&farm.scene.gate.log(), "will try again");
}

#[test]
fn a_restart_of_nats_loses_no_answer_and_no_job_even_if_it_loses_its_store() {
    let mut farm = Farm::new(&slow_on_demand(), &[PATIENT]);
    let worker = farm.worker();
    for name in ["kept", "wiped"] {
        let running = farm.open(name, &["slow"]);
        let job = WaitingJob::on(&worker);
        let queued = farm.open(&format!("behind-{name}"), &["broken"]);
        farm.queues(&queued);

        farm.nats.process.kill();
        job.exit(0);
        if name == "wiped" {
            std::fs::remove_dir_all(farm.nats.store()).unwrap();
        }
        farm.nats.restart();
        farm.concludes_once(&running, "success");
        assert_has(&farm.concludes_once(&queued, UNIT_FAILS).title, "exit code 1");
    }
    assert_eq!(jobs_taken(&worker), 4);
}

#[test]
fn an_answer_waits_for_a_gate_that_is_away_and_a_restarted_gate_frees_its_workers() {
    let mut farm = Farm::new(&slow_on_demand(), &[PATIENT]);
    let worker = farm.worker();
    let head = farm.open("paused", &["slow"]);
    let job = WaitingJob::on(&worker);
    signal(farm.scene.gate.pid(), "STOP");
    job.exit(0);
    signal(farm.scene.gate.pid(), "CONT");
    farm.concludes_once(&head, "success");

    let running = farm.open("running", &["slow"]);
    let orphan = WaitingJob::on(&worker);
    let queued = farm.open("queued", &["broken"]);
    farm.queues(&queued);
    farm.scene.gate.restart(&farm.scene.github);
    orphan.stops();
    WaitingJob::on(&worker).exit(0);
    farm.concludes_once(&running, "success");
    farm.concludes_once(&queued, UNIT_FAILS);
    assert_eq!(jobs_taken(&worker), 4);
}

#[test]
fn without_nats_or_a_worker_a_check_says_so_and_recovers() {
    let mut nats = Nats::start();
    nats.process.kill();
    let env = [("MERGEGATE_WORKER_WAIT", "1s"), ("MERGEGATE_SWEEP_INTERVAL", "1s")];
    let mut farm = Farm::on(nats, Project::new(&slow_on_demand(), &[]), &env);
    let head = farm.open("change", &[]);
    farm.gate_says("will try again");
    assert_has(farm.scene.gate.log().split_once("will try again").unwrap().1, "NATS cannot be reached");

    farm.nats.restart();
    let error = farm.scene.concludes(&head, 1, "error: unit: no worker has been alive for 1s");
    assert_has(&error.title, "not the author's fault");
    assert_has(&error.summary, "no worker has been alive for 1s");
    let _worker = farm.worker();
    farm.scene.concludes(&head, 2, "success");
}
