//! Whatever goes wrong with a judge gives a note, and nothing else changes.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use mergegate_tests::harness::{assert_has, assert_lacks};
use mergegate_tests::models::KEY;

use crate::advice::*;

fn judges(ids: &[&str]) -> String {
    ids.iter().map(|id| format!("[[judge]]\nid = '{id}'\nmodel = '{id}'\n")).collect()
}

#[test]
fn each_bad_reply_gives_a_note_and_leaks_nothing() {
    let elsewhere = Models::start();
    let replies = [
        ("prose", Behaviour::Says(format!("LGTM {KEY}")), "its reply is malformed (not JSON)", 1),
        ("short", Behaviour::CutOff, "its reply was cut off", 1),
        ("prim", Behaviour::Refuses, "its model refused to answer", 1),
        ("endless", Behaviour::Endless, "its reply is larger than 1 MiB", 1),
        ("crashing", Behaviour::Crashes, "the connection to its model's server failed", 3),
        ("down", Behaviour::Fails(529), "its model's server answered 529", 3),
        ("locked", Behaviour::Fails(401), "its model's server answered 401; the operator should check", 1),
        ("moved", Behaviour::RedirectsTo(elsewhere.url().to_owned()), "its model's server answered 307", 1),
    ];
    for api in ["openai", "anthropic"] {
        let ids: Vec<&str> = replies.iter().map(|(id, ..)| *id).collect();
        let stage =
            Stage::new(&judges(&ids), &[], &[("MERGEGATE_JUDGE_API", api), ("MERGEGATE_LOG", "trace")]);
        replies.iter().for_each(|(id, behaviour, ..)| stage.models.script(id, behaviour.clone()));
        let (number, check) = stage.advised("change", &[PAGES]);
        for (id, _, note, calls) in &replies {
            assert_has(&check.summary, &format!("`{id}`: {note}"));
            assert_eq!(stage.models.calls().iter().filter(|call| call.model == *id).count(), *calls, "{id}");
        }
        assert_eq!(stage.reviews(number).len(), 0);
        assert_lacks(&check.summary, "127.0.0.1");
        assert_lacks(&check.summary, KEY);
        assert_has(&stage.scene.gate.log(), "Something is wrong with the key ***");
        assert_lacks(&stage.scene.gate.log(), KEY);
        stage.scene.repo.merge(number).unwrap();
    }
}

#[test]
fn a_key_that_a_model_echoes_is_masked() {
    let stage = Stage::new(REVIEWER, &[], &[]);
    let mut echo = finding("pages.py", 2, "total", "major", &format!("{} {KEY}", "x".repeat(280)));
    (echo["quote"], echo["body"], echo["suggestion"]) =
        ("return total // size".into(), KEY.into(), KEY.into());
    stage.models.script(MODEL, Behaviour::Finds(vec![echo]));
    let (number, _) = stage.advised("change", &[PAGES]);
    stage.settle();
    assert_has(&stage.only_review(number).comments[0].body, "\\*\\*\\*");
    let stored = fs::read(stage.scene.gate.data_dir().join("advisory.sqlite")).unwrap();
    assert_lacks(
        &format!("{:?}{}", stage.scene.github.requests(), String::from_utf8_lossy(&stored)),
        &KEY[..12],
    );
}

#[test]
fn slow_replies_time_out_and_a_rate_limit_is_waited_for() {
    let models = Models::start();
    let mut project = project(&models, &judges(&["hangs", "drips", "limited", "banned", "unknown"]), &[]);
    project.commit("Change", &[PAGES]);
    models.script("hangs", Behaviour::Hangs);
    models.script("drips", Behaviour::Drips);
    models.script("banned", Behaviour::RateLimited { seconds: 3600 });
    let calls = AtomicUsize::new(0);
    let limited_once = move |_: &_| match calls.fetch_add(1, Ordering::Relaxed) {
        0 => Behaviour::RateLimited { seconds: 1 },
        _ => Behaviour::Finds(vec![lost_page()]),
    };
    models.script("limited", Behaviour::deciding(limited_once));
    project.set_env("MERGEGATE_JUDGE_TIMEOUT", "2s");
    project
        .run(&["review"])
        .exits(0)
        .says("`hangs`: its model gave no full reply in 2s")
        .says("`drips`: its model gave no full reply in 2s")
        .says("`banned`: its model's server answered 429")
        .says("`unknown`: its model's server answered 404; check the model's name")
        .says("The last page is lost  (limited: correctness)");
    assert_eq!(models.calls().iter().filter(|call| call.model == "banned").count(), 1);
}

