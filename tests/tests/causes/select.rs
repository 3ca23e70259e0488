//! `select`, which runs only some test files.

use std::fs;

use mergegate_tests::harness::{Project, assert_has, assert_lacks};

use super::runners::{JUNIT, NODE, PYTEST, project};

/// Of the latest check's runs with `select`.
fn logs(project: &Project) -> Vec<String> {
    let runs = fs::read_dir(project.data_dir().join("local-runs")).unwrap().map(|run| run.unwrap().path());
    let files = runs.flat_map(|run| fs::read_dir(run).unwrap()).map(|file| file.unwrap().path());
    let selected = files.filter(|file| file.file_name().unwrap().to_str().unwrap().starts_with("files-"));
    selected.map(|file| fs::read_to_string(file).unwrap()).collect()
}

#[test]
fn each_odd_name_stays_one_path() {
    let names = ["a b", "it's \"so\"", "-rf", "two\nlines", "$(touch x);*"];
    let report = "ls -b | sed 's/[^a-z]//g; s|.*|<testcase name=\"&\"/>|; 1s/^/<testsuite>/; $s|$|</testsuite>|' >../junit.xml";
    let keys = format!("{JUNIT}\ndir = 'tests'\nselect = '''printf '<%s>' {{files}}\n{report}'''");
    let project = project("", report, &keys, &[("tests/old", "")]);
    names.iter().for_each(|name| project.write(&[(&format!("tests/{name}"), "")]));
    project.commit("Add", &[]);
    project.check(&[]).is("pass");
    let logs = logs(&project);
    assert_eq!((logs.len(), logs[0].matches("<./").count()), (2, names.len()));
    names.iter().for_each(|name| assert_has(&logs[0], &format!("<./{name}>")));
}

#[test]
fn a_select_that_cannot_take_paths_is_refused() {
    for (keys, why) in [
        ("report = 'j.xml'\nselect = 'pytest'", "`{files}`"),
        ("report = 'j.xml'\nselect = 'pytest \"{files}\"'", "no quotes around it"),
        ("select = 'pytest {files}'", "needs a `report`"),
    ] {
        project("", "true", keys, &[]).run(&["validate"]).exits(2).says(why);
    }
}

#[test]
fn it_is_worked_out_for_pytest_node_and_go() {
    let python = |name: &str| format!("def test_{name}():\n    pass\n");
    let node = |name: &str| format!("require('node:test')('{name}', () => {{}});\n");
    let go = |name: &str| format!("package {name}\nimport \"testing\"\nfunc TestIt(t *testing.T) {{}}\n");
    let with_names = format!("{NODE} --test-reporter=spec --test-reporter-destination=stdout");
    for (run, keys, file, test) in [
        (&*format!("{PYTEST} -v tests"), JUNIT, "tests/test_NAME.py", &python as &dyn Fn(&str) -> String),
        (&with_names, JUNIT, "test/NAME.js", &node),
        ("go test ./...", "", "NAME/it_test.go", &go),
    ] {
        let files = [("go.mod", "module m\n"), (&*file.replace("NAME", "older"), &*test("older"))];
        let project = project("", run, keys, &files);
        project.commit("Add", &[(&file.replace("NAME", "newer"), &test("newer"))]);
        project.check(&[]).is("pass");
        let logs = logs(&project);
        assert_eq!(logs.len(), 2, "{run}");
        assert_has(&logs[0], "newer");
        assert_lacks(&logs[0], "older");
    }
}
