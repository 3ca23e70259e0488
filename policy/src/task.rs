//! `.mergegate/tasks/<id>.toml`.

use std::time::Duration;

use jiff::civil::Date;
use mergegate_core::Digest;
use mergegate_core::shell::Shell;
use serde::Serialize;

use crate::changes_tests::{ChangedTest, read_changes_tests};
use crate::environment::DEFAULT_ENVIRONMENT;
use crate::job::Command;
use crate::oracle::{DEFAULT_TIMEOUT, read_needs, refuse_ambiguous_outputs};
use crate::patterns::Patterns;
use crate::policy::Policy;
use crate::problem::{Problem, Problems};
use crate::reader::{ID_FORM, Table, Value, decode, is_id, read_document};
use crate::report::Report;

pub const TASKS_DIR: &str = ".mergegate/tasks";

/// Each failing head tells its author a little about the check.
const DEFAULT_ATTEMPTS: u32 = 5;

/// Work whose check is written before the work starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Task {
    pub id: String,
    pub title: String,
    /// What is wanted, for whoever does the work.
    pub description: Option<String>,
    pub verification_cmd: Option<String>,
    pub timeout: Duration,
    pub fails_on_base: bool,
    pub changes_tests: Vec<ChangedTest>,
    /// The issue whose closing keyword claims this task.
    pub issue: Option<u64>,
    pub report: Option<Report>,
    pub scope: Option<Patterns>,
    /// Picks the judges' rubric.
    pub kind: Option<String>,
    pub due: Option<Date>,
    /// After this many failing heads, a person is needed.
    pub attempts: u32,
    /// The digest of a bundle that only the gate holds, as `sha256:…`.
    pub sealed: Option<String>,
    pub environment: String,
    pub services: Vec<String>,
    pub dir: Option<String>,
    pub shell: Shell,
    /// The ids of the oracles that must pass first, and whose outputs it gets.
    pub needs: Vec<String>,
}

impl Task {
    pub(crate) fn command(&self, policy: &Policy) -> Option<Command> {
        let command = Command {
            report: self.report.clone(),
            sealed: self.sealed.clone(),
            dir: self.dir.clone(),
            shell: self.shell,
            ..Command::new(self.verification_cmd.as_ref()?, self.timeout)
        };
        Some(policy.surroundings.equip(command, &self.environment, &self.services))
    }

    pub fn file(id: &str) -> String {
        format!("{TASKS_DIR}/{id}.toml")
    }

    /// By itself, with no look at whether the environment, services and oracles that it names exist.
    pub fn parse(id: &str, bytes: &[u8]) -> Result<Self, BrokenTask> {
        Self::parse_under(None, id, bytes)
    }

    pub fn parse_under(policy: Option<&Policy>, id: &str, bytes: &[u8]) -> Result<Self, BrokenTask> {
        let file = Self::file(id);
        let mut issue = None;
        let task = read_document(&file, &decode(&file, bytes)?, |table| {
            issue = table.get("issue").and_then(|value| value.integer(1, u32::MAX.into()));
            read_task(table, id, issue, policy)
        });
        let misnamed =
            || Problem::of_file(&file, format!("the file's name is the task's id: expected {ID_FORM}"));
        let task = task.and_then(|task| if is_id(id) { Ok(task) } else { Err(misnamed().into()) });
        task.map_err(|problems| BrokenTask { problems, issue })
    }
}

/// A task file with mistakes in it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{problems}")]
pub struct BrokenTask {
    pub problems: Problems,
    /// Kept where it can be read, so that closing the issue is still a claim, and fails.
    pub issue: Option<u64>,
}

impl From<Problem> for BrokenTask {
    fn from(problem: Problem) -> Self {
        Self { problems: problem.into(), issue: None }
    }
}

fn read_task(table: &mut Table<'_>, id: &str, issue: Option<u64>, policy: Option<&Policy>) -> Option<Task> {
    let mut about_the_command = |key| {
        let value = table.get(key)?;
        if table.has("verification_cmd") {
            Some(value)
        } else {
            value.reject(format!("`{key}` needs a `verification_cmd`"))
        }
    };
    let report = about_the_command("report").and_then(Value::test_report);
    let sealed = about_the_command("sealed").and_then(read_digest);
    let [environment, services, dir, shell, needs, changes_tests] =
        ["environment", "services", "dir", "shell", "needs", "changes_tests"].map(about_the_command);
    let fails_on_base = table.get("fails_on_base").and_then(Value::boolean).unwrap_or(true);
    if let Some(value) = changes_tests.filter(|_| !fails_on_base) {
        value.report("`changes_tests` counts only if the command fails on the base; remove `fails_on_base`");
    }
    let environment = environment
        .and_then(|value| {
            policy.map_or_else(|| value.id(), |policy| policy.surroundings.read_environment(value))
        })
        .unwrap_or(DEFAULT_ENVIRONMENT.into());
    let services = services.map(|value| match policy {
        Some(policy) => policy.surroundings.read_services(value),
        None => value.distinct("[\"db\"]", Value::id),
    });
    let needs = needs.map(|value| {
        let Some(policy) = policy else { return value.distinct("[\"build\"]", Value::text) };
        let needs = read_needs(value, &environment, &policy.oracles);
        refuse_ambiguous_outputs(value, &needs, &policy.oracles);
        needs
    });
    let title = table.require("title", "title = \"Slugs keep accented letters\"").and_then(Value::text);
    Some(Task {
        id: id.to_owned(),
        description: table.get("description").and_then(Value::text),
        verification_cmd: table.get("verification_cmd").and_then(Value::command),
        timeout: table.get("timeout").and_then(Value::timeout).unwrap_or(DEFAULT_TIMEOUT),
        fails_on_base,
        changes_tests: changes_tests.map(read_changes_tests).unwrap_or_default(),
        issue,
        report,
        scope: table.get("scope").and_then(Value::selecting_patterns),
        kind: table.get("kind").and_then(Value::id),
        due: table.get("due").and_then(Value::date),
        attempts: table.get("attempts").and_then(|value| value.count(1, 10_000)).unwrap_or(DEFAULT_ATTEMPTS),
        sealed,
        environment,
        services: services.unwrap_or_default(),
        dir: dir.and_then(Value::dir),
        shell: shell.and_then(Value::shell).unwrap_or_default(),
        needs: needs.unwrap_or_default(),
        title: title?,
    })
}

fn read_digest(value: Value<'_>) -> Option<String> {
    let digest = value.string()?.to_ascii_lowercase();
    let is_digest = digest.strip_prefix("sha256:").is_some_and(|digits| digits.parse::<Digest>().is_ok());
    if is_digest { Some(digest) } else { value.expected("the digest that `mergegate seal` writes") }
}
