//! `.mergegate/tasks/<id>.toml`.

use std::time::Duration;

use serde::Serialize;

use crate::exam::TASKS_DIR;
use crate::policy::DEFAULT_TIMEOUT;
use crate::problem::{Problem, Problems};
use crate::reader::{ID_FORM, Table, Value, decode, is_id, read_document};

/// Work whose check is written before the work starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Task {
    pub id: String,
    pub title: String,
    pub verification_cmd: Option<String>,
    pub timeout: Duration,
    pub fails_on_base: bool,
    /// The issue whose closing keyword claims this task.
    pub issue: Option<u64>,
}

impl Task {
    pub fn file(id: &str) -> String {
        format!("{TASKS_DIR}/{id}.toml")
    }

    pub fn parse(id: &str, bytes: &[u8]) -> Result<Self, BrokenTask> {
        let file = Self::file(id);
        let mut issue = None;
        let task = read_document(&file, &decode(&file, bytes)?, |table| {
            issue = table.get("issue").and_then(|value| value.integer(1, u32::MAX.into()));
            read_task(table, id, issue)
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

fn read_task(table: &mut Table<'_>, id: &str, issue: Option<u64>) -> Option<Task> {
    table.refuse_unenforced(&["report", "scope", "kind", "due", "attempts", "sealed"]);
    let title = table.require("title", "title = \"Slugs keep accented letters\"").and_then(Value::text);
    Some(Task {
        id: id.to_owned(),
        verification_cmd: table.get("verification_cmd").and_then(Value::text),
        timeout: table.get("timeout").and_then(Value::timeout).unwrap_or(DEFAULT_TIMEOUT),
        fails_on_base: table.get("fails_on_base").and_then(Value::boolean).unwrap_or(true),
        issue,
        title: title?,
    })
}
