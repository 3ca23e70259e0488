//! Running the service: logs, metrics, backups, disk, and stopping.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use mergegate_tests::emulator::{Delivery, NewPull};
use mergegate_tests::harness::{
    Outcome, Project, Scene, UNIT_FAILS, assert_has, assert_lacks, mergegate, wait_for,
};
use reqwest::Method;
use serde_json::Value;

use crate::e2e::{BETTER, BROKEN, FINE, POLICY, is_running, oracle, unique_long_sleep};

#[test]
fn logs_can_be_json_and_metrics_count_without_naming_a_repository() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[("MERGEGATE_LOG_FORMAT", "json")]);
    let (_, head) = scene.open(NewPull::new("change"), &[BROKEN]);
    assert_eq!(scene.gate.request(Method::POST, "/webhook").send().unwrap().status(), 401);
    let published = wait_for("the log's line", || {
        let lines: Vec<Value> = scene
            .gate
            .log()
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        lines.into_iter().find(|line| line["message"] == "published")
    });
    assert_eq!((published["head"].as_str(), published["verdict"].as_str()), (Some(&*head), Some("fail")));

    let metrics = scene.gate.request(Method::GET, "/metrics").send().unwrap().text().unwrap();
    for line in [
        "mergegate_verdicts_total{verdict=\"fail\"} 1\n",
        "mergegate_webhooks_total{status=\"401\"} 1\n",
        "mergegate_time_to_verdict_seconds_count 1\n",
        "mergegate_github_requests_total{status=\"201\"}",
        "mergegate_jobs_running 0\n",
    ] {
        assert_has(&metrics, line);
    }
    assert_lacks(&metrics, "widget");
}

#[test]
fn a_request_to_stop_ends_every_job_and_the_next_start_finishes_the_check() {
    let sleep = unique_long_sleep();
    let mut scene = Scene::new(&oracle(&format!("sleep {sleep}"), "timeout = '1h'"), &[FINE]);
    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    wait_for("the job", || is_running(&sleep).then_some(()));
    assert!(scene.gate.terminate().success());
    assert!(!is_running(&sleep));
    assert_eq!(fs::read_dir(scene.gate.data_dir().join("scratch")).unwrap().count(), 0);
    assert_eq!(scene.checks(&head)[0].conclusion, None);

    scene.gate.set_env("MERGEGATE_MAX_TIME", "100ms");
    scene.gate.restart(&scene.github);
    scene.concludes(&head, 1, "fail: unit: timed out after 100ms");
}

#[test]
fn a_backup_of_a_running_gate_restores_decisions_and_bundles_and_no_stale_check() {
    let task = (".mergegate/tasks/hidden.toml", "title = 'Hidden'\nverification_cmd = 'sh hidden.sh'\n");
    let mut scene = Scene::new(&format!("protected = ['ci/']\n{POLICY}"), &[FINE, task]);
    scene.project.write(&[("../bundle/hidden.sh", "cat feature")]);
    scene.admin(&["seal", "hidden", "../bundle"]).exits(0);
    let sealed = scene.project.read(task.0);
    scene.project.reset();
    scene.land(&[(task.0, &sealed)]);
    let [early, late] = ["early", "late"].map(|name| {
        scene.open(NewPull::new(name).body("Task: hidden"), &[("ci/script", name), ("feature", "")]).1
    });
    [&early, &late].iter().for_each(|head| drop(scene.shows(head, "mergegate", "action_required")));
    scene.admin(&["approve", &early, "--why", "before the backup"]).exits(0);
    scene.shows(&early, "mergegate", "success");

    let backup = scene.project.beside("backup");
    let back_up =
        |from: &Path| Outcome::of(mergegate().arg("backup").arg(&backup).env("MERGEGATE_DATA_DIR", from));
    back_up(&scene.project.beside("nowhere")).exits(2).says("has never run");
    back_up(&scene.gate.data_dir()).exits(0);
    back_up(&scene.gate.data_dir()).exits(2).says("is there already");
    scene.admin(&["approve", &late, "--why", "after the backup"]).exits(0);
    scene.shows(&late, "mergegate", "success");

    let runs_before = scene.checks(&early).len();
    scene.gate.set_env("MERGEGATE_DATA_DIR", &backup);
    scene.gate.restart(&scene.github);
    scene.concludes(&early, runs_before + 1, "action_required");
    scene.admin_of_all(&["resume", "--why", "No stop is missing"]).exits(0);
    assert_has(&scene.concludes(&early, runs_before + 2, "success").summary, "verified_outcome");
    scene.shows(&late, "mergegate", "action_required");
}

#[test]
fn over_its_limit_the_data_folder_loses_what_is_idle_and_verdicts_go_on() {
    let policy = format!(
        "[setup]\nrun = 'head -c 3000000 /dev/urandom >dependency'\ninputs = ['lock']\n{}",
        oracle("test -s dependency", "")
    );
    let scene = Scene::of(
        Project::new(&policy, &[FINE]),
        &[("MERGEGATE_MAX_DATA", "1KB"), ("MERGEGATE_SWEEP_INTERVAL", "200ms")],
    );
    let count = |name: &str| fs::read_dir(scene.gate.data_dir().join(name)).unwrap().count();
    for branch in ["first", "second"] {
        let (number, head) = scene.open(NewPull::new(branch), &[(branch, "")]);
        scene.shows(&head, "mergegate", "success");
        wait_for("the clean-up", || (count("layers") == 0).then_some(()));
        assert_eq!(count("mirrors"), 1);
        scene.repo.close_pull(number);
        wait_for("the idle mirror and the logs to go", || {
            (count("mirrors") + count("runs") == 0).then_some(())
        });
        assert_eq!(scene.gate.runs(&head)[0]["verdict"], "pass");
    }
}

