//! Each figure counts what its label says, and is the same wherever it stands.

use std::fs;

use mergegate_tests::browser::Browser;
use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_has, assert_lacks, wait_for};
use mergegate_tests::models::{Behaviour, Models};
use serde_json::{Value, json};

use crate::e2e::ledger::entry;
use crate::pages::{
    FINE, INGEST, MARKUP, POLICY, TRACE, Visitor, assert_sound, judged, local, send_spans, span,
};

fn task(id: &str) -> (String, String) {
    (
        format!(".mergegate/tasks/{id}.toml"),
        format!("title = '{id}'\ndescription = '{MARKUP}'\nverification_cmd = 'cat {id}'"),
    )
}

fn with_tasks(ids: &[&str]) -> Scene {
    let tasks = Vec::from_iter(ids.iter().map(|id| task(id)));
    let files = Vec::from_iter(tasks.iter().map(|(path, text)| (&**path, &**text)).chain([FINE]));
    Scene::new(
        &format!("protected = ['ci/']\n{POLICY}\n[[rule]]\nid = 'look'\npaths = ['ci/']\napprovals = 1"),
        &files,
    )
}

fn claim(id: &str, branch: &str) -> NewPull {
    NewPull::new(branch).body(&format!("Task: {id}"))
}

/// Verified tasks, false successes, and pull requests that need a person. All places must agree.
#[track_caller]
fn figures(scene: &Scene, browser: &Browser) -> [u64; 3] {
    let brief = scene.admin(&["brief", "--json"]).exits(0).json();
    let total = |name: &str| {
        brief["trend"].as_array().unwrap().iter().map(|day| day[name].as_u64().unwrap()).sum::<u64>()
    };
    let (verified, failed, waiting) =
        (total("verified"), total("false_success"), brief["counts"]["needs_person"].as_u64().unwrap());
    assert_eq!(brief["counts"]["verified"], verified);

    let board = scene.admin(&["task", "list", "--gate", "--json"]).exits(0).json();
    let tasks = || board["tasks"].as_array().unwrap().iter();
    assert_eq!(tasks().filter(|task| task["state"] == "verified").count() as u64, verified);
    assert_eq!(tasks().map(|task| task["failed_attempts"].as_u64().unwrap()).sum::<u64>(), failed);
    scene
        .admin(&["brief"])
        .exits(0)
        .says(&format!("Needs a person ({waiting})"))
        .says(&format!("Verified ({verified})"));

    browser.sign_in_as_admin(scene.gate.url());
    browser.open(&format!("{}/brief", scene.gate.url()));
    let charts = ["pass", "fail", "hold", "error", "verified", "false_success", "merges", "bypasses"];
    assert_eq!(browser.texts(".chart strong"), charts.map(|name| total(name).to_string()));
    assert_eq!(browser.text(".asks .count"), waiting.to_string());
    browser.open(&format!("{}/tasks", scene.gate.url()));
    assert_eq!(browser.texts("#verified h3").len() as u64, verified);
    [verified, failed, waiting]
}

#[test]
fn e1_the_figures_agree_after_a_change_of_policy_a_restart_and_a_resume() {
    let (mut scene, browser) = (with_tasks(&["done", "lie", "early"]), Browser::start());
    let (done, _) = judged(&scene, claim("done", "done"), &[("done", "")], "success");
    let (_, lie) = judged(&scene, claim("lie", "lie"), &[("other", "")], "fail: lie");
    let (_, draft) = scene.open(claim("early", "early").draft(), &[("begun", "")]);
    let (_, held) = judged(&scene, NewPull::new("held"), &[("ci/script", "")], "action_required");
    scene.repo.push(&scene.project.root(), &held, "twin");
    scene.repo.open_pull(NewPull::new("twin"));
    scene.reaches(&draft, 1, "completed");
    scene.settle();
    scene.shows(&held, "mergegate", "action_required");
    assert_eq!(figures(&scene, &browser), [1, 1, 2]);

    let before = scene.checks(&lie).len();
    scene.land(&[(
        ".mergegate/policy.toml",
        &format!("{}# A comment.\n", scene.project.read(".mergegate/policy.toml")),
    )]);
    scene.concludes(&lie, before + 1, "fail: lie");
    Visitor::admin(&scene).waits_for(&done, "a newer run");
    scene.settle();
    assert_eq!(figures(&scene, &browser), [1, 1, 2]);

    scene.gate.restart(&scene.github);
    assert_eq!(figures(&scene, &browser), [1, 1, 2]);
    scene.admin(&["stop", "--why", "A drill"]).exits(0);
    scene.shows(&lie, "mergegate", "action_required");
    scene.admin(&["resume", "--why", "It is over"]).exits(0);
    assert_eq!(scene.admin(&["brief", "--json"]).exits(0).json()["counts"]["needs_person"], 2);
    scene.shows(&lie, "mergegate", "fail: lie");
    scene.settle();
    assert_eq!(figures(&scene, &browser), [1, 1, 2]);
}

