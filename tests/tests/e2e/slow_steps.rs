//! A slow plan or fetch of one pull request holds up no stop, and no other check.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use mergegate_tests::emulator::{Effect, Fault, NewPull};
use mergegate_tests::harness::{Outcome, Project, Scene, path_with, wait_for};

use crate::e2e::{BETTER, FINE, POLICY};

/// Delays the real git, which reads a `.gitmodules` once for the fetch and again for the plan.
const SLOW_GIT: &str = r#"#!/bin/sh
here=$(dirname "$0")
case "$*" in *--file=-*)
  if ! mkdir "$here/fetched" 2>/dev/null; then
    mkdir "$here/planning"
    trap 'rmdir "$here/planning"' EXIT
    while [ ! -e "$here/go-on" ] && [ -d "$here" ]; do sleep 0.1; done
  fi
esac
REAL "$@"
"#;

#[test]
fn b1_a_stop_waits_behind_no_plan() {
    let project = Project::new(POLICY, &[FINE]);
    let (bin, real) =
        (project.beside("bin"), Outcome::of(Command::new("sh").args(["-c", "command -v git"])).stdout);
    fs::create_dir(&bin).unwrap();
    fs::write(bin.join("git"), SLOW_GIT.replace("REAL", real.trim())).unwrap();
    fs::set_permissions(bin.join("git"), fs::Permissions::from_mode(0o755)).unwrap();
    let scene = Scene::of(project, &[("PATH", path_with(&bin).to_str().unwrap())]);
    let (_, green) = scene.open(NewPull::new("green"), &[BETTER]);
    scene.concludes(&green, 1, "success");

    scene.project.branch("slow");
    scene.project.commit("Declare nothing", &[(".gitmodules", "# None.\n")]);
    scene.project.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{green},library")]);
    scene.project.git(&["commit", "--message", "Pin a commit"]);
    let slow = scene.repo.push(&scene.project.root(), "HEAD", "slow");
    scene.repo.open_pull(NewPull::new("slow"));
    wait_for("the plan to begin", || bin.join("planning").exists().then_some(()));

    let (_, other) = scene.open(NewPull::new("other"), &[("other", "")]);
    scene.concludes(&other, 1, "success");
    scene.admin_of_all(&["stop", "--why", "A drill"]).exits(0);
    for head in [&green, &other, &slow] {
        scene.shows(head, "mergegate", "action_required");
    }
    assert!(bin.join("planning").exists());
    assert_eq!(scene.gate.runs(&slow).len(), 1);
    fs::write(bin.join("go-on"), "").unwrap();
}

#[test]
fn b2_a_stop_waits_behind_no_fetch_of_an_earlier_claim() {
    let scene = Scene::new(&format!("{POLICY}[[rule]]\nid = 'focus'\nmax_open_tasks = 1\n"), &[FINE]);
    let heads = ["earlier", "later"].map(|name| scene.open(NewPull::new(name), &[(name, "")]).1);
    heads.iter().for_each(|head| drop(scene.shows(head, "mergegate", "success")));
    scene.settle();

    scene.github.inject(Fault::new("*", "/info/refs", Effect::Stall).always());
    let unfetched = scene.push("earlier", &[("earlier", "again")]);
    scene.reaches(&unfetched, 1, "queued");
    scene.admin(&["stop", "--why", "A drill"]).exits(0);
    scene.shows(&heads[1], "mergegate", "action_required");

    let mirror = fs::read_dir(scene.gate.data_dir().join("mirrors")).unwrap().next().unwrap().unwrap().path();
    Outcome::of(Command::new("git").arg("-C").arg(mirror).args(["cat-file", "-e", &unfetched])).exits(1);
    scene.github.clear_faults();
}
