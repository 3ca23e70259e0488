//! A data folder and a backup as the release e8ad9a8 wrote them, with each database as an SQL dump.
//!
//! Pull request 1 was approved by a review, and had a round of advice. Pull request 2 claims a sealed task, and
//! was waived and approved with the admin token. Then came the backup, and then a stop of the repository.
//! What can be made again is left out, as are most logs and traces.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use mergegate_tests::emulator::{Fault, NewPull};
use mergegate_tests::harness::{ADMIN_TOKEN, Outcome, Project, Scene, UNIT_FAILS, assert_has, wait_for};
use mergegate_tests::models::Models;
use reqwest::Method;
use rusqlite::Connection;
use rusqlite::types::Value;
use walkdir::WalkDir;

use super::ask;

/// The ids that the emulator gave then, which are replaced by those that it gives now.
const REPOSITORY_ID: &str = "5000000000";
const REVIEW_ID: &str = "5000000017";

struct Upgrade {
    scene: Scene,
    models: Models,
    reviewed: String,
    ordered: String,
}

fn sample(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/defaults/server/release").join(path)
}

/// Every row of every table, with the table's name.
fn rows(file: &Path) -> BTreeSet<String> {
    let db = Connection::open(file).unwrap();
    let mut tables = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").unwrap();
    let mut rows = BTreeSet::new();
    for table in tables.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap) {
        let mut all = db.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let columns = 0..all.column_count();
        let read =
            all.query_map([], |row| columns.clone().map(|at| row.get(at)).collect::<Result<Vec<Value>, _>>());
        // SQLite's counters are no data of the gate's.
        rows.extend(
            read.unwrap()
                .filter(|_| table != "sqlite_sequence")
                .map(|row| format!("{table} {:?}", without_added_columns(row.unwrap()))),
        );
    }
    rows
}

/// A column that a migration adds comes last, and is empty.
fn without_added_columns(mut row: Vec<Value>) -> Vec<Value> {
    while row.pop_if(|value| *value == Value::Null).is_some() {}
    row
}

impl Upgrade {
    /// Starts the gate on `folder`. Returns the rows of `gate.sqlite` that the start alone has changed or lost.
    fn of(folder: &str) -> (Self, Vec<String>) {
        let (project, models) = (Project::empty(), Models::start());
        let mut import = Command::new("git");
        import
            .arg("fast-import")
            .current_dir(project.root())
            .stdin(File::open(sample("repository.txt")).unwrap());
        Outcome::of(&mut import).exits(0);
        project.git(&["reset", "--hard"]);
        let env = [&models.env()[..], &[("MERGEGATE_SPANS_MAX_AGE", "36500days")]].concat();
        let mut scene = Scene::of(project, &env);
        scene.gate.kill();
        scene.repo.set_role("contributor", "write");
        scene.repo.move_approvals_on_push();
        let [reviewed, ordered] =
            ["reviewed", "ordered"].map(|name| scene.repo.push(&scene.project.root(), name, name));
        scene.repo.open_pull(NewPull::new("reviewed"));
        scene.repo.open_pull(NewPull::new("ordered").body("Task: hidden").draft());
        let review = scene.repo.review(1, "maintainer", "approved", &reviewed).to_string();

        let (data_dir, id) = (scene.gate.data_dir(), scene.repo.id().to_string());
        let with_new_ids = |text: &str| {
            let parts: Vec<_> = text.split(REVIEW_ID).map(|part| part.replace(REPOSITORY_ID, &id)).collect();
            parts.join(&review)
        };
        fs::remove_dir_all(&data_dir).unwrap();
        for file in
            WalkDir::new(sample(folder)).into_iter().map(Result::unwrap).filter(|file| file.path().is_file())
        {
            let name = with_new_ids(file.path().strip_prefix(sample(folder)).unwrap().to_str().unwrap());
            let text = with_new_ids(&fs::read_to_string(file.path()).unwrap());
            fs::create_dir_all(data_dir.join(&name).parent().unwrap()).unwrap();
            match name.strip_suffix(".sql") {
                Some(name) => Connection::open(data_dir.join(name)).unwrap().execute_batch(&text).unwrap(),
                None => fs::write(data_dir.join(name), text).unwrap(),
            }
        }
        // Advice is forgotten after some months.
        let advice = Connection::open(data_dir.join("advisory.sqlite")).unwrap();
        advice
            .execute_batch("UPDATE rounds SET at = unixepoch(); UPDATE checks SET at = unixepoch()")
            .unwrap();

        let before = rows(&data_dir.join("gate.sqlite"));
        scene.github.inject(Fault::refuse("*", "/", 503).always());
        scene.gate.restart(&scene.github);
        let lost = before.difference(&rows(&data_dir.join("gate.sqlite"))).cloned().collect();
        scene.github.clear_faults();
        scene.gate.restart(&scene.github);
        (Self { scene, models, reviewed, ordered }, lost)
    }

