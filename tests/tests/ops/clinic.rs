//! An App and a repository on the emulator, and `mergegate doctor` pointed at them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use mergegate_tests::emulator::{GitHub, Repo};
use mergegate_tests::harness::{Outcome, Project, assert_has};
use serde_json::Value;

pub struct Clinic {
    pub github: GitHub,
    pub repo: Repo,
    pub project: Project,
}

pub struct Report(pub Vec<Value>);

pub fn policy(top: &str) -> String {
    format!("version = 1\n{top}\n[[oracle]]\nid = 'unit'\nrun = 'true'\n")
}

impl Clinic {
    pub fn new() -> Self {
        let (github, project) = (GitHub::start(), Project::empty());
        let clinic = Self { repo: github.create_repo("acme/widget"), github, project };
        clinic.push_policy("main", &policy(""));
        fs::write(clinic.key_file(), clinic.github.private_key_pem()).unwrap();
        clinic.set_key_mode(0o600);
        clinic
    }

    pub fn push_policy(&self, branch: &str, text: &str) {
        self.project.commit("Set the policy", &[(".mergegate/policy.toml", text)]);
        self.repo.push(&self.project.root(), "HEAD", branch);
    }

    pub fn key_file(&self) -> PathBuf {
        self.project.beside("key.pem")
    }

    pub fn set_key_mode(&self, mode: u32) {
        fs::set_permissions(self.key_file(), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.project.command(&["doctor"]);
        command.args(arguments).env("MERGEGATE_PRIVATE_KEY_FILE", self.key_file()).envs([
            ("MERGEGATE_APP_ID", self.github.app_id().to_string()),
            ("MERGEGATE_WEBHOOK_SECRET", self.github.webhook_secret()),
            ("MERGEGATE_GITHUB_API_URL", self.github.api_url()),
            ("MERGEGATE_MAX_DISK", "1MiB".into()),
        ]);
        command
    }

    #[track_caller]
    pub fn doctor(&self, arguments: &[&str]) -> Report {
        Report::of(self.command(arguments).arg("--json"))
    }
}

impl Drop for Clinic {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.github.violations(), Vec::<String>::new());
        }
    }
}

impl Report {
    /// Every report also shows that the exit code follows the worst finding, and that each has its fix.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let outcome = Outcome::of(command);
        assert_eq!(outcome.stderr, "");
        let findings = outcome.json()["findings"].as_array().unwrap().clone();
        let has = |state: &str| findings.iter().any(|finding| finding["state"] == state);
        outcome.exits(if has("problem") {
            1
        } else if has("unread") {
            4
        } else {
            0
        });
        for finding in &findings {
            assert_eq!(finding["fix"].is_null(), finding["state"] == "fine", "{finding}");
        }
        Self(findings)
    }

    pub fn about(&self, subject: &str) -> Self {
        let found = Self(self.0.iter().filter(|finding| finding["subject"] == subject).cloned().collect());
        assert!(!found.0.is_empty(), "nothing is about {subject}: {:#?}", self.0);
        found
    }

    /// All that is not fine, as `id=state`.
    pub fn troubles(&self) -> String {
        let troubles = self.0.iter().filter(|finding| finding["state"] != "fine");
        let words =
            troubles.map(|finding| format!("{}={}", finding["id"], finding["state"]).replace('"', ""));
        words.collect::<Vec<_>>().join(" ")
    }

    /// `part` is in the message or the fix.
    #[track_caller]
    pub fn finds(&self, id: &str, state: &str, part: &str) -> &Self {
        let found = self.0.iter().filter(|finding| finding["id"] == id && finding["state"] == state);
        let said: String =
            found.map(|finding| format!("{} {}", finding["message"], finding["fix"])).collect();
        assert!(!said.is_empty(), "no {id} is {state}: {:#?}", self.0);
        assert_has(&said, part);
        self
    }
}
