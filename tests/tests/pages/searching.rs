//! What people type is found.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, assert_has, assert_lacks};
use serde_json::json;

use crate::pages::{FINE, INGEST, POLICY, TRACE, Visitor, judged, send_spans, span};

fn titles(scene: &Scene, page: &str, key: &str, value: &str) -> Vec<String> {
    let query = url::form_urlencoded::Serializer::new(String::new()).append_pair(key, value).finish();
    let page = Visitor::admin(scene).page(&format!("{page}?{query}"));
    page.split("<a class=\"title\"")
        .skip(1)
        .map(|link| link.split(['>', '<']).nth(1).unwrap().to_owned())
        .collect()
}

#[test]
fn e5_runs_are_found_by_what_people_type_while_they_run_too() {
    let task = "title = 'Do it'\nverification_cmd = 'cat done'";
    let policy = "protected = ['ci/']\n[[oracle]]\nid = 'unit'\nrun = 'test ! -e slow || sleep 999'";
    let scene =
        Scene::new(policy, &[(".mergegate/tasks/eta.toml", task), (".mergegate/tasks/beta.toml", task)]);
    for _ in 0..102 {
        scene.repo.open_issue("Other");
    }
    let pull = NewPull::new("a").title("Ändere den Preis").author("carol").body("Task: eta");
    judged(&scene, pull, &[("done", "")], "success");
    judged(&scene, NewPull::new("b").title("Beta").body("Task: beta"), &[("done", "too")], "success");
    let (_, held) = judged(&scene, NewPull::new("c").title("Held"), &[("ci/script", "")], "action_required");
    let (_, slow) = scene.open(NewPull::new("d").title("Über den Berg").author("dave"), &[("slow", "")]);
    scene.reaches(&slow, 1, "in_progress");

    for typed in ["#103", "acme/widget #103", "acme/widget#103", "@Carol", "preis  ändere", "ÄNDERE"] {
        assert_eq!(titles(&scene, "runs", "text", typed), ["Ändere den Preis"], "{typed}");
    }
    // A commit's id can start with these digits too.
    assert!(titles(&scene, "runs", "text", "103").contains(&"Ändere den Preis".into()));
    for typed in ["#106", "@Dave", "berg über", &slow[..8]] {
        assert_eq!(titles(&scene, "runs", "text", typed), ["Über den Berg"], "{typed}");
    }
    assert_has(&Visitor::admin(&scene).page("tasks"), "task=eta");
    assert_eq!(titles(&scene, "runs", "task", "eta"), ["Ändere den Preis"]);

    assert_eq!(titles(&scene, "runs", "verdict", "hold"), ["Held"]);
    scene.repo.review(105, "maintainer", "approved", &held);
    Visitor::admin(&scene)
        .waits_for(&format!("runs/{}", scene.concludes(&held, 2, "success").external_id), "Passed");
    assert_eq!(titles(&scene, "runs", "verdict", "hold"), [""; 0]);
}

#[test]
fn e6_traces_are_named_by_their_work_and_found_by_it() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[INGEST]);
    let (run, head) = judged(
        &scene,
        NewPull::new("a").title("Break it").author("carol"),
        &[("state", "broken")],
        UNIT_FAILS,
    );
    judged(&scene, NewPull::new("b").title("Mend it"), &[("state", "better")], "success");
    let tool = json!({ "gen_ai.operation.name": "execute_tool", "vcs.ref.head.revision": head, "error.type": "TimeoutError" });
    send_spans(
        scene.gate.url(),
        &[span(TRACE, 1, 0, "invoke_agent coder", json!({})), span(TRACE, 2, 1, "execute_tool push", tool)],
    );
    let mut admin = Visitor::admin(&scene);
    admin.waits_for(&format!("traces/{TRACE}"), &run);
    admin.waits_for("traces", "Mend it");

    let list = admin.page("traces");
    assert_lacks(&list, "RUN mergegate");
    assert_has(&list, "0 model calls, 1 tool call");
    assert_has(&list, "<span>#1</span><span>by carol</span>");
    for (key, value) in [
        ("verdict", "fail"),
        ("text", "timeouterror"),
        ("text", "#1"),
        ("text", "widget coder"),
        ("text", "@Carol"),
    ] {
        assert_eq!(titles(&scene, "traces", key, value), ["Break it"], "{value}");
    }
    assert_eq!(titles(&scene, "traces", "verdict", "pass"), ["Mend it"]);
    assert_has(&admin.page(&format!("traces?repo={}", scene.repo.id())), &format!("traces/{TRACE}"));
}
