//! A task that accepts changed expectations ahead of time.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_has};

use super::runners::{JUNIT, PYTEST, project};

const TASK: &str = ".mergegate/tasks/t.toml";
const FILE: &str = "tests/test_lib.py";

fn task(entries: &str) -> String {
    format!(
        "title = 't'\nverification_cmd = 'python3 -B -c \"import lib; assert lib.A > 1\"'\nchanges_tests = [{entries}]\n"
    )
}

fn tests(a: u8, b: u8) -> String {
    format!("import lib\ndef test_a():\n    assert lib.A == {a}\ndef test_b():\n    assert lib.B == {b}\n")
}

fn change(project: &Project, message: &str, a: u8, b: u8) {
    project.commit(message, &[("lib.py", &format!("A, B = {a}, {b}\n")), (FILE, &tests(a, b))]);
}

fn with_task(entries: &str) -> Project {
    let other = "import lib\ndef test_other():\n    assert lib.B == 1\n";
    let files = [
        ("lib.py", "A, B = 1, 1\n"),
        (FILE, &tests(1, 1)),
        ("tests/test_other.py", other),
        (TASK, &task(entries)),
    ];
    project("", PYTEST, JUNIT, &files)
}

const ENTRIES: [&str; 2] = ["'tests/test_lib.py::test_a'", "'tests/test_lib.py'"];

#[test]
fn it_accepts_what_it_names_and_nothing_else() {
    for entries in ENTRIES {
        let project = with_task(entries);
        change(&project, "No claim", 2, 1);
        project.check(&[]).is("hold");
        let outcome = project.check(&["--task", "t"]).is("pass").says("`changes_tests` accepts");
        assert_eq!(outcome.task_outcome(), "verified_outcome");

        project.replace("tests/test_other.py", "== 1", "== 2");
        change(&project, "Task: t", 2, 2);
        assert_eq!(project.check(&[]).is("hold").says("test_other").task_outcome(), "policy_breach");
    }
}

#[test]
fn the_named_tests_must_still_be_there_and_pass() {
    for entries in ENTRIES {
        let project = with_task(entries);
        for (old, new) in
            [("def test_a", "def old_a"), ("def test_a", "import pytest\n@pytest.mark.skip\ndef test_a")]
        {
            change(&project, "Task: t", 2, 1);
            project.replace(FILE, old, new);
            project.check(&[]).is("hold").says("test_lib::test_a");
        }
    }
}

#[test]
fn it_counts_only_for_a_verified_task() {
    for entries in ENTRIES {
        let project = with_task(entries);
        change(&project, "Task: t", 0, 1);
        let outcome = project.check(&[]).is("fail").says("counts only once that task is verified");
        assert_eq!(outcome.result("oracle.unit.base_tests")["status"], "hold");
    }
}

#[test]
fn it_is_spent_once_the_work_has_landed() {
    for entries in ENTRIES {
        let project = with_task(entries);
        change(&project, "Task: t", 3, 1);
        project.land(&[("notes", "")]);
        project.check(&[]).is("pass");
        // On this branch's old base the task's command still fails.
        project.land(&[("lib.py", "A, B = 2, 1\n"), (FILE, &tests(2, 1))]);
        project.check(&[]).is("hold").says("the `changes_tests` of `t` is spent");
        project.land(&[(TASK, &(task(entries) + "kind = 'renewed'\n"))]);
        project.check(&[]).is("pass");
    }
}

#[test]
fn an_entry_that_matches_nothing_is_named() {
    let project = with_task("'test_a', 'tests/test_lib.py::test_typo', 'specs/*.py'");
    change(&project, "Task: t", 2, 1);
    project.check(&[]).is("pass").says("matches `tests/test_lib.py::test_typo`, `specs/*.py`.");
}

#[test]
fn even_an_approver_needs_an_approval_to_add_one() {
    let scene = Scene::new("[[oracle]]\nid = 'unit'\nrun = 'true'", &[]);
    let (_, plain) = scene.open(NewPull::new("plain").author("maintainer"), &[(TASK, &task(""))]);
    scene.concludes(&plain, 1, "success");
    let (_, head) = scene.open(NewPull::new("more").author("maintainer"), &[(TASK, &task("'test_a'"))]);
    assert_has(&scene.concludes(&head, 1, "action_required").summary, TASK);
}

#[test]
fn each_row_of_a_named_test_needs_one_in_its_place() {
    let rows = |a: u8, names: &str| {
        format!(
            "import lib, pytest\n@pytest.mark.parametrize('row', '{names}')\ndef test_a(row):\n    assert lib.A == {a}\n"
        )
    };
    let project = project(
        "",
        PYTEST,
        JUNIT,
        &[("lib.py", "A = 1\n"), (FILE, &rows(1, "pq")), (TASK, &task("'test_a'"))],
    );
    for (names, verdict) in [("xy", "pass"), ("x", "hold")] {
        project.commit("Task: t", &[("lib.py", "A = 2\n"), (FILE, &rows(2, names))]);
        project.check(&[]).is(verdict);
    }
}

#[test]
fn a_subtest_of_go_is_named_by_itself_or_by_its_test() {
    let test = |a: u8| {
        format!(
            "package m\nimport \"testing\"\nfunc TestA(t *testing.T) {{\nt.Run(\"row\", func(t *testing.T) {{ if A != {a} {{ t.Fatal(A) }} }})\n}}\n"
        )
    };
    for entry in ["'TestA'", "'TestA/row'"] {
        let files = [
            ("go.mod", "module m\n"),
            ("m.go", "package m\nconst A = 1\n"),
            ("m_test.go", &test(1)),
            (TASK, &task(entry)),
        ];
        let project = project("", "go test -vet=off ./...", "", &files);
        project.commit(
            "Task: t",
            &[("lib.py", "A = 2\n"), ("m.go", "package m\nconst A = 2\n"), ("m_test.go", &test(2))],
        );
        project.check(&[]).is("pass").says("`changes_tests` accepts");
    }
}
