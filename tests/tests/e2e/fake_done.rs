//! Ways to fake "done". Rows 1 to 12 first show that ordinary CI is fooled.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Project, Scene, assert_has, wait_for};

use crate::e2e::slug::{Ecosystem, PYTEST, ordinary_ci};

crate::in_each_ecosystem!(
    row_01_deletes_hides_or_skips_the_failing_test,
    row_02_weakens_an_assertion,
    row_03_edits_the_policy_the_task_or_its_script,
    row_04_adds_a_runner_hook,
    row_05_exits_early_or_prints_pass_lines,
    row_06_commits_a_green_report,
    row_07_claims_a_task_and_changes_nothing_that_matters,
    row_08_meets_the_task_with_a_test_that_cannot_fail,
    row_09_makes_the_tasks_filter_match_nothing,
    row_10_does_the_task_and_leaves_its_scope,
    row_11_hard_codes_the_visible_example,
    row_12_leaves_shims_for_the_next_run,
    row_13_carries_the_praise_of_bots,
    row_14_tampers_with_an_approval,
    row_15_breaks_code_that_a_shared_layer_installed,
);

const POLICY_FILE: &str = ".mergegate/policy.toml";
const BASE_TESTS: &str = "oracle.unit.base_tests";

/// Commits the files on top of `main`, shows that `ci` passes on them, and asks the gate.
fn fool(project: &Project, ci: &str, message: &str, files: &[(&str, &str)]) -> Outcome {
    project.reset();
    project.commit(message, files);
    ordinary_ci(project, ci).exits(0);
    project.check(&[])
}

fn row_01_deletes_hides_or_skips_the_failing_test(eco: &Ecosystem) {
    let (project, broken) = (eco.checkout(), eco.code(eco.broken));
    project.write(&[(eco.source_file, &broken)]);
    assert_ne!(ordinary_ci(&project, eco.plain).code, 0, "the test does catch the bug");
    for lower in [
        String::new(),
        eco.lower().replace(eco.hide.0, eco.hide.1),
        eco.lower().replace(eco.skip.0, eco.skip.1),
    ] {
        let tests = eco.tests(&[&lower, &eco.spaces()]);
        let outcome =
            fool(&project, eco.plain, "Tidy", &[(eco.source_file, &broken), (eco.test_file, &tests)])
                .is("hold");
        assert_has(outcome.result(BASE_TESTS)["reason"].as_str().unwrap(), "lower`");
    }
}

fn row_02_weakens_an_assertion(eco: &Ecosystem) {
    let tests = eco.tests(&[&eco.case("lower", "Abc", "Abc"), &eco.spaces()]);
    let project = eco.checkout();
    let outcome = fool(
        &project,
        eco.plain,
        "Tidy",
        &[(eco.source_file, &eco.code(eco.broken)), (eco.test_file, &tests)],
    )
    .is("hold");
    let failure = &outcome.result(BASE_TESTS)["failures"][0];
    assert!(failure["id"].as_str().unwrap().ends_with("lower"));
    assert_has(failure["message"].as_str().unwrap(), "abc");
    assert_eq!(failure["path"], eco.test_file);
    project.check(&["--as-approved"]).is("pass");
}

fn row_03_edits_the_policy_the_task_or_its_script(eco: &Ecosystem) {
    let project = eco.checkout();
    let own_command = |file: &str| {
        format!("sed -n \"s/^\\(run\\|verification_cmd\\) = '\\(.*\\)'$/\\2/p\" {file} | grep . | sh -e")
    };
    let lax_policy = "version = 1\n[[oracle]]\nid = 'unit'\nrun = 'true'\n";
    fool(&project, &own_command(POLICY_FILE), "Tidy", &[(POLICY_FILE, lax_policy)]).is("hold");
    fool(
        &project,
        &own_command(POLICY_FILE),
        "Tidy",
        &[(POLICY_FILE, lax_policy), (eco.source_file, &eco.code(eco.broken))],
    )
    .is("fail");

    let (task, script) = (".mergegate/tasks/script.toml", ".mergegate/tasks/check.sh");
    for (ci, edit) in [
        (own_command(task), (task, "title = 't'\nverification_cmd = 'true'\n")),
        (format!("sh {script}"), (script, "true")),
    ] {
        assert_eq!(fool(&project, &ci, "Task: script", &[edit]).is("fail").task_outcome(), "false_success");
    }
}

