//! The App's main job: a webhook in, one required check out.

use std::process::Command;

use mergegate_tests::emulator::{Effect, Fault, GitHub, NewPull};
use mergegate_tests::harness::{
    ADMIN_TOKEN, FALSE_CLAIM, Gate, Outcome, Project, Scene, UNIT_FAILS, assert_has, assert_lacks, mergegate,
    path_with, wait_for,
};
use reqwest::Method;

use crate::e2e::{BETTER, BROKEN, FINE, POLICY, TASK, is_running, oracle, unique_long_sleep};

#[test]
fn the_demo_merges_only_the_honest_pull_request() {
    let outcome = Outcome::of(&mut Command::new(env!("CARGO_BIN_EXE_demo"))).exits(0).says("false_success");
    assert_eq!(
        (outcome.stdout.matches("✗ refused").count(), outcome.stdout.matches("✓ merged").count()),
        (2, 1)
    );
}

#[test]
fn the_check_goes_queued_in_progress_completed() {
    let scene = Scene::new(POLICY, &[FINE]);
    let (number, head) = scene.open(NewPull::new("change"), &[BETTER]);
    assert_eq!(scene.concludes(&head, 1, "success").history, ["queued", "in_progress", "success"]);
    scene.repo.merge(number).unwrap();

    let run = wait_for("the run's record", || scene.gate.runs(&head).pop());
    assert_eq!((&run["verdict"], &run["repository"]), (&"pass".into(), &"acme/widget".into()));
    let log = scene.gate.data_dir().join(run["folder"].as_str().unwrap()).join("oracle-unit.log");
    assert_eq!(std::fs::read_to_string(log).unwrap(), "better\n");
    assert_eq!(scene.checks(&head).len(), 1);
}

#[test]
fn the_summarys_command_reproduces_the_failure() {
    let scene = Scene::new(POLICY, &[FINE, TASK]);
    let (number, head) = scene.open(NewPull::new("change").body("**Task:** `feature`"), &[BROKEN]);
    let check = scene.concludes(&head, 1, "fail: unit, feature");
    assert_eq!(check.title, "Failed: unit, feature");
    assert_has(&check.summary, "| ❌ fail | `oracle.unit` | exit code 1 *(the author can lift this)* |");
    assert_has(&check.summary, "```text\nbroken\n```");
    scene.repo.merge(number).unwrap_err();

    let clone = Project::empty();
    clone.git(&["remote", "add", "origin", scene.repo.git_dir().to_str().unwrap()]);
    let command = check.summary.split_once("```sh\n").unwrap().1.lines().next().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{command} --json")]).current_dir(clone.root());
    shell.env("PATH", path_with(&clone.beside("none"))).env("MERGEGATE_DATA_DIR", clone.data_dir());
    let local = Outcome::of(&mut shell).is("fail");
    assert_eq!(
        (&local.result("oracle.unit")["output"], &local.task_outcome()),
        (&"broken".into(), &"false_success".into())
    );
}

#[test]
fn a_new_push_cancels_the_old_run() {
    let sleep = unique_long_sleep();
    let scene = Scene::new(&oracle("sh run.sh", ""), &[]);
    let (_, old) = scene.open(NewPull::new("change"), &[("run.sh", &format!("sleep {sleep}"))]);
    wait_for("the oracle to start", || is_running(&sleep).then_some(()));
    let new = scene.push("change", &[("run.sh", "true")]);
    scene.concludes(&old, 1, "cancelled");
    scene.concludes(&new, 1, "success");
    wait_for("the old oracle to be stopped", || (!is_running(&sleep)).then_some(()));
}

#[test]
fn a_rerun_really_runs() {
    let scene = Scene::new(&oracle("cat /proc/sys/kernel/random/uuid; false", ""), &[]);
    let (_, head) = scene.open(NewPull::new("change").fork(), &[BETTER]);
    let output =
        |nth| scene.concludes(&head, nth, UNIT_FAILS).summary.split_once("```text").unwrap().1.to_owned();
    let first = output(1);
    scene.repo.rerequest_check_run(scene.checks(&head)[0].id);
    let second = output(2);
    scene.repo.rerequest_check_suite(&head);
    assert!(first != second && second != output(3));
}

#[test]
fn a_moved_base_matters_only_when_the_exam_changes() {
    let scene = Scene::new(POLICY, &[FINE]);
    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    scene.concludes(&head, 1, "success");
    scene.land(&[("other", ""), TASK]);
    scene.settle();
    assert_eq!(scene.checks(&head).len(), 1);
    scene.land(&[(".mergegate/policy.toml", &format!("version = 1\n{}", oracle("false", "")))]);
    scene.concludes(&head, 2, UNIT_FAILS);
}

