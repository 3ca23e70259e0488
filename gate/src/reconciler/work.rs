//! From a subject to a verdict: plan each of its pull requests, and run the plans.

use mergegate_oracles::{
    Executor, Observer, PrepareError, Prepared, Request, Status, Verdict, claims_of, evaluate, prepare,
};
use mergegate_policy::{Claim, Context, RepoConfig, HeldItem, POLICY_FILE, digest};
use tokio_util::sync::CancellationToken;

use super::fetcher::{Fetcher, off_thread};
use super::group::GroupWork;
use super::subject::{Claimant, Member, Subject};
use crate::decisions::may_approve;
use crate::store::{PullResult, Via};

/// The worst verdict of a check's pull requests, the request that it answers, and what to remember of each.
pub(super) struct Decided {
    pub(super) verdict: Verdict,
    pub(super) request: Option<Request>,
    pub(super) pull: Option<u64>,
    pub(super) results: Vec<PullResult>,
}

impl From<Verdict> for Decided {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, request: None, pull: None, results: Vec::new() }
    }
}

pub(super) enum Work {
    /// Nothing can be planned: the gate is stopped, or a commit cannot be had.
    Blocked(Box<Verdict>),
    Planned(Vec<Part>, Option<Box<GroupWork>>),
}

/// What is left to do for one pull request.
pub(super) struct Part {
    pub(super) pull: u64,
    pub(super) request: Request,
    pub(super) plan: Result<Prepared, Verdict>,
    /// The claimed tasks whose failure counts against them.
    pub(super) attempts: Vec<String>,
    pub(super) mode: Mode,
}

/// What the policy says of shadow mode.
pub(super) struct Mode {
    pub(super) target: String,
    pub(super) of_target: bool,
    /// A change that restores `enforce` gets the real check, so that shadow mode cannot lock a branch.
    pub(super) of_change: bool,
}

impl Work {
    pub(super) async fn plan(fetcher: &mut Fetcher<'_>, subject: &Subject) -> Self {
        let head = &subject.key.head;
        if let Some(stop) = &subject.stop {
            let reason = match stop.via {
                Via::Restore => stop.why.clone(),
                _ => format!(
                    "{} has stopped the gate: “{}”. Nothing passes until `mergegate resume`",
                    stop.who, stop.why
                ),
            };
            return Self::Blocked(Box::new(Verdict::hold(head, "stop", &reason, &[], None)));
        }
        let mut parts = Vec::new();
        for member in &subject.members {
            match Part::plan(fetcher, subject, member).await {
                Ok(part) => parts.push(part),
                Err(why) => return Self::Blocked(Box::new(Verdict::error(head, "facts", &why))),
            }
        }
        let Some(group) = &subject.group else { return Self::Planned(parts, None) };
        match GroupWork::plan(fetcher, subject, group).await {
            Ok(group) => Self::Planned(parts, Some(Box::new(group))),
            Err(why) => Self::Blocked(Box::new(Verdict::error(head, "facts", &why))),
        }
    }

    /// Those that are about the subject's own head.
    fn parts(&self) -> impl Iterator<Item = &Part> {
        let (parts, group) = if let Self::Planned(parts, group) = self {
            (&parts[..], group.as_ref())
        } else {
            (&[][..], None)
        };
        parts.iter().chain(group.map(|group| &group.own))
    }

    pub(super) fn modes(&self) -> impl Iterator<Item = &Mode> {
        self.parts().map(|part| &part.mode)
    }

    /// While this stays the same, a verdict stands.
    pub(super) fn basis(&self) -> String {
        match self {
            Self::Blocked(verdict) => digest(verdict.record()),
            Self::Planned(_, group) => {
                let parts = self.parts().chain(group.iter().flat_map(|group| &group.members));
                digest(&parts.map(Part::basis).collect::<Vec<_>>())
            }
        }
    }

    /// Dropping the future stops its jobs.
    pub(super) async fn run(self, executor: &dyn Executor, observer: Observer<'_>) -> Option<Decided> {
        let (parts, group) = match self {
            Self::Blocked(verdict) => return Some((*verdict).into()),
            Self::Planned(parts, group) => (parts, group),
        };
        let (mut all, mut results) = (Vec::new(), Vec::new());
        for part in parts {
            let mut decided = part.run(executor, observer).await;
            results.append(&mut decided.results);
            all.push(decided);
        }
        if let Some(group) = group {
            all.push(group.run(executor, observer).await);
        }
        // One pull request's `error` is never hidden by another's `fail`, or it would not be tried again.
        all.into_iter()
            .max_by_key(|decided| (decided.verdict.status() == Status::Error, decided.verdict.status()))
            .map(|worst| Decided { results, ..worst })
    }
}

impl Part {
    fn basis(&self) -> (u64, String, &[String]) {
        let of_plan = self
            .plan
            .as_ref()
            .map_or_else(|verdict| digest(verdict.record()), |plan| plan.basis().to_owned());
        (self.pull, of_plan, &self.attempts)
    }

    pub(super) async fn run(self, executor: &dyn Executor, observer: Observer<'_>) -> Decided {
        let Self { pull, request, plan, attempts, .. } = self;
        let verdict = match plan {
            Ok(prepared) => evaluate(&prepared, executor, &CancellationToken::new(), observer).await,
            Err(verdict) => verdict,
        };
        let record = verdict.record();
        let tasks = record
            .tasks
            .iter()
            .map(|task| (task.id.clone(), task.outcome, attempts.contains(&task.id)))
            .collect();
        // An error may hide items, and an approval must not bind to a part of them.
        let result = (verdict.status() != Status::Error).then(|| PullResult {
            pull,
            head: record.head.clone(),
            held: record.held.clone(),
            tasks,
        });
        Decided { verdict, request: Some(request), pull: Some(pull), results: result.into_iter().collect() }
    }