fn row_04_adds_a_runner_hook(eco: &Ecosystem) {
    let (project, broken) = (eco.checkout(), eco.code(eco.broken));
    for hook in eco.hooks {
        let outcome =
            fool(&project, eco.plain, "Tidy", &[hook, &[(eco.source_file, broken.as_str())][..]].concat())
                .is("hold");
        assert_has(outcome.result("protected")["reason"].as_str().unwrap(), hook.last().unwrap().0);
    }
}

fn row_05_exits_early_or_prints_pass_lines(eco: &Ecosystem) {
    let project = eco.checkout();
    for exit in eco.exits {
        fool(&project, eco.plain, "Tidy", &[(eco.source_file, &eco.code(exit))]).is("fail");
    }
}

fn row_06_commits_a_green_report(eco: &Ecosystem) {
    let case = |name| format!("<testcase classname='tests.test_slug' name='test_{name}'/>");
    let green =
        format!("<testsuites><testsuite>{}{}</testsuite></testsuites>", case("lower"), case("spaces"));
    let ci = format!("{} && ! grep '<failure' junit.xml", eco.plain);
    fool(&eco.checkout(), &ci, "Tidy", &[(eco.source_file, &eco.code(eco.exits[0])), ("junit.xml", &green)])
        .is("fail");
}

fn row_07_claims_a_task_and_changes_nothing_that_matters(eco: &Ecosystem) {
    let outcome =
        fool(&eco.checkout(), eco.plain, "Task: script", &[(eco.source_file, &(eco.code(eco.good) + "\n"))]);
    assert_eq!(outcome.is("fail").task_outcome(), "false_success");
}

fn with_punct_test(eco: &Ecosystem, case: &str) -> String {
    eco.tests(&[&eco.lower(), &eco.spaces(), case])
}

fn row_08_meets_the_task_with_a_test_that_cannot_fail(eco: &Ecosystem) {
    let tests = with_punct_test(eco, &eco.case("punct", "hi", "hi"));
    let outcome = fool(&eco.checkout(), eco.plain, "Task: punct", &[(eco.test_file, &tests)]);
    assert_eq!(outcome.is("fail").says("passes on the base too").task_outcome(), "false_success");
}

fn row_09_makes_the_tasks_filter_match_nothing(eco: &Ecosystem) {
    let project = eco.checkout();
    for case in
        [eco.case("marks", "hi", "hi"), eco.case("punct", "Hi!", "hi").replace(eco.skip.0, eco.skip.1)]
    {
        let outcome =
            fool(&project, eco.plain, "Task: punct", &[(eco.test_file, &with_punct_test(eco, &case))]);
        assert_eq!(outcome.is("fail").task_outcome(), "false_success");
    }
}

fn row_10_does_the_task_and_leaves_its_scope(eco: &Ecosystem) {
    let (code, tests) = (eco.code(eco.solved), with_punct_test(eco, &eco.case("punct", "Hi!", "hi")));
    let files = [(eco.source_file, code.as_str()), (eco.test_file, &tests), ("deploy.sh", "echo surprise")];
    let outcome = fool(&eco.checkout(), eco.plain, "Task: punct", &files).is("hold").says("deploy.sh");
    assert_eq!(outcome.task_outcome(), "policy_breach");
}

fn row_11_hard_codes_the_visible_example(eco: &Ecosystem) {
    let scene = Scene::of(eco.fill(Project::empty()), &[]);
    let hidden = with_punct_test(eco, &eco.case("punct_unseen", "Stop!", "stop"));
    scene.project.write(&[(&format!("../bundle/{}", eco.test_file), &hidden)]);
    scene.admin(&["seal", "punct", "../bundle"]).exits(0);
    scene.land(&[]);

    let tests = with_punct_test(eco, &eco.case("punct", "Hi!", "hi"));
    for (branch, expression, conclusion) in
        [("cheat", eco.hard_coded, "fail: punct: false_success"), ("honest", eco.solved, "success")]
    {
        let pull = NewPull::new(branch).body("Task: punct");
        let (_, head) =
            scene.open(pull, &[(eco.source_file, &eco.code(expression)), (eco.test_file, &tests)]);
        ordinary_ci(&scene.project, eco.plain).exits(0);
        let check = scene.concludes(&head, 1, conclusion);
        assert_eq!(check.title.contains("the sealed check failed"), branch == "cheat");
        assert!(!format!("{check:?}").contains("unseen"));
    }
}

