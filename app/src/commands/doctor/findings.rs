//! What doctor found, for a terminal and for scripts.

use std::fmt::{self, Display};
use std::process::ExitCode;

use console::{Style, style};
use mergegate_core::words::count;
use mergegate_core::{Status, one_line};
use mergegate_gate::github::GitHubError;
use serde::Serialize;
use serde_json::{Value, json};

use crate::exit;

pub const CHECK_NETWORK: &str = "Check `github_api_url` and this machine's network, and try again.";

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Fine,
    Warning,
    Unread,
    Problem,
}

/// Only a fine one can be made without a fix.
#[derive(Clone, Serialize)]
pub struct Finding {
    state: State,
    message: String,
    fix: Option<String>,
}

impl Finding {
    pub fn fine(message: impl Display) -> Self {
        Self { state: State::Fine, message: message.to_string(), fix: None }
    }

    /// It works, but deserves a look.
    pub fn warning(message: impl Display, fix: impl Display) -> Self {
        Self { state: State::Warning, ..Self::problem(message, fix) }
    }

    /// It may be fine, and it may be a problem.
    pub fn unread(message: impl Display, fix: impl Display) -> Self {
        Self { state: State::Unread, ..Self::problem(message, fix) }
    }

    pub fn problem(message: impl Display, fix: impl Display) -> Self {
        Self { state: State::Problem, message: message.to_string(), fix: Some(fix.to_string()) }
    }
}

impl From<GitHubError> for Finding {
    fn from(error: GitHubError) -> Self {
        let fix = match error {
            GitHubError::Unavailable(_) => CHECK_NETWORK,
            GitHubError::RateLimited(_) => "Try again after that.",
            _ => "Put the App's `permissions` and `installations` right, and try again.",
        };
        Self::unread(error, fix)
    }
}

/// Findings, each with the id of the check that made it.
pub type Checks = Vec<(&'static str, Finding)>;

#[derive(Serialize)]
struct Row {
    id: &'static str,
    subject: String,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Default)]
pub struct Findings(Vec<Row>);

impl Findings {
    pub fn add(&mut self, subject: &str, checks: impl IntoIterator<Item = (&'static str, Finding)>) {
        let row = |(id, finding)| Row { id, subject: subject.to_owned(), finding };
        self.0.extend(checks.into_iter().map(row));
    }

    fn worst(&self) -> State {
        self.0.iter().map(|row| row.finding.state).max().unwrap_or(State::Unread)
    }

    pub fn exit_code(&self) -> ExitCode {
        exit::code_of(match self.worst() {
            State::Fine | State::Warning => Status::Pass,
            State::Unread => Status::Error,
            State::Problem => Status::Fail,
        })
    }

    pub fn to_json(&self) -> Value {
        json!({ "schema": 1, "state": self.worst(), "findings": self.0 })
    }
}

impl Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.0.iter().map(|row| row.id.len()).max().unwrap_or_default();
        for group in self.0.chunk_by(|one, next| one.subject == next.subject) {
            writeln!(f, "{}", style(one_line(&group[0].subject)).bold())?;
            for Row { id, finding: Finding { state, message, fix }, .. } in group {
                let (word, colour) = match state {
                    State::Fine => ("✓ fine   ", Style::new().green()),
                    State::Warning => ("! warning", Style::new().yellow()),
                    State::Unread => ("? unread ", Style::new().magenta()),
                    State::Problem => ("✗ problem", Style::new().red()),
                };
                writeln!(f, "  {}  {id:width$}  {}", colour.apply_to(word), one_line(message))?;
                if let Some(fix) = fix {
                    writeln!(f, "{}{} {}", " ".repeat(width + 15), style("fix:").cyan(), one_line(fix))?;
                }
            }
            writeln!(f)?;
        }
        let number = |state| self.0.iter().filter(|row| row.finding.state == state).count();
        let (problems, warnings) =
            (count(number(State::Problem), "problem"), count(number(State::Warning), "warning"));
        write!(f, "{problems}, {} unread, {warnings}, {} fine.", number(State::Unread), number(State::Fine))
    }
}

/// Every name, in backticks.
pub fn all_of(names: impl IntoIterator<Item = impl Display>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