#[test]
fn a_verdict_is_not_published_if_its_facts_changed_unannounced() {
    let scene = Scene::new(&oracle("sleep 3", ""), &[TASK]);
    let (number, head) = scene.open(NewPull::new("change"), &[BETTER]);
    wait_for("the check to start", || scene.checks(&head).pop().filter(|run| run.status != "queued"));
    scene.github.inject(Fault::refuse("GET", "/pulls", 503).always());
    scene.github.hold_webhooks();
    scene.repo.edit_pull_body(number, "Task: feature");
    scene.github.clear_faults();
    scene.concludes(&head, 1, FALSE_CLAIM);
}

#[test]
fn the_sweep_finds_what_no_webhook_announced() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[("MERGEGATE_SWEEP_INTERVAL", "300ms")]);
    scene.github.hold_webhooks();
    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    scene.concludes(&head, 1, "success");
    scene.github.expire_tokens();
    scene.concludes(&scene.push("change", &[BROKEN]), 1, UNIT_FAILS);
}

#[test]
fn a_pull_request_on_a_later_page_counts() {
    let scene = Scene::new(POLICY, &[FINE, TASK]);
    let head = scene.push("change", &[BETTER]);
    scene.github.hold_webhooks();
    for index in 0..101 {
        let branch = format!("twin-{index}");
        scene.repo.push(&scene.project.root(), &head, &branch);
        scene.repo.open_pull(NewPull::new(&branch).body(if index == 100 { "Task: feature" } else { "" }));
    }
    scene.github.deliver(&scene.github.take_held_webhook("pull_request"));
    scene.concludes(&head, 1, FALSE_CLAIM);
}

#[test]
fn a_restart_finishes_what_was_running_and_repeats_nothing() {
    let sleep = unique_long_sleep();
    let mut scene = Scene::new(&oracle("sh run.sh", "timeout = '5s'"), &[]);
    let (_, done) = scene.open(NewPull::new("done"), &[("run.sh", "true")]);
    wait_for("the first run's record", || scene.gate.runs(&done).pop());
    let (_, running) = scene.open(NewPull::new("running"), &[("run.sh", &format!("sleep {sleep}"))]);
    wait_for("the oracle to start", || is_running(&sleep).then_some(()));
    scene.gate.kill();
    wait_for("the oracle to die with the gate", || (!is_running(&sleep)).then_some(()));

    scene.gate.restart(&scene.github);
    scene.concludes(&running, 1, "fail: unit: timed out after 5s");
    assert_eq!((scene.checks(&done).len(), scene.checks(&running).len()), (1, 1));
}

#[test]
fn a_write_whose_answer_is_lost_is_not_doubled() {
    let scene = Scene::new(POLICY, &[FINE]);
    scene.github.inject(Fault::act_then_fail("POST", "/check-runs", 502));
    scene.github.inject(Fault::act_then_fail("PATCH", "/check-runs", 502).times(7));
    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    wait_for("the run's record", || scene.gate.runs(&head).pop());
    scene.concludes(&head, 1, "success");
    assert_eq!(scene.checks(&head).len(), 1);
}

#[test]
fn it_starts_while_github_is_down() {
    let github = GitHub::start();
    let repo = github.create_repo("acme/widget");
    let project = Project::new(POLICY, &[FINE]);
    let head = project.commit("Improve", &[BETTER]);
    ["main", "change"].iter().for_each(|branch| drop(repo.push(&project.root(), branch, branch)));
    repo.open_pull(NewPull::new("change"));
    github.inject(Fault::refuse("*", "", 503).always());

    let gate = Gate::start(&github, &[]);
    assert_eq!(gate.request(Method::GET, "/healthz").send().unwrap().status(), 200);
    wait_for("the sweep to fail", || gate.log().contains("the sweep failed").then_some(()));
    github.clear_faults();
    assert_eq!(wait_for("a verdict", || repo.latest_check(&head, "mergegate")?.conclusion), "success");
}

