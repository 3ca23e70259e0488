//! A repository on the emulator whose `main` requires the check, a clone of it, and a running gate.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{ADMIN_TOKEN, Gate, Outcome, Project, wait_for};
use crate::emulator::{CheckRun, GitHub, NewPull, Repo};

/// The oracle `unit` has exited with 1.
pub const UNIT_FAILS: &str = "fail: unit: exit code 1";
/// The task `feature` is claimed, and its command fails.
pub const FALSE_CLAIM: &str = "fail: feature: false_success";

/// `expected` is a conclusion, or else `fail: ` or `error: ` and the start of the cause as the title gives it.
/// Both of those conclude with `failure`, so that word would tell too little.
pub fn has_ended_as(run: &CheckRun, expected: &str) -> bool {
    let title = match expected.split_once(": ") {
        Some(("fail", cause)) => format!("Failed: {cause}"),
        Some(("error", cause)) => format!("Error, not the author's fault: {cause}"),
        _ if expected == "failure" => panic!("name the verdict and its cause"),
        _ => return run.conclusion.as_deref() == Some(expected),
    };
    run.conclusion.as_deref() == Some("failure") && run.title.starts_with(&title)
}

pub struct Scene {
    pub gate: Gate,
    pub project: Project,
    pub repo: Repo,
    pub github: GitHub,
    markers: AtomicU32,
}

impl Scene {
    pub fn new(policy: &str, files: &[(&str, &str)]) -> Self {
        Self::of(Project::new(policy, files), &[])
    }

    pub fn of(project: Project, gate_env: &[(&str, &str)]) -> Self {
        Self::on(GitHub::start(), project, gate_env)
    }

    pub fn on(github: GitHub, project: Project, gate_env: &[(&str, &str)]) -> Self {
        let repo = github.create_repo("acme/widget");
        repo.push(&project.root(), "main", "main");
        repo.protect("main", "mergegate");
        repo.set_role("maintainer", "maintain");
        Self { gate: Gate::start(&github, gate_env), project, repo, github, markers: AtomicU32::new(0) }
    }

    /// Force-pushes one commit on top of `main` as `branch`. Returns the commit.
    pub fn push(&self, branch: &str, files: &[(&str, &str)]) -> String {
        self.project.branch(branch);
        self.project.commit(&format!("Change {branch}"), files);
        self.repo.push(&self.project.root(), "HEAD", branch)
    }

    /// Returns the pull request's number and head.
    pub fn open(&self, pull: NewPull, files: &[(&str, &str)]) -> (u64, String) {
        let head = self.push(&pull.head, files);
        (self.repo.open_pull(pull), head)
    }

    /// Pushes a commit straight to `main`.
    pub fn land(&self, files: &[(&str, &str)]) -> String {
        self.project.land(files);
        self.repo.push(&self.project.root(), "main", "main")
    }

    /// Runs a command of the admin API's client in the clone, with the admin token.
    pub fn admin(&self, arguments: &[&str]) -> Outcome {
        self.run_as_admin(&[arguments, &["--repository", &self.repo.full_name()]].concat())
    }

    /// `stop` or `resume`, of every repository.
    pub fn admin_of_all(&self, arguments: &[&str]) -> Outcome {
        self.run_as_admin(&[arguments, &["--all"]].concat())
    }

    fn run_as_admin(&self, arguments: &[&str]) -> Outcome {
        let mut command = self.project.command(arguments);
        command.env("MERGEGATE_URL", self.gate.url()).env("MERGEGATE_ADMIN_TOKEN", ADMIN_TOKEN);
        Outcome::of(command.env("MERGEGATE_BY", "lead"))
    }

    /// The gate's runs of the required check on `head`, oldest first.
    pub fn checks(&self, head: &str) -> Vec<CheckRun> {
        let runs = self.repo.check_runs(head).into_iter();
        runs.filter(|run| run.name == "mergegate" && run.app_id == self.github.app_id()).collect()
    }

    /// Waits until the newest check of that name on `head` [has ended as](has_ended_as) expected.
    #[track_caller]
    pub fn shows(&self, head: &str, name: &str, expected: &str) -> CheckRun {
        wait_for(&format!("`{name}` to be {expected}"), || {
            self.repo.latest_check(head, name).filter(|run| has_ended_as(run, expected))
        })
    }

    /// Waits until the `nth` run on `head`, counted from 1, has the status.
    #[track_caller]
    pub fn reaches(&self, head: &str, nth: usize, status: &str) -> CheckRun {
        wait_for(&format!("run {nth} of the check to be {status}"), || {
            let run = self.checks(head).into_iter().nth(nth - 1)?;
            assert!(run.status == status || run.status != "completed", "it ended first: {}", run.summary);
            Some(run).filter(|run| run.status == status)
        })
    }

    /// Waits for the `nth` run on `head` to end, and asserts [how](has_ended_as).
    #[track_caller]
    pub fn concludes(&self, head: &str, nth: usize, expected: &str) -> CheckRun {
        let run = self.reaches(head, nth, "completed");
        assert!(has_ended_as(&run, expected), "expected {expected}: {}\n{}", run.title, run.summary);
        run
    }

    /// Returns once the gate has acted on all that happened before, by giving it one more pull request.
    /// Its verdict is published a whole read after the one that found it.
    pub fn settle(&self) {
        let name = format!("marker-{}", self.markers.fetch_add(1, Ordering::Relaxed));
        let (number, head) = self.open(NewPull::new(&name), &[(&name, "")]);
        self.reaches(&head, 1, "completed");
        self.repo.close_pull(number);
    }
}

/// Every scene also shows that gate and emulator both kept to GitHub's API description.
impl Drop for Scene {
    fn drop(&mut self) {
        self.gate.kill();
        if !std::thread::panicking() {
            assert_eq!(self.github.violations(), Vec::<String>::new());
        }
    }
}
