//! A page that cannot show what was asked for gives the true cause.

use mergegate_tests::browser::scene_with_sign_in;
use mergegate_tests::emulator::{Fault, NewPull};
use mergegate_tests::harness::{Project, Scene, assert_has, assert_lacks};

use crate::pages::{FINE, POLICY, Visitor, judged};

#[test]
fn e4_an_access_check_that_fails_is_not_an_empty_list() {
    let scene = scene_with_sign_in(Project::new(POLICY, &[FINE]), &[]);
    let (run, _) = judged(&scene, NewPull::new("a"), &[("a", "")], "success");
    let mut visitor = Visitor::signed_in(&scene, "maintainer");
    scene.github.inject(Fault::refuse("GET", "/repos/acme/widget", 502).always());
    for path in ["runs", "tasks", "brief", "traces", &run] {
        let page = visitor.page(path);
        assert_has(&page, "Your access could not be confirmed");
        assert_lacks(&page, "No runs yet");
    }
    assert_eq!(visitor.status(&run), 503);
    assert_has(&Visitor::admin(&scene).page("brief"), "GitHub did not answer");
    scene.github.clear_faults();
    assert_eq!(visitor.status(&run), 200);
}

#[test]
fn e4_a_superseded_or_interrupted_run_says_so_and_leads_on() {
    let mut scene = Scene::new("[[oracle]]\nid = 'unit'\nrun = 'sleep 999'", &[]);
    let (_, head) = scene.open(NewPull::new("a"), &[FINE]);
    let first = format!("runs/{}", scene.reaches(&head, 1, "in_progress").external_id);
    let newer = scene.push("a", &[("more", "")]);
    let second = format!("runs/{}", scene.reaches(&newer, 1, "in_progress").external_id);
    let mut admin = Visitor::admin(&scene);
    admin.waits_for(&first, "This run was superseded");
    assert_has(&admin.page(&first), "The runs of #1");
    assert_eq!([admin.status(&first), Visitor::at(scene.gate.url()).status(&first)], [410, 404]);

    scene.github.inject(Fault::refuse("GET", "/pulls", 502).always());
    scene.gate.restart(&scene.github);
    let page = Visitor::admin(&scene).page(&second);
    assert_has(&page, "This run was interrupted");
    assert_has(&page, "The runs of #1");
}

#[test]
fn a_store_that_fails_is_named() {
    let scene = Scene::new(POLICY, &[FINE]);
    judged(&scene, NewPull::new("a"), &[("a", "")], "success");
    let db = rusqlite::Connection::open(scene.gate.data_dir().join("gate.sqlite")).unwrap();
    db.execute_batch("ALTER TABLE runs RENAME TO lost").unwrap();
    let reply = Visitor::admin(&scene).get("runs");
    assert_eq!(reply.status(), 503);
    assert_has(&reply.text().unwrap(), "database cannot be used");
}
