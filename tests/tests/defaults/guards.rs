//! What a change cannot switch off without a person.

mod inner_tests;
mod paths;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Project, Scene, assert_has, path_with};

use crate::defaults::oracle;

const TASK: &str = ".mergegate/tasks/slug-accents.toml";
const NEVER_DONE: (&str, &str) = (TASK, "title = 't'\nverification_cmd = 'false'");

/// Commits the files on top of `main`, and asks the gate.
fn judge(project: &Project, message: &str, files: &[(&str, &str)]) -> Outcome {
    project.branch("change");
    project.commit(message, files);
    project.check(&[])
}

#[test]
fn the_usual_test_paths_apply_to_a_policy_that_names_none() {
    for test in ["tests/slug.sh", "slug_test.sh", "src/slug.test.sh"] {
        let policy = oracle("for test in $(find . -name '*.sh'); do sh $test; done", "");
        let project = Project::new(&policy, &[("state", "fine"), (test, "grep fine state")]);
        project.git(&["rm", test]);
        project.commit("Tidy", &[("state", "broken")]);
        project.check(&[]).is("hold").says("changes what the base's tests expect");
    }
}

#[test]
fn the_script_that_an_oracle_runs_counts_as_a_test() {
    for (run, file, start) in [("sh ci", "ci", ""), ("make check", "Makefile", "check:\n\t")] {
        let project =
            Project::new(&oracle(run, ""), &[("state", "fine"), (file, &format!("{start}grep fine state"))]);
        judge(&project, "Tidy", &[("state", "broken"), (file, &format!("{start}true"))]).is("hold");
        judge(&project, "Tidy", &[(file, &format!("{start}grep -q fine state"))]).is("pass");
    }
}

