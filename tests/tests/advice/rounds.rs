//! When a round takes place, and that it takes place once.

use std::time::Duration;

use mergegate_tests::emulator::Fault;
use mergegate_tests::harness::{assert_has, wait_for};

use crate::advice::*;

#[test]
fn one_round_out_of_draft_and_another_when_a_writer_asks() {
    let stage = Stage::new(REVIEWER, &[], &[]);
    let repo = &stage.scene.repo;
    let (number, head) = stage.scene.open(NewPull::new("change").draft(), &[PAGES]);
    stage.scene.concludes(&head, 1, "success");
    stage.settle();
    assert_eq!((stage.models.call_count(), advisory_runs(repo, &head).len()), (0, 0));

    // Another bot's copy of the hidden first line must not count as a round.
    repo.review_with_body(
        number,
        "agent[bot]",
        "commented",
        &head,
        &format!("<!-- mergegate advice {} -->", u64::MAX),
    );
    repo.mark_ready(number);
    stage.advice(&head, 1);
    let head = stage.scene.push("change", &[PAGES, ("more", "")]);
    assert_eq!(stage.advice(&head, 1).title, "No new advice");
    repo.set_role("helper[bot]", "write");
    repo.comment(number, "helper[bot]", "/mergegate review");
    repo.comment(number, "passer-by", "/mergegate review");
    stage.settle();
    assert_eq!((stage.models.call_count(), stage.reviews(number).len()), (1, 1));

    for reviews in [2, 3] {
        repo.comment(number, "maintainer", "/mergegate review");
        let review = wait_for("another review", || stage.reviews(number).into_iter().nth(reviews - 1));
        assert_has(&review.body, "nothing new to raise");
    }
    stage.settle();
    assert_eq!((stage.models.call_count(), stage.reviews(number).len()), (3, 3));
    assert_eq!(stage.scene.checks(&head).len(), 1, "asking for advice ran the oracles again");
}

#[test]
fn judges_come_from_the_trusted_tip_and_with_none_nothing_is_posted() {
    let stage = Stage::new("", &[], &[]);
    let own = format!("version = 1\n{REVIEWER}");
    let (number, head) = stage.open("change", &[PAGES, (CONFIG, &own)]);
    stage.scene.concludes(&head, 1, "action_required");
    stage.scene.repo.comment(number, "maintainer", "/mergegate review");
    stage.scene.settle();
    stage.scene.settle();
    assert_eq!(stage.scene.repo.check_runs(&head).len(), 1);
    assert_eq!((stage.models.call_count(), stage.reviews(number).len()), (0, 0));
    assert!(!stage.scene.gate.data_dir().join("advisory.sqlite").exists());

    stage.scene.land(&[(CONFIG, &own)]);
    assert_eq!(stage.advice(&head, 1).title, "1 finding");
}

#[test]
fn a_superseded_round_is_dropped_and_the_next_head_has_it() {
    let stage = Stage::new(REVIEWER, &[], &[]);
    stage.models.script(MODEL, Behaviour::Hangs);
    let (number, first) = stage.open("change", &[PAGES]);
    stage.wait_for_calls(1);
    stage.models.script(MODEL, Behaviour::Finds(vec![lost_page()]));
    let second = stage.scene.push("change", &[PAGES, ("more", "")]);
    assert_eq!(stage.advice(&first, 1).title, "No advice: superseded");
    stage.advice(&second, 1);
    assert_eq!(stage.only_review(number).commit_sha, second);
}

#[test]
fn a_flood_waits_in_a_bounded_queue_where_old_heads_cost_nothing() {
    let stage = Stage::new(REVIEWER, &[], &[("MERGEGATE_JUDGE_QUEUE", "1")]);
    let repo = &stage.scene.repo;
    stage.models.script(MODEL, Behaviour::Hangs);
    let open = |name: &str| {
        let (number, head) = stage.open(name, &[(name, "text\n")]);
        wait_for("the check", || advisory_runs(repo, &head).pop());
        (number, head)
    };
    let [running, waiting, beyond, last] = ["running", "waiting", "beyond", "last"].map(open);
    stage.wait_for_calls(1);
    stage.models.script(MODEL, Behaviour::Finds(Vec::new()));

    // Only a round that had a place in the queue has anything to say when it is dropped.
    repo.close_pull(beyond.0);
    repo.close_pull(waiting.0);
    assert_eq!(stage.advice(&waiting.1, 1).title, "No advice: superseded");
    repo.close_pull(running.0);
    stage.advice(&last.1, 1);
    assert_eq!(advisory_runs(repo, &beyond.1)[0].title, AWAITED);
    assert_eq!(stage.models.call_count(), 2);
    assert_has(&stage.only_review(last.0).body, "nothing to raise");
}

#[test]
fn no_lost_answer_restart_or_lost_database_doubles_a_review() {
    let mut stage = Stage::new(REVIEWER, &[], &[]);
    stage.scene.github.inject(Fault::act_then_fail("POST", "/reviews", 502));
    let (answer_lost, _) = stage.advised("answer-lost", &[PAGES]);

    stage.scene.github.inject(Fault::refuse("POST", "/reviews", 502).always());
    let (unposted, head) = stage.open("unposted", &[PAGES]);
    let is_its_post = |request: &mergegate_tests::emulator::LoggedRequest| {
        request.method == "POST" && request.path.ends_with(&format!("/{unposted}/reviews"))
    };
    wait_for("a refused review", || stage.scene.github.requests().into_iter().find(is_its_post));
    stage.scene.gate.kill();
    stage.scene.github.clear_faults();
    stage.scene.gate.restart(&stage.scene.github);
    assert_eq!(stage.advice(&head, 2).title, "1 finding");

    stage.scene.gate.kill();
    std::fs::remove_file(stage.scene.gate.data_dir().join("advisory.sqlite")).unwrap();
    stage.scene.gate.restart(&stage.scene.github);
    stage.advice(&head, 3);
    stage.settle();
    stage.only_review(answer_lost);
    stage.only_review(unposted);
    assert_eq!(stage.models.call_count(), 2);
}

#[test]
fn the_last_fifth_of_the_quota_goes_to_verdicts_and_advice_waits_for_the_reset() {
    let scarce = |reset_in: Duration| {
        let stage = Stage::new(REVIEWER, &[], &[("MERGEGATE_SWEEP_INTERVAL", "1s")]);
        stage.scene.github.set_quota(999, reset_in);
        let (_, head) = stage.open("change", &[PAGES]);
        stage.scene.concludes(&head, 1, "success");
        (stage, head)
    };
    let (stage, head) = scarce(Duration::from_secs(60 * 60));
    wait_for("the advisory check", || advisory_runs(&stage.scene.repo, &head).pop());
    stage.scene.settle();
    stage.scene.settle();
    assert_eq!((stage.models.call_count(), advisory_runs(&stage.scene.repo, &head).len()), (0, 1));

    let (stage, head) = scarce(Duration::from_secs(5));
    assert_eq!(stage.advice(&head, 1).title, "1 finding");
}
