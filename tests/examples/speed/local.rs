//! `mergegate check`.

use std::fs;
use std::process::Command;

use mergegate_tests::harness::{Outcome, Project, fixture};

use crate::measure::{change_one_file, medians, milliseconds, oracles, project_of, row, through, timed};

const BARE_SANDBOX: &[&str] = &[
    "--unshare-all",
    "--die-with-parent",
    "--ro-bind",
    "/",
    "/",
    "--proc",
    "/proc",
    "--dev",
    "/dev",
    "/bin/sh",
    "-c",
    "true",
];

pub fn trivial_oracles() {
    let project = project_of(200, &oracles(10, "true"));
    let jobs: String = (0..10)
        .map(|index| format!("  j{index}:\n    runs-on: self-hosted\n    steps:\n      - run: 'true'\n"))
        .collect();
    let hooks: String = (0..10)
        .map(|index| format!("  - {{ id: h{index}, name: h{index}, entry: 'true', language: system }}\n"))
        .collect();
    project.land(&[
        (".github/workflows/ci.yml", &format!("on: push\njobs:\n{jobs}")),
        (".pre-commit-config.yaml", &format!("repos:\n- repo: local\n  hooks:\n{hooks}")),
    ]);
    project.reset();
    change_one_file(&project);

    let peer = |program: &str, arguments: &[&str]| {
        let mut peer = Command::new(fixture(program));
        peer.args(arguments)
            .current_dir(project.root())
            .env("HOME", project.beside("home"))
            .env("ACT_DISABLE_VERSION_CHECK", "1");
        peer
    };
    // It looks for the machine's outward address, so it gets a network of its own.
    let act = peer(
        "bench/act/bin/act",
        &[
            "--platform",
            "self-hosted=-self-hosted",
            "--no-cache-server",
            "--artifact-server-addr",
            "127.0.0.1",
        ],
    );
    let mut act = through("bwrap", &["--unshare-net", "--dev-bind", "/", "/"], &act);
    let five_sandboxes =
        || (0..5).for_each(|_| drop(Outcome::of(Command::new("bwrap").args(BARE_SANDBOX)).exits(0)));
    let [fresh, act, bare, reused, prek] = medians(
        20,
        [
            &mut || timed(&mut project.command(&["check", "--fresh", "--jobs", "2"])),
            &mut || timed(&mut act),
            &mut || {
                milliseconds(|| {
                    std::thread::scope(|threads| (0..2).for_each(|_| drop(threads.spawn(five_sandboxes))))
                })
            },
            &mut || timed(&mut project.command(&["check"])),
            &mut || timed(&mut peer("bench/prek/bin/prek", &["run", "--all-files"])),
        ],
    );
    assert!(!project.check(&[]).stdout.contains("\"reused\":false"));
    row("`check --fresh`, 10 trivial oracles, 200 files", fresh, "`act` in host mode, 10 jobs", act, "ms");
    row("The same", fresh, "10 bare bubblewrap starts, two at a time", bare, "ms");
    row("The same, all reused", reused, "`prek`, 10 hooks", prek, "ms");
}

pub fn large_repository() {
    let project = project_of(50_000, &oracles(1, "true"));
    let (url, clone) = (format!("file://{}", project.root().display()), project.beside("clone"));
    let [ours, theirs] = medians(
        5,
        [
            &mut || {
                change_one_file(&project);
                settle_disk();
                timed(&mut project.command(&["check"]))
            },
            &mut || {
                settle_disk();
                let time =
                    timed(Command::new("git").args(["clone", "--quiet", "--depth", "1", &url]).arg(&clone));
                fs::remove_dir_all(&clone).unwrap();
                time
            },
        ],
    );
    row("A new one-file change in 50,000 files, one oracle", ours, "`git clone --depth 1`", theirs, "ms");
}

/// So that neither contender pays for the other's writes.
fn settle_disk() {
    Outcome::of(&mut Command::new("sync")).exits(0);
}

pub fn warm_crate() {
    let project = Project::copy_of(&fixture("bench/crate"));
    let policy = "version = 1\n[setup]\nrun = 'cargo fetch --locked'\ninputs = ['Cargo.toml', 'Cargo.lock']\n\
                  [[oracle]]\nid = 'unit'\nrun = 'cargo test --frozen --bins'\ncache = ['target']\n";
    project.commit("Add a policy", &[(".mergegate/policy.toml", policy)]);
    project.check(&[]).is("pass");
    project.branch("change");
    let after_a_change = |flag: &str| {
        project.reset();
        project.replace("src/main.rs", "Error:", &format!("Error {}:", uuid::Uuid::new_v4()));
        project.commit("Change a line", &[]);
        settle_disk();
        timed(&mut project.command(&["check", flag]))
    };
    let [warm] = medians(3, [&mut || after_a_change("--fresh")]);
    // Last, since it replaces the layer that the `cache` folders belong to.
    let cold = after_a_change("--cold");
    row("A one-line change to hyperfine, `cargo test`, warm", warm, "The same, cold", cold, "ms");
}
