//! The admin API, under `/api/`. A decision is stored before the answer, and takes effect with the next read.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_oracles::{Bundle, BundleError, MAX_BUNDLE_BYTES, SavedRun};
use mergegate_policy::{Account, Policy};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::decision::{Decision, DecisionKind, Via};
use crate::gate::{Gate, GateError};
use crate::github::{RepoRef, is_full_name};
use crate::hearing::check_waiver;
use crate::reconciler::Reconciler;
use crate::store::{RunFilter, StoreError};

const RUNS_AT_ONCE: u32 = 100;
const ENTRIES_AT_ONCE: u32 = 1000;

type Answer = Result<Json<Value>, Refusal>;
type Asked = Result<Query<Filter>, QueryRejection>;
type Body<T> = Result<Json<T>, JsonRejection>;

/// Without a token, every route is closed. `more` are the caller's own routes below `/api/`.
pub fn admin_routes(token: Option<String>, reconciler: Reconciler, more: Router) -> Router {
    let routes = Router::new()
        .route("/api/runs", get(runs))
        .route("/api/tasks", get(tasks))
        .route("/api/decisions", get(decisions))
        .route("/api/ledger", get(ledger))
        .route("/api/brief", get(brief))
        .route("/api/replay", post(replay))
        .route("/api/approve", post(approve))
        .route("/api/waive", post(waive))
        .route("/api/stop", post(|gate, order| set_stop(gate, order, DecisionKind::Stop)))
        .route("/api/resume", post(|gate, order| set_stop(gate, order, DecisionKind::Resume)))
        .route("/api/bundles", post(store_bundle).layer(DefaultBodyLimit::max(MAX_BUNDLE_BYTES)))
        .with_state(Gate(reconciler));
    routes.merge(more).route_layer(from_fn_with_state(Arc::new(token), require_token))
}

/// Compares digests, so that not even the token's length shows in the time taken.
pub fn is_same_token(token: &str, offered: &str) -> bool {
    Sha256::digest(token)[..].ct_eq(&Sha256::digest(offered)[..]).into()
}

async fn require_token(State(token): State<Arc<Option<String>>>, request: Request, next: Next) -> Response {
    let offered =
        request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let why = match (token.as_deref(), offered) {
        (Some(token), Some(offered)) if is_same_token(token, offered) => return next.run(request).await,
        (Some(_), _) => "send the admin token as `Authorization: Bearer TOKEN`",
        (None, _) => "the admin API is closed, because MERGEGATE_ADMIN_TOKEN is not set",
    };
    ([(WWW_AUTHENTICATE, "Bearer")], Refusal(StatusCode::UNAUTHORIZED, why.into())).into_response()
}

struct Refusal(StatusCode, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl Refusal {
    fn bad(why: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, why.to_string())
    }

    fn unavailable(why: impl ToString) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, why.to_string())
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::unavailable(error)
    }
}

impl From<JsonRejection> for Refusal {
    fn from(rejection: JsonRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

impl From<GateError> for Refusal {
    fn from(error: GateError) -> Self {
        match error {
            GateError::Refused(why) => Self(StatusCode::CONFLICT, why),
            GateError::Unavailable { why, .. } => Self::unavailable(why),
        }
    }
}

fn full_commit(head: &str) -> Result<CommitId, Refusal> {
    head.to_ascii_lowercase().parse().map_err(|_| Refusal::bad("`head` must be a full commit id"))
}

async fn find_repository(gate: &Gate, full_name: &str) -> Result<RepoRef, Refusal> {
    if !is_full_name(full_name) {
        return Err(Refusal::bad("`repository` must be given as owner/name"));
    }
    let found = gate.0.find_repository(full_name).await.map_err(Refusal::unavailable)?;
    found.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, format!("the App is not installed on {full_name}")))
}

#[derive(Deserialize)]
struct Filter {
    #[serde(default)]
    repository: String,
    head: Option<String>,
    #[serde(default)]
    after: u64,
    since: Option<Timestamp>,
    days: Option<u16>,
    last: Option<u32>,
}

/// No route gives a bundle back, and only its own repository's tasks can name it.
async fn store_bundle(State(gate): State<Gate>, filter: Asked, bytes: Bytes) -> Answer {
    let repo = find_repository(&gate, &filter?.repository).await?;
    gate.parts().store.check_health()?;
    let bundles_dir = gate.parts().mirror(&repo).source().bundles_dir.clone().unwrap_or_default();
    let stored = tokio::task::spawn_blocking(move || Bundle::store(&bundles_dir, &bytes)).await;
    match stored.map_err(Refusal::unavailable)? {
        Ok(digest) => Ok(Json(json!({ "digest": digest }))),
        Err(error @ BundleError::Io(_)) => Err(Refusal::unavailable(error)),
        Err(error) => Err(Refusal::bad(error)),
    }
}

async fn runs(State(gate): State<Gate>, filter: Asked) -> Answer {
    let head = filter?.head.as_deref().map(full_commit).transpose()?;
    let runs = gate.runs(RunFilter { head, limit: RUNS_AT_ONCE, ..RunFilter::default() }).await?;
    let shown = |SavedRun { id, finished_at, record, about }| {
        let mut run = json!(record);
        (run["folder"], run["id"]) = (json!(format!("runs/{id}")), json!(id));
        (run["repository"], run["check"]) = (json!(about.repository), json!(about.check));
        (run["pull"], run["finished_at"]) = (json!(about.pull), json!(finished_at));
        run
    };
    Ok(Json(json!({ "runs": runs.into_iter().map(shown).collect::<Vec<Value>>() })))
}

