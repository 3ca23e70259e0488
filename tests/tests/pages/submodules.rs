//! What a private submodule put into a run stays private when its repository goes public.

use std::fs;

use mergegate_tests::browser::scene_with_sign_in;
use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, assert_has, assert_lacks};

use crate::pages::{FINE, Visitor, judged};

const SECRET: &str = "zeppelin";
const POLICY: &str = "[[oracle]]\nid = 'unit'\nrun = 'cat state; ! cat lib/plans'";
const WITHHELD: &str = "The details of this run are private";

fn land_a_private_submodule(scene: &Scene) {
    let (library, project) = (Project::empty(), &scene.project);
    let commit = library.commit("Plan", &[("plans", SECRET)]);
    scene.github.create_repo("acme/lib").push(&library.root(), "main", "main");
    project.land(&[(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../lib.git\n")]);
    project.git(&["switch", "main"]);
    fs::create_dir(project.root().join("lib")).unwrap();
    project.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},lib")]);
    project.git(&["commit", "--message", "Add the library"]);
    scene.repo.push(&project.root(), "main", "main");
}

#[test]
fn runs_that_had_one_stay_closed_to_the_public() {
    let mut scene = scene_with_sign_in(Project::new(POLICY, &[FINE]), &[]);
    let (plain, _) = judged(&scene, NewPull::new("plain"), &[("state", "plain\n")], "success");
    scene.repo.close_pull(1);
    land_a_private_submodule(&scene);
    let (run, _) = judged(&scene, NewPull::new("quoting"), &[("state", "other\n")], UNIT_FAILS);
    let log = format!("{run}/logs/oracle-unit.log");
    scene.repo.set_role("reader", "read");
    assert_has(&Visitor::signed_in(&scene, "reader").page(&log), SECRET);

    scene.repo.set_private(false);
    let is_closed_to = |mut visitor: Visitor| {
        visitor.waits_for(&format!("{plain}/logs/oracle-unit.log"), "plain\n");
        for path in [&log, &run, "runs", "brief"] {
            assert_lacks(&visitor.page(path), SECRET);
        }
        assert_eq!([visitor.status(&run), visitor.status(&log)], [403; 2]);
        assert_has(&visitor.page("runs"), WITHHELD);
    };
    is_closed_to(Visitor::at(scene.gate.url()));
    is_closed_to(Visitor::signed_in(&scene, "stranger"));
    for mut visitor in [Visitor::signed_in(&scene, "maintainer"), Visitor::admin(&scene)] {
        assert_has(&visitor.page(&log), SECRET);
    }
    let (later, _) = judged(&scene, NewPull::new("later"), &[("state", "later\n")], "success");
    assert_has(&Visitor::at(scene.gate.url()).page(&format!("{later}/logs/oracle-unit.log")), "later\n");

    // As version 0.1.0 stored its runs.
    scene.gate.kill();
    let store = rusqlite::Connection::open(scene.gate.data_dir().join("gate.sqlite")).unwrap();
    store.execute("UPDATE runs SET about = json_remove(about, '$.private_submodules')", []).unwrap();
    drop(store);
    scene.gate.restart(&scene.github);
    is_closed_to(Visitor::at(scene.gate.url()));
}
