//! The routes that change nothing.

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use mergegate_oracles::SavedRun;
use mergegate_policy::Policy;
use serde_json::{Value, json};

use super::{Answer, Asked, Refusal, find_repository, full_commit};
use crate::gate::Gate;
use crate::reconciler::Reconciler;
use crate::store::RunFilter;

const RUNS_AT_ONCE: u32 = 100;
const ENTRIES_AT_ONCE: u32 = 1000;

pub(super) async fn runs(State(reconciler): State<Reconciler>, filter: Asked) -> Answer {
    let head = filter?.head.as_deref().map(full_commit).transpose()?;
    let runs = Gate(reconciler).runs(RunFilter { head, limit: RUNS_AT_ONCE, ..RunFilter::default() }).await?;
    let shown = |SavedRun { id, finished_at, record, about }| {
        let mut run = json!(record);
        let beside = [
            ("folder", json!(format!("runs/{id}"))),
            ("id", json!(id)),
            ("repository", json!(about.repository)),
            ("check", json!(about.check)),
            ("pull", json!(about.pull)),
            ("finished_at", json!(finished_at)),
        ];
        beside.into_iter().for_each(|(name, value)| run[name] = value);
        run
    };
    Ok(Json(json!({ "runs": runs.into_iter().map(shown).collect::<Vec<Value>>() })))
}

pub(super) async fn tasks(State(reconciler): State<Reconciler>, filter: Asked) -> Answer {
    let repo = find_repository(&reconciler, &filter?.repository).await?;
    Ok(Json(json!({ "tasks": Gate(reconciler).tasks(&repo).await? })))
}

pub(super) async fn decisions(State(reconciler): State<Reconciler>, filter: Asked) -> Answer {
    let repo = find_repository(&reconciler, &filter?.repository).await?;
    Ok(Json(json!({ "decisions": reconciler.parts().store.decisions(repo.id).await? })))
}

pub(super) async fn ledger(State(reconciler): State<Reconciler>, filter: Asked) -> Answer {
    let filter = filter?;
    let repo = match filter.repository.as_str() {
        "" => None,
        name => Some(find_repository(&reconciler, name).await?),
    };
    let entries = Gate(reconciler)
        .ledger(repo.as_ref(), filter.since.unwrap_or_default(), filter.after, ENTRIES_AT_ONCE)
        .await?;
    Ok(Json(json!({ "entries": entries })))
}

pub(super) async fn brief(State(reconciler): State<Reconciler>, filter: Asked) -> Answer {
    let filter = filter?;
    let repo = find_repository(&reconciler, &filter.repository).await?;
    Ok(Json(json!(Gate(reconciler).brief(&repo, filter.days.unwrap_or(7)).await?)))
}

/// The body is the draft policy.
pub(super) async fn replay(State(reconciler): State<Reconciler>, filter: Asked, draft: Bytes) -> Answer {
    let filter = filter?;
    Policy::parse(&draft).map_err(Refusal::bad)?;
    let repo = find_repository(&reconciler, &filter.repository).await?;
    Ok(Json(
        json!({ "runs": Gate(reconciler).replay(&repo, draft.into(), filter.last.unwrap_or(RUNS_AT_ONCE)).await? }),
    ))
}