async fn tasks(State(gate): State<Gate>, filter: Asked) -> Answer {
    let repo = find_repository(&gate, &filter?.repository).await?;
    Ok(Json(json!({ "tasks": gate.tasks(&repo).await? })))
}

async fn decisions(State(gate): State<Gate>, filter: Asked) -> Answer {
    let repo = find_repository(&gate, &filter?.repository).await?;
    Ok(Json(json!({ "decisions": gate.parts().store.decisions(repo.id).await? })))
}

async fn ledger(State(gate): State<Gate>, filter: Asked) -> Answer {
    let filter = filter?;
    let repo = match filter.repository.as_str() {
        "" => None,
        name => Some(find_repository(&gate, name).await?),
    };
    let since = filter.since.unwrap_or_default();
    Ok(Json(json!({ "entries": gate.ledger(repo.as_ref(), since, filter.after, ENTRIES_AT_ONCE).await? })))
}

async fn brief(State(gate): State<Gate>, filter: Asked) -> Answer {
    let filter = filter?;
    let repo = find_repository(&gate, &filter.repository).await?;
    Ok(Json(json!(gate.brief(&repo, filter.days.unwrap_or(7)).await?)))
}

/// The body is the draft policy.
async fn replay(State(gate): State<Gate>, filter: Asked, draft: Bytes) -> Answer {
    let filter = filter?;
    Policy::parse(&draft).map_err(Refusal::bad)?;
    let repo = find_repository(&gate, &filter.repository).await?;
    let runs = gate.replay(&repo, draft.into(), filter.last.unwrap_or(RUNS_AT_ONCE)).await?;
    Ok(Json(json!({ "runs": runs })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Order {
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

    async fn commit(&self, gate: &Gate) -> Result<(RepoRef, CommitId), Refusal> {
        let head = full_commit(self.head.as_deref().unwrap_or_default())?;
        Ok((find_repository(gate, self.repository.as_deref().unwrap_or_default()).await?, head))
    }
}

async fn approve(State(gate): State<Gate>, order: Body<Order>) -> Answer {
    let Json(order) = order?;
    let (repo, head) = order.commit(&gate).await?;
    let mut held = gate.parts().store.held_on(repo.id, head).await?;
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
        let approval = order.decision(DecisionKind::Approval)?;
        approvals.push(Decision { pull: Some(*pull), head: Some(head), items, ..approval });
    }
    gate.record(Some(repo), approvals).await?;
    let accepted = held.iter().flat_map(|(pull, items)| {
        items.iter().map(move |item| json!({ "pull": pull, "rule": item.rule, "what": item.what }))
    });
    Ok(Json(json!({ "accepted": accepted.collect::<Vec<Value>>() })))
}

async fn waive(State(gate): State<Gate>, order: Body<Order>) -> Answer {
    let Json(order) = order?;
    let waiver = order.decision(DecisionKind::Waiver)?;
    let (repo, head) = order.commit(&gate).await?;
    let judged =
        RunFilter { repositories: Some(vec![repo.id]), head: Some(head), limit: 1, ..RunFilter::default() };
    let target = gate.parts().store.runs(judged).await?.pop().map(|run| run.about.target);
    let trusted = gate.trusted(&repo, target.as_deref()).await?;
    let oracle = order.oracle.unwrap_or_default();
    let policy = trusted.as_ref().map(|trusted| &trusted.config.policy);
    check_waiver(policy, &Account::named(&waiver.who), &oracle)
        .map_err(|why| Refusal(StatusCode::FORBIDDEN, why.to_string()))?;
    if gate.parts().store.held_on(repo.id, head).await?.is_empty() {
        return Err(Refusal(StatusCode::CONFLICT, "the gate has no verdict on that commit yet".into()));
    }
    let waiver = Decision { head: Some(head), oracle: Some(oracle.clone()), ..waiver };
    gate.record(Some(repo), vec![waiver]).await?;
    Ok(Json(json!({ "waived": oracle })))
}

async fn set_stop(State(gate): State<Gate>, order: Body<Order>, kind: DecisionKind) -> Answer {
    let Json(order) = order?;
    let decision = order.decision(kind)?;
    let repo = match (&order.repository, order.all) {
        (Some(name), false) => Some(find_repository(&gate, name).await?),
        (None, true) => None,
        _ => return Err(Refusal::bad("give either `repository` or `all`")),
    };
    let store = &gate.parts().store;
    if kind == DecisionKind::Resume && store.stop_of(repo.as_ref().map(|repo| repo.id)).await?.is_none() {
        let why = "there is no such stop; a stop of all and a stop of one repository are each lifted by their own resume";
        return Err(Refusal(StatusCode::CONFLICT, why.into()));
    }
    gate.record(repo, vec![decision]).await?;
    Ok(Json(json!({ "stopped": kind == DecisionKind::Stop || store.stop_of(None).await?.is_some() })))
}
