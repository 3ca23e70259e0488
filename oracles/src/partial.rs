//! Runs that answer sooner. What leaves something out gives a record, and never a verdict.

use mergegate_git::Source;
use mergegate_policy::plan_only;
use tokio_util::sync::CancellationToken;

use crate::decide::{decide, decide_partly};
use crate::executor::Executor;
use crate::expectations::shown;
use crate::prepare::{PrepareError, Prepared, prepare_with};
use crate::record::Record;
use crate::request::Request;
use crate::schedule::{Observer, Schedule};
use crate::verdict::{Files, Verdict};

/// A plan for a local run. It cannot be turned back into one that [`evaluate`](crate::evaluate) takes.
#[derive(Debug)]
pub struct Preview {
    prepared: Prepared,
    is_partial: bool,
    fails_fast: bool,
}

/// A record with its logs, to be shown and saved. It cannot be published.
#[derive(Debug)]
pub struct Finished {
    pub record: Record,
    pub(crate) files: Files,
}

#[derive(Debug, thiserror::Error)]
#[error("no oracle or task has the id `{id}`; the ids are: {}", known.join(", "))]
pub struct UnknownId {
    id: String,
    known: Vec<String>,
}

impl From<&Verdict> for Finished {
    fn from(verdict: &Verdict) -> Self {
        Self { record: verdict.record().clone(), files: verdict.files().clone() }
    }
}

impl From<Prepared> for Preview {
    fn from(prepared: Prepared) -> Self {
        Self { prepared, is_partial: false, fails_fast: false }
    }
}

impl Preview {
    /// Only these oracles and tasks, and what they need.
    pub fn of(
        source: &Source,
        request: &Request,
        ids: &[String],
    ) -> Result<Result<Self, UnknownId>, PrepareError> {
        let mut known = Vec::new();
        let prepared = prepare_with(source, request, None, |config, change| {
            known.extend(config.runnable_ids().into_iter().map(str::to_owned));
            plan_only(config, change, ids)
        })?;
        Ok(match ids.iter().find(|id| !known.contains(id)) {
            Some(id) => Err(UnknownId { id: id.clone(), known }),
            None => Ok(Self { is_partial: true, ..prepared.into() }),
        })
    }

    /// It stops at the first failure.
    pub fn failing_fast(mut self) -> Self {
        self.prepared.plan.run_touched_tests_first();
        Self { fails_fast: true, ..self }
    }

    pub fn jobs(&self) -> usize {
        self.prepared.plan.jobs.len()
    }

    pub fn request(&self) -> &Request {
        self.prepared.request()
    }

    /// Dropping the future stops every job.
    pub async fn run(&self, executor: &dyn Executor, observer: Observer<'_>) -> Finished {
        let (prepared, cancel) = (&self.prepared, &CancellationToken::new());
        let (evidence, failure) =
            Schedule { prepared, executor, cancel, observer }.run(self.fails_fast).await;
        if failure.is_none() && !self.is_partial {
            return (&shown(decide(&prepared.plan, &evidence), prepared).await).into();
        }
        let (record, files) = decide_partly(&prepared.plan, &evidence, failure);
        Finished { record, files }
    }
}