#[test]
fn a_dead_endpoint_is_left_alone_after_a_while() {
    // Bound but not listening, so that no other test's server can have the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/private-path", socket.local_addr().unwrap());
    let stage = Stage::new(REVIEWER, &[], &[("MERGEGATE_JUDGE_URL", &url)]);
    for (branch, note) in
        [("first", "server failed"), ("second", "server failed"), ("third", "paused after repeated failures")]
    {
        let (_, check) = stage.advised(branch, &[PAGES]);
        assert_has(&check.summary, note);
        assert_lacks(&check.summary, "127.0.0.1");
    }
}

#[test]
fn the_days_budget_is_reserved_before_a_call_and_outlasts_a_restart() {
    let env = [("MERGEGATE_JUDGE_DAILY_TOKENS", "2500"), ("MERGEGATE_JUDGE_REPLY_TOKENS", "500")];
    let mut stage = Stage::new(REVIEWER, &[], &env);
    assert_eq!(stage.advised("first", &[PAGES]).1.title, "1 finding");
    stage.scene.gate.restart(&stage.scene.github);
    assert_has(
        &stage.advised("second", &[PAGES]).1.summary,
        "today's token budget does not cover another call",
    );
    assert_eq!(stage.models.call_count(), 1);
}

#[test]
fn with_no_database_no_model_is_called_and_the_round_waits_for_one() {
    let mut stage = Stage::new(REVIEWER, &[], &[]);
    let database = stage.scene.gate.data_dir().join("advisory.sqlite");
    fs::create_dir(&database).unwrap();
    stage.scene.gate.restart(&stage.scene.github);
    let (number, check) = stage.advised("change", &[PAGES]);
    assert_eq!(check.title, "No advice: the advice database is unavailable");
    stage.scene.concludes(&check.head_sha, 1, "success");
    assert_eq!(stage.models.call_count(), 0);

    fs::remove_dir(&database).unwrap();
    stage.settle();
    stage.only_review(number);

    stage.scene.project.branch("local");
    stage.scene.project.commit("Change", &[PAGES]);
    fs::create_dir_all(stage.scene.project.data_dir().join("local-advisory.sqlite")).unwrap();
    stage.scene.project.run(&["review"]).exits(0).says("no tokens can be reserved");
    assert_eq!(stage.models.call_count(), 1);
}

#[test]
fn an_invalid_file_or_setting_gives_a_note_and_the_gate_serves_on() {
    let stage = Stage::new(&format!("bar = 'high'\n{REVIEWER}key = 'pasted-by-mistake'\n"), &[], &[]);
    let (number, check) = stage.advised("change", &[PAGES]);
    assert_has(&check.summary, "`.mergegate/advisory.toml:2`: `bar`: expected \"nit\" or");
    assert_has(&check.summary, "`key` is for the operator to set");
    assert_lacks(&check.summary, "pasted-by-mistake");
    stage.scene.repo.merge(number).unwrap();

    let wrong = ["URL", "API", "TIMEOUT", "DAILY_TOKENS", "PART_SIZE", "ROUNDS"]
        .map(|name| format!("MERGEGATE_JUDGE_{name}"));
    let stage = Stage::new(REVIEWER, &[], &wrong.each_ref().map(|name| (name.as_str(), "private-value")));
    let (number, check) = stage.advised("change", &[PAGES]);
    wrong.iter().for_each(|name| assert_has(&check.summary, name));
    assert_lacks(&check.summary, "private-value");
    stage.scene.repo.merge(number).unwrap();
}
