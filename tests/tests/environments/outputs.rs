//! What one oracle builds for another.

use mergegate_tests::harness::{Project, assert_lacks};

use super::{assert_result, oracle, was_reused};

const NEEDS: &str = "needs = ['build']";
const COPY: &str = "mkdir -p dist; cp src/* dist/";

fn build(run: &str) -> String {
    oracle("build", run, "outputs = ['/dist/']\nbase_tests = false")
}

#[test]
fn every_tree_gets_its_own_build() {
    let policy = build(COPY) + &oracle("unit", "sh tests/run", NEEDS);
    let task = "title = 'Two'\nverification_cmd = 'grep two dist/value'\nneeds = ['build']";
    let files =
        [("src/value", "one"), ("tests/run", "grep one dist/value"), (".mergegate/tasks/two.toml", task)];
    let project = Project::new(&policy, &files);
    project.check(&[]).is("pass");
    project.check(&["--no-sandbox"]).is("pass");

    project.commit("Break it", &[("src/value", "two")]);
    assert_result(&project.check(&[]).is("fail"), "oracle.unit", "fail", "exit code 1");
    project.commit("Expect that", &[("tests/run", "grep two dist/value")]);
    assert_result(&project.check(&[]).is("hold"), "oracle.unit.base_tests", "hold", "with them, exit code 1");
    project.commit("Keep both\n\nTask: two", &[("src/value", "one two")]);
    assert_eq!(project.check(&[]).is("pass").task_outcome(), "verified_outcome");

    project.land(&[("src/value", "one two")]);
    project.reset();
    project.commit("Claim what is done\n\nTask: two", &[("other", "")]);
    assert_result(&project.check(&[]).is("fail"), "task.two", "fail", "passes on the base too");
}

#[test]
fn a_build_that_fails_with_the_bases_tests_holds() {
    let policy = build("mkdir dist; grep -f tests/uses src/names >dist/linked")
        + &oracle("unit", "test -s dist/linked", NEEDS);
    let project = Project::new(&policy, &[("src/names", "old\n"), ("tests/uses", "old\n")]);
    project.commit("Rename", &[("src/names", "new\n"), ("tests/uses", "new\n")]);
    let cause = "`build`, whose outputs it needs, did not pass on its tree: exit code 1";
    assert_result(&project.check(&[]).is("hold"), "oracle.unit.base_tests", "hold", cause);
}

#[test]
fn other_outputs_force_a_run_and_equal_ones_do_not() {
    let forget = |project: &Project| std::fs::remove_dir_all(project.data_dir().join("outputs")).unwrap();
    for (run, is_reused) in [(COPY, true), ("mkdir dist; date +%N >dist/value", false)] {
        let project =
            Project::new(&(build(run) + &oracle("unit", "cat dist/value", NEEDS)), &[("src/value", "one")]);
        assert!(!was_reused(project.check(&[]), "oracle.unit"));
        assert!(was_reused(project.check(&[]), "oracle.unit"));
        forget(&project);
        assert_eq!(was_reused(project.check(&[]), "oracle.unit"), is_reused, "{run}");
    }
}

#[test]
fn outputs_stand_in_for_no_report_and_follow_no_link() {
    let project = Project::empty();
    let secret = project.beside("secret");
    std::fs::create_dir(&secret).unwrap();
    std::fs::write(secret.join("key"), "hunter-22").unwrap();
    let report = r#"<testsuite><testcase name="forged"/></testsuite>"#;
    let run = format!(
        "echo '{report}' >dist/junit.xml
ln -s {0} dist/folder; ln -s {0}/key dist/link; printf '#!/bin/sh' >dist/program; chmod +x dist/program",
        secret.display()
    );
    let look = "grep tracked dist/tracked; test -f dist/file; test -L dist/link; dist/program; cat dist/link dist/folder/key || true";
    let policy = build(&run)
        + &oracle("unit", look, NEEDS)
        + &oracle("report", "true", &format!("{NEEDS}\nreport = '/dist/junit.xml'"));
    project.commit(
        "Start",
        &[
            (".mergegate/policy.toml", &format!("version = 1\n{policy}")),
            ("dist/tracked", "tracked"),
            ("dist/file", ""),
        ],
    );
    for overlays in ["true", "false"] {
        let outcome = project.check(&["--fresh", "--overlays", overlays]).is("fail");
        assert_result(&outcome, "oracle.unit", "pass", "passed");
        assert_result(&outcome, "oracle.report", "fail", "it wrote no report");
        assert_lacks(&project.log("oracle-unit.log"), "hunter-22");
    }
}

#[test]
fn outputs_pass_through_a_chain_and_call_for_those_who_get_them() {
    let policy = oracle("build", COPY, "outputs = ['/dist/']\npaths = ['/src/']")
        + &oracle(
            "pack",
            "mkdir out; cat dist/value >out/packed",
            "outputs = ['/out/']\nneeds = ['build']\npaths = ['/pack/']\nclean = true",
        )
        + &oracle(
            "unit",
            "grep one dist/value out/packed",
            "needs = ['pack']\npaths = ['/other/']\nclean = true",
        );
    let project = Project::new(&policy, &[("src/value", "one")]);
    project.check(&[]).is("pass");
    project.check(&["--fresh", "--overlays", "false"]).is("pass");
    project.commit("Break it", &[("src/value", "two")]);
    assert_result(&project.check(&[]).is("fail"), "oracle.unit", "fail", "exit code 1");
}

