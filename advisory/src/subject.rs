//! What to give advice on: plain values, and the two ways in which advice reaches a repository.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mergegate_core::CommitId;
use mergegate_core::text::diff::{FileDiff, NoText};
use mergegate_policy::Task;

#[derive(Clone)]
pub struct Subject {
    /// The commit that judges, rubrics and tasks come from.
    pub trusted: CommitId,
    pub head: CommitId,
    pub reader: Arc<dyn Reader>,
    pub tools: Arc<dyn Tools>,
}

pub type ReadError = Box<dyn std::error::Error + Send + Sync>;

/// Reads one change. Its calls block.
pub trait Reader: Send + Sync {
    /// `None` if the commit has nothing at `path`.
    fn file(&self, commit: CommitId, path: &str) -> Result<Option<Result<Vec<u8>, NoText>>, ReadError>;
    /// From the base to the head, with `context` unchanged lines around each hunk.
    fn diff(&self, context: u32) -> Result<Vec<FileDiff>, ReadError>;
    /// The claimed tasks, as the trusted tip has them.
    fn tasks(&self) -> Result<Vec<Task>, ReadError>;
    /// Empty if the head has not been checked.
    fn results(&self) -> Results;
}

/// What the check found, in words.
#[derive(Default)]
pub struct Results {
    pub oracles: Vec<OracleResult>,
    /// By the task's id.
    pub outcomes: BTreeMap<String, String>,
}

pub struct OracleResult {
    pub id: String,
    pub status: String,
    pub reason: String,
    pub failing_tests: Vec<String>,
}

/// Runs commands on the head's tree, in the sandbox.
#[async_trait]
pub trait Tools: Send + Sync {
    /// Dropping the future stops the command.
    async fn run(&self, command: &str, timeout: Duration) -> Result<ToolOutput, ToolError>;
}

/// Both texts have their secrets masked.
pub struct ToolOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Where the command saw the tree, for output with absolute paths.
    pub root: String,
}

pub enum ToolError {
    /// The cause is for the operator alone.
    NotRun(String),
    /// It passed a limit. The text completes "it …".
    Stopped(String),
}