#[test]
fn a_mirror_of_many_fetches_is_compacted() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[("MERGEGATE_SWEEP_INTERVAL", "200ms")]);
    scene.concludes(&scene.open(NewPull::new("first"), &[BETTER]).1, 1, "success");
    let packs = scene.gate.data_dir().join(format!("mirrors/{}.git/objects/pack", scene.repo.id()));
    let script =
        "for n in $(seq 60); do echo $n | git hash-object -w --stdin | git pack-objects -q \"$0/pack\"; done";
    Outcome::of(
        std::process::Command::new("sh").args(["-ec", script]).arg(&packs).current_dir(scene.project.root()),
    )
    .exits(0);
    wait_for("the packs to be merged", || (fs::read_dir(&packs).unwrap().count() < 50).then_some(()));
    scene.concludes(&scene.push("first", &[BROKEN]), 1, UNIT_FAILS);
}

#[test]
fn a_full_disk_answers_503_keeps_no_check_green_and_loses_nothing_that_it_acknowledged() {
    let mut scene = Scene::new(POLICY, &[FINE]);
    let on_a_small_disk = "mount -t tmpfs -o size=16m tmpfs \"$MERGEGATE_DATA_DIR\" && exec \"$@\"";
    scene.gate.wrap("unshare", &["--user", "--map-root-user", "--mount", "sh", "-c", on_a_small_disk, "sh"]);
    scene.gate.set_env("MERGEGATE_SWEEP_INTERVAL", "300ms");
    scene.gate.restart(&scene.github);
    let data_dir = Path::new(&format!("/proc/{}/root", scene.gate.pid()))
        .join(scene.gate.data_dir().strip_prefix("/").unwrap());
    let (number, head) = scene.open(NewPull::new("change"), &[BETTER]);
    scene.concludes(&head, 1, "success");
    scene.github.hold_webhooks();
    scene.repo.edit_pull_title(number, "Another title");
    let delivery = scene.github.take_held_webhook("pull_request");
    let deliver = |id: &str| scene.github.deliver(&Delivery { id: id.into(), ..delivery.clone() });
    assert_eq!(deliver("acknowledged"), Some(202));

    assert!(fs::write(data_dir.join("filler"), vec![0; 16 << 20]).is_err());
    wait_for("a refusal", || (deliver(&uuid::Uuid::new_v4().to_string()) == Some(503)).then_some(()));
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.land(&[(".mergegate/policy.toml", &format!("version = 1\n{}", oracle("grep fine state", "")))]);
    wait_for("the green check to go", || {
        scene.checks(&head).pop().filter(|run| run.conclusion.as_deref() != Some("success"))
    });

    fs::remove_file(data_dir.join("filler")).unwrap();
    wait_for("the verdict", || scene.checks(&head).pop().filter(|run| run.title.starts_with("Failed: unit")));
    assert_eq!(deliver("later"), Some(202));
    let copy = scene.project.beside("gate.sqlite");
    ["", "-wal"].iter().for_each(|end| {
        drop(fs::copy(data_dir.join(format!("gate.sqlite{end}")), format!("{}{end}", copy.display())))
    });
    let store = rusqlite::Connection::open(copy).unwrap();
    assert!(store.prepare("SELECT 1 FROM deliveries WHERE id = 'acknowledged'").unwrap().exists([]).unwrap());
}

#[test]
fn a_gate_starts_on_a_disk_that_a_dead_job_has_filled() {
    let mut scene = Scene::new(POLICY, &[FINE]);
    let on_a_full_disk = "(cd /; d=$MERGEGATE_DATA_DIR; mount -t tmpfs -o size=16m tmpfs $d && mkdir -p $d/scratch/run-dead \
        && ! cat /dev/zero >$d/scratch/run-dead/output && touch -d '1 hour ago' $d/scratch/run-dead) && exec \"$@\"";
    scene.gate.wrap("unshare", &["--user", "--map-root-user", "--mount", "sh", "-c", on_a_full_disk, "sh"]);
    scene.gate.restart(&scene.github);
    scene.concludes(&scene.open(NewPull::new("change"), &[BETTER]).1, 1, "success");
}

fn backdate(folder: &Path, days: u64) {
    let then = SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60);
    fs::File::open(folder).unwrap().set_modified(then).unwrap();
}

#[test]
fn a_quiet_gate_drops_logs_after_90_days_and_keeps_their_verdicts() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[("MERGEGATE_SWEEP_INTERVAL", "200ms")]);
    let [(_, younger), (head, older)] = [89, 91].map(|days| {
        let branch = format!("days-{days}");
        let (_, head) = scene.open(NewPull::new(&branch), &[(&branch, "")]);
        scene.concludes(&head, 1, "success");
        let id = wait_for("the record", || Some(scene.gate.runs(&head).first()?["id"].as_str()?.to_owned()));
        let folder = scene.gate.data_dir().join("runs").join(id);
        wait_for("the logs", || folder.join("record.json").exists().then_some(()));
        backdate(&folder, days);
        (head, folder)
    });
    wait_for("the older logs to go", || (!older.exists()).then_some(()));
    assert!(younger.exists());
    assert_eq!(scene.gate.runs(&head)[0]["verdict"], "pass");
}

#[test]
fn check_drops_logs_after_90_days() {
    let project = Project::new(POLICY, &[FINE]);
    let runs = [89, 91].map(|days| {
        let folder = project.data_dir().join(format!("local-runs/days-{days}"));
        fs::create_dir_all(&folder).unwrap();
        backdate(&folder, days);
        folder
    });
    project.check(&[]).is("pass");
    assert_eq!(runs.map(|folder| folder.exists()), [true, false]);
}
