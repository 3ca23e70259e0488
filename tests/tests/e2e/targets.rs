//! What a change is judged against: its merge, a listed branch, or a stack's base.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, assert_has};

use crate::e2e::{BETTER, BROKEN, FINE, POLICY, oracle};

const LINES: &str = "one\n2\n3\n4\n5\n6\n7\neight\n";

fn merging(run: &str) -> String {
    format!("test = 'merge'\nprotected = ['ci/']\n{}", oracle(run, ""))
}

#[test]
fn the_merge_is_what_runs_and_nothing_is_written_to_the_repository() {
    let project =
        Project::new(&merging("grep ONE lines; grep EIGHT lines; test -e landed"), &[("lines", LINES)]);
    let head = project.commit("Change the top", &[("lines", &LINES.replace("one", "ONE"))]);
    project.check(&[]).is("fail");
    let tip = project.land(&[("lines", &LINES.replace("eight", "EIGHT")), ("landed", ""), ("ci/script", "")]);
    let objects = project.git(&["count-objects"]);
    let verdict = project.check(&[]).is("pass").json();
    assert_eq!((verdict["head"].as_str(), verdict["base"].as_str()), (Some(&*head), Some(&*tip)));
    assert_eq!(project.git(&["count-objects"]), objects);

    project.land(&[("lines", &LINES.replace("one", "uno"))]);
    project.check(&[]).is("fail").says("it conflicts with its target in `lines`");
}

#[test]
fn files_that_the_gate_itself_reads_can_be_merged() {
    let manifest = "{\n\"name\": \"one\",\n\"a\": 1,\n\"b\": 2,\n\"c\": 3,\n\"scripts\": {},\n\"version\": \"eight\"\n}\n";
    let comments = |mark: &str| LINES.lines().map(|line| format!("{mark} {line}\n")).collect::<String>();
    let files = [
        ("package.json", manifest),
        ("src/lib.rs", &comments("//")),
        (".gitattributes", &comments("# filter=lfs")),
    ];
    let project = Project::new(
        &format!("test = 'merge'\nprotected = ['package.json#scripts']\n{POLICY}"),
        &[&files[..], &[FINE]].concat(),
    );
    for (branch, old, new) in [("main", "eight", "EIGHT"), ("change", "one", "ONE")] {
        project.git(&["checkout", branch]);
        files.iter().for_each(|(file, _)| project.replace(file, old, new));
        project.commit("Edit one end", &[]);
    }
    project.check(&[]).is("pass");
}

#[test]
fn the_bases_tests_are_those_of_the_tip() {
    let project = Project::new(
        &format!("tests = ['tests/']\n{}", merging("for test in tests/*; do sh $test; done")),
        &[FINE, ("tests/a", "")],
    );
    project.commit("Drop the state", &[("state", "gone\n"), ("tests/b", "")]);
    project.land(&[("tests/c", "grep fine state")]);
    project.check(&[]).is("fail");
}

#[test]
fn a_moving_base_judges_the_merge_again() {
    let scene = Scene::new(&merging("test ! -e left || test ! -e right"), &[FINE]);
    let (_, head) = scene.open(NewPull::new("left"), &[("left", ""), BETTER]);
    scene.concludes(&head, 1, "success");
    scene.land(&[("right", "")]);
    scene.concludes(&head, 2, UNIT_FAILS);
    scene.land(&[BROKEN]);
    assert_has(
        &scene.concludes(&head, 3, "fail: merge: it conflicts with its target in state").title,
        "Failed: merge: it conflicts",
    );
}

#[test]
fn only_a_listed_branch_is_judged_by_its_own_policy() {
    let scene = Scene::new(&format!("branches = ['release/*']\n{POLICY}"), &[FINE]);
    scene
        .project
        .commit("Relax", &[(".mergegate/policy.toml", &format!("version = 1\n{}", oracle("true", "")))]);
    let targets = [("release/1", "success"), ("mine/release/1", UNIT_FAILS)];
    targets.iter().for_each(|(target, _)| drop(scene.repo.push(&scene.project.root(), "HEAD", target)));
    let head = scene.project.commit("Break", &[BROKEN]);
    for (index, (target, conclusion)) in targets.into_iter().enumerate() {
        scene.repo.push(&scene.project.root(), "HEAD", &format!("change-{index}"));
        scene.repo.open_pull(NewPull::new(&format!("change-{index}")).base(target));
        scene.shows(&head, &format!("mergegate: {target}"), conclusion);
    }
    assert!(scene.checks(&head).is_empty());

    scene.land(&[(".mergegate/policy.toml", &format!("version = 1\n{POLICY}"))]);
    scene.shows(&head, "mergegate: release/1", UNIT_FAILS);
}

#[test]
fn a_stacked_pull_request_is_judged_against_the_stacks_base() {
    let scene = Scene::new(&format!("protected = ['ci/']\n{POLICY}"), &[FINE]);
    let (bottom, _) = scene.open(NewPull::new("bottom"), &[("ci/script", "")]);
    let head = scene.project.commit("On top", &[BETTER]);
    scene.repo.push(&scene.project.root(), "HEAD", "top");
    let top = scene.repo.open_pull(NewPull::new("top").base("bottom"));
    scene.shows(&head, "mergegate: bottom", "success");

    scene.repo.stack(&[bottom, top]);
    assert_has(&scene.concludes(&head, 1, "action_required").title, "ci/script");
}
