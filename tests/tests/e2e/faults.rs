//! Faults that users of other gates have met, each with its right result.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{
    FALSE_CLAIM, Project, Scene, UNIT_FAILS, assert_has, assert_lacks, path_with, wait_for,
};

use crate::e2e::{BETTER, BROKEN, FINE, POLICY, TASK, oracle};

fn assert_never_green(scene: &Scene, head: &str) {
    for state in scene.checks(head).iter().flat_map(|run| &run.history) {
        assert!(!["success", "neutral", "skipped"].contains(&state.as_str()), "it was {state}");
    }
}

fn git_requests(scene: &Scene) -> usize {
    scene.github.requests().iter().filter(|request| request.path.contains(".git/")).count()
}

#[test]
fn fault_01_a_stale_pull_ref_cannot_stand_in_for_the_head() {
    let scene = Scene::new(POLICY, &[FINE]);
    let (number, a) = scene.open(NewPull::new("change"), &[BETTER]);
    scene.concludes(&a, 1, "success");
    scene.repo.freeze_pull_ref(number);
    let b = scene.push("change", &[BROKEN]);
    assert_has(&scene.concludes(&b, 1, UNIT_FAILS).summary, "```text\nbroken\n");
}

#[test]
fn fault_01_a_head_that_only_a_stale_ref_could_give_is_not_judged() {
    let scene = Scene::new(POLICY, &[FINE]);
    let (number, a) = scene.open(NewPull::new("change").fork(), &[BETTER]);
    scene.concludes(&a, 1, "success");
    scene.repo.freeze_pull_ref(number);
    let b = scene.push("change", &[BROKEN]);
    wait_for("a fetch to fail", || scene.gate.log().contains("could not fetch").then_some(()));
    scene.repo.thaw_pull_ref(number);
    scene.concludes(&b, 1, UNIT_FAILS);
    assert_never_green(&scene, &b);
}

#[test]
fn fault_02_a_head_that_github_shows_late_is_judged_by_itself() {
    let scene = Scene::new(POLICY, &[FINE]);
    let (_, a) = scene.open(NewPull::new("change"), &[BETTER]);
    scene.concludes(&a, 1, "success");
    scene.repo.lag();
    let b = scene.push("change", &[BROKEN]);
    std::thread::sleep(std::time::Duration::from_secs(5));
    scene.github.hold_webhooks();
    scene.repo.catch_up();
    scene.concludes(&b, 1, UNIT_FAILS);
    assert_never_green(&scene, &b);
}

#[test]
fn fault_03_a_head_that_is_gone_ends_cancelled() {
    let scene = Scene::new(POLICY, &[FINE]);
    scene.repo.set_git_available(false);
    let (_, a) = scene.open(NewPull::new("change"), &[BROKEN]);
    scene.reaches(&a, 1, "queued");
    let b = scene.push("change", &[BETTER]);
    scene.repo.set_git_available(true);
    scene.concludes(&a, 1, "cancelled");
    scene.concludes(&b, 1, "success");

    let fetches = git_requests(&scene);
    std::thread::sleep(std::time::Duration::from_secs(5));
    assert_eq!((git_requests(&scene), scene.checks(&a).len()), (fetches, 1));
}

/// A pull request that breaks `main`, but passes against `lax`, where that has landed already.
fn passing_against_a_lax_branch() -> (Scene, u64, String) {
    let scene = Scene::new(&format!("unchecked = ['docs/']\n{POLICY}"), &[FINE]);
    scene.push("lax", &[BROKEN]);
    let head = scene.project.commit("Document", &[("docs/a", "")]);
    scene.repo.push(&scene.project.root(), &head, "change");
    let number = scene.repo.open_pull(NewPull::new("change").base("lax"));
    assert_eq!(
        wait_for("a verdict", || scene.repo.latest_check(&head, "mergegate: lax")?.conclusion),
        "success"
    );
    (scene, number, head)
}

#[test]
fn fault_04_a_pass_against_a_lax_branch_does_not_follow_a_retarget() {
    let (scene, number, head) = passing_against_a_lax_branch();
    scene.github.hold_webhooks();
    scene.repo.retarget_pull(number, "main");
    scene.repo.merge(number).unwrap_err();
    scene.github.release_webhooks();
    scene.concludes(&head, 1, UNIT_FAILS);
    assert_never_green(&scene, &head);
}

