//! How a gate knows its visitors: by the admin token, or by their sign-in with GitHub.

mod github;
mod sessions;

use std::time::Duration;

use mergegate_gate::is_same_token;

pub use self::github::{GitHubApp, GitHubUsers, Person, Right, SignInError, web_url_of};
pub use self::sessions::{LONGEST_SESSION, Session, Sessions, new_secret};

pub const SESSION_COOKIE: &str = "session";

pub struct Auth {
    pub admin_token: Option<String>,
    pub github: Option<GitHubUsers>,
    pub sessions: Sessions,
    pub trace_access: Right,
    pub recheck_access: Duration,
}

impl Auth {
    pub fn is_admin_token(&self, offered: &str) -> bool {
        self.admin_token.as_deref().is_some_and(|token| is_same_token(token, offered))
    }
}
