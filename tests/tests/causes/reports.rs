//! Thresholds, ids and reruns that look like a lost test, and are none.

use serde_json::json;

use super::runners::{JUNIT, PYTEST, project};

const OLD: [(&str, &str); 2] = [
    ("app/old.py", "N = 1\n"),
    ("test_old.py", "from app import old\ndef test_old():\n    assert old.N == 1\n"),
];
const MODULE: (&str, &str) = ("app/new.py", "def one():\n    return 1\ndef two():\n    return 2\n");
const ITS_TEST: (&str, &str) =
    ("test_new.py", "from app import new\ndef test_new():\n    assert new.one() + new.two() == 3\n");

#[test]
fn a_threshold_counts_on_the_head_and_not_with_the_bases_tests() {
    let plugin = format!("{PYTEST} --cov=app --cov-fail-under=90");
    let apart = "coverage run --source=app -m pytest --junitxml=junit.xml\ncoverage report --fail-under=90";
    for (run, keys) in [(&*plugin, JUNIT), (&plugin, ""), (apart, JUNIT)] {
        let project = project("", run, keys, &OLD);
        project.commit("Untested", &[MODULE]);
        project.check(&[]).is("fail").says("coverage is below the threshold");
        project.commit("Tested", &[ITS_TEST]);
        project.check(&[]).is("pass");
    }
}

#[test]
fn a_lifted_threshold_hides_no_later_step() {
    let run = format!("{PYTEST} --cov=app --cov-fail-under=90\nsh tests/smoke.sh");
    let project = project("", &run, JUNIT, &[OLD[0], OLD[1], ("tests/smoke.sh", "test ! -e junk\n")]);
    project.commit("Tested", &[MODULE, ITS_TEST]);
    project.check(&[]).is("pass");
    project.commit("Junk", &[("junk", ""), ("tests/smoke.sh", "true\n")]);
    project.check(&[]).is("hold").says("with them, exit code 1");
}

#[test]
fn ids_that_differ_from_run_to_run_are_matched_by_stem_and_count() {
    let tests = "import lib, pytest, uuid\n@pytest.mark.parametrize('v', [str(uuid.uuid4()) for _ in range(lib.N)])\n\
                 def test_random(v):\n    pass\n@pytest.mark.parametrize('v', lib.ROWS)\ndef test_rows(v):\n    pass\n";
    let lib = |number: u8, row: &str| format!("N, ROWS = {number}, ['{row}']\n");
    let project = project(
        "removed_tests = 'hold'",
        PYTEST,
        JUNIT,
        &[("lib.py", &lib(2, "hard")), ("test_a.py", tests)],
    );
    project.commit("Work", &[("notes", "")]);
    project.check(&[]).is("pass").says("the base's 3 tests still hold");
    project.commit("Fewer", &[("lib.py", &lib(1, "hard"))]);
    project.check(&[]).is("hold").says("leaves 1 test of the base missing");
    project.commit("Easier", &[("lib.py", &lib(2, "easy"))]);
    project.check(&[]).is("hold").says("missing or skipped: `test_a::test_rows[hard]`");
}

#[test]
fn reruns_of_pytest_are_attempts_at_one_test() {
    let tests = "import lib\ntries = []\ndef test_x():\n    tries.append(1)\n    assert len(tries) >= lib.N\n\
                 def test_y():\n    pass\n";
    let with = |keys: &str| {
        project(
            "",
            &format!("{PYTEST} --reruns 2"),
            &format!("{JUNIT}\n{keys}"),
            &[("lib.py", "N = 3\n"), ("test_a.py", tests)],
        )
    };
    let project = with("");
    project.commit("Luckier", &[("lib.py", "N = 2\n")]);
    let result = project.check(&[]).is("pass").says("2 tests passed").result("oracle.unit");
    assert_eq!(result["flaky_tests"], json!(["test_a::test_x"]));
    project.commit("Break", &[("lib.py", "N = 4\n")]);
    project.check(&[]).is("fail").says("1 test failed: `test_a::test_x`");

    let project = with("quarantine = ['test_x']");
    project.commit("Break", &[("lib.py", "N = 4\n")]);
    project.check(&[]).is("pass").says("quarantined and failing: `test_a::test_x`");
}

#[test]
fn reruns_of_gotestsum_are_attempts_and_other_repeats_are_not() {
    let tests = "package m\nimport (\"os\"; \"testing\")\nfunc TestX(t *testing.T) {\n\
                 if os.Mkdir(\"tried\", 0o755) == nil && Unlucky { t.Fatal(\"once\") } }\n";
    let code = |unlucky: bool| format!("package m\nconst Unlucky = {unlucky}\n");
    let with = |flags: &str| {
        let files = [("go.mod", "module m\n"), ("m.go", &*code(false)), ("m_test.go", tests)];
        let project = project("", &format!("gotestsum --junitfile junit.xml {flags}"), JUNIT, &files);
        project.commit("Unlucky", &[("m.go", &code(true))]);
        project.check(&[])
    };
    let result =
        with("--rerun-fails --packages ./...").is("pass").says("1 test passed").result("oracle.unit");
    assert_eq!(result["flaky_tests"], json!(["m::TestX"]));
    with("-- -count=2 ./...").is("fail").says("1 test failed: `m::TestX`");
}