#[test]
fn fault_05_a_new_base_is_judged_again_and_a_new_title_is_not() {
    let (scene, number, head) = passing_against_a_lax_branch();
    scene.repo.retarget_pull(number, "main");
    scene.concludes(&head, 1, UNIT_FAILS);
    scene.repo.edit_pull_title(number, "A better title");
    scene.repo.edit_pull_body(number, "Better words. Fixes #99");
    scene.settle();
    assert_eq!((scene.repo.check_runs(&head).len(), scene.gate.runs(&head).len()), (2, 2));
}

#[test]
fn fault_06_pull_requests_that_share_a_head_get_the_worst_verdict() {
    for claim_comes_first in [true, false] {
        let scene = Scene::new(POLICY, &[FINE, TASK]);
        let head = scene.push("plain", &[BETTER]);
        scene.repo.push(&scene.project.root(), &head, "claiming");
        let open_plain = || scene.repo.open_pull(NewPull::new("plain"));
        let open_claiming = || scene.repo.open_pull(NewPull::new("claiming").body("Task: feature"));
        let (plain, claiming) = if claim_comes_first {
            let claiming = open_claiming();
            scene.concludes(&head, 1, FALSE_CLAIM);
            (open_plain(), claiming)
        } else {
            let plain = open_plain();
            scene.concludes(&head, 1, "success");
            (plain, open_claiming())
        };
        scene.concludes(&head, 2, FALSE_CLAIM);
        scene.repo.merge(plain).unwrap_err();
        scene.repo.close_pull(claiming);
        scene.concludes(&head, 3, "success");
    }
}

#[test]
fn fault_07_an_oracle_whose_need_fails_is_not_skipped() {
    let scene =
        Scene::new(&format!("{POLICY}[[oracle]]\nid = 'later'\nrun = 'true'\nneeds = ['unit']"), &[FINE]);
    let (_, head) = scene.open(NewPull::new("change"), &[BROKEN]);
    assert_has(
        &scene.concludes(&head, 1, UNIT_FAILS).summary,
        "❌ fail | `oracle.later` | not run: it needs `unit`",
    );
}

#[test]
fn fault_07_a_sandbox_that_cannot_start_blocks_until_it_can() {
    let project = Project::new(POLICY, &[FINE]);
    let working = format!("#!/bin/sh\nPATH='{}' exec bwrap \"$@\"", std::env::var("PATH").unwrap());
    project.write(&[("../bin/bwrap", &working)]);
    let path = path_with(&project.beside("bin"));
    let scene = Scene::of(project, &[("PATH", path.to_str().unwrap()), ("MERGEGATE_SWEEP_INTERVAL", "2s")]);
    scene.project.write(&[("../bin/bwrap", "#!/bin/sh\necho 'bwrap: out of namespaces' >&2")]);

    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    let check = scene.concludes(&head, 1, "error: unit: the sandbox could not start: bwrap: out of");
    assert_has(&check.title, "not the author's fault");
    assert_has(&check.summary, "out of namespaces");
    assert_never_green(&scene, &head);
    scene.project.write(&[("../bin/bwrap", &working)]);
    wait_for("the sweep's retry to pass", || {
        scene.checks(&head).pop()?.conclusion.filter(|word| word == "success")
    });
}

#[test]
fn fault_07_an_invalid_or_missing_policy_holds() {
    let scene = Scene::new(&POLICY.replace("run", "rnu"), &[FINE]);
    let (_, head) =
        scene.open(NewPull::new("fix"), &[(".mergegate/policy.toml", &format!("version = 1{POLICY}"))]);
    assert_has(&scene.concludes(&head, 1, "action_required").summary, "did you mean `run`?");
    scene.project.git(&["checkout", "main"]);
    scene.project.git(&["rm", "-r", ".mergegate"]);
    scene.land(&[]);
    assert_has(&scene.concludes(&head, 2, "action_required").summary, "has no `.mergegate/policy.toml`");
}

#[test]
fn fault_08_an_oracle_that_never_ends_is_named() {
    let others = "[[oracle]]\nid = 'a'\nrun = 'true'\n[[oracle]]\nid = 'b'\nrun = 'true'";
    let scene = Scene::new(&oracle("kill -STOP $$", &format!("timeout = '4s'\n{others}")), &[]);
    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    let check = scene.concludes(&head, 1, "fail: unit: timed out after 4s");
    assert_eq!(check.history, ["queued", "in_progress", "failure"]);
    assert_eq!(check.title, "Failed: unit: timed out after 4s");
}