    /// Also records the decisions and claims that it finds.
    pub(super) async fn plan(
        fetcher: &mut Fetcher<'_>,
        subject: &Subject,
        member: &Member,
    ) -> Result<Self, String> {
        let (parts, repository_id) = (fetcher.parts, fetcher.repo.id);
        let trusted = fetcher.trusted_for(&subject.default_branch, &member.own.target).await?;
        let config = fetcher.config(trusted).await?;
        let policy = config.as_ref().map(|config| &config.policy);
        let hearing = &member.hearing;
        let ruling = hearing.rule(policy);
        parts
            .store
            .add_decisions(Some(repository_id), ruling.to_record, parts.clock.now())
            .await
            .map_err(|error| error.to_string())?;

        let mut request = request_for(fetcher, subject, &member.own).await?;
        request.earlier_claims = earlier_claims(fetcher, subject, member, config.as_deref()).await?;
        let failed_heads = match member.own.head == subject.key.head {
            true => subject.failed_heads.clone(),
            false => parts
                .store
                .failed_heads(repository_id, Some(member.own.head.clone()))
                .await
                .map_err(|error| error.to_string())?,
        };
        request.context = Context {
            author: Some(hearing.author.clone()),
            author_is_approver: may_approve(policy, &hearing.author, hearing.author_role),
            from_fork: member.from_fork,
            decisions: ruling.decisions,
            failed_claims: member.failed_claims.clone(),
            failed_heads,
            has_bundles: true,
            trusted_branch: trusted.name.clone(),
        };
        let (source, planned, branch) = (fetcher.source(), request.clone(), trusted.name.clone());
        let plan = off_thread(move || {
            prepare(&source, &planned).map_err(|error| blocked_by(error, &planned.head, &branch))
        })
        .await?
        .map_err(|verdict| *verdict);

        let task_of = |id: &str| config.as_ref()?.tasks.get(id)?.as_ref().ok();
        let claimed = || plan.iter().flat_map(|prepared| prepared.plan().claimed()).filter_map(task_of);
        // A draft may fail freely, but not against a sealed check, where every try gives something away.
        let attempts = claimed()
            .filter(|task| !member.draft || task.sealed.is_some())
            .map(|task| task.id.clone())
            .collect();
        let ids = claimed().map(|task| task.id.clone()).collect();
        parts
            .store
            .set_claims(repository_id, hearing.pull, request.head.clone(), member.draft, ids)
            .await
            .map_err(|error| error.to_string())?;
        let of_target = policy.is_some_and(|policy| policy.shadow);
        let of_change = of_target && !plan.as_ref().is_ok_and(Prepared::brings_enforce);
        let mode = Mode { target: member.own.target.name.clone(), of_target, of_change };
        Ok(Self { pull: hearing.pull, request, plan, attempts, mode })
    }
}

async fn request_for(
    fetcher: &mut Fetcher<'_>,
    subject: &Subject,
    pull: &Claimant,
) -> Result<Request, String> {
    let trusted = fetcher.trusted_for(&subject.default_branch, &pull.target).await?;
    let (trusted, target) = (fetcher.tip(trusted).await?, fetcher.tip(&pull.target).await?);
    Ok(Request {
        claims: pull.claims.clone()?,
        repository: Some(fetcher.repo.full_name.clone()),
        fresh: subject.reruns > 0,
        ..Request::new(&fetcher.head(pull).await?, &target, &trusted, Context::of_fork())
    })
}

async fn earlier_claims(
    fetcher: &mut Fetcher<'_>,
    subject: &Subject,
    member: &Member,
    config: Option<&RepoConfig>,
) -> Result<Vec<Claim>, String> {
    let are_counted =
        config.is_some_and(|config| config.policy.rules.iter().any(|rule| rule.max_open_tasks.is_some()));
    let mut claims = Vec::new();
    for pull in member.earlier.iter().filter(|_| are_counted) {
        let (request, source) = (request_for(fetcher, subject, pull).await?, fetcher.source());
        claims.extend(
            off_thread(move || claims_of(&source, &request)).await?.map_err(|error| error.to_string())?,
        );
    }
    Ok(claims)
}

pub(super) fn blocked_by(error: PrepareError, head: &str, trusted_branch: &str) -> Box<Verdict> {
    let hold = |trouble: String, details: &[String], remedy: Option<HeldItem>, advice: &str| {
        let advice = if remedy.is_some() {
            "an admin can approve this change, which brings a valid one"
        } else {
            advice
        };
        Verdict::hold(head, "policy", &format!("{trouble}; {advice}"), details, remedy.as_ref())
    };
    Box::new(match error {
        PrepareError::NoPolicy { remedy, .. } => hold(
            format!("`{trusted_branch}` has no `{POLICY_FILE}`"),
            &[],
            remedy,
            "write one with `mergegate init`, and open a pull request for it",
        ),
        PrepareError::InvalidPolicy { problems, remedy } => hold(
            format!("the policy on `{trusted_branch}` is not valid"),
            &[problems.to_string()],
            remedy,
            "open a pull request that mends it",
        ),
        PrepareError::Git(error) => Verdict::of_git_error(head, &error),
    })
}
