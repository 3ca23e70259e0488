//! The emulator's state.

use std::collections::BTreeMap;
use std::sync::Weak;

use jiff::Timestamp;

use super::app::App;
use super::auth::{Holder, IssuedToken};
use super::faults::Fault;
use super::git::BareRepo;
use super::model::{Branch, CheckRun, Comment, CommitStatus, Issue, MergeGroup, Pull};
use super::quota::Quota;
use super::rules::Rules;
use super::rulesets::Ruleset;
use super::server::LoggedRequest;
use super::web::{Authorization, Registration};
use super::webhooks::{Attempt, Delivery};

pub const DEFAULT_BRANCH: &str = "main";
/// Who acts when the Rust API is not told.
pub const MAINTAINER: &str = "maintainer";
/// Each has the rights of those before it.
pub const ROLES: [&str; 6] = ["none", "read", "triage", "write", "maintain", "admin"];

#[derive(Default)]
pub struct State {
    pub app: App,
    pub repos: Vec<RepoState>,
    pub tokens: Vec<IssuedToken>,
    pub faults: Vec<Fault>,
    pub requests: Vec<LoggedRequest>,
    /// Each lives from the moment that a request to the API takes effect until it is in `requests`.
    pub unlogged: Vec<Weak<()>>,
    pub violations: Vec<String>,
    pub quota: Quota,
    pub browser_user: Option<String>,
    /// Sign-ins and manifests that wait for their code.
    pub authorizations: BTreeMap<String, Authorization>,
    pub registrations: BTreeMap<String, Registration>,
    pub attempts: Vec<Attempt>,
    pub held_webhooks: Option<Vec<Delivery>>,
}

impl State {
    /// The repository that has this name, or else the one that had it.
    pub fn find_repo(&mut self, owner: &str, name: &str) -> Option<&mut RepoState> {
        let is_current = |repo: &RepoState| repo.name.eq_ignore_ascii_case(name);
        (self.repos.iter_mut())
            .filter(|repo| repo.owner.eq_ignore_ascii_case(owner))
            .filter(|repo| {
                is_current(repo) || repo.former_names.iter().any(|old| old.eq_ignore_ascii_case(name))
            })
            .max_by_key(|repo| is_current(repo))
    }

    pub fn end_tokens(&mut self, of: impl Fn(&Holder) -> bool) {
        for token in self.tokens.iter_mut().filter(|token| of(&token.holder)) {
            token.expires_at = Timestamp::now();
        }
    }
}

#[derive(Default)]
pub struct RepoState {
    pub id: u64,
    pub fork_id: u64,
    pub owner: String,
    pub name: String,
    pub former_names: Vec<String>,
    pub public: bool,
    pub uninstalled: bool,
    pub on_free_plan: bool,
    pub default_branch: String,
    pub server_url: String,
    pub api_url: String,
    pub git: BareRepo,
    pub git_unavailable: bool,
    pub moves_approvals: bool,
    pub branches: BTreeMap<Branch, String>,
    /// While lagging, the pushes that were announced but do not show yet.
    pub hidden_pushes: Option<Vec<(Branch, String)>>,
    pub pulls: Vec<Pull>,
    pub issues: Vec<Issue>,
    pub comments: Vec<Comment>,
    pub check_runs: Vec<CheckRun>,
    pub check_suite_ids: BTreeMap<(u64, String), u64>,
    pub statuses: Vec<CommitStatus>,
    /// Classic protection, by branch.
    pub protection: BTreeMap<String, Rules>,
    pub rulesets: Vec<Ruleset>,
    pub merge_queue: Vec<MergeGroup>,
    pub roles: BTreeMap<String, String>,
    /// Webhooks to send once the lock is released.
    pub outbox: Vec<Delivery>,
}

impl RepoState {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    /// Issues and pull requests share one sequence.
    pub fn next_number(&self) -> u64 {
        (self.pulls.len() + self.issues.len() + 1) as u64
    }

    pub fn find_pull(&self, number: u64) -> Option<&Pull> {
        self.pulls.iter().find(|pull| pull.issue.number == number)
    }

    pub fn pull(&self, number: u64) -> &Pull {
        self.find_pull(number).unwrap_or_else(|| panic!("no pull request {number}"))
    }

    pub fn pull_mut(&mut self, number: u64) -> &mut Pull {
        let found = self.pulls.iter_mut().find(|pull| pull.issue.number == number);
        found.unwrap_or_else(|| panic!("no pull request {number}"))
    }

    /// A plain issue, or the issue side of a pull request.
    pub fn find_issue(&self, number: u64) -> Option<&Issue> {
        let of_pulls = self.pulls.iter().map(|pull| &pull.issue);
        self.issues.iter().chain(of_pulls).find(|issue| issue.number == number)
    }

    pub fn role(&self, login: &str) -> &str {
        self.roles.get(&login.to_lowercase()).map_or("none", String::as_str)
    }

    pub fn has_role(&self, login: &str, least: &str) -> bool {
        let rank = |role| ROLES.iter().position(|known| *known == role);
        rank(self.role(login)) >= rank(least)
    }

    pub fn open_numbers(&self, wanted: impl Fn(&Pull) -> bool) -> Vec<u64> {
        self.pulls
            .iter()
            .filter(|pull| pull.issue.open && wanted(pull))
            .map(|pull| pull.issue.number)
            .collect()
    }

    /// Does what GitHub does by itself after a change, and hands over the webhooks to send.
    pub fn settle(&mut self) -> Vec<Delivery> {
        self.advance_queue();
        let outbox = std::mem::take(&mut self.outbox);
        if self.uninstalled { Vec::new() } else { outbox }
    }

    pub fn tip(&self, branch: &Branch) -> String {
        self.branches.get(branch).unwrap_or_else(|| panic!("no branch {}", branch.name)).clone()
    }
}
