//! What GitHub asks of a branch, from its rulesets and its classic protection, with what could not be read.

use std::collections::BTreeMap;

use mergegate_core::json::{items, text};
use mergegate_gate::github::{GitHubError, Inspection, RepoRef};
use serde_json::Value;

use super::findings::Finding;

const ASK_AS_ADMIN: &str = "Set MERGEGATE_GITHUB_TOKEN to the token of someone who may edit the ruleset, or look at its bypass list yourself.";
const READ_CLASSIC: &str = "Set MERGEGATE_GITHUB_TOKEN to a repository admin's token, grant the App `administration: read`, or move the protection to a ruleset.";

#[derive(Default)]
pub struct Protection {
    /// GitHub's plan for this repository has no protection at all.
    pub needs_upgrade: bool,
    /// A merge has to satisfy all of them.
    pub sources: Vec<Source>,
    /// More checks may be required than `sources` shows.
    pub unread_checks: Option<Finding>,
    /// Anything else may be on that `sources` shows as off.
    pub unread_settings: Option<Finding>,
}

/// One ruleset, or the classic protection.
#[derive(Default)]
pub struct Source {
    pub name: String,
    pub checks: Vec<RequiredCheck>,
    /// Rules by which some other tool can block a merge.
    pub tool_rules: Vec<String>,
    pub up_to_date: bool,
    pub merge_queue: bool,
    pub approvals: u64,
    pub code_owner_review: bool,
    pub resolved_threads: bool,
    pub blocks_force_pushes: bool,
    pub bypassers: Vec<String>,
    pub unread_bypassers: Option<Finding>,
}

pub struct RequiredCheck {
    pub name: String,
    /// `None` if any source satisfies it.
    pub app_id: Option<u64>,
}

impl Protection {
    /// `None` if there is no such branch.
    pub async fn read(github: &Inspection, repo: &RepoRef, branch: &str) -> Option<Self> {
        let mut protection = Self::default();
        match github.branch(repo, branch).await.transpose()? {
            Ok(summary) if summary["protected"] == false || summary["protection"]["enabled"] == false => {}
            Ok(summary) => {
                protection.add_classic(&summary["protection"], github.classic_protection(repo, branch).await)
            }
            Err(error) => protection.lose_sight(error.into()),
        }
        let rules = github.rules(repo, branch).await.unwrap_or_else(|error| {
            match &error {
                GitHubError::Refused { status: 403, message, .. }
                    if message.starts_with("Upgrade to GitHub") =>
                {
                    protection.needs_upgrade = true;
                }
                _ => protection.lose_sight(error.into()),
            }
            Vec::new()
        });
        let mut rulesets: BTreeMap<u64, Source> = BTreeMap::new();
        for rule in &rules {
            rulesets.entry(rule["ruleset_id"].as_u64().unwrap_or_default()).or_default().add_rule(rule);
        }
        for (id, source) in rulesets {
            protection.sources.push(source.with_ruleset(id, github.ruleset(repo, id).await));
        }
        Some(protection)
    }

    fn lose_sight(&mut self, gap: Finding) {
        (self.unread_checks, self.unread_settings) = (Some(gap.clone()), Some(gap));
    }

