//! What github.com does that its API description does not show.

use std::path::Path;
use std::process::Command;

use mergegate_tests::browser::scene_with_sign_in;
use mergegate_tests::emulator::{CheckRun, NewPull};
use mergegate_tests::harness::{
    ADMIN_TOKEN, Outcome, Project, Scene, UNIT_FAILS, assert_has, path_with, wait_for,
};
use reqwest::Method;

use crate::e2e::{BETTER, BROKEN, FINE, POLICY};

/// The exit code of the command on the run's page, which a check that blocks has too.
fn reproduce(scene: &Scene, check: &CheckRun) -> i32 {
    let page = wait_for("the run's page", || {
        let request = scene.gate.request(Method::GET, &format!("/runs/{}", check.external_id));
        request
            .bearer_auth(ADMIN_TOKEN)
            .send()
            .unwrap()
            .text()
            .ok()
            .filter(|page| page.contains("mergegate check --"))
    });
    let line = page[page.find("mergegate check --").unwrap()..].split('<').next().unwrap();
    assert!(check.summary.contains(line) || check.conclusion.as_deref() == Some("success"), "{line}");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", line])
        .current_dir(scene.project.root())
        .env("PATH", path_with(&scene.project.beside("none")));
    Outcome::of(shell.env("MERGEGATE_DATA_DIR", scene.project.data_dir())).code
}

fn manual(page: &str) -> String {
    let text =
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("docs").join(page));
    text.unwrap().replace('\n', " ")
}

#[test]
fn c3_the_command_on_the_check_gives_its_verdict_for_a_bot_and_after_a_decision() {
    let rule = "[[rule]]\nid = 'bots'\nauthors = ['@bots']\nforbid = ['migration']";
    let scene =
        Scene::new(&format!("protected = ['ci/']\nwaivers = ['maintainer']\n{POLICY}{rule}"), &[FINE]);
    let (_, head) = scene.open(NewPull::new("bot").author("Copilot"), &[("migration", "")]);
    assert_eq!(reproduce(&scene, &scene.concludes(&head, 1, "fail: bots")), 1);

    let (number, head) = scene.open(NewPull::new("held"), &[("ci/script", ""), BROKEN]);
    assert_eq!(reproduce(&scene, &scene.concludes(&head, 1, UNIT_FAILS)), 1);
    scene.repo.comment(number, "maintainer", &format!("/mergegate waive unit {head} It is known"));
    assert_eq!(reproduce(&scene, &scene.shows(&head, "mergegate", "action_required")), 3);
    scene.repo.review(number, "maintainer", "approved", &head);
    assert_eq!(reproduce(&scene, &scene.shows(&head, "mergegate", "success")), 0);
}

#[test]
fn c5_who_can_sign_in_to_a_private_app_is_said() {
    let scene = scene_with_sign_in(Project::new(POLICY, &[FINE]), &[]);
    let page = scene.gate.request(Method::GET, "/sign-in").send().unwrap().text().unwrap();
    assert_has(&page, "If the App is private");
    assert_has(&manual("pages.md"), "If the App is private");
}

#[test]
fn c8_the_summary_links_to_the_run_from_its_first_moment() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[("MERGEGATE_PUBLIC_URL", "https://gate.example")]);
    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    let check = scene.concludes(&head, 1, "success");
    let link = format!("](<https://gate.example/runs/{}>)", check.external_id);
    let requests = scene.github.requests();
    let summaries =
        Vec::from_iter(requests.iter().filter_map(|call| call.body["output"]["summary"].as_str()));
    assert!(summaries.len() > 1 && summaries.iter().all(|summary| summary.contains(&link)), "{summaries:#?}");
}

#[test]
fn c11_an_approval_stands_when_its_date_moves_with_no_edit() {
    let mut scene = Scene::new(&format!("protected = ['ci/']\n{POLICY}"), &[FINE]);
    let (number, head) = scene.open(NewPull::new("held"), &[("ci/script", "")]);
    scene.concludes(&head, 1, "action_required");
    scene.settle();
    scene.gate.kill();
    scene.github.hold_webhooks();
    scene.repo.touch_comment(scene.repo.comment(number, "maintainer", &format!("/mergegate approve {head}")));
    scene.gate.restart(&scene.github);
    scene.concludes(&head, 2, "success");
}

#[test]
fn c12_a_check_that_github_has_deleted_is_published_again_within_a_day() {
    let mut scene = Scene::of(Project::new(POLICY, &[FINE]), &[("MERGEGATE_SWEEP_INTERVAL", "300ms")]);
    let [kept, lost] = ["kept", "lost"].map(|name| scene.open(NewPull::new(name), &[(name, "")]).1);
    [&kept, &lost].iter().for_each(|head| drop(scene.concludes(head, 1, "success")));
    scene.settle();
    scene.gate.kill();
    scene.repo.delete_check_runs(&lost);
    let db = rusqlite::Connection::open(scene.gate.data_dir().join("gate.sqlite")).unwrap();
    assert_eq!(db.execute("UPDATE runs SET finished_at = finished_at - 25 * 3600", []).unwrap(), 3);
    scene.gate.restart(&scene.github);
    scene.concludes(&lost, 1, "success");
    scene.settle();
    assert_eq!(scene.checks(&kept).len(), 1);
}

#[test]
fn c14_a_flood_of_pull_requests_meets_no_limit_and_a_green_is_still_withdrawn() {
    let mut scene =
        Scene::of(Project::new("[[oracle]]\nid = 'unit'\nrun = 'test ! -e slow || sleep 999'", &[]), &[]);
    let (_, green) = scene.open(NewPull::new("green"), &[FINE]);
    scene.concludes(&green, 1, "success");
    scene.settle();
    scene.gate.kill();
    scene.github.hold_webhooks();
    for name in (0..90).map(|index| format!("change-{index}")) {
        scene.open(NewPull::new(&name), &[("slow", &name)]);
    }
    scene.gate.restart(&scene.github);
    let created = || {
        scene
            .github
            .requests()
            .iter()
            .filter(|call| call.method == "POST" && call.path.ends_with("check-runs"))
            .count()
    };
    wait_for("a minute's share of checks", || (created() > 72).then_some(()));

    scene.admin(&["stop", "--why", "A drill"]).exits(0);
    wait_for("the green to go", || {
        scene.checks(&green).pop().filter(|run| run.conclusion.as_deref() != Some("success"))
    });
    assert!(scene.github.requests().iter().all(|call| call.status != 403));
}

#[test]
fn c15_a_push_with_no_pull_request_gets_no_check_and_the_manual_says_what_that_leaves() {
    let scene = Scene::new(POLICY, &[FINE]);
    let head = scene.push("alone", &[BETTER]);
    scene.settle();
    assert!(scene.repo.check_runs(&head).is_empty());
    assert_has(&manual("app.md"), "empty check suite");
}
