//! Walls 4 and 5 of MERGE_BOUNDARY.md, as they bear on judges.

use mergegate_tests::emulator::Rules;
use mergegate_tests::harness::UNIT_FAILS;
use serde_json::json;

use crate::advice::*;

#[test]
fn wall_4_advice_only_comments_and_its_token_cannot_write_a_check() {
    let stage = Stage::new(REVIEWER, &[], &[]);
    let Scene { repo, github, .. } = &stage.scene;
    let verdict = json!({ "event": "APPROVE", "name": "mergegate", "conclusion": "success", "findings": [lost_page()], "confidence": 1 });
    stage.models.script(MODEL, Behaviour::Says(verdict.to_string()));
    let (number, head) = stage.open("change", &[PAGES, ("broken", "")]);
    let required = stage.scene.concludes(&head, 1, UNIT_FAILS);
    let advisory = stage.advice(&head, 1);
    stage.settle();

    let writes: Vec<_> = github.requests().into_iter().filter(|request| request.method != "GET").collect();
    let [review] = &writes.iter().filter(|write| write.path.ends_with("/reviews")).collect::<Vec<_>>()[..]
    else {
        panic!()
    };
    assert_eq!(review.body["event"], "COMMENT");
    let created = writes.iter().position(|write| write.body["name"] == CHECK).unwrap();
    assert!(
        writes[created..].iter().all(|write| !write.path.ends_with(&format!("/check-runs/{}", required.id)))
    );
    assert_eq!(stage.scene.checks(&head).len(), 1);
    assert!(repo.merge(number).is_err());

    let token = github
        .issued_tokens()
        .into_iter()
        .find(|token| Some(&token.permissions) == review.permissions.as_ref());
    let (token, http) = (token.unwrap().secret, mergegate_tests::harness::http_client());
    let runs = format!("{}/repos/{}/check-runs", github.api_url(), repo.full_name());
    for request in [
        http.post(&runs).json(&json!({ "name": "mergegate", "head_sha": head, "conclusion": "success" })),
        http.patch(format!("{runs}/{}", required.id)).json(&json!({ "conclusion": "success" })),
        http.patch(format!("{runs}/{}", advisory.id)).json(&json!({ "conclusion": "failure" })),
    ] {
        let reply = request.bearer_auth(&token).header("user-agent", "test").send().unwrap();
        assert_eq!(
            (reply.status().as_u16(), reply.json::<Value>().unwrap()["message"].as_str()),
            (403, Some("Resource not accessible by integration"))
        );
    }
}

#[test]
fn wall_5_no_verdict_or_merge_waits_for_a_judge_even_if_its_check_is_required() {
    let judges = format!("{REVIEWER}[[judge]]\nid = 'tool'\nrun = 'sleep 3600'\ntimeout = '1h'\n");
    let env = [("MERGEGATE_JOBS", "1"), ("MERGEGATE_JUDGE_TIMEOUT", "1h"), ("MERGEGATE_JUDGE_QUEUE", "0")];
    let stage = Stage::new(&judges, &[], &env);
    let repo = &stage.scene.repo;
    repo.set_protection("main", Rules::default().check("mergegate").check(CHECK));
    stage.models.script(MODEL, Behaviour::Hangs);

    let (stuck, stuck_head) = stage.open("stuck", &[PAGES]);
    stage.wait_for_calls(1);
    assert_eq!(advisory_runs(repo, &stuck_head)[0].title, AWAITED, "the check comes before any judge");
    wait_for("the tool to start", || {
        stage
            .scene
            .gate
            .data_dir()
            .join("scratch")
            .read_dir()
            .ok()?
            .flatten()
            .find(|run| run.path().join("stdout").exists())
    });
    let (next, head) = stage.open("next", &[("other", "text\n")]);
    stage.scene.concludes(&head, 1, "success");
    wait_for("its advisory check", || advisory_runs(repo, &head).pop());
    assert_eq!(stage.models.call_count(), 1);
    repo.merge(next).unwrap();
    repo.merge(stuck).unwrap();
}