#[test]
fn a_runners_settings_are_protected_under_every_policy() {
    let project = Project::new(&oracle("true", ""), &[("package.json", "{}")]);
    for file in [
        ("vite.config.mjs", "export default { test: { exclude: ['a.test.js'] } }"),
        ("web/vitest.workspace.ts", ""),
        ("package.json", r#"{"scripts": {"test": "true"}}"#),
        ("pyproject.toml", "[tool.coverage.report]\nfail_under = 0"),
        (".config/nextest.toml", ""),
    ] {
        assert_has(
            judge(&project, "Tidy", &[file]).is("hold").result("protected")["reason"].as_str().unwrap(),
            file.0,
        );
    }
    judge(&project, "Release", &[("package.json", r#"{"version": "2.0.0"}"#)]).is("pass");

    let policy = format!("protected = ['!package.json#scripts', '!/samples/']\n{}", oracle("true", ""));
    let files = [
        ("package.json", r#"{"scripts": {}}"#),
        ("samples/conftest.py", ""),
        ("samples/tox.ini", "[pytest]"),
    ];
    judge(&Project::new(&policy, &[]), "Add", &files).is("pass");
}

#[test]
fn a_workflows_commands_are_protected_and_its_versions_are_free() {
    let workflow = "on: [pull_request]\njobs:\n  test:\n    steps:\n      - uses: actions/checkout@v4\n      - run: tox\n";
    let file = ".github/workflows/ci.yml";
    let project = Project::new(&oracle("true", ""), &[(file, workflow)]);
    judge(&project, "Tidy", &[(file, &workflow.replace("tox", "true || tox"))])
        .is("hold")
        .says("`jobs.test.steps.2.run`");
    judge(&project, "Tidy", &[(file, &workflow.replace("pull_request", "push"))]).is("hold");
    judge(&project, "Tidy", &[(file, "on: [")]).is("hold");
    judge(&project, "Bump", &[(file, &workflow.replace("v4", "v5"))]).is("pass");
}

#[test]
fn a_new_plugin_of_pytest_is_held() {
    let install = "while read name; do folder=lib/site-packages/$name-1.dist-info; mkdir -p $folder; \
                   case $name in *test*|helper) echo [pytest11];; esac > $folder/entry_points.txt; done < requirements.txt";
    let setup = format!("[setup]\nrun = '{install}'\ninputs = ['requirements.txt']");
    let files =
        [("requirements.txt", "pytest-cov\n"), ("xml", "<testsuite><testcase name='a'/></testsuite>")];
    for (report, plugin) in [("report = 'report.xml'", "helper"), ("", "pytest-custom-exit-code")] {
        let project = Project::new(&oracle("cp xml report.xml", &format!("{report}\n{setup}")), &files);
        let requiring =
            |name: &str| judge(&project, "Add", &[("requirements.txt", &format!("pytest-cov\n{name}\n"))]);
        requiring(plugin).is("hold").says("plugin of pytest").says(plugin);
        requiring("attrs").is("pass");
    }
}

#[test]
fn a_task_is_not_verified_by_a_script_that_the_change_brings() {
    let with_task = |command: &str| {
        let task = format!("title = 't'\nverification_cmd = '{command}'");
        Project::new(&oracle("true", ""), &[(TASK, &task), ("Makefile", "all:\n"), ("old.sh", "false")])
    };
    for (command, file) in [
        ("sh verify.sh", ("verify.sh", "true")),
        ("sh old.sh | tee log", ("old.sh", "true")),
        ("make verify", ("Makefile", "verify:\n")),
    ] {
        let outcome = judge(&with_task(command), "Task: slug-accents", &[file])
            .is("hold")
            .says("this change itself brings");
        assert_eq!(outcome.task_outcome(), "unverified");
    }
    let black_box = with_task("sh slug.sh | grep é");
    assert_eq!(
        judge(&black_box, "Task: slug-accents", &[("slug.sh", "echo é")]).is("pass").task_outcome(),
        "verified_outcome"
    );
}

#[test]
fn a_mistyped_claim_that_goes_on_in_prose_is_held() {
    let project = Project::new(&oracle("true", ""), &[NEVER_DONE]);
    judge(&project, "Task: slug-acents is done", &[]).is("hold").says("may mean to claim `slug-accents`");
    judge(&project, "Task: no-such-id with more words", &[]).is("hold");
    judge(&project, "Task: tidy the parser", &[]).is("pass").says("claims nothing");
}

#[test]
fn a_task_has_five_attempts_unless_it_says_otherwise() {
    let scene = Scene::new(&oracle("true", ""), &[NEVER_DONE]);
    let (_, mut head) = scene.open(NewPull::new("change").body("Task: slug-accents"), &[("try", "0")]);
    for attempt in 1..=5 {
        scene.concludes(&head, 1, "fail: slug-accents: false_success");
        head = scene.push("change", &[("try", &attempt.to_string())]);
    }
    assert_has(&scene.concludes(&head, 1, "action_required").summary, "after 5 failed attempts");
}

#[test]
fn setup_that_fails_on_the_base_too_is_not_the_authors_fault() {
    let mut project = Project::new(&oracle("true", "[setup]\nrun = 'registry; test ! -e broken'"), &[]);
    project.write(&[("../bin/registry", "#!/bin/sh\n")]);
    project.set_env("PATH", path_with(&project.beside("bin")));
    project.check(&[]).is("pass");
    judge(&project, "Break", &[("broken", "")]).is("fail");
    project.write(&[("../bin/registry", "#!/bin/sh\nexit 1")]);
    judge(&project, "Tidy", &[("notes", "")]).is("error").says("it fails on the base too");
}

#[test]
fn patterns_have_a_limit() {
    let with_patterns = |count: usize| {
        let patterns: Vec<String> = (0..count).map(|at| format!("'**/m{at}*/**/*_x.c'")).collect();
        Project::new(&format!("protected = [{}]\n{}", patterns.join(","), oracle("true", "")), &[])
    };
    with_patterns(2001).run(&["validate"]).says("the limit of 2000");
    judge(&with_patterns(2000), "Add", &[("a/m1999/b/c_x.c", "")]).is("hold");
}

#[test]
fn claims_have_a_limit() {
    let message: String = (0..101).map(|at| format!("Task: t{at}\n")).collect();
    judge(&Project::new(&oracle("true", ""), &[]), &message, &[])
        .is("fail")
        .says("it makes 101 claims, and the limit is 100");
}
