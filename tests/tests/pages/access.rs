//! Who sees what, of a private repository and a public one.

use mergegate_tests::browser::{Browser, scene_with_sign_in};
use mergegate_tests::emulator::{Fault, NewPull};
use mergegate_tests::harness::{Project, Scene, assert_has, assert_lacks, wait_for};
use serde_json::json;

use crate::pages::{FINE, INGEST, POLICY, TRACE, Visitor, judged, send_spans, span};

const UNKNOWN: &str = "runs/00000000-0000-4000-8000-000000000000";
const SECRET: &str = "zeppelin";

/// `acme/widget` is private. The word `SECRET` is in its run's title and log, in a task and in a trace.
fn private_scene(env: &[(&str, &str)]) -> (Scene, String) {
    let (scene, run, head) = scene_with_no_trace(env);
    send_spans(scene.gate.url(), &[span(TRACE, 1, 0, SECRET, json!({ "vcs.ref.head.revision": head }))]);
    Visitor::admin(&scene).waits_for(&run, "Open the trace");
    (scene, run)
}

/// Also returns the run's path and its head.
fn scene_with_no_trace(env: &[(&str, &str)]) -> (Scene, String, String) {
    let task = format!("title = '{SECRET}'\ndue = 2020-01-01");
    let project = Project::new(POLICY, &[FINE, (".mergegate/tasks/a.toml", &task)]);
    let scene = scene_with_sign_in(project, &[&[INGEST], env].concat());
    scene.repo.set_role("reader", "read");
    let (run, head) = judged(&scene, NewPull::new("a").title(SECRET), &[("state", SECRET)], "success");
    (scene, run, head)
}

#[test]
fn a_private_run_opens_to_readers_and_the_admin_token_alone() {
    let (scene, run) = private_scene(&[]);
    let (browser, url) = (Browser::start(), |path: &str| format!("{}/{path}", scene.gate.url()));
    browser.open(&url(UNKNOWN));
    let unknown = browser.text(".empty");
    assert_has(&unknown, "no record of it, or it is not yours to see");

    for (login, heading, agent) in [
        ("stranger", "", ""),
        ("reader", SECRET, "Traces are private"),
        ("maintainer", SECRET, "Open the trace"),
    ] {
        browser.open(&url(&run));
        assert_eq!(browser.text(".empty"), unknown);
        scene.github.set_browser_user(Some(login));
        browser.follow("#sign-in");
        browser.follow("#github");
        assert_eq!((browser.url(), browser.text("#login")), (url(&run), login.into()));
        assert_eq!(
            (browser.text("h1"), browser.text(".empty") == unknown),
            (heading.into(), heading.is_empty())
        );
        assert_has(&browser.text("#agent"), agent);
        assert_eq!(browser.evaluate("document.cookie"), "");
        browser.follow("#sign-out");
    }

    browser.open(&url(&format!("sign-in?next={run}")));
    browser.fill("#token", "a guess");
    browser.follow(".sign-in button");
    assert_eq!(browser.text("[role=alert]"), "That is not the admin token.");
    browser.fill("#token", mergegate_tests::harness::ADMIN_TOKEN);
    browser.follow(".sign-in button");
    assert_eq!((browser.url(), browser.text("h1")), (url(&run), SECRET.into()));
}

