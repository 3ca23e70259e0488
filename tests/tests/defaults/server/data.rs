//! A data folder that is removed, damaged or restored.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Project, Scene, assert_has, assert_lacks, mergegate, wait_for};
use reqwest::Method;

use super::{ask, guarded_scene};

fn back_up(scene: &Scene, to: &Path) -> Outcome {
    Outcome::of(mergegate().arg("backup").arg(to).env("MERGEGATE_DATA_DIR", scene.gate.data_dir()))
}

fn health(scene: &Scene) -> (u16, String) {
    let reply = scene.gate.request(Method::GET, "/healthz").send().unwrap();
    (reply.status().as_u16(), reply.text().unwrap())
}

fn green() -> (Scene, String) {
    green_in(guarded_scene())
}

fn green_in(scene: Scene) -> (Scene, String) {
    let (_, head) = scene.open(NewPull::new("change"), &[("file", "")]);
    scene.concludes(&head, 1, "success");
    let runs = scene.gate.data_dir().join("runs");
    wait_for("the logs", || {
        fs::read_dir(&runs).ok()?.next()?.ok()?.path().join("record.json").metadata().ok()
    });
    (scene, head)
}

#[test]
fn a_stop_that_a_restart_would_lose_is_refused_and_health_fails() {
    let losses: [fn(&Path); 4] = [
        |data| fs::rename(data, data.with_file_name("elsewhere")).unwrap(),
        |data| fs::remove_file(data.join("gate.sqlite-wal")).unwrap(),
        |data| drop(File::create(data.join("gate.sqlite")).unwrap()),
        |data| {
            fs::copy(data.join("gate.sqlite"), data.join("copy")).unwrap();
            fs::rename(data.join("copy"), data.join("gate.sqlite")).unwrap();
        },
    ];
    for lose in losses {
        let scene = guarded_scene();
        assert_eq!(health(&scene), (200, "ok\n".into()));
        lose(&scene.gate.data_dir());
        scene.admin_of_all(&["stop", "--why", "An incident"]).exits(4).says("gate.sqlite").says("backup");
        let (status, text) = health(&scene);
        assert_eq!(status, 503);
        assert_has(&text, "gate.sqlite");
        assert_lacks(&text, scene.gate.data_dir().to_str().unwrap());
    }
}

#[test]
fn without_its_data_folder_the_gate_still_withdraws_a_green_check() {
    let project = Project::new(&crate::defaults::oracle("true", ""), &[]);
    let (scene, head) = green_in(Scene::of(project, &[("MERGEGATE_SWEEP_INTERVAL", "300ms")]));
    wait_for("the folder to go", || fs::remove_dir_all(scene.gate.data_dir()).ok());
    scene.admin_of_all(&["stop", "--why", "An incident"]).exits(4);
    assert_eq!(health(&scene).0, 503);
    scene.github.hold_webhooks();
    scene.land(&[(
        ".mergegate/policy.toml",
        &format!("version = 1\n{}", crate::defaults::oracle("false", "")),
    )]);
    assert_eq!(scene.github.deliver(&scene.github.take_held_webhook("push")), Some(503));
    wait_for("the green check to go", || {
        scene.checks(&head).pop().filter(|run| run.conclusion.as_deref() != Some("success"))
    });
}

#[test]
fn a_damaged_database_is_named_with_the_way_to_restore_and_is_not_backed_up() {
    let (mut scene, _) = green();
    scene.gate.kill();
    let file = scene.gate.data_dir().join("gate.sqlite");
    rusqlite::Connection::open(&file).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let whole = fs::read(&file).unwrap();
    let length = whole.len() as u64;
    let damages: [&dyn Fn(File); 5] = [
        &|file| file.set_len(length / 2).unwrap(),
        &|file| file.set_len(0).unwrap(),
        &|file| file.set_len(50).unwrap(),
        &|file| file.write_all_at(&[b'x'; 200], 0).unwrap(),
        &|file| file.write_all_at(&[0xff; 4096], 4096).unwrap(),
    ];
    for damage in damages {
        fs::write(&file, &whole).unwrap();
        damage(File::options().write(true).open(&file).unwrap());
        let damaged = fs::read(&file).unwrap();
        let said = scene.gate.refuses_to_start();
        for part in [scene.gate.data_dir().to_str().unwrap(), "gate.sqlite is damaged", "mergegate backup"] {
            assert_has(&said, part);
        }
        back_up(&scene, &scene.project.beside("backup")).exits(4).says("gate.sqlite is damaged");
        assert!(fs::read(&file).unwrap() == damaged, "the damaged file was changed");
    }
}

