//! An agent's trace links only to runs of the repositories that its ingest token belongs to.

use mergegate_tests::emulator::{NewPull, Repo};
use mergegate_tests::harness::{ADMIN_TOKEN, Project, Scene, assert_has, assert_lacks, wait_for};
use reqwest::Method;
use serde_json::{Value, json};

use crate::defaults::oracle;

const PLAIN: (&str, &str) = ("MERGEGATE_INGEST_TOKEN", "the-plain-token");

fn trace_id(number: u64) -> String {
    format!("{number:032x}")
}

/// A gate with `acme/widget`, which it has already seen.
fn scene(env: &[(&str, &str)]) -> Scene {
    let scene = Scene::of(Project::new(&oracle("true", ""), &[]), env);
    scene.settle();
    scene
}

fn another_repository(scene: &Scene) -> Repo {
    let repo = scene.github.create_repo("acme/other");
    repo.push(&scene.project.root(), "main", "main");
    repo
}

/// Returns the receiver's reply.
fn send(scene: &Scene, token: &str, trace: &str, revision: &str) -> Value {
    let span = json!({
        "traceId": trace, "spanId": format!("{:016x}", fastrand::u64(1..)), "name": "agent",
        "attributes": [{ "key": "vcs.ref.head.revision", "value": { "stringValue": revision } }],
    });
    let request = scene.gate.request(Method::POST, "/v1/traces").bearer_auth(token);
    let reply = request.json(&json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": [span] }] }] })).send();
    reply.unwrap().error_for_status().unwrap().json().unwrap()
}

fn get(scene: &Scene, path: &str) -> String {
    scene.gate.request(Method::GET, path).bearer_auth(ADMIN_TOKEN).send().unwrap().text().unwrap()
}

/// Has a commit judged whose trailer names the trace. Returns it, and the id of the trace that the run's page links to.
fn claim(scene: &Scene, repo: &Repo, trace: u64) -> (String, String) {
    let branch = format!("claim-{}-{trace}", repo.id());
    scene.project.branch(&branch);
    scene
        .project
        .commit(&format!("Change\n\nTraceparent: 00-{}-{:016x}-01", trace_id(trace), 1), &[(&branch, "")]);
    let head = repo.push(&scene.project.root(), "HEAD", &branch);
    repo.open_pull(NewPull::new(&branch));
    let run = wait_for("the run", || scene.gate.runs(&head).pop());
    let page = format!("/runs/{}", run["id"].as_str().unwrap());
    (head, wait_for("its spans", || Some(get(scene, &page).split_once("href=\"traces/")?.1[..32].to_owned())))
}

/// The repositories of a trace, and whether it shows an agent's spans.
fn shown(scene: &Scene, trace: &str) -> (String, bool) {
    let summary = &get(scene, &format!("/api/traces/{trace}")).parse::<Value>().unwrap()["summary"];
    let names = summary["repositories"].as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap());
    (names.collect::<Vec<_>>().join(" "), summary["reported_spans"] != 0)
}

#[test]
fn a_commit_cannot_claim_another_repositorys_trace() {
    let scene = scene(&[PLAIN]);
    send(&scene, PLAIN.1, &trace_id(1), "");
    let other = another_repository(&scene);
    let (_, claimant) = claim(&scene, &other, 1);
    assert_eq!(shown(&scene, &claimant), ("acme/other".into(), false));
    assert_eq!(shown(&scene, &trace_id(1)), ("".into(), true));
    assert_lacks(&get(&scene, &format!("/traces?repo={}", other.id())), &trace_id(1));

    let (head, owner) = claim(&scene, &scene.repo, 1);
    assert_eq!(shown(&scene, &owner), ("acme/widget".into(), true));
    assert_has(&get(&scene, &format!("/traces?repo={}", scene.repo.id())), &trace_id(1));

    // Among two repositories, nothing says whose this token is.
    send(&scene, PLAIN.1, &trace_id(2), &head);
    assert_eq!(shown(&scene, &trace_id(2)), ("".into(), true));
    assert_has(&scene.gate.log(), "name its repositories in MERGEGATE_INGEST_TOKENS");
}

#[test]
fn a_token_links_within_its_repositories_and_adds_to_no_others_trace() {
    let tokens = "Acme/Widget=of-widget acme/other=of-other\n acme/widget,acme/other=of-both==";
    let scene = scene(&[("MERGEGATE_INGEST_TOKENS", tokens)]);
    let other = another_repository(&scene);
    let [(own_head, own_run), (other_head, _)] = [&scene.repo, &other].map(|repo| claim(&scene, repo, 1));
    for (trace, token, repositories) in [
        (1, "of-widget", "acme/widget"),
        (2, "of-other", "acme/other"),
        (3, "of-both==", "acme/other acme/widget"),
    ] {
        for head in [&own_head, &other_head] {
            assert_eq!(send(&scene, token, &trace_id(trace), head), json!({}));
        }
        assert_eq!(shown(&scene, &trace_id(trace)).0, repositories, "{token}");
    }
    for trace in [trace_id(1), own_run] {
        let refusal = send(&scene, "of-other", &trace, &other_head);
        assert_has(&refusal["partialSuccess"]["errorMessage"].to_string(), "belongs to other repositories");
    }
    assert_eq!(send(&scene, "of-both==", &trace_id(1), &other_head), json!({}));
    assert_eq!(shown(&scene, &trace_id(1)).0, "acme/widget");
}

#[test]
fn a_mistake_among_the_tokens_is_named_and_not_quoted() {
    for tokens in
        ["a/b=fine hush-hush", "a/b=fine widget=hush-hush", "a/b=fine a/c=", "a/b=fine a/c=hush,a/d=hush"]
    {
        let mut project = Project::empty();
        project.set_env("MERGEGATE_INGEST_TOKENS", tokens);
        let outcome = project.run(&["serve"]).exits(2).says("entry 2 of MERGEGATE_INGEST_TOKENS");
        assert_lacks(&outcome.stderr, "hush");
    }
}

#[test]
fn traces_of_the_first_format_keep_their_links_and_gain_no_other_repository() {
    let mut scene = scene(&[PLAIN]);
    let (head, _) = claim(&scene, &scene.repo, 1);
    for (trace, revision) in [(1, ""), (2, &*head), (3, "")] {
        send(&scene, PLAIN.1, &trace_id(trace), revision);
    }
    scene.gate.kill();
    let store = rusqlite::Connection::open(scene.gate.data_dir().join("spans.sqlite")).unwrap();
    let columns = ["model_calls", "tool_calls", "judge_tokens", "work"]
        .map(|it| format!("ALTER TABLE traces DROP {it};"));
    let rest = "ALTER TABLE spans DROP is_tool; DELETE FROM marks WHERE kind = 'token_repository'; PRAGMA user_version = 1";
    store.execute_batch(&(columns.concat() + rest)).unwrap();
    drop(store);
    scene.gate.restart(&scene.github);

    let other = another_repository(&scene);
    [1, 3].into_iter().for_each(|trace| drop(claim(&scene, &other, trace)));
    assert_eq!([1, 2, 3].map(|trace| shown(&scene, &trace_id(trace)).0), ["acme/widget", "acme/widget", ""]);
}
