//! Merge groups.

use mergegate_tests::emulator::{MergeMethod, NewPull, Rules};
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, assert_has, wait_for};
use rustix::process::{Pid, Signal, kill_process};

use crate::e2e::{FINE, POLICY, oracle, processes, unique_long_sleep};

fn task(name: &str, more: &str) -> (String, String) {
    (
        format!(".mergegate/tasks/{name}.toml"),
        format!("title = '{name}'\nscope = ['{name}']\nverification_cmd = 'cat {name}{more}'\n"),
    )
}

fn green(scene: &Scene, pull: NewPull, files: &[(&str, &str)]) -> u64 {
    let (number, head) = scene.open(pull, files);
    scene.concludes(&head, 1, "success");
    number
}

#[test]
fn fault_10_a_group_is_really_judged_and_each_member_keeps_its_own_scope() {
    for method in [MergeMethod::Merge, MergeMethod::Squash, MergeMethod::Rebase] {
        let tasks = [task("left", ""), task("right", ""), task("jealous", "; test ! -e left")];
        let scene = Scene::new(
            POLICY,
            &tasks
                .iter()
                .map(|(file, text)| (file.as_str(), text.as_str()))
                .chain([FINE])
                .collect::<Vec<_>>(),
        );
        scene.repo.add_ruleset("main", Rules::default().check("mergegate").merge_queue(method));
        let pulls = ["left", "right", "jealous"]
            .map(|name| green(&scene, NewPull::new(name).body(&format!("Task: {name}")), &[(name, "")]));

        scene.github.hold_webhooks();
        let groups = pulls.map(|number| scene.repo.enqueue(number));
        scene.github.release_webhooks();
        wait_for("two to land", || scene.repo.merge_commit(pulls[1]));
        let summary = scene.shows(&groups[1].head_sha, "mergegate", "success").summary;
        assert_has(&summary, "task.right");
        assert_has(
            &scene.shows(&groups[2].head_sha, "mergegate", "fail: jealous: false_success").title,
            "jealous: false_success",
        );
        assert_eq!(scene.repo.merge_commit(pulls[2]), None);
    }
}

#[test]
fn two_changes_that_pass_alone_fail_together() {
    let scene = Scene::new(&oracle("test ! -e left || test ! -e right", ""), &[FINE]);
    let groups =
        ["left", "right"].map(|name| scene.repo.enqueue(green(&scene, NewPull::new(name), &[(name, "")])));
    scene.shows(&groups[0].head_sha, "mergegate", "success");
    assert_has(&scene.concludes(&groups[1].head_sha, 1, UNIT_FAILS).title, "unit");
}

#[test]
fn a_members_approval_counts_for_its_group_until_it_is_taken_back() {
    let scene = Scene::new(POLICY, &[FINE]);
    let stricter = format!("version = 1\n{}", oracle("cat state; test ! -e litter", ""));
    let (first, head) = scene.open(NewPull::new("policy"), &[(".mergegate/policy.toml", &stricter)]);
    scene.concludes(&head, 1, "action_required");
    let approval = scene.repo.review(first, "maintainer", "approved", &head);
    scene.concludes(&head, 2, "success");
    let [fine, litter] = ["fine", "litter"].map(|name| green(&scene, NewPull::new(name), &[(name, "")]));

    let groups = [first, fine, litter].map(|number| scene.repo.enqueue(number));
    scene.shows(&groups[1].head_sha, "mergegate", "success");
    scene.shows(&groups[2].head_sha, "mergegate", UNIT_FAILS);
    scene.repo.dismiss_review(first, approval);
    let held = scene.shows(&groups[1].head_sha, "mergegate", "action_required");
    assert_has(&held.title, &format!("on the head of pull request {first}"));
}

