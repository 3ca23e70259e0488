use std::collections::BTreeMap;
use std::process::Command;

use mergegate_tests::harness::{Outcome, Project, assert_has, assert_lacks};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::{jobs, judge};
use crate::causes::runners::{JUNIT, PYTEST, project};

const REPORTS: &str = r#"echo '<testsuite><testcase name="t"/></testsuite>' >junit.xml"#;
const LISTS: &str = r"find . ! -type d | sort; ! grep -r --exclude-dir=.mergegate broken .";

fn oracle(id: &str, run: &str, keys: &str) -> String {
    format!(
        "[[oracle]]\nid = '{id}'\nrun = '''\n{run} && {REPORTS} # {id}\n'''\nreport = '/junit.xml'\n{keys}\n"
    )
}

fn workspace(keys_of_b: &str) -> Project {
    let policy = [
        "unchecked = ['/README.md']\n[setup]\nrun = 'true'\ninputs = ['/deps.lock']\n",
        &oracle("a", LISTS, "inputs = ['/packages/a/']"),
        &oracle("b", LISTS, keys_of_b),
    ];
    let files = [
        "packages/a/code",
        "packages/a/pytest.ini",
        "packages/b/code",
        "packages/pytest.ini",
        "deps.lock",
        "README.md",
        "notes",
        ".cargo/config.toml",
    ];
    Project::new(&policy.concat(), &files.map(|path| (path, "")))
}

const OF_B: &str = "inputs = ['/packages/b/']";

#[test]
fn an_oracle_sees_only_its_inputs_and_is_reused_while_they_stay() {
    let project = workspace(OF_B);
    judge(&project, &[("packages/a/code", "one")], &[]).is("pass");
    let seen = "./.cargo/config.toml\n./.mergegate/policy.toml\n./deps.lock\n./packages/b/code\n./packages/pytest.ini\n";
    assert_eq!(project.log("oracle-b.log"), seen);
    assert_eq!(jobs(&project), ["base-oracle-a", "base-setup", "oracle-a", "oracle-b", "setup"]);

    let outcome = judge(&project, &[("packages/a/code", "broken"), ("README.md", "new")], &[]).is("fail");
    assert_eq!(outcome.result("oracle.b")["reused"], true);
    let outcome = judge(&project, &[("packages/b/code", "broken")], &[]).is("fail");
    assert_eq!(outcome.result("oracle.a")["reused"], true, "its run on the base was the same run");
}

#[test]
fn it_applies_when_what_it_sees_changes_whatever_paths_says() {
    let project = workspace("inputs = ['/packages/b/']\npaths = ['/notes']");
    judge(&project, &[("packages/b/code", "broken")], &[]).is("fail");
    let outcome = judge(&project, &[("packages/a/code", "one")], &[]).is("pass");
    assert_eq!(outcome.result("oracle.b")["status"], "not_applicable");
}

#[test]
fn doubt_widens_the_view() {
    let project = workspace(OF_B);
    judge(&project, &[("notes", "broken")], &[]).is("fail").says("has `notes` among its `inputs`");

    project.reset();
    std::os::unix::fs::symlink("../a/code", project.root().join("packages/b/link")).unwrap();
    project.commit("Link", &[]);
    project.check(&[]).is("pass").says("`b` saw the whole tree: the link `packages/b/link` leads out");
    assert_has(&project.log("oracle-b.log"), "./notes");
    assert_lacks(&project.log("oracle-a.log"), "./notes");

    project.reset();
    project.check(&[]).is("pass");
    assert_has(&project.log("oracle-a.log"), "./notes");

    let project = workspace("inputs = ['/packages/b/', '/pakages/a/']");
    let outcome = judge(&project, &[("packages/a/code", "broken")], &[])
        .says("`/pakages/a/` in its `inputs` matches no");
    assert_eq!(outcome.result("oracle.b")["status"], "fail");
}

#[test]
fn inputs_and_git_do_not_go_together() {
    workspace("inputs = ['/packages/b/']\ngit = true").run(&["validate"]).exits(2).says("`git = true`");
}

