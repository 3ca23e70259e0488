//! A damaged mirror is fetched again.

use std::path::Path;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_lacks};
use mergegate_tests::nats::{Nats, WORKER_KEY};

use super::shell;
use crate::defaults::oracle;

/// `$largest` is the pack with the first commit, which each later one needs.
const DAMAGE: &[&str] = &[
    "truncate -s -30 $largest",
    "echo junk >HEAD",
    "echo '[junk' >config",
    ": >${largest%pack}idx",
    "echo junk >packed-refs",
    "rm -r objects",
    // This is in `data`, which only a job reads.
    "echo junk | dd of=$largest bs=1 seek=20000 conv=notrunc",
    "rm ${largest%pack}*",
];

fn project() -> Project {
    let data: String = (0..20_000).map(|number| format!("{number}\n")).collect();
    Project::new(&oracle("test $(wc -l <data) = 20000", ""), &[("data", &data)])
}

/// `store` is the folder to damage, from the mirror's.
fn passes_after_each_damage(scene: &Scene, data_dir: &Path, store: &str) {
    let mirror = data_dir.join(format!("mirrors/{}.git", scene.repo.id()));
    let passes = |name: &str, after: &str| {
        let (number, head) = scene.open(NewPull::new(name), &[(name, "")]);
        let run = scene.reaches(&head, 1, "completed");
        assert_eq!(run.conclusion.as_deref(), Some("success"), "after {after}: {}", run.title);
        scene.repo.close_pull(number);
    };
    passes("first", "nothing");
    for (index, damage) in DAMAGE.iter().enumerate() {
        let largest = "largest=$(ls -S objects/pack/*.pack | head -1)";
        shell(
            &scene.project,
            &format!("cd {mirror:?}/{store}; chmod u+w objects/pack/*; {largest}; {damage}"),
        );
        passes(&format!("change-{index}"), damage);
    }
}

#[test]
fn the_gate_fetches_a_damaged_mirror_again() {
    let scene = Scene::of(project(), &[]);
    passes_after_each_damage(&scene, &scene.gate.data_dir(), ".");
}

#[test]
fn a_worker_fetches_a_damaged_mirror_again() {
    let nats = Nats::start();
    let scene =
        Scene::of(project(), &[("MERGEGATE_NATS_URL", &nats.url()), ("MERGEGATE_WORKER_KEY", WORKER_KEY)]);
    let data_dir = scene.project.beside("machine");
    let worker = nats.worker(&[("MERGEGATE_DATA_DIR", data_dir.to_str().unwrap())]);
    worker.says("ready for jobs");
    passes_after_each_damage(&scene, &data_dir.join("worker"), ".");
}

#[test]
fn a_mirror_that_cannot_be_made_shows_no_path_of_the_server() {
    let scene = Scene::of(project(), &[]);
    std::fs::write(scene.gate.data_dir().join("mirrors"), "").unwrap();
    let (_, head) = scene.open(NewPull::new("change"), &[("new", "")]);
    let run = scene.reaches(&head, 1, "completed");
    assert_ne!(run.conclusion.as_deref(), Some("success"));
    assert_lacks(&format!("{} {}", run.title, run.summary), scene.gate.data_dir().to_str().unwrap());
}

#[test]
fn a_damaged_submodule_is_fetched_again_and_not_left_out() {
    let (library, scene) = (project(), Scene::new(&oracle("test $(wc -l <lib/data) = 20000", ""), &[]));
    let pinned = scene.github.create_repo("acme/lib").push(&library.root(), "main", "main");
    scene.project.write(&[(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../lib.git\n")]);
    let pin = format!("git add .gitmodules; git update-index --add --cacheinfo 160000,{pinned},lib");
    shell(&scene.project, &format!("git checkout -q main; mkdir lib; {pin}; git commit -qm Pin"));
    scene.repo.push(&scene.project.root(), "main", "main");
    passes_after_each_damage(&scene, &scene.gate.data_dir(), "modules/*");
}
