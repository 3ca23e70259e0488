//! Approvals that GitHub moves to a later commit, and those of whoever asked a bot for the change.

use mergegate_tests::emulator::{GitHub, NewPull};
use mergegate_tests::harness::{Project, Scene, assert_has, wait_for};

use super::{SCRIPT, guarded_scene};

const OTHER_SCRIPT: (&str, &str) = ("ci/script", "two");

/// Its one check stays held, also after the pass in which an approval would be bound to it.
#[track_caller]
fn stays_held(scene: &Scene, head: &str) {
    scene.concludes(head, 1, "action_required");
    scene.settle();
    let conclusions: Vec<_> = scene.checks(head).into_iter().map(|run| run.conclusion).collect();
    assert!(conclusions.iter().all(|shown| shown.as_deref() == Some("action_required")), "{conclusions:?}");
}

fn answer(scene: &Scene, number: u64) -> String {
    let is_the_gates = |author: &str| author == "mergegate[bot]";
    wait_for("an answer", || scene.repo.comments(number).into_iter().find(|said| is_the_gates(&said.author)))
        .body
}

#[test]
fn an_approval_given_during_a_run_does_not_follow_a_force_push() {
    let policy =
        format!("protected = ['ci/']\n{}", crate::defaults::oracle("test ! -e slow || sleep 600", ""));
    let scene = Scene::new(&policy, &[]);
    scene.repo.move_approvals_on_push();
    let (number, seen) = scene.open(NewPull::new("change"), &[SCRIPT, ("slow", "")]);
    scene.reaches(&seen, 1, "in_progress");
    scene.repo.review(number, "maintainer", "approved", &seen);
    // So that the push changes the pull request's date, and the gate reads its reviews again.
    after_this_second();
    let unseen = scene.push("change", &[OTHER_SCRIPT]);
    assert_eq!(scene.repo.reviews(number)[0].commit_sha, unseen);
    stays_held(&scene, &unseen);
    assert_has(&answer(&scene, number), "approve again");
    scene.repo.review(number, "maintainer", "approved", &unseen);
    scene.concludes(&unseen, 2, "success");
}

#[test]
fn an_approval_that_moved_while_the_gate_was_down_covers_nothing() {
    let mut scene = guarded_scene();
    scene.repo.move_approvals_on_push();
    let (returning, judged) = scene.open(NewPull::new("returning"), &[OTHER_SCRIPT]);
    scene.concludes(&judged, 1, "action_required");
    scene.settle();
    scene.gate.kill();

    // The head leaves the commit that the gate knows, and is back on it before the gate is.
    let harmless = scene.push("returning", &[("file", "")]);
    after_this_second();
    scene.repo.review(returning, "maintainer", "approved", &harmless);
    scene.repo.push(&scene.project.root(), &judged, "returning");

    // This push is not a forced one.
    let (growing, seen) = scene.open(NewPull::new("growing"), &[("other", "")]);
    scene.repo.review(growing, "maintainer", "approved", &seen);
    let unseen = scene.project.commit("Add more", &[SCRIPT]);
    scene.repo.push(&scene.project.root(), &unseen, "growing");
    scene.repo.let_an_hour_pass(growing);

    scene.gate.restart(&scene.github);
    stays_held(&scene, &unseen);
    stays_held(&scene, &judged);
    assert_has(&answer(&scene, growing), "approve again");
}

/// GitHub's dates have whole seconds.
fn after_this_second() {
    let second = jiff::Timestamp::now().as_second();
    wait_for("the next second", || (jiff::Timestamp::now().as_second() > second).then_some(()));
}

#[test]
fn an_approval_of_a_head_that_has_stayed_counts_with_no_webhook_and_survives_being_moved() {
    let project = Project::new(&format!("protected = ['ci/']\n{}", crate::defaults::oracle("true", "")), &[]);
    let mut scene = Scene::on(GitHub::start_enterprise(), project, &[]);
    scene.repo.move_approvals_on_push();
    let (number, _) = scene.open(NewPull::new("change"), &[("file", "")]);
    let head = scene.push("change", &[SCRIPT]);
    scene.concludes(&head, 1, "action_required");
    scene.settle();
    scene.gate.kill();
    after_this_second();
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.repo.comment(number, "contributor", "Thank you.");
    scene.gate.restart(&scene.github);
    scene.concludes(&head, 2, "success");

    scene.land(&[("other", "")]);
    scene.concludes(&scene.push("change", &[SCRIPT]), 1, "success");
    stays_held(&scene, &scene.push("change", &[OTHER_SCRIPT]));
}

#[test]
fn a_co_author_of_a_bots_commits_approves_nothing() {
    let scene = guarded_scene();
    scene.repo.set_role("contributor", "maintain");
    scene.project.branch("change");
    // So many that the one that names the co-author is on a second page.
    for step in 0..100 {
        scene.project.git(&["commit", "--allow-empty", "--message", &format!("Step {step}")]);
    }
    let message = "Add a script\n\nCo-authored-by: A. Name <Maintainer@example.invalid>";
    let head = scene.project.commit(message, &[SCRIPT]);
    scene.repo.push(&scene.project.root(), &head, "change");
    let number = scene.repo.open_pull(NewPull::new("change").author("Copilot"));
    scene.concludes(&head, 1, "action_required");
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.repo.comment(number, "maintainer", &format!("/mergegate approve {head}"));
    stays_held(&scene, &head);
    assert_has(&answer(&scene, number), "co-author");

    // The author of a commit need not have asked for anything: "Update branch" makes one.
    scene.repo.review(number, "contributor", "approved", &head);
    scene.concludes(&head, 2, "success");
}

#[test]
fn an_assignee_approves_a_persons_change_or_an_update_but_not_an_agents() {
    let scene = guarded_scene();
    let assigned = |author: &str| {
        let pull = NewPull::new(author.trim_end_matches("[bot]")).author(author);
        let (number, head) = scene.open(pull, &[("ci/script", author)]);
        scene.repo.assign(number, "maintainer");
        scene.concludes(&head, 1, "action_required");
        scene.repo.review(number, "maintainer", "approved", &head);
        head
    };
    ["Copilot", "agent[bot]"].iter().for_each(|author| stays_held(&scene, &assigned(author)));
    for author in ["contributor", "dependabot[bot]"] {
        scene.concludes(&assigned(author), 2, "success");
    }
}
