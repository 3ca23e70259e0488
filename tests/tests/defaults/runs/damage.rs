//! Damage to the data folder is mended, or is an `error`. It is never a pass, and never the author's failure.

use std::fs;
use std::process::Stdio;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, assert_has, assert_lacks, wait_for};

use super::{LOG, entries, kept, large, run_through, started_job};
use crate::defaults::oracle;

const SETUP: &str = "[setup]\nrun = 'mkdir deps; echo true >deps/library'\ninputs = ['lock']";

/// Changes a file's content, and nothing else about it.
fn corrupt(file: &std::path::Path, content: &str) {
    let before = fs::metadata(file).unwrap();
    assert_eq!(before.len(), content.len() as u64);
    fs::write(file, content).unwrap();
    fs::File::open(file).unwrap().set_modified(before.modified().unwrap()).unwrap();
}

#[test]
fn a_run_whose_folder_is_removed_is_tried_again() {
    // It ends when its files are gone, or when it is told to.
    let run =
        "touch started; while test -e started && test ! -e go; do sleep 0.05; done; sleep 0.2; test ! -e bad";
    let scene = Scene::new(&oracle(run, ""), &[]);
    let (data_dir, (_, head)) = (scene.gate.data_dir(), scene.open(NewPull::new("bad"), &[("bad", "")]));
    let first = wait_for("the job to start", || started_job(&data_dir));
    // Moved first, so that it is gone before the job can end, however slowly this test goes on.
    let doomed = data_dir.join("doomed");
    fs::rename(first.parent().unwrap(), &doomed).unwrap();
    fs::remove_file(doomed.join("tree/bad")).unwrap();
    fs::remove_dir_all(doomed).unwrap();
    wait_for("a verdict", || {
        started_job(&data_dir).into_iter().for_each(|tree| drop(fs::write(tree.join("go"), "")));
        scene.checks(&head).pop()?.conclusion
    });
    assert_has(&scene.concludes(&head, 1, UNIT_FAILS).summary, "exit code 1");
    assert_has(&scene.gate.log(), "its folder was removed while it ran");
}

#[test]
fn a_damaged_tree_is_written_anew() {
    let project = large(
        &oracle("for test in checks/*; do sh $test; done", ""),
        &[("checks/a", "true"), ("checks/b", "test ! -e bad")],
    );
    project.commit("Break", &[("bad", "")]);
    project.check(&[]).is("fail");
    kept(&project, "trees", "tree/checks/b").iter().for_each(|file| fs::write(file, "").unwrap());
    project.check(&[]).is("fail");
    kept(&project, "trees", "tree/checks/b").iter().for_each(|file| fs::remove_file(file).unwrap());
    project.check(&[]).is("fail");

    project.reset();
    for part in ["tree/checks", "tree"] {
        kept(&project, "trees", part).iter().for_each(|folder| fs::remove_dir_all(folder).unwrap());
        assert_ne!(project.check(&["--fresh"]).is("pass").result("oracle.unit")["flaky"], true);
    }
}

#[test]
fn a_cold_run_takes_no_kept_tree_or_layer() {
    let setup = "[setup]\nrun = 'mkdir deps; printf \"test ! -e worse\" >deps/test'\ninputs = ['lock']";
    let project = large(&oracle("sh check; sh deps/test", setup), &[("check", "test ! -e bad")]);
    project.check(&[]).is("pass");
    for (name, kind, path, harmless) in [
        ("bad", "trees", "tree/check", "test ! -e bed"),
        ("worse", "layers", "tree/deps/test", "test ! -e horse"),
    ] {
        kept(&project, kind, path).iter().for_each(|file| corrupt(file, harmless));
        project.reset();
        project.commit("Break", &[(name, "")]);
        project.check(&["--cold"]).is("fail");
        project.check(&[]).is("fail");
    }
}

#[test]
fn a_damaged_layer_etc_or_git_folder_is_made_anew() {
    let project =
        Project::new(&oracle("sh deps/library; whoami; git log", &format!("git = true\n{SETUP}")), &[]);
    project.check(&[]).is("pass");
    for (kind, part) in [
        ("layers", "tree/deps/library"),
        ("layers", "home"),
        ("layers", "tree"),
        ("etc", "etc/passwd"),
        ("etc", "etc"),
        ("gits", "repository/.git/HEAD"),
    ] {
        for path in kept(&project, kind, part) {
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
        }
        let outcome = project.check(&["--fresh"]);
        assert_eq!(outcome.json()["verdict"], "pass", "{kind} without {part}: {}", outcome.stdout);
    }
}

#[test]
fn a_large_layer_is_checked_after_a_failure_and_after_a_long_run() {
    let setup = "[setup]\nrun = 'mkdir deps; cd deps; seq 2500 | xargs touch; echo \"test ! -e bad\" >test'\ninputs = ['lock']";
    let project = Project::new(&oracle("sh deps/test; sleep 0.2", setup), &[]);
    project.check(&[]).is("pass");
    kept(&project, "layers", "tree/deps/test").iter().for_each(|file| fs::remove_file(file).unwrap());
    project.check(&["--fresh"]).is("pass");
    kept(&project, "layers", "tree/deps/test").iter().for_each(|file| fs::write(file, "").unwrap());
    project.commit("Break", &[("bad", "")]);
    project.check(&[]).is("fail");
}