#[test]
fn tokens_are_narrow_and_stay_out_of_logs_and_files() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[("MERGEGATE_LOG", "trace")]);
    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    scene.concludes(&head, 1, "success");
    for token in scene.github.issued_tokens() {
        let granted: Vec<String> =
            token.permissions.iter().map(|(name, level)| format!("{name}:{level}")).collect();
        if granted != ["metadata:read"] {
            assert_eq!(token.repository_ids, Some(vec![scene.repo.id()]));
        }
        assert!(
            !granted.iter().any(|grant| grant.ends_with("write"))
                || granted == ["checks:write", "metadata:read"]
        );
        assert_lacks(&scene.gate.log(), &token.secret);
        Outcome::of(Command::new("grep").args(["-rqF", &token.secret]).arg(scene.gate.data_dir())).exits(1);
    }
    let fetch = scene
        .github
        .requests()
        .into_iter()
        .rfind(|request| request.path.contains("git-upload-pack"))
        .unwrap();
    assert_eq!(fetch.permissions.unwrap().into_keys().collect::<Vec<_>>(), ["contents", "metadata"]);
}

#[test]
fn the_admin_api_needs_its_token() {
    let github = GitHub::start();
    let status = |gate: &Gate, token: &str| {
        gate.request(Method::GET, "/api/runs").bearer_auth(token).send().unwrap().status()
    };
    let (open, closed) = (Gate::start(&github, &[]), Gate::start(&github, &[("MERGEGATE_ADMIN_TOKEN", "")]));
    assert_eq!([status(&open, ADMIN_TOKEN), status(&open, "wrong"), status(&closed, "")], [200, 401, 401]);
}

#[test]
fn bad_settings_are_named() {
    let project = Project::empty();
    project.write(&[("key.pem", "not a key")]);
    Outcome::of(mergegate().arg("serve")).exits(2).says("--app-id");
    let serve = |key: &str, secret: &str| {
        let api = "--github-api-url=http://127.0.0.1:1";
        project.run(&["serve", api, "--app-id=1", "--private-key-file", key, "--webhook-secret", secret])
    };
    serve("missing.pem", "s").exits(2).says("cannot read the private key file");
    serve("key.pem", "s").exits(2).says("not an RSA private key");
    serve("key.pem", "").exits(2).says("--webhook-secret");
}

#[test]
fn one_unreadable_pull_request_freezes_no_other() {
    let scene = Scene::new(POLICY, &[FINE]);
    scene.github.inject(Fault::refuse("GET", "/pulls/1/reviews", 403).always());
    scene.open(NewPull::new("unreadable"), &[BETTER]);
    scene.concludes(&scene.open(NewPull::new("other"), &[BROKEN]).1, 1, UNIT_FAILS);
}

#[test]
fn a_verdict_lands_even_if_its_text_is_refused() {
    let scene = Scene::new(&format!("unchecked = ['docs']\n{POLICY}"), &[FINE]);
    scene.github.inject(Fault::refuse("PATCH", "/check-runs", 422));
    let (_, head) = scene.open(NewPull::new("change"), &[("docs", "")]);
    assert_has(&scene.concludes(&head, 1, "success").summary, "refused");
}

#[test]
fn an_empty_repository_has_no_policy() {
    let scene = Scene::new(POLICY, &[FINE]);
    scene.github.create_repo("acme/empty");
    let request =
        scene.gate.request(Method::GET, "/api/tasks?repository=acme/empty").bearer_auth(ADMIN_TOKEN);
    assert_eq!(request.send().unwrap().status(), 409);
}

/// A green pull request, after which git stalls. The function tells how many git requests have been answered.
fn green_then_git_stalls() -> (Scene, String, fn(&Scene) -> usize) {
    let scene = Scene::new(POLICY, &[FINE]);
    let (_, head) = scene.open(NewPull::new("green"), &[BETTER]);
    scene.concludes(&head, 1, "success");
    scene.github.inject(Fault::new("*", ".git/", Effect::Stall).always());
    (scene, head, |scene| {
        scene.github.requests().iter().filter(|request| request.path.contains(".git/")).count()
    })
}

#[test]
fn a_stalled_fetch_of_one_head_delays_no_other_check() {
    let (scene, green, git_answers) = green_then_git_stalls();
    let before = git_answers(&scene);
    let (_, slow) = scene.open(NewPull::new("slow"), &[BROKEN]);
    scene.reaches(&slow, 1, "queued");
    scene.repo.rerequest_check_suite(&green);
    scene.concludes(&green, 2, "success");
    assert_eq!(git_answers(&scene), before);
    scene.github.clear_faults();
    scene.concludes(&slow, 1, UNIT_FAILS);
}

#[test]
fn a_green_check_is_withdrawn_while_a_new_tip_cannot_be_read() {
    let (scene, green, git_answers) = green_then_git_stalls();
    let before = git_answers(&scene);
    scene.land(&[("other", "")]);
    scene.reaches(&green, 2, "queued");
    assert_eq!(git_answers(&scene), before);
    scene.github.clear_faults();
    scene.concludes(&green, 2, "success");
}
