//! What counts as a test that passed.

mod pipelines;

use mergegate_tests::harness::{Project, assert_has, assert_lacks};

use crate::defaults::oracle;

const TASK: &str = ".mergegate/tasks/t.toml";
const PYTEST: &str = ".venv/bin/python -m pytest --junitxml=junit.xml";

fn suite(cases: &str) -> String {
    format!("<testsuite name='s'>{cases}</testsuite>")
}

fn reporting(xml: &str) -> Project {
    Project::new(&oracle("cp xml report.xml", "report = 'report.xml'"), &[("xml", xml)])
}

fn with_pytest(run: &str, keys: &str, files: &[(&str, &str)]) -> Project {
    let setup = "python3 -m venv .venv && .venv/bin/pip install --quiet pytest==9.0.2 pytest-cov==7.1.0";
    let keys = format!("report = 'junit.xml'\n{keys}\n[setup]\nrun = '{setup}'\ninputs = ['lock']");
    Project::new(&oracle(run, &keys), files)
}

#[test]
fn a_case_that_is_disabled_or_not_run_has_not_passed() {
    for status in ["disabled", "notrun", "something new"] {
        let project = reporting(&suite("<testcase name='a' status='run'/><testcase name='b' status='run'/>"));
        let xml = suite(&format!("<testcase name='a' status='run'/><testcase name='b' status='{status}'/>"));
        project.commit("Switch it off", &[("xml", &xml)]);
        project.check(&[]).is("hold").says("missing or skipped: `b`");
    }
}

#[test]
fn a_suite_that_counts_an_error_which_no_case_shows_fails() {
    let project = reporting("<testsuite name='s' errors='1'><testcase name='a'/></testsuite>");
    project.check(&[]).is("fail").says("counts 1 under failures and errors, and its cases show 0");
}

#[test]
fn ids_are_compared_as_they_are() {
    let case = |class: &str, name: &str| format!("<testcase classname='{class}' name='{name}'/>");
    let project = reporting(&suite(&(case("parse", "a`&#13;b") + &case("kept", "a"))));
    project.commit("Swap", &[("xml", &suite(&(case("other", "q&#13;b") + &case("kept", "a"))))]);
    let result = project.check(&[]).is("hold").result("oracle.unit.base_tests");
    assert_has(result["reason"].as_str().unwrap(), r"missing or skipped: `parse::a'\rb #");
}

