//! A result is reused only while nothing that it rests on can have changed.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_has, has_ended_as, wait_for};

use super::entries;
use crate::defaults::oracle;

#[test]
fn yesterdays_pass_is_not_reused() {
    let project = Project::new(&oracle("true", ""), &[]);
    let is_reused = || project.check(&[]).is("pass").result("oracle.unit")["reused"] == true;
    assert_eq!([is_reused(), is_reused()], [false, true]);

    let today = entries(&project.data_dir().join("passes")).remove(0);
    let day: u64 = today.file_name().unwrap().to_str().unwrap().parse().unwrap();
    let yesterday = today.with_file_name((day - 1).to_string());
    fs::rename(&today, &yesterday).unwrap();
    File::open(&yesterday).unwrap().set_modified(SystemTime::now() - Duration::from_secs(12 * 3600)).unwrap();
    assert_eq!([is_reused(), is_reused()], [false, true]);
}

#[test]
fn a_run_without_a_submodule_does_not_count_once_that_has_arrived() {
    let scene = Scene::new(&oracle("test ! -e lib/bad", ""), &[]);
    let library = Project::empty();
    let pinned = library.commit("Break", &[("bad", "")]);
    scene.project.write(&[(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../lib.git\n")]);
    scene.project.git(&["add", ".gitmodules"]);
    scene.project.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{pinned},lib")]);
    scene.project.git(&["commit", "--message", "Add a library"]);
    let head = scene.repo.push(&scene.project.root(), "HEAD", "change");
    let number = scene.repo.open_pull(NewPull::new("change"));
    assert_has(&scene.concludes(&head, 1, "action_required").summary, "left out");

    let arrived = scene.github.create_repo("acme/lib");
    arrived.push(&library.root(), "main", "main");
    arrived.set_private(false);
    scene.repo.review(number, "maintainer", "APPROVED", &head);
    let run = wait_for("another verdict", || {
        scene
            .checks(&head)
            .pop()
            .filter(|run| run.status == "completed" && !has_ended_as(run, "action_required"))
    });
    assert!(has_ended_as(&run, "fail: unit"), "{}", run.title);
}
