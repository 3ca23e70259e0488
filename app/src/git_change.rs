//! Advice's way to a repository and to the sandbox. Nothing but plain values crosses it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mergegate_advisory::{OracleResult, ReadError, Reader, Results, Subject, ToolError, ToolOutput, Tools};
use mergegate_core::CommitId;
use mergegate_core::text::diff::{FileDiff, NoText};
use mergegate_git::{GitError, Source, diff_commits, read_file};
use mergegate_oracles::{Record, Request, Toolbox, base_of, claims_of, config_at};
use mergegate_policy::{Command, Task};

use crate::exit::Failure;

#[derive(Clone)]
pub struct GitChange {
    pub source: Source,
    pub request: Request,
    /// What the oracles found, if they have run.
    pub record: Option<Record>,
    /// The error says why no tool can be run.
    pub toolbox: Result<Toolbox, Failure>,
}

impl GitChange {
    pub fn into_subject(self) -> Subject {
        let (trusted, head, change) = (self.request.trusted, self.request.head, Arc::new(self));
        Subject { trusted, head, reader: change.clone(), tools: change }
    }
}

/// With the exit code that `check` gives for the same trouble with git.
pub fn failure(error: ReadError) -> Failure {
    error.downcast::<GitError>().map_or_else(Failure::error, |error| (*error).into())
}

impl Reader for GitChange {
    fn file(&self, commit: CommitId, path: &str) -> Result<Option<Result<Vec<u8>, NoText>>, ReadError> {
        Ok(read_file(&self.source, commit, path)?)
    }

    fn diff(&self, context: u32) -> Result<Vec<FileDiff>, ReadError> {
        let base = base_of(&self.source, self.request.head, self.request.target)?;
        Ok(diff_commits(&self.source, base, self.request.head, context)?)
    }

    fn tasks(&self) -> Result<Vec<Task>, ReadError> {
        let Ok(config) = config_at(&self.source, self.request.trusted) else { return Ok(Vec::new()) };
        let claims = claims_of(&self.source, &self.request)?;
        let ids: BTreeSet<&str> = claims.iter().flat_map(|claim| config.claimed_ids(claim)).collect();
        Ok(ids.into_iter().filter_map(|id| config.tasks.get(id)?.clone().ok()).collect())
    }

    fn results(&self) -> Results {
        let Some(record) = &self.record else { return Results::default() };
        // The reasons of other results can quote the author's claims, or describe a sealed run.
        let oracles = record.results.iter().filter(|result| result.rule.is_of_oracle());
        let oracles = oracles.map(|result| OracleResult {
            id: result.id.clone(),
            status: result.status.to_string(),
            reason: result.reason.clone(),
            failing_tests: result.failures.iter().map(|test| test.id.clone()).collect(),
        });
        let outcomes = record.tasks.iter().map(|task| (task.id.clone(), task.outcome.to_string()));
        Results { oracles: oracles.collect(), outcomes: outcomes.collect() }
    }
}

#[async_trait]
impl Tools for GitChange {
    async fn run(&self, command: &str, timeout: Duration) -> Result<ToolOutput, ToolError> {
        let toolbox = self.toolbox.as_ref().map_err(|why| ToolError::NotRun(why.to_string()))?;
        let ran = toolbox.run(&self.source, &self.request, &Command::new(command, timeout)).await;
        let ran = ran.map_err(|error| match error {
            mergegate_oracles::ToolError::CouldNotRun(cause) => ToolError::NotRun(cause),
            stopped => ToolError::Stopped(stopped.to_string()),
        })?;
        Ok(ToolOutput { exit_code: ran.exit_code, stdout: ran.stdout, stderr: ran.stderr, root: ran.root })
    }
}