const BY_PATH: &str =
    "unchecked = ['docs/']\n[[oracle]]\nid = 'source'\nrun = 'grep fine src/z'\npaths = ['src/']";

#[test]
fn fault_19_a_rename_into_an_unchecked_folder_runs_the_old_paths_oracles() {
    let project = Project::new(BY_PATH, &[("src/z", "fine"), ("docs/a", "")]);
    project.commit("Document", &[("docs/a", "more")]);
    assert_eq!(project.check(&[]).is("pass").result("oracle.source")["status"], "not_applicable");
    project.git(&["mv", "src/z", "docs/z"]);
    project.commit("Move", &[]);
    project.check(&[]).is("fail");
}

#[test]
fn fault_20_a_source_file_behind_3001_docs_files_counts() {
    let scene = Scene::new(BY_PATH, &[("src/z", "fine")]);
    let names: Vec<String> = (0..3001).map(|index| format!("docs/{index}")).collect();
    let files: Vec<_> =
        names.iter().map(|name| (name.as_str(), "text")).chain([("src/z", "broken")]).collect();
    let (_, head) = scene.open(NewPull::new("change"), &files);
    assert_has(&scene.concludes(&head, 1, "fail: source: exit code 1").title, "source");
}

#[test]
fn fault_21_the_check_says_what_content_was_left_out() {
    let pointer = |digit: &str| {
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n", digit.repeat(64))
    };
    let project =
        Project::new(POLICY, &[FINE, (".gitattributes", "*.bin filter=lfs\n"), ("model.bin", &pointer("a"))]);
    project.git(&["checkout", "main"]);
    std::fs::create_dir(project.root().join("vendored")).unwrap();
    project.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},vendored", "1".repeat(40))]);
    project.commit("Add a submodule", &[]);
    let scene = Scene::of(project, &[]);

    let (_, head) = scene.open(NewPull::new("code"), &[BETTER]);
    let summary = scene.concludes(&head, 1, "success").summary;
    assert_has(
        &summary,
        "Submodules that could not be fetched are left out, and the oracles see empty folders: `vendored`",
    );
    assert_has(&summary, "Git LFS content is left out, and the oracles see pointer files: `model.bin`");
    let (_, head) = scene.open(NewPull::new("model"), &[("model.bin", &pointer("b"))]);
    assert_has(&scene.concludes(&head, 1, "action_required").title, "model.bin");
}

#[test]
fn fault_22_endless_output_times_out_in_bounded_memory() {
    let run = "echo the start; head -c 300000000 /dev/zero; echo; exec yes the end";
    let scene = Scene::new(&oracle(run, "timeout = '15s'"), &[]);
    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    assert_has(&scene.concludes(&head, 1, "fail: unit: timed out after 15s").title, "timed out after 15s");

    let status = std::fs::read_to_string(format!("/proc/{}/status", scene.gate.pid())).unwrap();
    let peak_kib: u64 =
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak_kib < 150_000, "{peak_kib} KiB");
    let run = wait_for("the run's record", || scene.gate.runs(&head).pop());
    let folder = scene.gate.data_dir().join(run["folder"].as_str().unwrap());
    wait_for("the run's folder", || folder.join("record.json").exists().then_some(()));
    let log = std::fs::read_to_string(folder.join("oracle-unit.log")).unwrap();
    assert!(log.len() <= 1 << 20 && log.starts_with("the start\n"));
    assert_has(&log[log.len() - 100..], "the end\n");
}

#[test]
fn fault_23_any_bytes_in_the_output_leave_the_verdict_to_the_exit_code() {
    let run = r"printf '\377\376\000\033[31mred\033[0m\n```\n# <b>@all</b>\n'; grep -q better state";
    let scene = Scene::new(&oracle(run, ""), &[FINE]);
    let (_, passing) = scene.open(NewPull::new("passing"), &[BETTER]);
    let (_, failing) = scene.open(NewPull::new("failing"), &[BROKEN]);
    scene.concludes(&passing, 1, "success");
    let summary = scene.concludes(&failing, 1, UNIT_FAILS).summary;
    assert_has(&summary, "````text\n\u{fffd}\u{fffd}red\n```\n# <b>@all</b>\n````\n");
    assert_lacks(&scene.project.run(&["check"]).exits(1).says("red").stdout, "\u{1b}");
}
