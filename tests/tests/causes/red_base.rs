//! A base whose own tests fail.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_has};
use serde_json::json;

use super::runners::{JUNIT, NODE, PYTEST, project};

const ALLOW: &str = "base_failures = 'allow'";
const TESTS: &str = "import lib\n\ndef test_a():\n    assert lib.A == 1\n    assert lib.A > 0\n\n\
                     def test_b():\n    assert lib.B == 1\n\ndef test_c():\n    assert lib.C == 1\n";

fn lib(values: &str) -> String {
    format!("A, B, C = {values}\n")
}

/// `test_a` and `test_b` are red.
fn red(top: &str, run: &str) -> Project {
    project(top, run, JUNIT, &[("lib.py", &lib("0, 0, 1")), ("test_lib.py", TESTS)])
}

#[test]
fn by_default_it_blocks_and_each_failure_is_labelled() {
    let project = red("", PYTEST);
    project.commit("Mend one", &[("lib.py", &lib("1, 0, 1"))]);
    let result = project.check(&[]).is("fail").result("oracle.unit");
    assert_eq!(
        result["reason"],
        "1 test failed, as on the base: `test_lib::test_b`; mended: `test_lib::test_a`"
    );
    assert_eq!(
        (&result["cause"], &result["mended"]),
        (&json!("fails_on_base"), &json!(["test_lib::test_a"]))
    );

    project.commit("Break another", &[("lib.py", &lib("1, 0, 0"))]);
    let result = project.check(&[]).is("fail").says("new: `test_lib::test_c`").result("oracle.unit");
    let labels = [0, 1].map(|at| result["failures"][at]["fails_on_base"].clone());
    assert_eq!((&result["cause"], labels), (&json!("tests_failed"), [json!(true), json!(false)]));
}

#[test]
fn allowed_failures_are_excused_and_what_needs_the_oracle_runs() {
    let keys = format!("{JUNIT}\n[[oracle]]\nid = 'next'\nrun = 'true'\nneeds = ['unit']");
    let project = project(ALLOW, PYTEST, &keys, &[("lib.py", &lib("0, 0, 1")), ("test_lib.py", TESTS)]);
    let moved_down = TESTS.replace("import lib\n", "import lib\n\ndef test_new():\n    assert lib.A\n");
    project.commit("Mend one", &[("lib.py", &lib("1, 0, 1")), ("test_lib.py", &moved_down)]);
    let outcome = project.check(&[]).is("pass");
    assert_eq!(outcome.result("oracle.unit")["excused"], json!(["test_lib::test_b"]));
    assert_eq!(outcome.result("oracle.next")["status"], "pass");

    // The same tree, once it is the trusted tip.
    project.git(&["branch", "--force", "main", "change"]);
    project.check(&[]).is("fail").says("1 test failed: `test_lib::test_b`");
}

#[test]
fn a_new_failure_cannot_hide_behind_a_red_base() {
    for run in [PYTEST.to_owned(), format!("{PYTEST} -x")] {
        let project = project(ALLOW, &run, JUNIT, &[("lib.py", &lib("0, 1, 1")), ("test_lib.py", TESTS)]);
        project.commit("Harmless", &[("lib.py", &lib("0, 1, 1 # same"))]);
        project.check(&[]).is("pass");
        project.commit("Break another", &[("lib.py", &lib("0, 1, 0"))]);
        project.check(&[]).is("fail").says("test_lib::test_c");
    }
}

#[test]
fn a_red_test_that_fails_another_way_or_elsewhere_is_not_excused() {
    let project = red(ALLOW, PYTEST);
    for broken in [
        "B, C = 0, 1\n",
        "class One:\n    __eq__ = lambda *_: True\n    __gt__ = lambda *_: False\nA, B, C = One(), 0, 1\n",
    ] {
        project.commit("Break it further", &[("lib.py", broken)]);
        project.check(&[]).is("fail").says("only if it fails in the same way");
    }
}

#[test]
fn a_red_test_may_not_be_removed_or_rewritten_unasked() {
    let project = red(ALLOW, PYTEST);
    for tests in [TESTS.replace("def test_b", "def old_b"), TESTS.replace("lib.B == 1", "True")] {
        project.commit("Tidy", &[("test_lib.py", &tests)]);
        project.check(&[]).is("hold").says("test_lib::test_b");
    }
}

#[test]
fn an_excuse_hides_no_threshold_and_no_later_step() {
    let project = red(ALLOW, &format!("{PYTEST} --cov=lib --cov-fail-under=90"));
    project.commit("Untested", &[("lib.py", &(lib("0, 0, 1") + "def unused():\n    return 1\n"))]);
    project.check(&[]).is("fail").says("coverage is below the threshold");

    let project = red(ALLOW, &format!("{PYTEST}\ntest ! -e junk"));
    project.commit("Fine", &[("notes", "")]);
    project.check(&[]).is("pass");
    project.commit("Junk", &[("junk", "")]);
    project.check(&[]).is("fail").says("exit code 1");
}

