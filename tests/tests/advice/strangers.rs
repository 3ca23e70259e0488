//! Whose pull requests may spend the judges' budget.

use mergegate_tests::harness::assert_has;

use crate::advice::*;

const UNASKED: &str = "No advice: a writer must ask for it";

#[test]
fn judges_run_for_writers_and_their_bots_and_for_others_on_request() {
    let stage = Stage::new(REVIEWER, &[], &[]);
    let repo = &stage.scene.repo;
    repo.set_role("triager", "triage");
    let open = |branch: &str, author: &str, fork| {
        stage.scene.open(NewPull { fork, ..NewPull::new(branch).author(author) }, &[PAGES])
    };
    let unasked = [("a", "stranger", true), ("b", "triager", false), ("c", "foreign[bot]", true)]
        .map(|(branch, author, fork)| open(branch, author, fork));
    for (number, head) in &unasked {
        let check = stage.advice(head, 1);
        assert_eq!(check.title, UNASKED);
        assert_has(&check.summary, "`/mergegate review`");
        repo.comment(*number, "stranger", "/mergegate review");
    }
    stage.settle();
    assert_eq!(stage.models.call_count(), 0);

    for (branch, author, fork) in [("d", "maintainer", true), ("e", "agent[bot]", false)] {
        assert_eq!(stage.advice(&open(branch, author, fork).1, 1).title, "1 finding", "{author}");
    }
    let (number, head) = &unasked[0];
    repo.comment(*number, "maintainer", "/mergegate review");
    wait_for("the advice", || advisory_runs(repo, head).pop().filter(|run| run.title == "1 finding"));
    assert_eq!((stage.models.call_count(), stage.reviews(*number).len()), (3, 1));
}

#[test]
fn pushing_in_the_middle_of_a_requested_round_earns_no_other() {
    let stage = Stage::new(REVIEWER, &[], &[]);
    stage.models.script(MODEL, Behaviour::Hangs);
    let (number, first) = stage.scene.open(NewPull::new("change").author("stranger").draft(), &[PAGES]);
    stage.scene.repo.comment(number, "maintainer", "/mergegate review");
    stage.wait_for_calls(1);
    stage.models.script(MODEL, Behaviour::Finds(vec![lost_page()]));
    let second = stage.scene.push("change", &[PAGES, ("more", "")]);
    assert_eq!(stage.advice(&first, 1).title, "No advice: superseded");
    stage.scene.concludes(&second, 1, "success");
    stage.settle();
    assert_eq!((stage.models.call_count(), stage.reviews(number).len()), (1, 0));
}
