//! Submodules that the App may read are there, at their pinned commits.

use mergegate_tests::emulator::{Fault, NewPull, Repo};
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, assert_has, assert_lacks};

use crate::e2e::{BETTER, BROKEN, FINE, oracle};

const READS_IT: &str = "cat lib/state; ! grep broken lib/state";

/// A repository of the emulator, with a sound commit and then a broken one.
fn library(scene: &Scene, name: &str) -> (Repo, [String; 2]) {
    let (repo, project) = (scene.github.create_repo(name), Project::empty());
    let commits = [FINE, BROKEN].map(|file| project.commit("Change", &[file]));
    repo.push(&project.root(), "main", "main");
    (repo, commits)
}

/// Pushes a commit on top of `main` that pins `lib`.
fn pin(scene: &Scene, branch: &str, url: &str, commit: &str) -> String {
    scene.project.branch(branch);
    scene.project.write(&[
        (".gitmodules", &format!("[submodule \"lib\"]\n\tpath = lib\n\turl = {url}\n")),
        ("lib/.keep", ""),
    ]);
    std::fs::remove_file(scene.project.root().join("lib/.keep")).unwrap();
    scene.project.git(&["add", ".gitmodules"]);
    scene.project.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},lib")]);
    scene.project.git(&["commit", "--message", branch]);
    scene.repo.push(&scene.project.root(), "HEAD", branch)
}

#[test]
fn the_pinned_commit_is_what_runs_and_a_bump_needs_nobody() {
    let scene = Scene::new(&oracle(READS_IT, ""), &[FINE]);
    let (library, [sound, broken]) = library(&scene, "acme/lib");
    pin(&scene, "main", "../lib.git", &sound);
    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    assert_lacks(&scene.concludes(&head, 1, "success").summary, "left out");

    let bump = pin(&scene, "bump", "../lib.git", &broken);
    scene.repo.open_pull(NewPull::new("bump"));
    assert_has(&scene.concludes(&bump, 1, UNIT_FAILS).summary, "broken");
    assert!(
        scene.github.issued_tokens().iter().any(|token| token.repository_ids == Some(vec![library.id()]))
    );

    scene.repo.set_private(false);
    let (_, stranger) = scene.open(NewPull::new("stranger").fork(), &[("other", "")]);
    assert_has(&scene.concludes(&stranger, 1, UNIT_FAILS).summary, "left out");
}

#[test]
fn a_change_cannot_have_a_private_repository_read_out_to_it() {
    for is_public in [false, true] {
        let scene = Scene::new(&oracle("cat lib/state || true", ""), &[FINE]);
        let (_, [commit, _]) = library(&scene, "acme/secret");
        // Into a public repository not even the maintainers can bring it.
        if is_public {
            scene.repo.set_private(false);
            scene.land(&[(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../secret.git\n")]);
        }
        let head = pin(&scene, "peek", "../secret.git", &commit);
        scene.repo.open_pull(NewPull::new("peek"));
        assert_has(&scene.concludes(&head, 1, "action_required").summary, "left out");
        assert!(!scene.gate.data_dir().join(format!("mirrors/{}.git/modules", scene.repo.id())).exists());
    }
}

#[test]
fn a_public_repository_outside_the_installation_is_fetched_with_no_token() {
    let scene = Scene::new(&oracle(READS_IT, ""), &[FINE]);
    let (library, [sound, _]) = library(&scene, "others/lib");
    library.set_private(false);
    library.remove_from_installation();
    let from_a_fork = pin(&scene, "forked", &library.clone_url(), &sound);
    scene.repo.open_pull(NewPull::new("forked").fork());
    assert_has(&scene.concludes(&from_a_fork, 1, UNIT_FAILS).summary, "left out");

    // A fault of the network is tried again, and not blamed on the author.
    scene.github.inject(Fault::refuse("*", "others/lib.git", 503).times(2));
    let head = pin(&scene, "add", &library.clone_url(), &sound);
    scene.repo.open_pull(NewPull::new("add"));
    scene.concludes(&head, 1, "success");

    let gone = pin(&scene, "gone", "../../others/gone.git", &sound);
    scene.repo.open_pull(NewPull::new("gone"));
    assert_has(&scene.concludes(&gone, 1, UNIT_FAILS).summary, "left out");
}

#[test]
fn a_protected_folder_cannot_become_a_submodule_with_the_same_files() {
    let scene =
        Scene::new(&format!("protected = ['lib/']\n{}", oracle(READS_IT, "")), &[("lib/state", FINE.1)]);
    let (library, [same_files, _]) = library(&scene, "acme/lib");
    library.set_private(false);
    scene.project.git(&["rm", "-r", "lib"]);
    scene.project.write(&[(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../lib.git\n")]);
    scene.project.git(&["add", ".gitmodules"]);
    scene.project.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{same_files},lib")]);
    scene.project.git(&["commit", "--message", "Move it out"]);
    let head = scene.repo.push(&scene.project.root(), "HEAD", "change");
    scene.repo.open_pull(NewPull::new("change"));
    assert_has(&scene.concludes(&head, 1, "action_required").title, "protected: adds lib");
}

#[test]
fn another_server_is_never_asked() {
    let scene = Scene::new(&oracle("true", ""), &[FINE]);
    let elsewhere = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    elsewhere.set_nonblocking(true).unwrap();
    let head = pin(
        &scene,
        "add",
        &format!("http://{}/acme/widget.git", elsewhere.local_addr().unwrap()),
        &"1".repeat(40),
    );
    scene.repo.open_pull(NewPull::new("add"));
    scene.concludes(&head, 1, "action_required");
    assert!(elsewhere.accept().is_err());
}

#[test]
fn check_uses_a_clones_own_submodules() {
    let (project, library) = (Project::new(&oracle(READS_IT, ""), &[FINE]), Project::empty());
    let sound = [FINE, BROKEN].map(|file| library.commit("Change", &[file]))[0].clone();
    project.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        library.root().to_str().unwrap(),
        "lib",
    ]);
    project.commit("Add the library", &[]);
    project.check(&[]).is("fail").says("broken");
    project.git(&["-C", "lib", "checkout", &sound]);
    project.commit("Pin the sound one", &[]);
    project.check(&[]).is("pass");
    project.write(&[BETTER]);
    project.check(&["--worktree"]).is("pass");
}

#[test]
fn c7_a_submodule_whose_repository_was_renamed_is_found() {
    for is_installed in [true, false] {
        let scene = Scene::new(&oracle(READS_IT, ""), &[FINE]);
        let (library, [sound, _]) = library(&scene, "acme/lib");
        library.rename("library");
        if !is_installed {
            library.set_private(false);
            library.remove_from_installation();
        }
        pin(&scene, "main", "../lib.git", &sound);
        let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
        assert_lacks(&scene.concludes(&head, 1, "success").summary, "left out");
    }
}