    /// Anyone who can read the branch gets the `summary`, which has the checks and whom they bind.
    fn add_classic(&mut self, summary: &Value, full: Result<Value, GitHubError>) {
        let name = "classic protection".to_owned();
        let admins = |exempt: bool| Vec::from_iter(exempt.then(|| "repository admins".to_owned()));
        let source = match full {
            Ok(full) => {
                let (checks, reviews) =
                    (&full["required_status_checks"], &full["required_pull_request_reviews"]);
                Source {
                    name,
                    checks: required_checks(&checks["checks"], "app_id"),
                    up_to_date: checks["strict"] == true && items(&checks["checks"]).next().is_some(),
                    approvals: reviews["required_approving_review_count"].as_u64().unwrap_or_default(),
                    code_owner_review: reviews["require_code_owner_reviews"] == true,
                    resolved_threads: full["required_conversation_resolution"]["enabled"] == true,
                    blocks_force_pushes: full["allow_force_pushes"]["enabled"] != true,
                    bypassers: admins(full["enforce_admins"]["enabled"] != true),
                    ..Source::default()
                }
            }
            Err(error) => {
                let gap = refusal("classic protection cannot be read", error, READ_CLASSIC);
                let checks = &summary["required_status_checks"];
                let level = text(&checks["enforcement_level"]);
                let enforced = if level == "off" { &Value::Null } else { &checks["checks"] };
                let is_whole = level == "off" || checks["checks"].is_array();
                self.unread_checks = (!is_whole).then(|| gap.clone());
                self.unread_settings = Some(gap.clone());
                Source {
                    name,
                    checks: required_checks(enforced, "app_id"),
                    bypassers: admins(level == "non_admins"),
                    unread_bypassers: (!matches!(level, "non_admins" | "everyone")).then_some(gap),
                    ..Source::default()
                }
            }
        };
        self.sources.push(source);
    }
}

impl Source {
    fn add_rule(&mut self, rule: &Value) {
        let parameters = &rule["parameters"];
        match text(&rule["type"]) {
            "required_status_checks" => {
                self.checks.extend(required_checks(&parameters["required_status_checks"], "integration_id"));
                self.up_to_date |=
                    parameters["strict_required_status_checks_policy"] == true && !self.checks.is_empty();
            }
            "pull_request" => {
                self.approvals = parameters["required_approving_review_count"].as_u64().unwrap_or_default();
                self.code_owner_review = parameters["require_code_owner_review"] == true;
                self.resolved_threads = parameters["required_review_thread_resolution"] == true;
            }
            "merge_queue" => self.merge_queue = true,
            "non_fast_forward" => self.blocks_force_pushes = true,
            tool @ ("workflows" | "code_scanning" | "code_quality") => self.tool_rules.push(tool.to_owned()),
            _ => {}
        }
    }

    fn with_ruleset(mut self, id: u64, ruleset: Result<Value, GitHubError>) -> Self {
        let title = ruleset.as_ref().ok().and_then(|ruleset| ruleset["name"].as_str());
        self.name = title.map_or_else(|| format!("ruleset {id}"), |title| format!("the ruleset `{title}`"));
        let unread = format!("the bypass list of {} cannot be read", self.name);
        match ruleset {
            Ok(ruleset) if ruleset["bypass_actors"].is_array() => {
                self.bypassers = items(&ruleset["bypass_actors"]).map(actor).collect();
            }
            Ok(_) => {
                let why = format!("{unread}: GitHub shows it only to those who may edit it");
                self.unread_bypassers = Some(Finding::unread(why, ASK_AS_ADMIN));
            }
            Err(error) => self.unread_bypassers = Some(refusal(&unread, error, ASK_AS_ADMIN)),
        }
        self
    }
}

/// `fix` is for when GitHub refuses, and not for when it is down.
fn refusal(what: &str, error: GitHubError, fix: &str) -> Finding {
    match error {
        GitHubError::NoAccess(_) => Finding::unread(format!("{what} with the App's permissions"), fix),
        GitHubError::Refused { .. } => Finding::unread(format!("{what}: {error}"), fix),
        error => error.into(),
    }
}

/// "Any source" is written as null, as -1, or not at all.
fn required_checks(list: &Value, app_key: &str) -> Vec<RequiredCheck> {
    let check = |check: &Value| RequiredCheck {
        name: text(&check["context"]).to_owned(),
        app_id: check[app_key].as_u64(),
    };
    items(list).map(check).collect()
}

fn actor(actor: &Value) -> String {
    let id = &actor["actor_id"];
    match (text(&actor["actor_type"]), id.as_u64()) {
        ("OrganizationAdmin", _) => "organization admins".into(),
        ("DeployKey", _) => "deploy keys".into(),
        ("RepositoryRole", Some(5)) => "repository admins".into(),
        ("RepositoryRole", _) => format!("the repository role {id}"),
        ("Integration", _) => format!("App {id}"),
        (kind, _) => format!("{} {id}", kind.to_lowercase()),
    }
}
