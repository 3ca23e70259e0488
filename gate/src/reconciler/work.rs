//! The plans of one check, and the verdict that running them gives.

use std::sync::Arc;

use jiff::Timestamp;
use mergegate_core::{Cause, CommitId, Digest, RuleId, Status};
use mergegate_oracles::{Executor, Observer, Prepared, Request, TaskRecord, Verdict, evaluate};
use tokio_util::sync::CancellationToken;

use super::error::{FactError, Result};
use crate::decision::{Decision, Via};
use crate::store::{PullClaims, PullResult, Store};

pub(super) struct Work {
    /// While this stays the same, a verdict stands.
    pub(super) basis: Digest,
    /// Whether an `error` is worth another try at once.
    pub(super) can_retry: bool,
    /// The trace that the head's message names.
    pub(super) traceparent: Option<String>,
    /// Given where nothing could be planned.
    blocked: Option<Arc<Verdict>>,
    parts: Vec<Part>,
    group: Option<GroupWork>,
}

/// What is left to do for one pull request.
pub(super) struct Part {
    pub(super) pull: u64,
    pub(super) request: Request,
    pub(super) plan: Result<Prepared, Arc<Verdict>>,
    /// The claimed tasks whose failure counts against them.
    pub(super) attempts: Vec<String>,
    pub(super) mode: Mode,
    /// `None` for a merge group's own tree.
    pub(super) claims: Option<PullClaims>,
    /// Approvals, waivers and refusals that are not on record yet.
    pub(super) decisions: Vec<Decision>,
}

/// A merge group passes if each member does on its own head, and then the group's own tree does.
pub(super) struct GroupWork {
    /// In the queue's order.
    pub(super) members: Vec<Part>,
    pub(super) own: Part,
}

/// What the policy says of shadow mode.
pub(super) struct Mode {
    pub(super) target: String,
    pub(super) of_target: bool,
    /// A change that restores `enforce` gets the real check, so that shadow mode cannot lock a branch.
    pub(super) of_change: bool,
}

/// The worst verdict of a check's pull requests, the request that it answers, and what to remember of each.
pub(super) struct Decided {
    pub(super) verdict: Arc<Verdict>,
    pub(super) request: Option<Request>,
    pub(super) pull: Option<u64>,
    pub(super) results: Vec<PullResult>,
    /// Given where the verdict has no proof yet, and one can be made.
    pub(super) to_prove: Option<Prepared>,
}

impl Decided {
    fn by(verdict: Arc<Verdict>) -> Self {
        Self { verdict, request: None, pull: None, results: Vec::new(), to_prove: None }
    }

    pub(super) fn lost(head: CommitId) -> Self {
        Self::by(Verdict::error(head, RuleId::GATE, "the run ended without a verdict").into())
    }

    pub(super) fn is_error(&self) -> bool {
        self.verdict.status() == Status::Error
    }
}

impl Work {
    pub(super) fn planned(parts: Vec<Part>, group: Option<GroupWork>) -> Self {
        let of_group = group.iter().flat_map(|group| [&group.own].into_iter().chain(&group.members));
        let basis = Digest::of(&parts.iter().chain(of_group).map(Part::basis).collect::<Vec<_>>());
        Self { basis, can_retry: true, traceparent: None, blocked: None, parts, group }
    }

    pub(super) fn stopped(head: CommitId, stop: &Decision) -> Self {
        let Decision { via, who, why, .. } = stop;
        let why = match via {
            Via::Restore => why.clone(),
            _ => format!("{who} has stopped the gate: “{why}”. Nothing passes until `mergegate resume`"),
        };
        Self::blocked(Verdict::hold(head, RuleId::STOP, &Cause::Stopped(why), &[], None))
    }

    pub(super) fn failed(head: CommitId, error: &FactError) -> Self {
        Self { can_retry: error.can_retry(), ..Self::blocked(Verdict::error(head, RuleId::FACTS, error)) }
    }

    fn blocked(verdict: Verdict) -> Self {
        let basis = Digest::of(verdict.record());
        Self { basis, blocked: Some(verdict.into()), ..Self::planned(Vec::new(), None) }
    }