#[test]
fn a_test_that_the_target_has_mended_is_not_excused() {
    let project = red(ALLOW, PYTEST);
    project.commit("Other work", &[("notes", "")]);
    project.land(&[("more", "")]);
    project.check(&[]).is("pass");
    project.land(&[("lib.py", &lib("1, 0, 1"))]);
    assert_eq!(project.check(&[]).is("fail").result("oracle.unit")["cause"], "tests_failed");
}

#[test]
fn a_base_that_cannot_run_and_a_file_that_cannot_load_excuse_nothing() {
    let files = [("lib.py", &*lib("0, 0, 1")), ("test_lib.py", TESTS)];
    let project = project(ALLOW, &format!("test -e ready\n{PYTEST}"), JUNIT, &files);
    project.commit("Ready", &[("ready", "")]);
    assert!(project.check(&[]).is("fail").result("oracle.unit")["failures"][0]["fails_on_base"].is_null());

    let project = red(ALLOW, &format!("{PYTEST} --continue-on-collection-errors"));
    project.land(&[("test_broken.py", "import nothing\n")]);
    project.reset();
    project.commit("Other work", &[("notes", "")]);
    assert_eq!(project.check(&[]).is("fail").result("oracle.unit")["cause"], "fails_on_base");
}

#[test]
fn a_change_is_not_blamed_where_the_base_does_not_compile_either() {
    let broken = "package lib\n\nfunc One() int { return gone }\n";
    let test = "package lib\n\nimport \"testing\"\n\nfunc TestOne(t *testing.T) { One() }\n";
    let files = [("go.mod", "module lib\ngo 1.19\n"), ("lib.go", broken), ("lib_test.go", test)];
    let project = project(ALLOW, "go test -json ./...", "report = 'gotest'", &files);
    let blame = |code: &str| {
        let result = super::judge(&project, &[("lib.go", code)]).is("fail").result("oracle.unit");
        [result["cause"].clone(), result["lifted_by"].clone()]
    };
    assert_eq!(blame(&format!("// A comment.\n{broken}")), ["base_does_not_compile", "person"]);
    assert_eq!(blame(&format!("{broken}\nvar two = lost\n"))[1], "author");
}

#[test]
fn a_tasks_own_command_is_never_excused() {
    let project = red(ALLOW, PYTEST);
    let task = format!("title = 't'\nverification_cmd = '{PYTEST}'\n{JUNIT}");
    project.land(&[(".mergegate/tasks/t.toml", &task)]);
    project.reset();
    project.commit("Task: t", &[("lib.py", &lib("1, 0, 1"))]);
    assert_eq!(project.check(&[]).is("fail").task_outcome(), "false_success");
}

#[test]
fn cargo_is_excused_only_where_it_goes_on_after_a_failure() {
    let files = [
        (
            "Cargo.toml",
            "[package]\nname = 'm'\nversion = '1.0.0'\nedition = '2021'\n[lib]\ndoctest = false\n[workspace]\n",
        ),
        (
            "src/lib.rs",
            "pub const N: u8 = 1;\n#[test]\nfn red() {\n    assert_eq!(1, 2);\n}\n#[test]\nfn fine() {}\n",
        ),
        ("tests/later.rs", "#[test]\nfn later() {\n    assert_eq!(m::N, 1);\n}\n"),
    ];
    let stopping = project(ALLOW, "cargo test --offline", "report = 'libtest'", &files);
    stopping.replace("src/lib.rs", "u8 = 1", "u8 = 2");
    stopping.check(&[]).is("fail").says("may have kept other tests");

    let going_on = project(ALLOW, "cargo test --offline --no-fail-fast", "report = 'libtest'", &files);
    going_on.commit("Other work", &[("notes", "")]);
    going_on.check(&[]).is("pass").says("its exit code was excused");
}

fn node_tests() -> &'static str {
    "const test = require('node:test'), assert = require('node:assert'), fs = require('node:fs');\n\
     test('fine', () => {});\ntest('red', () => assert(fs.existsSync('mend') && !fs.existsSync('undo')));\n"
}

#[test]
fn a_step_that_npm_would_skip_is_not_excused_away() {
    let manifest = json!({"scripts": {"test": format!("{NODE} && test ! -e junk")}}).to_string();
    let project =
        project(ALLOW, "npm test", JUNIT, &[("package.json", &manifest), ("a.test.js", node_tests())]);
    project.commit("Junk", &[("junk", "")]);
    project.check(&[]).is("fail").says("make the tests the last step");
}

#[test]
fn in_a_merge_group_a_test_that_the_entry_before_mends_may_not_break_again() {
    let scene = Scene::of(project(ALLOW, NODE, JUNIT, &[("a.test.js", node_tests())]), &[]);
    let pulls = ["mend", "undo"].map(|name| {
        let (number, head) = scene.open(NewPull::new(name), &[(name, "")]);
        scene.concludes(&head, 1, "success");
        number
    });
    let groups = pulls.map(|number| scene.repo.enqueue(number));
    scene.shows(&groups[0].head_sha, "mergegate", "success");
    assert_has(&scene.concludes(&groups[1].head_sha, 1, "fail: unit: 1 test failed").title, "red");
}