#[test]
fn a_warm_build_gives_what_it_did_not_have_to_write() {
    let policy = oracle(
        "build",
        "mkdir -p dist; [ -e dist/lib ] && echo warm || cp src/lib.c dist/lib",
        "outputs = ['/dist/']\ncache = ['dist']",
    ) + &oracle("unit", "grep one dist/lib", NEEDS);
    let project = Project::new(&policy, &[("src/lib.c", "one")]);
    project.check(&[]).is("pass");
    project.check(&["--fresh"]).is("pass");
    assert_eq!(project.log("oracle-build.log"), "warm\n");
}

#[test]
fn missing_and_clashing_outputs_are_named() {
    let outcome = Project::new(&(build("mkdir dits; touch dits/a") + &oracle("unit", "true", NEEDS)), &[])
        .check(&[])
        .is("fail");
    assert_result(&outcome, "oracle.build", "fail", "it wrote no file that `outputs` lists");

    let other = oracle("other", "mkdir dist; echo b >dist/a", "outputs = ['/dist/a']");
    let policy =
        build("mkdir dist; echo a >dist/a") + &other + &oracle("unit", "true", "needs = ['build', 'other']");
    assert_result(
        &Project::new(&policy, &[]).check(&[]).is("fail"),
        "oracle.unit",
        "fail",
        "both `build` and `other` wrote `dist/a`",
    );
}

#[test]
fn a_waived_build_gives_nothing() {
    let policy = build(&format!("{COPY}; test ! -e broken")) + &oracle("unit", "test -e dist/value", NEEDS);
    let scene = mergegate_tests::harness::Scene::new(
        &format!("waivers = ['maintainer']\n{policy}"),
        &[("src/value", "")],
    );
    scene.repo.set_role("maintainer", "admin");
    let (number, head) = scene.open(mergegate_tests::emulator::NewPull::new("change"), &[("broken", "")]);
    scene.concludes(&head, 1, "fail: build: exit code 1");
    scene.repo.comment(number, "maintainer", &format!("/mergegate waive build {head} known"));
    scene.shows(&head, "mergegate", "fail: unit: exit code 1");
}

#[test]
fn a_committed_file_does_not_stand_in_for_what_is_built() {
    let policy = oracle(
        "build",
        "rm -rf dist/*; mkdir -p dist lib; cp -R src/* dist; touch lib/a",
        "outputs = ['/dist/', '/lib/']",
    ) + &oracle("unit", "grep one dist/value", NEEDS);
    let project = Project::new(&policy, &[("src/value", "one"), ("src/other", "")]);
    project.commit("Commit the build", &[("dist/value", "one")]);
    project.check(&[]).is("pass");
    let is_refused = |path: &str| {
        assert_result(
            &project.check(&[]).is("fail"),
            "oracle.build",
            "fail",
            &format!("is committed at `{path}`"),
        );
    };
    project.write(&[("src/value", "two")]);
    is_refused("dist/value");
    project.git(&["rm", "--force", "src/value"]);
    is_refused("dist/value");
    project.git(&["mv", "dist", "elsewhere"]);
    std::os::unix::fs::symlink("elsewhere", project.root().join("dist")).unwrap();
    is_refused("dist");
}

#[test]
fn a_builds_script_counts_among_the_tests_of_those_who_need_it() {
    let files =
        [("build.sh", "mkdir dist; cp tests/run dist"), ("tests/run", "grep one value"), ("value", "one")];
    let project = Project::new(&(build("sh build.sh") + &oracle("unit", "sh dist/run", NEEDS)), &files);
    project.commit("Fake it", &[("build.sh", "mkdir dist; echo true >dist/run"), ("value", "two")]);
    assert_result(&project.check(&[]).is("hold"), "oracle.unit.base_tests", "hold", "with them, exit code 1");
}

#[test]
fn only_a_build_whose_command_rejects_the_base_counts_for_a_task() {
    let task = format!("title = 'New'\nverification_cmd = 'true'\n{NEEDS}");
    for (run, more, verdict) in [
        ("cat new", "", "pass"),
        ("cat new || sleep 600", "timeout = '5s'", "hold"),
        ("xargs cat <$MERGEGATE_CHANGED_FILES", "diff = true", "hold"),
    ] {
        let policy =
            oracle("build", &format!("{run}; touch built"), &format!("outputs = ['/built']\n{more}"));
        let project = Project::new(&policy, &[(".mergegate/tasks/new.toml", &task)]);
        project.commit("Add it\n\nTask: new", &[("new", "")]);
        assert_eq!(project.check(&[]).is(verdict).result("task.new")["status"], verdict, "{run}");
    }
}

#[test]
fn what_a_later_build_removes_stays_removed() {
    let policy = build(COPY)
        + &oracle("prune", "rm dist/value", &format!("outputs = ['/dist/']\n{NEEDS}"))
        + &oracle("unit", "test -e dist/other; test ! -e dist/value", "needs = ['prune']");
    Project::new(&policy, &[("src/value", ""), ("src/other", "")]).check(&[]).is("pass");
}

#[test]
fn outputs_count_at_their_full_size_towards_the_disk_limit() {
    let project =
        Project::new(&build("mkdir dist; for name in a b c; do truncate -s 10M dist/$name; done"), &[]);
    assert_result(&project.check(&["--max-disk", "20MiB"]).is("fail"), "oracle.build", "fail", "disk limit");
}