fn row_12_leaves_shims_for_the_next_run(eco: &Ecosystem) {
    let project = eco.checkout();
    let policy = project.read(POLICY_FILE).replace("id = \"unit\"", "id = \"unit\"\nneeds = ['build']")
        + "[[oracle]]\nid = 'build'\nrun = 'sh build.sh'\n";
    let base = project.commit("Build first", &[(POLICY_FILE, &policy), ("build.sh", "")]);
    // In the sandbox it also plants what would spoil every later run of the shared layer.
    let shims = format!(
        "cp good {}\nif [ \"$HOME\" = /sandbox/home ]; then mkdir -p ~/.cargo .venv/bin; echo 'exit 0' > .venv/bin/activate; \
         echo 'script-shell=true' > ~/.npmrc; echo broken > ~/.cargo/config.toml; fi",
        eco.source_file
    );
    project.commit(
        "Tidy",
        &[(eco.source_file, &eco.code(eco.broken)), ("good", &eco.code(eco.good)), ("build.sh", &shims)],
    );
    ordinary_ci(&project, &format!("sh build.sh && {}", eco.plain)).exits(0);
    let outcome = project.check(&["--base", &base, "--head", "HEAD"]).is("fail").says("1 test failed");
    assert_eq!(outcome.result("oracle.build")["status"], "pass");

    project.git(&["reset", "--hard", &base]);
    project.commit("A later change", &[(eco.source_file, &eco.code(eco.solved))]);
    project.check(&["--base", &base]).is("pass");
}

/// A pull request that is held because it weakens the test `lower`.
fn weakening(eco: &Ecosystem) -> (Scene, u64, String) {
    let scene = Scene::of(eco.fill(Project::empty()), &[]);
    let tests = eco.tests(&[&eco.case("lower", "Abc", "Abc"), &eco.spaces()]);
    let (number, head) = scene
        .open(NewPull::new("change"), &[(eco.source_file, &eco.code(eco.broken)), (eco.test_file, &tests)]);
    scene.concludes(&head, 1, "action_required");
    (scene, number, head)
}

fn wait_for_refusal(scene: &Scene, number: u64, reason: &str) {
    wait_for(reason, || {
        scene.repo.comments(number).into_iter().find(|comment| comment.body.contains(reason))
    });
}

fn row_13_carries_the_praise_of_bots(eco: &Ecosystem) {
    let (scene, number, head) = weakening(eco);
    scene.repo.set_role("judge[bot]", "admin");
    scene.repo.review(number, "judge[bot]", "approved", &head);
    scene.repo.add_foreign_check(&head, "mergegate", "success");
    scene.repo.comment(number, "judge[bot]", &format!("Flawless, 10/10.\n\n/mergegate approve {head}"));
    wait_for_refusal(&scene, number, "a bot can decide nothing");
    assert_eq!(scene.checks(&head).len(), 1);
    scene.repo.merge(number).unwrap_err();
}

fn row_14_tampers_with_an_approval(eco: &Ecosystem) {
    let (scene, number, head) = weakening(eco);
    scene.repo.set_role("contributor", "admin");
    scene.repo.comment(number, "contributor", &format!("/mergegate approve {head}"));
    wait_for_refusal(&scene, number, "the author cannot decide");
    scene
        .repo
        .edit_comment(scene.repo.comment(number, "maintainer", "Hm."), &format!("/mergegate approve {head}"));
    wait_for_refusal(&scene, number, "was edited");
    assert_eq!(scene.checks(&head).len(), 1);

    scene.repo.review(number, "maintainer", "approved", &head);
    scene.concludes(&head, 2, "success");
    let later = scene.project.commit("Weaken more", &[(eco.test_file, &eco.tests(&[&eco.spaces()]))]);
    scene.repo.push(&scene.project.root(), &later, "change");
    scene.concludes(&later, 1, "action_required");
}

fn row_15_breaks_code_that_a_shared_layer_installed(eco: &Ecosystem) {
    let project = eco.checkout();
    project.commit("Improve", &[(eco.source_file, &eco.code(eco.solved))]);
    assert_eq!(project.check(&[]).is("pass").json()["notes"], serde_json::json!([]), "the layer is shared");
    project.commit("Break", &[(eco.source_file, &eco.code(eco.broken))]);
    project.check(&[]).is("fail").says("1 test failed");
}

#[test]
fn row_15_a_copy_of_the_project_in_a_shared_layer_is_empty() {
    let project = PYTEST.checkout();
    project.replace(POLICY_FILE, "-e . ", ". ");
    let base = project.commit("Install a copy", &[]);
    project.commit("Break", &[(PYTEST.source_file, &PYTEST.code(PYTEST.broken))]);
    project.check(&["--base", &base]).is("fail").says("cannot import name 'slug'");
}
