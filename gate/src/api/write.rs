//! Decisions made with the admin token. Each is stored before the answer, and takes effect with the next read.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use mergegate_core::CommitId;
use mergegate_policy::Account;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Body, Refusal, find_repository, full_commit};
use crate::decision::{Decision, DecisionKind, Via};
use crate::github::RepoRef;
use crate::hearing::check_waiver;
use crate::reconciler::{Cue, Reconciler};
use crate::store::RunFilter;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Order {
    repository: Option<String>,
    /// For a stop or resume of every repository. It is spelled out, so that a missing field cannot mean it.
    #[serde(default)]
    all: bool,
    head: Option<String>,
    oracle: Option<String>,
    by: String,
    why: String,
}

impl Order {
    fn decision(&self, kind: DecisionKind) -> Result<Decision, Refusal> {
        if self.by.trim().is_empty() || self.by.len() > 100 || self.why.trim().is_empty() {
            return Err(Refusal::bad("`by` must name a person, and `why` must give a reason"));
        }
        Ok(Decision::new(kind, Via::AdminToken, self.by.trim().trim_start_matches('@'), self.why.trim()))
    }

    async fn commit(&self, reconciler: &Reconciler) -> Result<(RepoRef, CommitId), Refusal> {
        let head = full_commit(self.head.as_deref().unwrap_or_default())?;
        Ok((find_repository(reconciler, self.repository.as_deref().unwrap_or_default()).await?, head))
    }
}

async fn record(
    reconciler: &Reconciler,
    repo: Option<RepoRef>,
    decisions: Vec<Decision>,
) -> Result<(), Refusal> {
    let parts = reconciler.parts();
    parts.store.add_decisions(repo.as_ref().map(|repo| repo.id), decisions, parts.clock.now()).await?;
    match repo {
        Some(repo) => reconciler.look_at(repo, Cue::Changed),
        None => reconciler.look_at_all(),
    }
    Ok(())
}

pub(super) async fn approve(State(reconciler): State<Reconciler>, order: Body<Order>) -> Answer {
    let Json(order) = order?;
    let (repo, head) = order.commit(&reconciler).await?;
    let mut held = reconciler.parts().store.held_on(repo.id, head).await?;
    if held.is_empty() {
        return Err(Refusal(StatusCode::CONFLICT, "the gate has no verdict on that commit yet".into()));
    }
    held.retain(|_, items| !items.is_empty());
    if held.is_empty() {
        return Err(Refusal(StatusCode::CONFLICT, "nothing is held on that commit".into()));
    }
    let mut approvals = Vec::new();
    for (pull, items) in &held {
        let items = items.iter().map(|item| item.key.clone()).collect();
        approvals.push(Decision {
            pull: Some(*pull),
            head: Some(head),
            items,
            ..order.decision(DecisionKind::Approval)?
        });
    }
    record(&reconciler, Some(repo), approvals).await?;
    let accepted = held.iter().flat_map(|(pull, items)| {
        items.iter().map(move |item| json!({ "pull": pull, "rule": item.rule, "what": item.what }))
    });
    Ok(Json(json!({ "accepted": accepted.collect::<Vec<Value>>() })))
}

pub(super) async fn waive(State(reconciler): State<Reconciler>, order: Body<Order>) -> Answer {
    let Json(order) = order?;
    let waiver = order.decision(DecisionKind::Waiver)?;
    let (repo, head) = order.commit(&reconciler).await?;
    let judged =
        RunFilter { repositories: Some(vec![repo.id]), head: Some(head), limit: 1, ..RunFilter::default() };
    let target = reconciler.parts().store.runs(judged).await?.pop().map(|run| run.about.target);
    let trusted = reconciler.trusted_config(&repo, target.as_deref()).await.map_err(Refusal::unavailable)?;
    let oracle = order.oracle.unwrap_or_default();
    check_waiver(
        trusted.as_ref().map(|trusted| &trusted.config.policy),
        &Account::named(&waiver.who),
        &oracle,
    )
    .map_err(|why| Refusal(StatusCode::FORBIDDEN, why.to_string()))?;
    if reconciler.parts().store.held_on(repo.id, head).await?.is_empty() {
        return Err(Refusal(StatusCode::CONFLICT, "the gate has no verdict on that commit yet".into()));
    }
    record(
        &reconciler,
        Some(repo),
        vec![Decision { head: Some(head), oracle: Some(oracle.clone()), ..waiver }],
    )
    .await?;
    Ok(Json(json!({ "waived": oracle })))
}

pub(super) async fn stop(State(reconciler): State<Reconciler>, order: Body<Order>) -> Answer {
    set_stop(&reconciler, &order?.0, DecisionKind::Stop).await
}

pub(super) async fn resume(State(reconciler): State<Reconciler>, order: Body<Order>) -> Answer {
    set_stop(&reconciler, &order?.0, DecisionKind::Resume).await
}

async fn set_stop(reconciler: &Reconciler, order: &Order, kind: DecisionKind) -> Answer {
    let decision = order.decision(kind)?;
    let repo = match (&order.repository, order.all) {
        (Some(name), false) => Some(find_repository(reconciler, name).await?),
        (None, true) => None,
        _ => return Err(Refusal::bad("give either `repository` or `all`")),
    };
    let store = &reconciler.parts().store;
    if kind == DecisionKind::Resume && store.stop_of(repo.as_ref().map(|repo| repo.id)).await?.is_none() {
        let why = "there is no such stop; a stop of all and a stop of one repository are each lifted by their own resume";
        return Err(Refusal(StatusCode::CONFLICT, why.into()));
    }
    record(reconciler, repo, vec![decision]).await?;
    Ok(Json(json!({ "stopped": kind == DecisionKind::Stop || store.stop_of(None).await?.is_some() })))
}
