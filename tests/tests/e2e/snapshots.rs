//! What people read, whole: the terminal, and the check on GitHub.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene};

use crate::e2e::{BETTER, BROKEN, FINE, POLICY, TASK};

type Files = &'static [(&'static str, &'static str)];

/// A name, a commit message, its files, and how its check ends.
const CHANGES: [(&str, &str, Files, &str); 4] = [
    ("verified", "Task: feature", &[BETTER, ("feature", "")], "success"),
    ("failed", "Task: feature", &[BROKEN], "fail: unit, feature"),
    ("held", "", &[("ci/script", "")], "action_required"),
    ("mistyped", "Task: faeture", &[BETTER], "fail: faeture: unverified"),
];

fn project() -> Project {
    Project::new(&format!("protected = ['ci/']\n{POLICY}"), &[FINE, TASK])
}

fn commit(project: &Project, name: &str, message: &str, files: Files) -> String {
    project.branch(name);
    project.commit(&format!("Change\n\n{message}"), files)
}

#[track_caller]
fn assert_reads(name: &str, text: &str) {
    let filters = vec![
        (r"/\S*/local-runs/[\w-]+", "[folder]"),
        (r"\b[0-9a-f]{40}\b", "[commit]"),
        (r"\b[0-9a-f]{10,12}\b", "[id]"),
        (r" +(\d+ ms|\d+\.\d s|reused)\b", " [time]"),
        // Columns are as wide as the times in them.
        (r" {5,}", "  "),
    ];
    insta::with_settings!({ filters => filters, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn a_verdict_in_the_terminal() {
    let project = project();
    for (name, message, files, _) in CHANGES {
        commit(&project, name, message, files);
        assert_reads(&format!("terminal_{name}"), &project.run(&["check"]).stdout);
    }
}

#[test]
fn a_verdict_on_github() {
    let scene = Scene::of(project(), &[]);
    for (name, message, files, expected) in CHANGES {
        let head = commit(&scene.project, name, message, files);
        scene.repo.push(&scene.project.root(), "HEAD", name);
        scene.repo.open_pull(NewPull::new(name));
        let run = scene.concludes(&head, 1, expected);
        assert_reads(&format!("github_{name}"), &format!("{}\n\n{}", run.title, run.summary));
    }
}

#[test]
fn the_mistakes_in_a_policy() {
    let project =
        Project::new("protcted = []\n[[oracle]]\nid = 'unit'\ntimeout = 'soon'\nneeds = ['biuld']\n", &[]);
    let said = project.run(&["validate"]).exits(2);
    assert_reads("invalid_policy", &(said.stdout + &said.stderr));
}
