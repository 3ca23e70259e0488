//! GitHub as operators meet it: renames, suspensions, Enterprise Server, secrets and quota.

use std::time::Duration;

use mergegate_tests::emulator::{GitHub, NewPull};
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, wait_for};

use crate::e2e::{BETTER, BROKEN, FINE, POLICY, is_running, oracle, unique_long_sleep};

const QUICK_SWEEP: (&str, &str) = ("MERGEGATE_SWEEP_INTERVAL", "200ms");

fn wait_for_sweeps(scene: &Scene, count: usize) {
    let sweeps = || {
        scene.github.requests().iter().filter(|request| request.path.ends_with("/app/installations")).count()
    };
    let before = sweeps();
    wait_for("sweeps", || (sweeps() > before + count).then_some(()));
}

#[test]
fn a_renamed_repository_keeps_its_checks_even_if_a_late_webhook_has_the_old_name() {
    let scene = Scene::new(POLICY, &[FINE]);
    let (_, first) = scene.open(NewPull::new("first"), &[BETTER]);
    scene.concludes(&first, 1, "success");
    scene.github.hold_webhooks();
    let (_, second) = scene.open(NewPull::new("second"), &[BROKEN]);
    let with_the_old_name = scene.github.take_held_webhooks();
    scene.repo.rename("gadget");
    with_the_old_name.iter().for_each(|delivery| assert!(scene.github.deliver(delivery).is_some()));
    scene.concludes(&second, 1, UNIT_FAILS);
    assert_eq!(scene.gate.runs(&second)[0]["repository"], "acme/gadget");
    assert_eq!(scene.checks(&first).len(), 1);
}

#[test]
fn a_renamed_default_branch_keeps_the_checks_name() {
    let scene = Scene::new(POLICY, &[FINE]);
    let (number, head) = scene.open(NewPull::new("change"), &[BROKEN]);
    scene.concludes(&head, 1, UNIT_FAILS);
    scene.repo.rename_branch("main", "trunk");
    scene.concludes(&scene.push("change", &[BETTER]), 1, "success");
    scene.repo.merge(number).unwrap();
}

#[test]
fn losing_access_stops_the_jobs_and_getting_it_back_resumes() {
    type Step = fn(&Scene);
    let ways: [(Step, Step); 3] = [
        (|scene| scene.github.suspend_installation(), |scene| scene.github.unsuspend_installation()),
        (|scene| scene.github.delete_installation(), |scene| scene.github.install()),
        (|scene| scene.repo.remove_from_installation(), |scene| scene.repo.add_to_installation()),
    ];
    let sleep = unique_long_sleep();
    let scene = Scene::new(&oracle(&format!("test -e quick || sleep {sleep}"), ""), &[FINE]);
    scene.open(NewPull::new("change"), &[BETTER]);
    for (lose, regain) in ways {
        wait_for("the job", || is_running(&sleep).then_some(()));
        lose(&scene);
        wait_for("the job to stop", || (!is_running(&sleep)).then_some(()));
        regain(&scene);
    }
    scene.concludes(&scene.push("change", &[("quick", "")]), 1, "success");
}

#[test]
fn enterprise_server_and_form_encoded_webhooks_work() {
    let scene = Scene::on(GitHub::start_enterprise(), Project::new(POLICY, &[FINE]), &[]);
    scene.github.set_webhook_form_encoded(true);
    scene.settle();
    let (number, head) = scene.open(NewPull::new("change").body("100% & more+"), &[BETTER]);
    scene.concludes(&head, 1, "success");
    scene.repo.merge(number).unwrap();
}

#[test]
fn the_webhook_secret_can_be_rotated_with_no_delivery_lost() {
    let mut scene = Scene::new(POLICY, &[FINE]);
    let old = scene.github.webhook_secret();
    let answer_under = |scene: &Scene, secret: &str| {
        scene.github.set_webhook_secret(secret);
        scene.github.hold_webhooks();
        scene.push(&format!("push-{}", uuid::Uuid::new_v4()), &[BETTER]);
        scene.github.deliver(&scene.github.take_held_webhook("push")).unwrap()
    };
    scene.gate.set_env("MERGEGATE_WEBHOOK_SECRET", "the-new-secret");
    for (accepted_too, answers) in [(old.as_str(), [202, 202, 401]), ("", [401, 202, 401])] {
        scene.gate.set_env("MERGEGATE_OLD_WEBHOOK_SECRET", accepted_too);
        scene.gate.restart(&scene.github);
        assert_eq!([old.as_str(), "the-new-secret", ""].map(|secret| answer_under(&scene, secret)), answers);
    }
}

#[test]
fn an_idle_sweep_spends_no_quota_and_still_sees_a_change() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[QUICK_SWEEP]);
    scene.concludes(&scene.open(NewPull::new("change"), &[BETTER]).1, 1, "success");
    wait_for_sweeps(&scene, 3);
    let spent = scene.github.quota_spent();
    wait_for_sweeps(&scene, 5);
    assert_eq!(scene.github.quota_spent(), spent);

    scene.github.hold_webhooks();
    scene.concludes(&scene.push("change", &[BROKEN]), 1, UNIT_FAILS);
}

#[test]
fn a_spent_quota_is_left_alone_until_its_reset() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[QUICK_SWEEP]);
    scene.settle();
    scene.github.set_quota(0, Duration::from_secs(4));
    scene.concludes(&scene.open(NewPull::new("change"), &[BETTER]).1, 1, "success");
    // The sweep, the driver and a fetch can each have one request on its way.
    assert!(
        (1..=3).contains(&scene.github.requests().iter().filter(|request| request.status == 403).count())
    );
}

#[test]
fn a_flood_in_one_repository_leaves_a_slot_for_another() {
    let flood: String = (0..40)
        .map(|index| format!("[[oracle]]\nid = 'o{index}'\nrun = 'sleep 0.{index:03}; sleep 1'\n"))
        .collect();
    let scene = Scene::of(Project::new(&flood, &[FINE]), &[("MERGEGATE_JOBS", "1")]);
    let (_, flooding) = scene.open(NewPull::new("flood"), &[BETTER]);
    scene.reaches(&flooding, 1, "in_progress");

    let (other, project) = (scene.github.create_repo("acme/other"), Project::new(POLICY, &[FINE]));
    other.push(&project.root(), "main", "main");
    project.commit("Change", &[BETTER]);
    let head = other.push(&project.root(), "HEAD", "change");
    other.open_pull(NewPull::new("change"));
    wait_for("the other verdict", || other.latest_check(&head, "mergegate")?.conclusion);
    assert_eq!(scene.checks(&flooding)[0].status, "in_progress");
}