#[test]
fn e2_the_board_shows_the_work_as_it_stands_today() {
    let ids = ["closed", "failing", "merged", "open", "reverted"];
    let scene = with_tasks(&ids);
    let [closed, _, merged, _, reverted] = ids.map(|id| {
        let (number, head) = scene.open(claim(id, id), &[(if id == "failing" { "other" } else { id }, "")]);
        scene.reaches(&head, 1, "completed");
        number
    });
    scene.repo.close_pull(closed);
    for number in [merged, reverted] {
        wait_for("the merge", || scene.repo.merge(number).ok());
        entry(&scene, "merge", number);
    }
    scene.project.git(&["checkout", "main"]);
    scene.project.git(&["pull", "--ff-only", scene.repo.git_dir().to_str().unwrap(), "main"]);
    scene.project.git(&["revert", "--no-edit", "--mainline", "1", "HEAD"]);
    scene.repo.push(&scene.project.root(), "main", "main");
    Visitor::admin(&scene).waits_for("tasks", "#5 reverted");

    let browser = Browser::start();
    browser.sign_in_as_admin(scene.gate.url());
    browser.open(&format!("{}/tasks", scene.gate.url()));
    let mut work = browser.texts(".work .badge");
    work.sort();
    assert_eq!(work, ["#1 closed", "#2 failing", "#3 merged", "#4 open", "#5 reverted"]);
    assert_eq!(browser.texts("#verified h3"), ["merged", "open"]);
    assert_eq!(browser.texts("#requested h3"), ["closed", "reverted"]);
    browser.click("#verified summary");
    assert_eq!(browser.text(".description"), MARKUP);
    assert_sound(&browser);
    scene.admin(&["task", "show", "reverted", "--gate"]).exits(0).says("#5 (reverted)");
}

#[test]
fn e7_a_trace_has_one_figure_for_tokens_with_the_judges_apart() {
    let models = Models::start();
    models.script("some-model", Behaviour::Finds(Vec::new()));
    let judge = (".mergegate/advisory.toml", "version = 1\n[[judge]]\nid = 'reviewer'\nmodel = 'some-model'");
    let scene = Scene::of(Project::new(POLICY, &[FINE, judge]), &[&models.env()[..], &[INGEST]].concat());
    scene.repo.set_role("contributor", "write");
    let (run, head) = judged(&scene, NewPull::new("a"), &[("state", "better\n")], "success");
    let chat = json!({ "gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 200, "gen_ai.usage.output_tokens": 5 });
    let tool = json!({ "gen_ai.operation.name": "execute_tool", "vcs.ref.head.revision": head });
    let spans = [
        span(TRACE, 1, 0, "invoke_agent", json!({})),
        span(TRACE, 2, 1, "chat", chat),
        span(TRACE, 3, 1, "execute_tool push", tool),
    ];
    (0..2).for_each(|_| send_spans(scene.gate.url(), &spans));

    let (mut admin, page) = (Visitor::admin(&scene), format!("traces/{TRACE}"));
    admin.waits_for(&page, "Judges' tokens");
    let summary = &admin.get(&format!("api/{page}")).json::<Value>().unwrap()["summary"];
    assert_eq!((&summary["usage"]["input_tokens"], &summary["model_calls"]), (&json!(200), &json!(1)));
    assert_has(&admin.page(&page), "<dt>Tokens in</dt><dd>200</dd>");
    assert_has(&admin.page(&page), &format!("<dt>Judges' tokens</dt><dd>{}</dd>", summary["judge_tokens"]));
    for page in ["traces", &run].map(|path| admin.page(path)) {
        assert_has(&page, "1 model call, 1 tool call");
        assert_has(
            &page,
            &format!("<span>205 tokens</span><span>{} tokens of judges", summary["judge_tokens"]),
        );
    }
    assert_lacks(&admin.page(&run), "×2");
    judged(&scene, NewPull::new("b"), &[("state", "best\n")], "success");
    wait_for("advice to name its pull request", || {
        (admin.page("traces").matches("<span>#2</span>").count() == 2).then_some(())
    });
}

#[test]
fn e9_a_trailer_links_a_local_check() {
    let project = Project::new(POLICY, &[FINE]);
    let (_ui, url, address) = local::start(&project);
    send_spans(&url, &[span(TRACE, 1, 0, "invoke_agent coder", json!({}))]);
    project
        .commit(&format!("Do it\n\nTraceparent: 00-{TRACE}-0000000000000001-01"), &[("state", "better\n")]);
    project.check(&[]).is("pass");
    let pages = address.strip_suffix("runs").unwrap_or(&address).trim_end_matches('/');
    assert_has(&Visitor::at(pages).page(&format!("traces/{TRACE}")), "Judged by the gate");
}

#[test]
fn e12_a_reused_run_adds_no_time_and_the_local_brief_lists_what_it_counts() {
    let project = Project::new("protected = ['ci/']\n[[oracle]]\nid = 'unit'\nrun = 'sleep 0.05'", &[FINE]);
    for name in ["a", "b", "c"] {
        project.branch(name);
        project.commit("Change", &[("ci/script", name)]);
        assert_ne!(project.check(&[]).is("hold").result("oracle.unit")["duration_ms"], 0);
    }
    let again = project.check(&[]).is("hold").result("oracle.unit");
    assert_eq!((&again["reused"], &again["duration_ms"]), (&json!(true), &json!(0)));
    assert_eq!(fs::read_dir(project.data_dir().join("local-runs")).unwrap().count(), 4);
    let brief = project.run(&["brief"]).exits(0).says("3 hold").says("Needs a person (3)");
    assert_eq!(brief.stdout.matches("[protected]").count(), 3);
}
