//! A run's page says what people have decided, and only that.

use mergegate_tests::browser::scene_with_sign_in;
use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, assert_has, assert_lacks};

use crate::pages::{FINE, POLICY, Visitor, judged, location};

const BUTTON: &str = "name=\"why\"";
const HELD: (&str, &str) = ("billing", "");

fn scene() -> Scene {
    let policy = format!(
        "waivers = ['maintainer']\n{POLICY}\n[[rule]]\nid = 'two'\npaths = ['billing']\napprovals = 2"
    );
    scene_with_sign_in(Project::new(&policy, &[FINE]), &[])
}

#[test]
fn e3_a_push_just_before_approve_is_named_and_nothing_is_approved() {
    let scene = scene();
    let (run, _) = judged(&scene, NewPull::new("a"), &[HELD], "action_required");
    let mut maintainer = Visitor::signed_in(&scene, "maintainer");
    let token = maintainer.form_token(&run);
    for made_up in ["approved", "approved=1", "follow"] {
        assert_lacks(&maintainer.page(&format!("{run}?{made_up}")), "approval is recorded");
    }

    scene.github.hold_webhooks();
    let newer = scene.push("a", &[("billing", "more")]);
    let refusal = maintainer.post(&format!("{run}/approve"), &[("form_token", &token)]);
    assert_eq!(refusal.status(), 409);
    assert_has(
        &refusal.text().unwrap(),
        &format!("a newer commit, <code>{}</code>, so nothing was approved", &newer[..10]),
    );
    assert_lacks(&scene.admin(&["ledger"]).stdout, "approval");
    scene.github.release_webhooks();
    maintainer.waits_for(&run, "This pull request has a newer commit");
}

#[test]
fn e3_the_first_of_two_approvers_is_not_asked_again_and_a_closed_change_asks_nobody() {
    let scene = scene();
    scene.repo.set_role("second", "maintain");
    let (run, head) = judged(&scene, NewPull::new("a"), &[HELD], "action_required");
    let [mut first, mut second] = ["maintainer", "second"].map(|login| Visitor::signed_in(&scene, login));
    let token = first.form_token(&run);
    let waiting = location(
        &first.post(&format!("{run}/approve"), &[("form_token", &token), ("why", "Sums <b>checked")]),
    );
    let next = format!("runs/{}", scene.concludes(&head, 2, "action_required").external_id);
    second.waits_for(&next, BUTTON);
    assert_eq!(location(&first.get(&waiting[1..])), format!("/{next}"));

    let page = first.page(&next);
    assert_has(&page, "You have approved this.");
    assert_has(&page, "<q>Sums &lt;b&gt;checked</q>");
    assert_lacks(&page, BUTTON);

    scene.repo.close_pull(1);
    second.waits_for(&next, "This pull request is closed");
    let page = second.page(&next);
    assert!(!page.contains(BUTTON) && !page.contains("is asked to accept"), "{page}");
}

#[test]
fn e3_a_waiver_is_shown_with_its_reason() {
    let scene = scene();
    let (_, head) = judged(&scene, NewPull::new("a"), &[("state", "broken")], UNIT_FAILS);
    scene.repo.comment(1, "maintainer", &format!("/mergegate waive unit {head} The mirror is down"));
    let run = format!("runs/{}", scene.concludes(&head, 2, "success").external_id);
    let mut admin = Visitor::admin(&scene);
    admin.waits_for(&run, "<strong>maintainer</strong> waived <code>unit</code>");
    assert_has(&admin.page(&run), "<q>The mirror is down</q>");
}
