//! Plants one fault by its id, for a person or an agent who wants to see it again. It gives no verdict.

use std::slice;

use futures::future::join_all;
use mergegate_core::{Fault, RepoPath};
use mergegate_git::{GitError, Source};
use mergegate_policy::{JobId, plan_every_job};
use mergegate_syntax::Code;
use regex::regex;
use tokio_util::sync::CancellationToken;

use crate::assemble::assemble;
use crate::decide::result_of;
use crate::evidence::Evidence;
use crate::executor::{Assignment, Executor};
use crate::prepare::{PrepareError, prepare_with};
use crate::record::ResultRecord;
use crate::request::Request;

#[derive(Debug, thiserror::Error)]
pub enum FaultError {
    #[error("`{0}` is no fault's id; expected one such as src/shop.py:12:1")]
    Id(String),
    #[error("`{0}` is in the `sources` of no oracle with tests")]
    NoOracle(RepoPath),
    #[error("there is no fault `{0}`; its file may have changed since it was planted")]
    Unknown(String),
    #[error(transparent)]
    Prepare(#[from] PrepareError),
}

impl From<GitError> for FaultError {
    fn from(error: GitError) -> Self {
        Self::Prepare(error.into())
    }
}

/// With the result of each oracle whose tests are about its file.
pub async fn try_fault(
    source: &Source,
    request: &Request,
    id: &str,
    executor: &dyn Executor,
) -> Result<(Fault, Vec<ResultRecord>), FaultError> {
    let parts = regex!(r"(?s)^(?:\./)?(.+):([0-9]{1,9}):([0-9]{1,9})$").captures(id);
    let (_, [path, line, number]) = parts.ok_or_else(|| FaultError::Id(id.to_owned()))?.extract();
    let plan = prepare_with(source, request, None, plan_every_job)?.plan;
    let probes = plan.probes.iter().filter(|probe| probe.oracle.is_about(path));
    let jobs = Vec::from_iter(probes.filter_map(|probe| plan.job(&JobId::Oracle(probe.oracle.id.clone()))));
    let tree = &jobs.first().ok_or_else(|| FaultError::NoOracle(path.into()))?.job.tree;
    let content = {
        let repo = source.open()?;
        assemble(&repo, tree)?.file(&repo, path.as_bytes())?
    };
    let code = content.and_then(|content| Code::parse(&path.into(), &content));
    let fault = code.and_then(|code| code.fault_at(line.parse().ok()?, number.parse().ok()?));
    let fault = fault.ok_or_else(|| FaultError::Unknown(id.to_owned()))?;

    let cancel = CancellationToken::new();
    let _stop_when_left = cancel.clone().drop_guard();
    let runs = jobs.into_iter().map(async |planned| {
        let job = planned.job.planting(slice::from_ref(&fault.splice), planned.job.longest_run(), 0);
        let evidence = executor.run(Assignment::new(job.clone(), source.clone(), cancel.clone())).await;
        result_of(&evidence.unwrap_or_else(|| Evidence::not_run(&job, "the run was lost")))
    });
    let results = join_all(runs).await;
    Ok((fault, results))
}
