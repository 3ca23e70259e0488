//! Advice, end to end: the real binary, against the GitHub emulator and the model emulator.

mod commands;
mod failures;
mod independence;
mod odd_reports;
mod prompts;
mod propose;
mod reviews;
mod rounds;
mod spans;
mod strangers;
mod tools;
mod walls;

use mergegate_tests::emulator::{APP_LOGIN, CheckRun, NewPull, Repo, Review};
use mergegate_tests::harness::{Project, Scene, fixture, path_with, wait_for};
use mergegate_tests::models::{Behaviour, Models, finding};
use serde_json::Value;

const POLICY: &str = "[[oracle]]\nid = 'unit'\nrun = '! test -e broken'\n";
const CONFIG: &str = ".mergegate/advisory.toml";
const MODEL: &str = "some-model";
const REVIEWER: &str = "[[judge]]\nid = 'reviewer'\nmodel = 'some-model'\n";
const CHECK: &str = "mergegate advisory";
const AWAITED: &str = "No advice yet";
const PAGES: (&str, &str) = ("pages.py", "def count(total, size):\n    return total // size\n");

fn lost_page() -> Value {
    finding("pages.py", 2, "    return total // size", "major", "The last page is lost")
}

/// A project whose `main` has the judges, and a client of `models`.
fn project(models: &Models, advisory: &str, files: &[(&str, &str)]) -> Project {
    let advisory = format!("version = 1\n{advisory}");
    let mut project = Project::new(POLICY, &[files, &[(CONFIG, &advisory)]].concat());
    models.env().into_iter().for_each(|(name, value)| project.set_env(name, value));
    project
}

/// The sandbox leaves out virtual environments on `PATH`, so ruff gets a folder of its own.
fn put_ruff_on_path(project: &mut Project) {
    let folder = project.beside("tools");
    std::fs::create_dir(&folder).unwrap();
    std::fs::copy(fixture("python/bin/ruff"), folder.join("ruff")).unwrap();
    project.set_env("PATH", path_with(&folder));
}

/// A gate that may open threads, and a model that finds the lost page. Rounds run one at a time.
struct Stage {
    scene: Scene,
    models: Models,
}

impl Stage {
    fn new(advisory: &str, files: &[(&str, &str)], env: &[(&str, &str)]) -> Self {
        let models = Models::start();
        models.script(MODEL, Behaviour::Finds(vec![lost_page()]));
        let env = [&models.env()[..], &[("MERGEGATE_JUDGE_ROUNDS", "1")], env].concat();
        let scene = Scene::of(project(&models, advisory, files), &env);
        scene.github.grant_app_permission("administration", "read");
        scene.repo.set_role("contributor", "write");
        Self { scene, models }
    }

    fn open(&self, branch: &str, files: &[(&str, &str)]) -> (u64, String) {
        self.scene.open(NewPull::new(branch), files)
    }

    /// Opens a pull request, and waits for the end of its round.
    #[track_caller]
    fn advised(&self, branch: &str, files: &[(&str, &str)]) -> (u64, CheckRun) {
        let (number, head) = self.open(branch, files);
        (number, self.advice(&head, 1))
    }

    #[track_caller]
    fn advice(&self, head: &str, nth: usize) -> CheckRun {
        advice(&self.scene.repo, head, nth)
    }

    fn reviews(&self, pull: u64) -> Vec<Review> {
        self.scene.repo.reviews(pull).into_iter().filter(|review| review.author == APP_LOGIN).collect()
    }

    #[track_caller]
    fn only_review(&self, pull: u64) -> Review {
        let mut reviews = self.reviews(pull);
        assert_eq!(reviews.len(), 1, "{reviews:#?}");
        reviews.remove(0)
    }

    fn wait_for_calls(&self, number: usize) {
        wait_for("a call to the model", || (self.models.call_count() >= number).then_some(()));
    }

    /// Returns once every round that was due has ended, by giving one more its turn. That one calls no model.
    fn settle(&self) {
        let name = format!("marker-{}.lock", uuid::Uuid::new_v4());
        let (number, _) = self.advised(name.trim_end_matches(".lock"), &[(&name, "marker\n")]);
        self.scene.repo.close_pull(number);
    }
}

/// The runs of the advisory check on `head`, oldest first. Each has been completed and neutral all along.
fn advisory_runs(repo: &Repo, head: &str) -> Vec<CheckRun> {
    let runs: Vec<CheckRun> = repo.check_runs(head).into_iter().filter(|run| run.name == CHECK).collect();
    runs.iter().for_each(|run| assert_eq!(run.history, ["neutral"]));
    runs
}

/// Waits until the `nth` of them, counted from 1, says how its round ended.
#[track_caller]
fn advice(repo: &Repo, head: &str, nth: usize) -> CheckRun {
    wait_for("advice", || {
        advisory_runs(repo, head).into_iter().nth(nth - 1).filter(|run| run.title != AWAITED)
    })
}

/// `count` lines that all differ.
fn numbered(count: u32) -> String {
    (1..=count).map(|number| format!("value_{number} = 0\n")).collect()
}

fn on_value(number: u32, severity: &str) -> Value {
    finding("values.py", number, &format!("value_{number} ="), severity, &format!("Value {number} is wrong"))
}
