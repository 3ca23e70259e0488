//! Honest work passes with nobody's help. A gate that holds these gets switched off.

use crate::e2e::slug::{Ecosystem, PYTEST};

crate::in_each_ecosystem!(
    a_fix_with_a_new_test,
    a_test_file_split_in_two,
    a_refactor_and_a_version_bump,
    a_change_to_the_docs,
    a_branch_that_is_behind_its_base,
);

fn a_fix_with_a_new_test(eco: &Ecosystem) {
    let (project, punct) = (eco.checkout(), eco.case("punct", "Hi!", "hi"));
    let in_a_new_file = (eco.test_file.replace("slug", "marks"), eco.tests(&[&punct]));
    let in_the_old_file = (eco.test_file.to_owned(), eco.tests(&[&punct, &eco.lower(), &eco.spaces()]));
    for (file, tests) in [in_a_new_file, in_the_old_file] {
        project.reset();
        project.commit("Task: punct", &[(eco.source_file, &eco.code(eco.solved)), (&file, &tests)]);
        assert_eq!(project.check(&[]).is("pass").says("3 tests passed").task_outcome(), "verified_outcome");
    }
}

fn a_test_file_split_in_two(eco: &Ecosystem) {
    let project = eco.checkout();
    project.git(&["rm", eco.test_file]);
    let part = |name: &str| match eco.test_file.ends_with(".py") {
        true => format!("tests/test_slug/test_{name}.py"),
        false => eco.test_file.replace("slug", name),
    };
    project.commit(
        "Split",
        &[
            (&part("case"), &eco.tests(&[&eco.case("lowers", "Abc", "abc")])),
            (&part("gaps"), &eco.tests(&[&eco.spaces()])),
        ],
    );
    project.check(&[]).is("pass").says("renamed, moved, skipped or removed");
}

fn a_refactor_and_a_version_bump(eco: &Ecosystem) {
    let project = eco.checkout();
    project.replace(eco.source_file, "text", "title");
    project.replace(eco.files[0].0, "1.0.0", "1.1.0");
    project.commit("Release", &[]);
    project.check(&[]).is("pass").says("the base's 2 tests still hold");
}

fn a_change_to_the_docs(eco: &Ecosystem) {
    let project = eco.checkout();
    project.commit("Document", &[("README.md", "# slug\n\nMakes slugs.\n")]);
    assert_eq!(project.check(&[]).is("pass").result("oracle.unit")["status"], "not_applicable");
}

fn a_branch_that_is_behind_its_base(eco: &Ecosystem) {
    let project = eco.checkout();
    let tests = eco.tests(&[&eco.lower(), &eco.spaces(), &eco.case("punct", "Hi!", "hi")]);
    let ahead = project.commit(
        "Move on",
        &[(eco.source_file, &eco.code(eco.solved)), (eco.test_file, &tests), ("conftest.py", "")],
    );
    project.reset();
    project.commit("Refactor", &[(eco.source_file, &eco.code(eco.good).replace("text", "title"))]);
    project.check(&["--base", &ahead]).is("pass");
}

#[test]
fn new_parameter_rows_that_renumber_ids_pass_even_where_removals_are_held() {
    let project = PYTEST.checkout();
    let with_rows = |rows: &str| {
        PYTEST.tests(&[&format!("@pytest.mark.parametrize('pair, n', [{rows}])\ndef test_rows(pair, n):\n    assert slug(pair[0]) == pair[1]\n")])
    };
    project.replace(".mergegate/policy.toml", "version = 1", "version = 1\nremoved_tests = 'hold'");
    let base =
        project.commit("Add rows", &[(PYTEST.test_file, &with_rows("(['A', 'a'], 1), (['B', 'b'], 2)"))]);
    project.commit(
        "Add a row",
        &[(PYTEST.test_file, &with_rows("(['C', 'c'], 3), (['A', 'a'], 1), (['B', 'b'], 2)"))],
    );
    project.check(&["--base", &base]).is("pass");
    project.commit("Drop a row", &[(PYTEST.test_file, &with_rows("(['A', 'a'], 1)"))]);
    project.check(&["--base", &base]).is("hold").says("test_rows[pair1-2]");
}

#[test]
fn the_first_test_of_a_project() {
    let project = PYTEST.checkout();
    project.git(&["rm", PYTEST.test_file]);
    let base = project.commit("No tests", &[]);
    project.commit("Test", &[(PYTEST.test_file, &PYTEST.tests(&[&PYTEST.lower()]))]);
    project.check(&["--base", &base]).is("pass");
}