#[test]
fn a_run_that_loses_its_etc_is_an_error() {
    let run = "touch started; until test -e go; do sleep 0.05; done; whoami";
    let project = Project::new(&oracle(run, ""), &[]);
    let mut check = project.command(&["check"]).stdout(Stdio::null()).spawn().unwrap();
    let tree = wait_for("the job to start", || started_job(&project.data_dir()));
    kept(&project, "etc", "etc/passwd").iter().for_each(|file| fs::remove_file(file).unwrap());
    fs::write(tree.join("go"), "").unwrap();
    assert_eq!(check.wait().unwrap().code(), Some(4));
}

#[test]
fn a_damaged_cache_is_not_used() {
    let run = "mkdir -p build; test -e build/stamp || { echo built; touch build/stamp build/out; }; test -e build/out";
    let project = Project::new(&oracle(run, "cache = ['build']"), &[]);
    project.check(&["--head", "main"]).is("pass");
    kept(&project, "caches", "built/build/out").iter().for_each(|file| fs::remove_file(file).unwrap());
    project.commit("Change", &[("notes.md", "")]);
    project.check(&[]).is("pass");
    assert_has(&project.log(LOG), "built");
}

#[test]
fn a_layer_that_is_removed_under_a_run_is_built_again() {
    let run = "touch started; until test -e /tmp/go; do sleep 0.05; done; sh deps/library";
    let project = Project::new(&oracle(run, SETUP), &[]);
    let mut check = project.command(&["check"]).stdout(Stdio::null()).spawn().unwrap();
    wait_for("the job to start", || started_job(&project.data_dir()));
    fs::remove_dir_all(project.data_dir().join("layers")).unwrap();
    let status = wait_for("the verdict", || {
        started_job(&project.data_dir())
            .into_iter()
            .for_each(|tree| drop(fs::write(tree.with_file_name("tmp/go"), "")));
        check.try_wait().unwrap()
    });
    assert!(status.success());
}

#[test]
fn an_error_does_not_say_where_the_data_folder_is() {
    let project = Project::new(&oracle("true", SETUP), &[]);
    project.write(&[("../data/layers", "")]);
    let result = project.check(&[]).is("error").result("setup").to_string();
    assert_has(&result, "<data folder>/layers");
    assert_lacks(&result, project.data_dir().to_str().unwrap());
}

#[test]
fn a_disk_that_something_else_fills_is_an_error_and_leaves_no_mark() {
    let run = "touch started; until test -e go; do sleep 0.05; done; head -c 1000000 /dev/zero >out";
    let project = Project::new(&oracle(run, ""), &[]);
    fs::create_dir(project.data_dir()).unwrap();
    // Two checks, on a small disk of this test's own. It is full only during the first.
    let script = r#"d=$MERGEGATE_DATA_DIR; mount -t tmpfs -o size=32m tmpfs "$d" || exit 9
        for disk in full free; do
            "$@" >"../$disk.json" &
            until test -e "$d"/scratch/*/tree/started; do sleep 0.05; kill -0 $! || exit 9; done
            test $disk = free || head -c 40000000 /dev/zero >"$d/other"
            touch "$(echo "$d"/scratch/*/tree)/go"; wait; rm -f "$d/other"
        done"#;
    let wrapper = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"];
    run_through(&wrapper, &project.command(&["check", "--json"])).exits(0);
    assert!(entries(&project.data_dir()).is_empty());

    let [full, free] = ["../full.json", "../free.json"].map(|name| project.read(name));
    assert_has(&full, r#""verdict":"error""#);
    assert_has(&full, "was full while it ran; make room");
    assert_has(&free, r#""verdict":"pass""#);
    assert_lacks(&free, "flaky");
}

#[test]
fn a_run_during_which_the_machine_runs_out_of_memory_is_an_error() {
    let run = "touch started; until test -e go; do sleep 0.05; done; kill -9 $$";
    let project = Project::new(&oracle(run, ""), &[]);
    // Only root can make a cgroup run out of memory, so the test keeps the count, in both versions' files.
    let script = r#"d=$MERGEGATE_DATA_DIR; c=/sys/fs/cgroup; mount -t tmpfs tmpfs $c && mkdir $c/memory || exit 9
        count() { printf 'oom_kill_disable 0\noom_kill %s\n' $1 | tee $c/memory.events >$c/memory/memory.oom_control; }
        count 3
        for memory in short enough; do
            "$@" >"../$memory.json" &
            until test -e "$d"/scratch/*/tree/started; do sleep 0.05; kill -0 $! || exit 9; done
            count 4
            touch "$(echo "$d"/scratch/*/tree)/go"; wait
        done"#;
    let wrapper = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"];
    run_through(&wrapper, &project.command(&["check", "--json"])).exits(0);

    let [short, enough] = ["../short.json", "../enough.json"].map(|name| project.read(name));
    assert_has(&short, r#""verdict":"error""#);
    assert_has(&short, "ran out of memory while it ran; give the gate more");
    assert_has(&enough, r#""verdict":"fail""#);
}