#[test]
fn a_branch_that_only_looks_like_a_group_gets_nobodys_approval() {
    let scene = Scene::new(&format!("protected = ['ci/']\n{POLICY}"), &[FINE]);
    let number = green(&scene, NewPull::new("honest"), &[("honest", "")]);
    let head = scene.project.commit("Slip something in", &[("ci/script", "")]);
    scene.repo.push(
        &scene.project.root(),
        "HEAD",
        &format!("gh-readonly-queue/main/pr-{number}-{}", scene.repo.branch_tip("main")),
    );
    assert_has(&scene.concludes(&head, 1, "action_required").title, "ci/script");
}

#[test]
fn the_sweep_finds_a_group_and_a_destroyed_one_is_cancelled() {
    let project = Project::new(&oracle("test ! -e slow || test ! -e other || sleep 999", ""), &[FINE]);
    let scene = Scene::of(project, &[("MERGEGATE_SWEEP_INTERVAL", "300ms")]);
    let pulls = ["other", "slow"].map(|name| green(&scene, NewPull::new(name), &[(name, "")]));
    scene.github.hold_webhooks();
    let groups = pulls.map(|number| scene.repo.enqueue(number));
    scene.shows(&groups[0].head_sha, "mergegate", "success");
    scene.reaches(&groups[1].head_sha, 1, "in_progress");
    scene.repo.dequeue(pulls[1]);
    scene.concludes(&groups[1].head_sha, 1, "cancelled");
}

#[test]
fn c13_an_entry_keeps_running_when_the_one_ahead_lands() {
    let seconds = unique_long_sleep();
    let run = format!("test ! -e ahead || test ! -e behind || sleep {seconds} || true");
    let scene = Scene::new(&oracle(&run, ""), &[FINE]);
    let pulls = ["ahead", "behind"].map(|name| green(&scene, NewPull::new(name), &[(name, "")]));
    scene.repo.add_ruleset(
        "main",
        Rules::default().check("mergegate").unpinned_check("other").merge_queue(MergeMethod::Merge),
    );
    let groups = [(pulls[0], "ahead"), (pulls[1], "behind")].map(|(number, name)| {
        scene.repo.add_foreign_check(&scene.repo.branch_tip(name), "other", "success");
        scene.repo.enqueue(number)
    });
    let sleeping = || processes(&format!("sleep\0{seconds}"));
    let before = wait_for("the entry behind to run", || sleeping().pop());
    scene.repo.add_foreign_check(&groups[0].head_sha, "other", "success");
    wait_for("the entry ahead to land", || scene.repo.merge_commit(pulls[0]));
    scene.settle();
    assert_eq!(sleeping(), std::slice::from_ref(&before));

    let pid = before.file_name().unwrap().to_str().unwrap().parse().ok().and_then(Pid::from_raw).unwrap();
    kill_process(pid, Signal::KILL).unwrap();
    let passed = wait_for("the entry behind to pass", || {
        assert_eq!(sleeping().into_iter().find(|process| *process != before), None, "it runs a second time");
        scene.checks(&groups[1].head_sha).pop().filter(|run| run.status == "completed")
    });
    assert_has(&passed.summary, &format!("base `{}", &groups[0].head_sha[..10]));
    assert_has(&passed.summary, "reused");
}

#[test]
fn c2_an_entry_that_has_lost_its_ref_still_counts_for_those_behind() {
    let mut scene = Scene::new(&format!("protected = ['ci/']\n{POLICY}"), &[FINE]);
    let (ahead, head) = scene.open(NewPull::new("ahead"), &[("ci/script", "")]);
    scene.repo.review(ahead, "maintainer", "approved", &head);
    scene.shows(&head, "mergegate", "success");
    let behind = green(&scene, NewPull::new("behind"), &[("behind", "")]);
    let first = scene.repo.enqueue(ahead);
    scene.shows(&first.head_sha, "mergegate", "success");
    scene.settle();

    scene.gate.kill();
    scene.github.hold_webhooks();
    let second = scene.repo.enqueue(behind);
    scene.repo.drop_queue_ref(&first);
    scene.gate.restart(&scene.github);
    // Without the entry ahead, its approved edit would be nobody's, and be held.
    scene.concludes(&second.head_sha, 1, "success");
    assert_eq!(scene.checks(&first.head_sha).len(), 1);
}