#[test]
fn no_route_tells_of_a_private_repository_and_a_public_one_costs_little_quota() {
    let tokens = format!("acme/widget,acme/open={}", INGEST.1);
    let (scene, run, head) = scene_with_no_trace(&[("MERGEGATE_INGEST_TOKENS", &tokens)]);
    let (public, project) = (scene.github.create_repo("acme/open"), Project::new(POLICY, &[FINE]));
    public.set_private(false);
    public.set_role("outsider", "write");
    public.push(&project.root(), "main", "main");
    project.commit("Change", &[("state", "open\n")]);
    let public_head = public.push(&project.root(), "HEAD", "change");
    public.open_pull(NewPull::new("change").title("In the open"));
    let public_run = wait_for("the public run", || scene.gate.runs(&public_head).pop());
    let public_run = format!("runs/{}", public_run["id"].as_str().unwrap());
    // One trace leads to both repositories.
    send_spans(
        scene.gate.url(),
        &[
            span(TRACE, 1, 0, SECRET, json!({ "vcs.ref.head.revision": head })),
            span(TRACE, 2, 1, "more", json!({ "vcs.ref.head.revision": public_head })),
        ],
    );
    let mut admin = Visitor::admin(&scene);
    [&run, &public_run].iter().for_each(|run| admin.waits_for(run, "Open the trace"));

    let (id, repo) = (&run[5..], scene.repo.id().to_string());
    let lists =
        ["runs", "runs?text=zeppe", "runs?text=%231", "runs?verdict=pass", "traces", "traces?text=zeppe"];
    let of_run = [run.clone(), format!("{run}?follow"), format!("{run}/logs/oracle-unit.log")];
    let of_repo = ["runs", "tasks", "brief"].map(|page| format!("{page}?repo={repo}"));
    let of_trace = [format!("traces/{TRACE}"), format!("traces/{TRACE}/spans/0000000000000001")];
    let named: Vec<&str> = of_run.iter().chain(&of_repo).chain(&of_trace).map(String::as_str).collect();
    for path in lists.iter().chain(&named) {
        // A trace is listed by the title of its latest run.
        assert_has(&admin.page(path), if lists[4..].contains(path) { "widget" } else { SECRET });
    }

    let (before, traces_of_repo) = (format!("runs?before={id}"), format!("traces?repo={repo}"));
    for mut visitor in [Visitor::at(scene.gate.url()), Visitor::signed_in(&scene, "outsider")] {
        assert_has(&visitor.page(&format!("{public_run}/logs/oracle-unit.log")), "open\n");
        assert_has(&visitor.page("runs"), "In the open");
        for path in lists.iter().chain(&named).chain(&["tasks", "brief", &public_run, &traces_of_repo]) {
            let page = visitor.page(path);
            [SECRET, "widget", "Open the trace"].iter().for_each(|hidden| assert_lacks(&page, hidden));
        }
        for path in named.iter().chain([&&*before]) {
            let (real, made_up) = [(id, &UNKNOWN[5..]), (TRACE, &"f".repeat(32)), (&repo, "987654321")]
                .map(|(real, made_up)| (real.to_owned(), made_up.to_owned()))
                .into_iter()
                .find(|(real, _)| path.contains(real))
                .unwrap();
            assert_eq!(visitor.status(path), 404, "{path}");
            assert_eq!(
                visitor.page(path),
                visitor.page(&path.replace(&real, &made_up)).replace(&made_up, &real)
            );
        }
    }

    let mut anonymous = Visitor::at(scene.gate.url());
    // The gate's own passes ask for pull requests, and ask for a branch as often. Pages ask only for the branch.
    let asked_for_pages = || {
        let requests = scene.github.requests();
        let count = |part: &str| requests.iter().filter(|request| request.path.contains(part)).count() as i64;
        count("/repos/acme/open/git/ref") - count("/repos/acme/open/pulls")
    };
    let before = asked_for_pages();
    for _ in 0..10 {
        assert_eq!(
            ["tasks", "brief", "brief?days=30", &public_run].map(|path| anonymous.status(path)),
            [200; 4]
        );
        assert_eq!(anonymous.status("brief?days=29"), 400);
    }
    assert!(asked_for_pages() - before < 10, "{before} {}", asked_for_pages());

    public.set_private(true);
    anonymous.waits_for(&public_run, "This run is not here");
}

#[test]
fn access_ends_when_github_takes_it_back_or_cannot_confirm_it() {
    let (scene, run) = private_scene(&[("MERGEGATE_RECHECK_ACCESS", "1ns")]);
    let mut reader = Visitor::signed_in(&scene, "reader");
    assert_eq!([reader.status(&run), reader.status(&run)], [200; 2]);

    scene.github.inject(Fault::refuse("GET", "/repos/acme/widget", 502).always());
    assert_eq!([reader.status(&run), reader.status(UNKNOWN)], [503; 2]);
    scene.github.clear_faults();
    assert_eq!(reader.status(&run), 200);

    scene.repo.set_role("reader", "none");
    assert_eq!(reader.status(&run), 404);
    scene.repo.set_role("reader", "read");
    scene.repo.rename("gadget");
    assert_eq!(reader.status(&run), 200);

    scene.github.revoke_user_tokens();
    assert_eq!(reader.status(&run), 404);
    assert_lacks(&reader.page("runs"), "Sign out");
}

#[test]
fn an_operator_can_open_traces_to_readers_but_never_one_of_no_repository() {
    let (scene, _) = private_scene(&[("MERGEGATE_TRACE_ACCESS", "read")]);
    let (linked, loose) = (format!("traces/{TRACE}"), "a".repeat(32));
    send_spans(scene.gate.url(), &[span(&loose, 1, 0, "loose", json!({}))]);
    let (mut reader, mut anonymous) = (Visitor::signed_in(&scene, "reader"), Visitor::at(scene.gate.url()));
    assert_eq!([reader.status(&linked), anonymous.status(&linked)], [200, 404]);
    scene.repo.set_private(false);
    anonymous.waits_for(&linked, SECRET);
    let loose = format!("traces/{loose}");
    assert_eq!([reader.status(&loose), Visitor::admin(&scene).status(&loose)], [404, 200]);
    assert_lacks(&reader.page("traces"), "loose");
}

#[test]
fn artifacts_are_a_download_for_those_who_may_read_the_logs() {
    let policy = "[[oracle]]\nid = 'unit'\nrun = 'cp state shot.html; false'\nartifacts = ['/shot.html']";
    let scene = scene_with_sign_in(Project::new(policy, &[]), &[]);
    let (run, _) = judged(&scene, NewPull::new("a"), &[("state", SECRET)], "fail: unit: exit code 1");
    let (mut admin, path) = (Visitor::admin(&scene), format!("{run}/artifacts/oracle-unit.tar.gz"));
    admin.waits_for(&run, &format!("href=\"{path}\""));
    let reply = admin.get(&path);
    assert_eq!(reply.headers()["content-disposition"], "attachment");
    assert_has(&std::io::read_to_string(flate2::read::GzDecoder::new(reply)).unwrap(), SECRET);

    assert_eq!(Visitor::signed_in(&scene, "outsider").status(&path), 404);
    for name in ["record.json", "..%2F..%2Fgate.sqlite", "other.tar.gz"] {
        assert_eq!(admin.status(&format!("{run}/artifacts/{name}")), 404, "{name}");
    }
}