    /// Of the parts that are about the check's own head.
    pub(super) fn modes(&self) -> impl Iterator<Item = &Mode> {
        self.parts.iter().chain(self.group.iter().map(|group| &group.own)).map(|part| &part.mode)
    }

    pub(super) fn claimed(&self) -> Vec<String> {
        self.parts.iter().flat_map(|part| &part.claims).flat_map(|claims| claims.tasks.clone()).collect()
    }

    /// The version of the policy that a merge group is judged by.
    pub(super) fn group_policy(&self) -> Option<&str> {
        Some(&self.group.as_ref()?.own.plan.as_ref().ok()?.plan().policy_version)
    }

    /// Stores the decisions and claims that planning found. Returns whether there was a decision.
    pub(super) async fn record(&self, store: &Store, repository: u64, now: Timestamp) -> Result<bool> {
        let mut has_decisions = false;
        for part in self.parts.iter().chain(self.group.iter().flat_map(|group| &group.members)) {
            if !part.decisions.is_empty() {
                store.add_decisions(Some(repository), part.decisions.clone(), now).await?;
                has_decisions = true;
            }
            if let Some(claims) = &part.claims {
                store.set_claims(repository, claims.clone()).await?;
            }
        }
        Ok(has_decisions)
    }

    /// Dropping the future stops its jobs.
    pub(super) async fn run(&self, executor: &dyn Executor, observer: Observer<'_>) -> Option<Decided> {
        let mut all = Vec::from_iter(self.blocked.clone().map(Decided::by));
        for part in &self.parts {
            all.push(part.run(executor, observer).await);
        }
        if let Some(group) = &self.group {
            all.push(group.run(executor, observer).await);
        }
        let results = all.iter_mut().flat_map(|decided| decided.results.drain(..)).collect();
        // One pull request's `error` is never hidden by another's `fail`, or it would not be tried again.
        let worst = all.into_iter().max_by_key(|decided| (decided.is_error(), decided.verdict.status()))?;
        Some(Decided { results, ..worst })
    }
}

impl Part {
    fn basis(&self) -> (u64, Digest, &[String]) {
        let of_plan = self.plan.as_ref().map_or_else(|verdict| Digest::of(verdict.record()), Prepared::basis);
        (self.pull, of_plan, &self.attempts)
    }

    async fn run(&self, executor: &dyn Executor, observer: Observer<'_>) -> Decided {
        let verdict = match &self.plan {
            Ok(prepared) => evaluate(prepared, executor, &CancellationToken::new(), observer).await.into(),
            Err(verdict) => Arc::clone(verdict),
        };
        let record = verdict.record();
        let task = |task: &TaskRecord| (task.id.clone(), task.outcome, self.attempts.contains(&task.id));
        let (held, tasks) = (record.held.clone(), record.tasks.iter().map(task).collect());
        let result = PullResult { pull: self.pull, head: record.head, held, tasks };
        // An error may hide items, and an approval must not bind to a part of them.
        let results = if verdict.status() == Status::Error { Vec::new() } else { vec![result] };
        let lacks_proof = matches!(record.verdict, Status::Pass | Status::Hold) && record.proofs.is_empty();
        let to_prove =
            self.plan.as_ref().ok().filter(|it| lacks_proof && it.plan().changes_tested_source()).cloned();
        Decided { verdict, request: Some(self.request.clone()), pull: Some(self.pull), results, to_prove }
    }
}

impl GroupWork {
    async fn run(&self, executor: &dyn Executor, observer: Observer<'_>) -> Decided {
        for member in &self.members {
            let Decided { verdict, request, .. } = member.run(executor, observer).await;
            if verdict.status().blocks() {
                let verdict = verdict.blocking_group(self.own.request.head, member.pull).into();
                return Decided { request, pull: Some(self.own.pull), ..Decided::by(verdict) };
            }
        }
        // What counts for a pull request is what its own head got.
        Decided { results: Vec::new(), ..self.own.run(executor, observer).await }
    }
}
