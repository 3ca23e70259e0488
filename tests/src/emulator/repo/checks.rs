//! Check runs and commit statuses.

use serde_json::json;

use super::Repo;
use crate::emulator::auth::{APP_ID, FOREIGN_APP_ID};
use crate::emulator::model::{CheckRun, CommitStatus, next_id};
use crate::emulator::render;
use crate::emulator::state::MAINTAINER;

impl Repo {
    /// Every App's runs on this commit, oldest first.
    pub fn check_runs(&self, sha: &str) -> Vec<CheckRun> {
        self.read(|repo| repo.check_runs.iter().filter(|run| run.head_sha == sha).cloned().collect())
    }

    /// The App's own newest run of this name.
    pub fn latest_check(&self, sha: &str, name: &str) -> Option<CheckRun> {
        self.check_runs(sha).into_iter().rfind(|run| run.app_id == APP_ID && run.name == name)
    }

    /// As GitHub's retention does, with no webhook.
    pub fn delete_check_runs(&self, sha: &str) {
        self.change(|repo| repo.check_runs.retain(|run| run.head_sha != sha));
    }

    /// Presses "Re-run". As on GitHub, the run itself stays as it was.
    pub fn rerequest_check_run(&self, id: u64) {
        self.change(|repo| {
            let run = repo.check_runs.iter().find(|run| run.id == id).cloned();
            repo.emit_check_run(
                "rerequested",
                MAINTAINER,
                &run.unwrap_or_else(|| panic!("no check run {id}")),
            );
        });
    }

    /// Presses "Re-run all checks" on the App's suite.
    pub fn rerequest_check_suite(&self, sha: &str) {
        self.change(|repo| {
            repo.check_suite_ids.entry((APP_ID, sha.to_owned())).or_insert_with(next_id);
            let mut suite = render::check_suite(repo, APP_ID, sha);
            suite["status"] = json!("queued");
            suite["head_commit"] = json!({ "id": sha });
            repo.emit("check_suite", MAINTAINER, json!({ "action": "rerequested", "check_suite": suite }));
        });
    }

    /// Adds another App's completed run and returns its id.
    pub fn add_foreign_check(&self, sha: &str, name: &str, conclusion: &str) -> u64 {
        self.add_foreign_check_with_output(sha, name, conclusion, "", "")
    }

    pub fn add_foreign_check_with_output(
        &self,
        sha: &str,
        name: &str,
        conclusion: &str,
        title: &str,
        summary: &str,
    ) -> u64 {
        let mut run = CheckRun::new(FOREIGN_APP_ID, name, sha);
        (run.title, run.summary) = (title.to_owned(), summary.to_owned());
        run.conclude(conclusion);
        run.record_history();
        self.change(|repo| {
            repo.add_check_run(&run);
            repo.emit_check_run("completed", &format!("{}[bot]", render::app_slug(FOREIGN_APP_ID)), &run);
        });
        run.id
    }

    /// Sends no webhook: that takes the `statuses` permission, which the App lacks.
    pub fn add_commit_status(&self, sha: &str, context: &str, state: &str) {
        assert!(["success", "pending", "failure", "error"].contains(&state), "no commit status {state}");
        let status =
            CommitStatus { sha: sha.to_owned(), context: context.to_owned(), state: state.to_owned() };
        self.change(|repo| repo.statuses.push(status));
    }
}
