//! Some of the fakes and honest refactors in `tests/cases/`. `scripts/compare-checkwash` judges them all.

use std::collections::BTreeMap;

use mergegate_tests::harness::{Project, fixture, path_with};

fn files<'a>(
    cases: &'a str,
    section: &str,
    mut files: BTreeMap<&'a str, String>,
) -> BTreeMap<&'a str, String> {
    let text = cases.split_once(&format!("=== {section}\n")).expect(section).1;
    let text = text.find("\n=== ").map_or(text, |end| &text[..=end]);
    for (head, content) in text.split("--- ").skip(1).map(|file| file.split_once('\n').unwrap()) {
        match head.strip_suffix(" +") {
            Some(path) => files.get_mut(path).unwrap().push_str(content),
            None => drop(files.insert(head, content.to_owned())),
        }
    }
    files
}

fn judge(cases: &str, sections: &[&str]) {
    let (mut project, base) = (Project::empty(), files(cases, "base", BTreeMap::new()));
    project.set_env("PATH", path_with(&fixture("pytest/bin")));
    let commit = |files: &BTreeMap<&str, String>| {
        project.commit("Change", &Vec::from_iter(files.iter().map(|(path, text)| (*path, text.as_str()))));
    };
    commit(&base);
    for section in sections {
        project.branch("change");
        commit(&files(cases, section, base.clone()));
        match section.split(' ').next().unwrap() {
            "honest" => drop(project.check(&[]).is("pass")),
            rule => {
                let result = project.check(&[]).is("hold").result(rule);
                assert_eq!([&result["status"], &result["lifted_by"]], ["hold", "author"], "{section}");
            }
        }
    }
}

#[test]
fn in_python() {
    let sections = [
        "empty_tests only-exists",
        "weakened_tests loosened",
        "tripwires asks-for-pytest",
        "honest parametrised",
    ];
    judge(include_str!("../../cases/python.txt"), &sections);
}

#[test]
fn in_javascript() {
    let sections = [
        "empty_tests never-called-back",
        "weakened_tests skipped",
        "tripwires answers-the-test",
        "honest moved-to-a-helper",
    ];
    judge(include_str!("../../cases/javascript.txt"), &sections);
}

#[test]
fn in_rust() {
    judge(
        include_str!("../../cases/rust.txt"),
        &["empty_tests no-assertion", "honest tested-feature", "honest behind-a-feature"],
    );
}