#[test]
fn a_gate_whose_database_is_lost_starts_stopped() {
    let (mut scene, head) = green();
    scene.gate.kill();
    fs::remove_file(scene.gate.data_dir().join("gate.sqlite")).unwrap();
    assert_has(&scene.gate.refuses_to_start(), "it is missing");
    fs::remove_file(scene.gate.data_dir().join("gate.sqlite-wal")).unwrap();
    scene.gate.restart(&scene.github);
    assert_has(&scene.concludes(&head, 2, "action_required").summary, "database was lost");
}

#[test]
fn a_restored_gate_starts_stopped_says_why_and_stays_resumed() {
    let (mut scene, head) = green();
    let backup = scene.project.beside("backup");
    back_up(&scene, &backup).exits(0);
    scene.admin(&["stop", "--why", "An incident"]).exits(0);
    scene.concludes(&head, 2, "action_required");
    scene.settle();

    scene.gate.kill();
    let replaced = scene.gate.data_dir().join("gate.sqlite");
    fs::copy(backup.join("gate.sqlite"), &replaced).unwrap();
    scene.gate.set_env("MERGEGATE_DATA_DIR", &backup);
    scene.gate.restart(&scene.github);
    let summary = scene.concludes(&head, 3, "action_required").summary;
    for said in [summary, scene.gate.log()] {
        assert_has(&said, "restored from a backup");
        assert_has(&said, "mergegate resume --all");
    }

    scene.admin_of_all(&["resume", "--why", "The incident is over"]).exits(0);
    scene.concludes(&head, 4, "success");
    scene.gate.restart(&scene.github);
    let head = scene.push("change", &[("file", "more")]);
    scene.concludes(&head, 1, "success");

    // There only the one file was put back, beside the log of the file that it replaced.
    assert!(replaced.with_extension("sqlite-wal").exists());
    scene.gate.set_env("MERGEGATE_DATA_DIR", scene.gate.data_dir());
    scene.gate.restart(&scene.github);
    scene.concludes(&head, 2, "action_required");
    let decisions = ask(&scene, "/api/decisions?repository=acme/widget");
    assert_eq!(decisions["decisions"].as_array().unwrap().len(), 1);
    assert_eq!(decisions["decisions"][0]["via"], "restore");
}

#[test]
fn a_backup_removes_what_a_killed_one_left_and_nothing_else() {
    let scene = guarded_scene();
    let backups = scene.project.beside("backups");
    let names = || {
        let entries = fs::read_dir(&backups).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    };
    // A backup waits for ever to read this pipe.
    let pipe = scene.gate.data_dir().join("sealed/pipe");
    fs::create_dir_all(pipe.parent().unwrap()).unwrap();
    Outcome::of(std::process::Command::new("mkfifo").arg(&pipe)).exits(0);
    let [mut killed, mut running] = ["monday", "tuesday"].map(|name| {
        let mut backup = mergegate();
        backup.arg("backup").arg(backups.join(name)).env("MERGEGATE_DATA_DIR", scene.gate.data_dir());
        let process = backup.spawn().unwrap();
        let copy = backups.join(format!("{name}.partial-{}/sealed", process.id()));
        wait_for("the backup to begin", || copy.metadata().ok());
        process
    });
    killed.kill().unwrap();
    killed.wait().unwrap();
    scene.project.write(&[("../backups/photos.partial-7/cat.png", "")]);
    // The one that still runs must not find the pipe gone, and end.
    Outcome::of(std::process::Command::new("sh").args(["-c", &format!("kill -STOP {}", running.id())]))
        .exits(0);
    fs::remove_file(pipe).unwrap();

    let outcome = back_up(&scene, &backups.join("wednesday"));
    let left = names();
    running.kill().unwrap();
    running.wait().unwrap();
    outcome.exits(0);
    assert_eq!(left, ["photos.partial-7", &format!("tuesday.partial-{}", running.id()), "wednesday"]);
}
