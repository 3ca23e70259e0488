//! Tools, services, outputs and artifacts on a worker.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::Project;
use mergegate_tests::nats::Nats;
use walkdir::WalkDir;

use crate::environments::channel::Channel;
use crate::environments::conda_forge::{SHOP, TWO_PYTHONS, WRONG_TOTAL};
use crate::workers::{Farm, PATIENT, oracle};

#[test]
fn a_worker_runs_two_pythons_against_postgresql() {
    let farm = Farm::on(Nats::start(), Project::new(TWO_PYTHONS, &SHOP), &[PATIENT]);
    let _worker = farm.worker();
    farm.concludes_once(&farm.open("fine", &[]), "success");
    let (_, head) = farm.scene.open(NewPull::new("broken"), &[WRONG_TOTAL]);
    farm.concludes_once(&head, "fail: unit@old, unit@new");
    assert!(!farm.scene.gate.data_dir().join("tools").exists());
}

#[test]
fn a_new_worker_gets_the_gates_packages_builds_for_itself_and_sends_artifacts() {
    let channel = Channel::with(&[("one", "1.0")]);
    let policy = format!(
        "[setup]\ntools = ['one']\n{}outputs = ['/built']\n{}needs = ['build']\nartifacts = ['/kept']\n",
        oracle("build", "one >built"),
        oracle("unit", "grep 1.0 built; cp built kept"),
    );
    let setting = ("MERGEGATE_TOOLS_CHANNEL", channel.url.as_str());
    let farm = Farm::new(&policy, &[PATIENT, setting]);
    for (branch, newer) in [("first", "1.1"), ("second", "1.2")] {
        let mut worker = farm.nats.worker(&[setting]);
        farm.concludes_once(&farm.open(branch, &[]), "success");
        channel.publish("one", newer, &[]);
        worker.signal("TERM");
        worker.exit_code();
    }
    let kept = || WalkDir::new(farm.scene.gate.data_dir().join("runs")).into_iter().flatten();
    mergegate_tests::harness::wait_for("both archives", || {
        (kept().filter(|file| file.file_name() == "oracle-unit.tar.gz").count() == 2).then_some(())
    });
}