    fn decisions_cover_what_they_did_and_no_more(&self) {
        let scene = &self.scene;
        assert_has(&scene.shows(&self.reviewed, "mergegate", "success").summary, "approved by maintainer");
        let summary = scene.shows(&self.ordered, "mergegate", "success").summary;
        for part in ["approved by lead", "It is known", "verified_outcome"] {
            assert_has(&summary, part);
        }

        // GitHub shows the review on each of these heads.
        let script = ("ci/script", "one\n");
        let rebased = scene.push("reviewed", &[script, ("file", "")]);
        scene.concludes(&rebased, 1, "success");
        let advice = wait_for("advice", || {
            scene.repo.latest_check(&rebased, "mergegate advisory").filter(|run| run.title != "No advice yet")
        });
        assert_eq!(advice.title, "No new advice");
        assert_eq!(self.models.call_count(), 0);
        let (other, feature) = (("ci/other", "one\n"), ("feature", ""));
        let uncovered = [
            ("reviewed", &[("ci/script", "two\n")][..], "action_required"),
            ("reviewed", &[script, ("ci/more", "")], "action_required"),
            ("reviewed", &[other], "action_required"),
            ("ordered", &[("ci/other", "two\n"), feature], "action_required"),
            ("ordered", &[other, feature, ("broken", "again")], UNIT_FAILS),
        ];
        for (branch, files, conclusion) in uncovered {
            let head = scene.push(branch, files);
            scene.concludes(&head, 1, conclusion);
            scene.settle();
            assert_eq!(scene.checks(&head).len(), 1, "{files:?}");
        }
    }
}

#[test]
fn a_data_folder_of_the_release_opens_whole_and_works() {
    let (upgrade, lost) = Upgrade::of("data");
    assert_eq!(lost, [""; 0]);
    let scene = &upgrade.scene;
    let verdicts: Vec<_> =
        scene.gate.runs(&upgrade.ordered).iter().map(|run| run["verdict"].to_string()).collect();
    assert!(verdicts.concat().ends_with(r#""hold""pass""hold""fail""#), "{verdicts:?}");
    let ledger = ask(scene, "/api/ledger?repository=acme/widget");
    let entries = ledger["entries"].as_array().unwrap();
    assert_eq!(entries.iter().filter(|entry| entry["who"].is_string()).count(), 4, "{ledger}");
    let page = |path: &str| {
        let reply = scene.gate.request(Method::GET, path).bearer_auth(ADMIN_TOKEN).send().unwrap();
        reply.error_for_status().unwrap().text().unwrap()
    };
    let run = "/runs/b4a6f8b8-5d4a-4503-a13c-e967ac87974a";
    assert_has(&page(run), "The script does nothing");
    assert_has(&page(&format!("{run}/logs/oracle-unit.log")), "looking for damage");
    assert_has(&page("/api/traces/5b8efff798038103d269b633813fc60c"), "write the script");
    assert_has(&page("/api/traces/ac689a515945397c6a50e9f92fc7756e"), "verify oracle.unit");

    let (_, head) = scene.open(NewPull::new("new").draft(), &[("new", "")]);
    assert_has(&scene.concludes(&head, 1, "action_required").summary, "An incident");
    scene.admin(&["resume", "--why", "It is over"]).exits(0);
    upgrade.decisions_cover_what_they_did_and_no_more();
}

#[test]
fn a_backup_of_the_release_opens_whole_starts_stopped_and_works() {
    let (upgrade, lost) = Upgrade::of("backup");
    assert_eq!(lost, [""; 0]);
    let scene = &upgrade.scene;
    assert_has(&scene.concludes(&upgrade.reviewed, 1, "action_required").summary, "restored from a backup");
    scene.admin_of_all(&["resume", "--why", "No stop is missing"]).exits(0);
    upgrade.decisions_cover_what_they_did_and_no_more();
}