#[test]
fn a_left_out_import_gives_no_pass() {
    let other = oracle("other", "true", "inputs = ['/lib.py']");
    let keys = format!("{JUNIT}\ninputs = ['/test_a.py']\n{other}");
    let with = |top: &str, import: &str| {
        let tests = format!("import pytest\ndef test_a(): pass\ndef test_b():\n    assert {import}.N == 1\n");
        judge(
            &project(top, PYTEST, &keys, &[("lib.py", "N = 1\n"), ("test_a.py", &tests)]),
            &[("lib.py", "N = 2\n")],
            &[],
        )
    };
    with("base_failures = 'allow'", "__import__('lib')").is("fail");
    assert_eq!(
        with("", "pytest.importorskip('lib')").is("error").result("oracle.unit")["cause"],
        "inputs_skip_tests"
    );
    with("", "pytest.importorskip('absent')").is("pass");
}

const FOLDERS: [&str; 4] = ["a", "b", "c", "d"];
/// Each file that starts with `needs` names one that must be there.
const FOLLOWS: &str = r"! grep -rx --exclude-dir=.mergegate broken . && for file in $(grep -rh --exclude-dir=.mergegate '^needs ' . | cut -c7-); do test -f $file || exit 1; done";

/// `None` removes the file.
type Edit = (String, Option<String>);

fn edit() -> impl Strategy<Value = Edit> {
    let path =
        || (prop::sample::select(&FOLDERS[..]), 1..3).prop_map(|(folder, file)| format!("{folder}/{file}"));
    let content = prop_oneof![
        5 => (0..2).prop_map(|number| Some(format!("fine {number}"))),
        2 => path().prop_map(|path| Some(format!("needs {path}"))),
        1 => Just(Some("broken".to_owned())),
        1 => Just(None),
    ];
    (path(), content)
}

#[test]
fn a_narrowed_pass_is_one_that_a_run_of_the_same_view_from_nothing_gives() {
    let views = prop::collection::vec(prop::sample::subsequence(&FOLDERS[..], 1..3), 2..4);
    let histories = prop::collection::vec(prop::collection::vec(edit(), 1..3), 8);
    let config = Config { cases: 5, failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let counts = std::cell::RefCell::new(BTreeMap::new());
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let case = |(views, changes): (Vec<Vec<&str>>, Vec<Vec<Edit>>)| {
        let inputs =
            |view: &[&str]| format!("inputs = {:?}", Vec::from_iter(view.iter().map(|it| format!("/{it}/"))));
        let policy = String::from_iter(
            views.iter().enumerate().map(|(at, it)| oracle(&format!("o{at}"), FOLLOWS, &inputs(it))),
        );
        let paths = Vec::from_iter(
            FOLDERS.iter().flat_map(|folder| (0..3).map(move |file| format!("{folder}/{file}"))),
        );
        let project = Project::new(&policy, &Vec::from_iter(paths.iter().map(|path| (path.as_str(), ""))));
        for change in changes {
            project.reset();
            for (path, content) in &change {
                match content {
                    Some(content) => project.write(&[(path, content)]),
                    None => drop(project.git(&["rm", "--force", "--ignore-unmatch", path])),
                }
            }
            let changed = project.git(&["status", "--porcelain"]);
            let is_seen = |path: &str| views.iter().flatten().any(|folder| path.starts_with(folder));
            let is_whole =
                changed.is_empty() || !changed.lines().all(|line| is_seen(&line[line.len() - 3..]));
            let passes_afresh = |view: &Vec<&str>| {
                let copy = tempfile::tempdir().unwrap();
                let folders = if is_whole { &FOLDERS[..] } else { view };
                Outcome::of(
                    Command::new("cp").arg("-r").args(folders).arg(copy.path()).current_dir(project.root()),
                )
                .exits(0);
                Command::new("sh").args(["-c", FOLLOWS]).current_dir(&copy).output().unwrap().status.success()
            };
            let passes = project.check(&[]).json()["verdict"] == "pass";
            prop_assert_eq!(passes, views.iter().all(passes_afresh), "{:?} after {}", change, changed);
            *counts.borrow_mut().entry((is_whole, passes)).or_insert(0) += 1;
            if passes && !changed.is_empty() {
                project.commit("Keep it", &[]);
                project.git(&["branch", "--force", "main"]);
            }
            project.git(&["clean", "--force"]);
        }
        Ok(())
    };
    runner.run(&(views, histories), case).unwrap();
    assert_eq!(counts.borrow().len(), 4, "narrowed and whole runs must both pass and fail: {counts:?}");
}
