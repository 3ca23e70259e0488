//! What the App asks of GitHub. `setup` registers it, and `doctor` holds the App to it.

use serde_json::{Value, json};

pub struct Permission {
    pub name: &'static str,
    pub level: &'static str,
    pub purpose: &'static str,
}

pub const PERMISSIONS: [Permission; 6] = [
    Permission { name: "checks", level: "write", purpose: "the required check" },
    Permission { name: "contents", level: "read", purpose: "fetching commits" },
    Permission { name: "issues", level: "write", purpose: "hearing comments, and chasing overdue tasks" },
    Permission { name: "merge_queues", level: "read", purpose: "hearing of merge groups" },
    Permission { name: "metadata", level: "read", purpose: "repositories, and people's rights" },
    Permission { name: "pull_requests", level: "write", purpose: "reading them, and commenting" },
];

pub const READ_PROTECTION: Permission =
    Permission { name: "administration", level: "read", purpose: "reading classic branch protection" };

pub const EVENTS: [&str; 6] =
    ["issue_comment", "merge_group", "pull_request", "pull_request_review", "push", "repository"];

/// Re-run arrives unasked. Other bots' finished checks, which are shown as advice, do not.
pub const ADVICE_EVENT: &str = "check_run";

pub struct Manifest<'a> {
    pub name: String,
    /// With no trailing slash.
    pub public_url: &'a str,
    pub redirect_url: String,
    pub reads_protection: bool,
}

impl Manifest<'_> {
    pub fn permissions(&self) -> impl Iterator<Item = &'static Permission> {
        PERMISSIONS.iter().chain(self.reads_protection.then_some(&READ_PROTECTION))
    }

    pub fn to_json(&self) -> Value {
        json!({
            "name": self.name,
            "url": self.public_url,
            "public": false,
            "hook_attributes": { "url": webhook_url(self.public_url), "active": true },
            "redirect_url": self.redirect_url,
            "callback_urls": [format!("{}/sign-in/callback", self.public_url)],
            "default_permissions": self.permissions().map(|asked| (asked.name, asked.level)).collect::<Value>(),
            "default_events": EVENTS.into_iter().chain([ADVICE_EVENT]).collect::<Value>(),
        })
    }
}

pub fn webhook_url(public_url: &str) -> String {
    format!("{}/webhook", public_url.trim_end_matches('/'))
}

/// A head that is behind the branch could pass, and break it on landing.
/// A force-push could put the branch back on an older green commit, and so on its older policy.
pub fn ruleset(app_id: u64) -> Value {
    json!({
        "name": "mergegate",
        "target": "branch",
        "enforcement": "active",
        "bypass_actors": [],
        "conditions": { "ref_name": { "include": ["~DEFAULT_BRANCH"], "exclude": [] } },
        "rules": [
            {
                "type": "required_status_checks",
                "parameters": {
                    "required_status_checks": [{ "context": "mergegate", "integration_id": app_id }],
                    "strict_required_status_checks_policy": true,
                },
            },
            { "type": "non_fast_forward" },
            { "type": "deletion" },
        ],
    })
}
