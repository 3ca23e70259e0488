//! The App's registration and its one installation.

use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use super::auth::{APP_ID, APP_SLUG, CLIENT_ID, INSTALLATION_ID, Permissions, grants, permissions};
use super::render;
use super::state::{MAINTAINER, State};
use super::webhooks::Delivery;

/// The events that the emulator sends to subscribers, and the permission that each needs.
const EVENTS: [(&str, &str); 9] = [
    ("check_run", "checks"),
    ("check_suite", "checks"),
    ("issue_comment", "issues"),
    ("issues", "issues"),
    ("merge_group", "merge_queues"),
    ("pull_request", "pull_requests"),
    ("pull_request_review", "pull_requests"),
    ("push", "contents"),
    ("repository", "metadata"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Installation {
    Active,
    Suspended(Timestamp),
    Deleted,
}

pub struct App {
    pub name: String,
    pub owner: String,
    pub permissions: Permissions,
    /// What the installation has, while it has not accepted a change to `permissions`.
    pub accepted_permissions: Option<Permissions>,
    pub events: Vec<String>,
    pub webhook_url: Option<String>,
    pub webhook_secret: String,
    pub form_encoded: bool,
    pub client_secret: String,
    /// `None` accepts any, since a test's server has no fixed port.
    pub callback_urls: Option<Vec<String>>,
    pub installation: Installation,
}

pub fn random_secret() -> String {
    Uuid::new_v4().simple().to_string()
}

pub fn may_subscribe(permissions: &Permissions, event: &str) -> bool {
    EVENTS.iter().any(|(name, needed)| *name == event && grants(permissions, needed, "read"))
}

impl Default for App {
    fn default() -> Self {
        Self {
            name: APP_SLUG.to_owned(),
            owner: "app-owner".to_owned(),
            permissions: permissions([
                ("checks", "write"),
                ("contents", "read"),
                ("issues", "write"),
                ("merge_queues", "read"),
                ("pull_requests", "write"),
            ]),
            accepted_permissions: None,
            events: EVENTS.map(|(event, _)| event.to_owned()).into(),
            webhook_url: None,
            webhook_secret: random_secret(),
            form_encoded: false,
            client_secret: random_secret(),
            callback_urls: None,
            installation: Installation::Active,
        }
    }
}

impl App {
    pub fn installed_permissions(&self) -> &Permissions {
        self.accepted_permissions.as_ref().unwrap_or(&self.permissions)
    }

    pub fn hears(&self, event: &str) -> bool {
        if event.starts_with("installation") {
            return true;
        }
        let subscribed = self.events.iter().any(|name| name == event)
            || (event.starts_with("check_") && grants(&self.permissions, "checks", "write"));
        self.installation == Installation::Active
            && subscribed
            && may_subscribe(self.installed_permissions(), event)
    }

    pub fn render(&self, web_url: &str) -> Value {
        json!({
            "id": APP_ID,
            "slug": APP_SLUG,
            "client_id": CLIENT_ID,
            "name": self.name,
            "owner": render::user(&self.owner),
            "html_url": format!("{web_url}/apps/{APP_SLUG}"),
            "permissions": self.permissions,
            "events": self.events,
            "installations_count": u8::from(self.installation != Installation::Deleted),
        })
    }
}

impl State {
    pub fn repository_selection(&self) -> &'static str {
        if self.repos.iter().any(|repo| repo.uninstalled) { "selected" } else { "all" }
    }

    pub fn render_installation(&self) -> Value {
        let owner = self.repos.first().map_or("owner", |repo| &repo.owner);
        let mut account = render::user(owner);
        // The description wants an account to be a user and an enterprise at once.
        account["name"] = json!(owner);
        let suspended_at = match self.app.installation {
            Installation::Suspended(since) => Some(since.to_string()),
            _ => None,
        };
        json!({
            "id": INSTALLATION_ID,
            "app_id": APP_ID,
            "app_slug": APP_SLUG,
            "target_id": account["id"],
            "target_type": "User",
            "account": account,
            "repository_selection": self.repository_selection(),
            "permissions": self.app.installed_permissions(),
            "events": self.app.events,
            "suspended_by": suspended_at.as_ref().map(|_| render::user(MAINTAINER)),
            "suspended_at": suspended_at,
        })
    }

    pub fn installation_webhook(&self, event: &str, mut details: Value) -> Delivery {
        details["installation"] = self.render_installation();
        details["sender"] = render::user(MAINTAINER);
        Delivery::new(event, details)
    }
}
