//! Hidden files and answer keys.

use std::process::Command;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Project, Scene, assert_has, assert_lacks, wait_for};
use serde_json::json;

use crate::e2e::oracle;

const SECRET: &str = "zanzibar";
const TASK_FILE: &str = ".mergegate/tasks/t.toml";

/// The oracle fails if a hidden file ever reaches it.
fn sealed(task: &str, bundle: &[(&str, &str)]) -> Scene {
    let policy = oracle(&format!("! grep -r {} .", "zanz[i]bar"), "");
    let scene =
        Scene::of(Project::new(&policy, &[(TASK_FILE, &format!("# Kept.\ntitle = 't'\n{task}\n"))]), &[]);
    scene.project.git(&["checkout", "main"]);
    bundle.iter().for_each(|(name, content)| scene.project.write(&[(&format!("../bundle/{name}"), content)]));
    scene.admin(&["seal", "t", "../bundle"]).exits(0);
    scene.land(&[]);
    scene
}

fn claim(scene: &Scene, branch: &str, files: &[(&str, &str)]) -> String {
    scene.open(NewPull::new(branch).body("Task: t"), files).1
}

#[test]
fn nothing_of_a_hidden_test_reaches_a_check_a_record_or_a_log() {
    let test = format!(
        "#!/bin/sh\nsh answer.sh; grep -q right answer.sh || failure='<failure>{SECRET}.sh:1 wrong</failure>'\n\
         echo \"<testsuite><testcase name='{SECRET}'>$failure</testcase></testsuite>\" | tee {SECRET}.xml; sh after.sh || true"
    );
    let scene = sealed(
        "verification_cmd = 'hidden/*.sh'\nreport = '*.xml'",
        &[(&format!("hidden/{SECRET}.sh"), &test)],
    );
    assert!(
        scene.project.read(TASK_FILE).starts_with("# Kept.\n")
            && scene.project.read(TASK_FILE).contains("sealed = \"sha256:")
    );
    for (branch, files, conclusion) in [
        ("prints", &[("answer.sh", "cat hidden/*; ls hidden")][..], "fail: t: false_success"),
        (
            "names-a-report",
            &[("answer.sh", "# right"), ("after.sh", "for f in *.xml; do echo '<' > $f; done")],
            "fail: t: false_success",
        ),
        ("honest", &[("answer.sh", "cat hidden/* # right")], "success"),
    ] {
        let head = claim(&scene, branch, files);
        assert_lacks(&format!("{:?}", scene.concludes(&head, 1, conclusion)), SECRET);
        assert_lacks(&wait_for("the record", || scene.gate.runs(&head).pop()).to_string(), SECRET);
    }
    assert_lacks(&scene.gate.log(), SECRET);
    Outcome::of(Command::new("grep").args(["-r", "--exclude-dir=sealed", SECRET]).arg(scene.gate.data_dir()))
        .exits(1);

    scene.project.check(&["--task", "t", "--as-approved"]).is("hold").says("only the gate can run it");
    let prove = ["task", "prove", "t", "--solution", "honest", "-k", "1"];
    scene.project.run(&prove).exits(2).says("--bundle");
    scene.project.run(&[&prove[..], &["--bundle", "../bundle"]].concat()).exits(0);
}

#[test]
fn an_answer_is_scored_outside_the_sandbox_and_confidence_decides_nothing() {
    let item = |text: &str| json!({ "text": text, "category": "bug" });
    let key = json!({ "threshold": 0.6, "items": [item(&format!("{SECRET} port is open")), item("the lock is never released")] });
    let scene =
        sealed("verification_cmd = 'test ! -e key.json; cat answer'", &[("key.json", &key.to_string())]);
    let answer = |items: &[&str], confidence: f64| {
        json!({ "items": items.iter().map(|text| item(text)).collect::<Vec<_>>(), "confidence": confidence })
            .to_string()
    };

    let sure = claim(&scene, "sure", &[("answer", &answer(&["lock is never released", "tabs"], 0.99))]);
    let modest = claim(
        &scene,
        "modest",
        &[("answer", &answer(&["The lock is never released!", "port is open", "tabs"], 0.1))],
    );
    let silent = claim(&scene, "silent", &[("answer", "All good.")]);
    assert_has(
        &scene.concludes(&sure, 1, "fail: t: false_success").summary,
        "score 0.33 (1 matched, 1 missed, 1 extra), stated confidence 0.99",
    );
    assert_has(
        &scene.concludes(&modest, 1, "success").summary,
        "score 0.67 (2 matched, 0 missed, 1 extra), stated confidence 0.10",
    );
    assert_has(&scene.concludes(&silent, 1, "fail: t: false_success").summary, "printed no answer");
}

#[test]
fn a_missing_or_altered_bundle_is_an_error_until_it_is_sealed_again() {
    for problem in ["is not on this gate", "was altered"] {
        let scene = sealed("verification_cmd = 'sh check.sh'", &[("check.sh", "cat feature")]);
        let folder = scene.gate.data_dir().join(format!("sealed/{}", scene.repo.id()));
        let stored = std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
        let altered = std::fs::read_to_string(&stored).unwrap().replace("false", "true");
        if problem == "was altered" { std::fs::write(stored, altered) } else { std::fs::remove_file(stored) }
            .unwrap();

        let head = claim(&scene, "change", &[("feature", "")]);
        let check = scene.concludes(&head, 1, "error: t: unverified");
        assert_has(&check.title, "not the author's fault");
        assert_has(&check.summary, problem);
        scene.admin(&["seal", "t", "../bundle"]).exits(0);
        scene.repo.rerequest_check_suite(&head);
        scene.concludes(&head, 2, "success");
    }
}

#[test]
fn a_bad_bundle_is_refused_and_the_task_is_untouched() {
    let scene = Scene::new(&oracle("true", ""), &[(TASK_FILE, "title = 't'\nverification_cmd = 'true'\n")]);
    scene.project.write(&[
        ("inside/test", ""),
        ("../key/key.json", "{\"threshold\": 2, \"items\": []}"),
        ("../good/test", ""),
    ]);
    scene.admin(&["seal", "t", "inside"]).exits(2).says("apart from the repository");
    scene.admin(&["seal", "t", "../key"]).exits(2).says("`threshold`");
    scene.admin(&["seal", "other", "../good"]).exits(2).says("task new");
    scene.admin(&["seal", "t", "../good", "--admin-token", "wrong"]).exits(2);
    assert_lacks(&scene.project.read(TASK_FILE), "sealed");

    let escaping = json!({ "format": 1, "files": { "../outside": { "base64": "", "executable": false } } });
    let request = scene.gate.request(reqwest::Method::POST, "/api/bundles?repository=acme/widget");
    assert_eq!(
        request.bearer_auth(mergegate_tests::harness::ADMIN_TOKEN).json(&escaping).send().unwrap().status(),
        400
    );
}