#[test]
fn a_report_is_read_in_its_own_encoding() {
    let xml = |encoding: &str| {
        format!(
            "<?xml version='1.0' encoding='{encoding}'?>{}",
            suite("<testcase name='é'><failure/></testcase>")
        )
    };
    let utf_16: Vec<u8> =
        format!("\u{feff}{}", xml("UTF-16")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin_1 = xml("ISO-8859-1").chars().map(|letter| letter as u8).collect();
    for bytes in [utf_16, latin_1, xml("UTF-16").into_bytes()] {
        let project = reporting("");
        std::fs::write(project.root().join("xml"), bytes).unwrap();
        project.commit("Report", &[]);
        project.check(&[]).is("fail").says("1 test failed: `é`");
    }
}

#[test]
fn a_no_break_space_in_a_command_is_named() {
    Project::new(&oracle("! grep\u{a0}-q broken state", ""), &[("state", "broken")])
        .run(&["validate"])
        .says("no-break space (U+00A0)");
    Project::new(&oracle("grep -q 'a\u{a0}b' state # a\u{a0}comment", ""), &[("state", "a\u{a0}b")])
        .check(&[])
        .is("pass");
}

#[test]
fn padded_names_and_a_childs_lines_add_up() {
    let output = "running 2 tests\ntest short     ... ok\nself test database ... ok\ntest very_long ... ok\n\n\
                  test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n";
    for output in [output.replace("     ", " "), output.replace("self test database ... ok\n", "")] {
        Project::new(&oracle("cat output", "report = 'libtest'"), &[("output", &output)])
            .check(&[])
            .is("pass")
            .says("2 tests passed");
    }
}

#[test]
fn pytests_exit_code_decides_beside_a_quarantined_failure() {
    let tests =
        "import code_under_test\ndef test_f(): assert code_under_test.f()\ndef test_shaky(): assert False\n";
    let script = format!("set -e\n{PYTEST} --cov=code_under_test --cov-fail-under=90\ntest ! -e unwanted\n");
    let files = [("code_under_test.py", "def f(): return 1\n"), ("test_a.py", tests), ("ci", &script)];
    let project = with_pytest("sh ci", "quarantine = ['test_a.py::test_shaky']", &files);
    let judge = |files: &[(&str, &str)]| {
        project.branch("change");
        project.commit("Change", files);
        project.check(&[])
    };
    let untested = "def f(): return 1\ndef g():\n    a = 1\n    b = 2\n    return a + b\n";
    judge(&[("code_under_test.py", untested)]).is("fail").says("coverage is below the threshold");
    judge(&[("unwanted", "")]).is("fail").says("exit code 1");
    let honest = judge(&[("notes", "")]).is("pass").says("quarantined and failing: `test_a::test_shaky`");
    assert_lacks(&honest.stdout, "excused");
}

#[test]
fn a_skipped_subtest_does_not_skip_its_test() {
    let task = format!("title = 't'\nverification_cmd = '{PYTEST} -k rows'\nreport = 'junit.xml'");
    let project = with_pytest(
        PYTEST,
        "",
        &[("lib.py", "N = 1\n"), ("test_a.py", "def test_a(): pass\n"), (TASK, &task)],
    );
    let rows = |skips: &str| {
        format!(
            "import lib, pytest\ndef test_rows(subtests):\n  for row in range(3):\n    with subtests.test(row=row):\n      \
             if {skips}: pytest.skip()\n      assert lib.N == 2\n"
        )
    };
    project.commit("Task: t", &[("lib.py", "N = 2\n"), ("test_b.py", &rows("row == 1"))]);
    assert_eq!(project.check(&[]).is("pass").task_outcome(), "verified_outcome");
    project.commit("Skip them all", &[("test_b.py", &rows("True"))]);
    assert_eq!(project.check(&[]).is("fail").task_outcome(), "false_success");
}

#[test]
fn quarantine_covers_only_the_tests_that_it_matches_on_the_base() {
    let test = |body: &str| {
        format!(
            "const test = require('node:test');\ntest('loads', () => {{ {body} }});\ntest('other', () => {{}});\n"
        )
    };
    let run = "node --test --test-reporter=junit --test-reporter-destination=report.xml";
    for keys in ["", "base_tests = false"] {
        let policy = oracle(run, &format!("report = 'report.xml'\nquarantine = ['loads']\n{keys}"));
        let project = Project::new(&policy, &[("test/m.js", &test(""))]);
        project.commit("Add", &[("test/a.js", &test("throw 1"))]);
        project.check(&[]).is("fail").says("`quarantine` covers only tests that the base has");
        project.reset();
        project.commit("Flake", &[("test/m.js", &test("throw 1"))]);
        project.check(&[]).is("pass").says("its exit code was excused");
    }
}

#[test]
fn a_todo_of_jest_has_not_passed() {
    let jest = "npx jest --reporters=default --reporters=jest-junit";
    let task = format!("title = 't'\nverification_cmd = '{jest} -t rounds'\nreport = 'junit.xml'");
    let files = [
        ("package.json", "{}"),
        ("a.test.js", "test('adds', () => {}); test('rounds', () => { throw 1 });"),
        (TASK, &task),
    ];
    let setup = "[setup]\nrun = 'npm install --no-save --silent jest@30.5.2 jest-junit@17.0.0'\ninputs = ['package.json']";
    let project = Project::new(
        &format!("tests = ['/tests/']\n{}{setup}", oracle(jest, "report = 'junit.xml'")),
        &files,
    );
    project.commit("Task: t", &[("a.test.js", "test('adds', () => {}); test.todo('rounds');")]);
    let outcome = project.check(&[]).is("fail").says("missing or skipped: `rounds`");
    assert_eq!(outcome.task_outcome(), "false_success");
}

#[test]
fn go_tests_are_read_with_and_without_the_policy_of_init() {
    let tests = "package m\nimport \"testing\"\nfunc TestA(t *testing.T) { if Off { t.Skip() } }\n\
                 func TestB(t *testing.T) { if N != 1 { t.Fatal(\"wrong\") } }\n";
    let code = |off: bool, number: u8| format!("package m\nconst Off, N = {off}, {number}\n");
    let files = [("go.mod", "module m\n"), ("m.go", &code(false, 1)), ("m_test.go", tests)];
    let project = Project::new(&oracle("go test ./...", ""), &files);
    project.commit("Skip", &[("m.go", &code(true, 1))]);
    project.check(&[]).is("hold").says("missing or skipped: `m::TestA`");

    project.git(&["checkout", "main"]);
    project.run(&["init", "--force", "--no-check"]).exits(0);
    project.commit("Init", &[]);
    project.branch("change");
    project.commit("Break", &[("m.go", &code(false, 2))]);
    let failure = project.check(&[]).is("fail").result("oracle.unit")["failures"][0].take();
    assert_eq!((&failure["id"], &failure["path"]), (&"m::TestB".into(), &"m_test.go".into()));
    assert_lacks(&project.log("oracle-unit.log"), "\"Action\"");
}
