//! Plans each pull request of a check. It reads the mirror, and writes nothing.

use std::sync::Arc;

use mergegate_core::{Cause, CommitId, RuleId};
use mergegate_git::Source;
use mergegate_oracles::{
    PrepareError, Prepared, Queued, Request, Verdict, claims_of, prepare, prepare_group,
};
use mergegate_policy::{Context, POLICY_FILE};

use super::error::{Fact, FactError};
use super::inputs::{Inputs, MemberInputs};
use super::subject::{Group, Subject};
use super::work::{GroupWork, Mode, Part, Work};
use crate::hearing::may_approve;
use crate::store::PullClaims;

pub(super) fn plan(source: &Source, subject: &Subject, inputs: &Inputs) -> Fact<Work> {
    let parts = inputs.members.iter().map(|member| plan_member(source, member)).collect::<Result<_, _>>()?;
    let group = subject.group.as_ref().map(|group| plan_group(source, group, &inputs.queued)).transpose()?;
    Ok(Work::planned(parts, group))
}

fn plan_member(source: &Source, inputs: &MemberInputs) -> Fact<Part> {
    let MemberInputs { member, config, trusted_branch, .. } = inputs;
    let (hearing, policy) = (&member.hearing, config.as_ref().map(|config| &config.policy));
    let ruling = hearing.rule(policy);

    let mut request = inputs.request.clone();
    for earlier in &inputs.earlier {
        request.earlier_claims.extend(claims_of(source, earlier)?);
    }
    request.context = Context {
        author: Some(hearing.author.clone()),
        author_is_approver: may_approve(policy, &hearing.author, hearing.author_role),
        from_fork: member.own.from_fork,
        decisions: ruling.decisions,
        failed_claims: member.failed_claims.clone(),
        failed_heads: member.failed_heads.clone(),
        has_bundles: true,
        trusted_branch: trusted_branch.clone(),
    };
    let plan = prepare(source, &request).map_err(|error| blocked_by(error, &request));

    let task_of = |id: &str| config.as_ref()?.tasks.get(id)?.as_ref().ok();
    let claimed = || plan.iter().flat_map(|prepared| prepared.plan().claimed()).filter_map(task_of);
    // A draft may fail freely, but not against a sealed check, where every try gives something away.
    let attempts =
        claimed().filter(|task| !member.draft || task.sealed.is_some()).map(|task| task.id.clone()).collect();
    let tasks = claimed().map(|task| task.id.clone()).collect();
    let of_target = policy.is_some_and(|policy| policy.shadow);
    let of_change = of_target && !plan.as_ref().is_ok_and(Prepared::brings_enforce);
    Ok(Part {
        pull: hearing.pull,
        claims: Some(PullClaims { pull: hearing.pull, head: request.head, draft: member.draft, tasks }),
        decisions: ruling.to_record,
        mode: Mode { target: member.own.target.name.clone(), of_target, of_change },
        request,
        plan,
        attempts,
    })
}

fn plan_group(source: &Source, group: &Group, queue: &[(CommitId, MemberInputs)]) -> Fact<GroupWork> {
    let members: Vec<Part> =
        queue.iter().map(|(_, member)| plan_member(source, member)).collect::<Result<_, _>>()?;
    let last = members.last().ok_or(FactError::EmptyGroup)?;
    let queued =
        queue.iter().zip(&members).map(|((entry, _), part)| Queued { entry: *entry, request: &part.request });
    let request = Request { head: group.own.head, ..last.request.clone() };
    let plan =
        prepare_group(source, &queued.collect::<Vec<_>>()).map_err(|error| blocked_by(error, &request));
    let own = Part {
        pull: group.own.number,
        request: plan.as_ref().map_or(request, |prepared| prepared.request().clone()),
        plan,
        attempts: Vec::new(),
        claims: None,
        decisions: Vec::new(),
        mode: Mode {
            target: group.own.target.name.clone(),
            of_target: last.mode.of_target,
            of_change: members.iter().all(|member| member.mode.of_change),
        },
    };
    Ok(GroupWork { members, own })
}

fn blocked_by(error: PrepareError, request: &Request) -> Arc<Verdict> {
    let branch = &request.context.trusted_branch;
    let (trouble, details, remedy, advice) = match error {
        PrepareError::NoPolicy { remedy, .. } => {
            let advice = "write one with `mergegate init`, and open a pull request for it";
            (format!("`{branch}` has no `{POLICY_FILE}`"), None, remedy, advice)
        }
        PrepareError::InvalidPolicy { problems, remedy } => {
            let advice = "open a pull request that mends it";
            (format!("the policy on `{branch}` is not valid"), Some(problems.to_string()), remedy, advice)
        }
        PrepareError::Git(error) => return Verdict::of_git_error(request.head, &error).into(),
    };
    let by_an_admin = "an admin can approve this change, which brings a valid one";
    let cause =
        Cause::NoValidPolicy(format!("{trouble}; {}", if remedy.is_some() { by_an_admin } else { advice }));
    Verdict::hold(request.head, RuleId::POLICY, &cause, details.as_slice(), remedy.as_deref()).into()
}
