//! `[[rule]]` sections and protected keys.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_has};

use crate::e2e::{BETTER, FINE, POLICY, TASK};

fn with_rule(keys: &str) -> String {
    format!("{POLICY}[[rule]]\nid = 'r'\nwhy = 'Because we say so.'\n{keys}")
}

#[test]
fn bots_have_to_name_a_task_that_can_be_verified() {
    let policy = with_rule("authors = ['@bots']\nexcept_authors = ['Dependabot[bot]']\nrequire_task = true");
    let project = Project::new(&policy, &[FINE, TASK, (".mergegate/tasks/vague.toml", "title = 'Vague'")]);
    project.commit("Work", &[("feature", "")]);
    project.check(&["--author", "agent[bot]"]).is("fail").says("claims no task").says("Because we say so.");
    project.check(&["--author", "agent[bot]", "--task", "vague"]).is("fail");
    project.check(&["--author", "agent[bot]", "--task", "feature"]).is("pass");
    project.check(&["--author", "dependabot[bot]"]).is("pass");
    project.check(&["--author", "contributor"]).is("pass");
    project.check(&[]).is("pass").says("name one with `--author`");

    let scene = Scene::of(project, &[]);
    let (_, head) = scene.open(NewPull::new("bot").author("agent[bot]"), &[BETTER]);
    assert_has(
        &scene.concludes(&head, 1, "fail: r: it claims no task that has a verification_cmd").summary,
        "--author='agent[bot]'",
    );
}

#[test]
fn paths_say_where_a_rule_applies() {
    let policy = with_rule(
        "paths = ['src/']\nexcept_paths = ['*.md']\nrequire_change = ['CHANGES']\nforbid = ['*.bak']",
    );
    let project = Project::new(&policy, &[FINE, ("CHANGES", "1"), ("src/old.bak", "")]);
    let judge = |files: &[(&str, &str)], removed: &[&str]| {
        project.reset();
        removed.iter().for_each(|file| drop(project.git(&["rm", file])));
        project.commit("Change", files);
        project.check(&[])
    };
    judge(&[("src/notes.md", ""), ("other.bak", "")], &[]).is("pass");
    judge(&[("src/a", "")], &[]).is("fail").says("must also change `CHANGES`");
    judge(&[("src/a", "")], &["CHANGES"]).is("fail");
    judge(&[("src/a.bak", ""), ("CHANGES", "2")], &[]).is("fail").says("may not add or change `src/a.bak`");
    judge(&[("CHANGES", "2")], &["src/old.bak"]).is("pass");
}

#[test]
fn approvals_count_different_people() {
    let scene = Scene::new(&with_rule("paths = ['auth/']\napprovals = 2"), &[FINE]);
    scene.repo.set_role("lead", "admin");
    let (number, head) = scene.open(NewPull::new("change"), &[("auth/login", "")]);
    assert_has(&scene.concludes(&head, 1, "action_required").summary, "takes 2 approvals");
    scene.repo.review(number, "lead", "approved", &head);
    assert_has(&scene.concludes(&head, 2, "action_required").summary, "Approved so far by `lead`");
    scene.admin(&["approve", &head, "--by", "Lead", "--why", "Twice"]).exits(0);
    scene.concludes(&head, 3, "action_required");
    scene.repo.review(number, "maintainer", "approved", &head);
    assert_has(&scene.concludes(&head, 4, "success").summary, "approved by lead and maintainer");
}

#[test]
fn an_author_gets_open_tasks_oldest_first() {
    let other = (".mergegate/tasks/other.toml", "title = 'Other'");
    let scene = Scene::new(&with_rule("max_open_tasks = 1"), &[FINE, TASK, other]);
    let first = scene.project.commit("Task: feature", &[("feature", "")]);
    scene.repo.push(&scene.project.root(), &first, "first");
    let older = scene.repo.open_pull(NewPull::new("first").author("agent[bot]"));
    let (_, second) = scene.open(NewPull::new("second").author("agent[bot]").body("Task: other"), &[BETTER]);
    let (_, unrelated) = scene.open(NewPull::new("third").body("Task: other"), &[("third", "")]);
    scene.concludes(&first, 1, "success");
    scene.concludes(&unrelated, 1, "success");
    assert_has(
        &scene.concludes(&second, 1, "fail: r: its author may have 1 task open, and has feature").summary,
        "may have 1 task open, and has `feature` already",
    );
    scene.repo.close_pull(older);
    scene.concludes(&second, 2, "success");
}

#[test]
fn a_protected_key_holds_and_its_neighbours_do_not() {
    let policy = format!("protected = ['package.json#scripts', 'pyproject.toml#tool.pytest']\n{POLICY}");
    let project = Project::new(
        &policy,
        &[FINE, ("package.json", r#"{"version": "1", "scripts": {"test": "a", "lint": "b"}}"#)],
    );
    let judge = |file: &str, content: &str| {
        project.reset();
        project.commit("Change", &[(file, content)]);
        project.check(&[])
    };
    judge("package.json", "{\n\"scripts\": {\"lint\": \"b\", \"test\": \"a\"}, \"version\": \"2\"}")
        .is("pass");
    judge("pyproject.toml", "[tool.ruff]\nline-length = 1").is("pass");
    judge("package.json", r#"{"scripts": {"test": "true", "lint": "b"}}"#)
        .is("hold")
        .says(r#"\"test\":\"true\""#);
    judge("package.json", "{}").is("hold").says("removes `package.json#scripts`");
    judge("package.json", "{ broken").is("hold").says("changes `package.json`");
    judge("sub/pyproject.toml", "tool.pytest.ini_options.addopts = '-x'").is("hold");
}
