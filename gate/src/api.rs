//! The admin API, under `/api/`.

mod read;
mod write;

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
use mergegate_oracles::{Bundle, BundleError, MAX_BUNDLE_BYTES};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::gate::GateError;
use crate::github::{RepoRef, is_full_name};
use crate::reconciler::Reconciler;
use crate::store::StoreError;

type Answer = Result<Json<Value>, Refusal>;
type Asked = Result<Query<Filter>, QueryRejection>;
type Body<T> = Result<Json<T>, JsonRejection>;

/// Without a token, every route is closed. `more` are the caller's own routes below `/api/`.
pub fn admin_routes(token: Option<String>, reconciler: Reconciler, more: Router) -> Router {
    let routes = Router::new()
        .route("/api/runs", get(read::runs))
        .route("/api/tasks", get(read::tasks))
        .route("/api/decisions", get(read::decisions))
        .route("/api/ledger", get(read::ledger))
        .route("/api/brief", get(read::brief))
        .route("/api/replay", post(read::replay))
        .route("/api/approve", post(write::approve))
        .route("/api/waive", post(write::waive))
        .route("/api/stop", post(write::stop))
        .route("/api/resume", post(write::resume))
        .route("/api/bundles", post(store_bundle).layer(DefaultBodyLimit::max(MAX_BUNDLE_BYTES)))
        .with_state(reconciler);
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
            GateError::Unavailable(why) => Self::unavailable(why),
        }
    }
}

fn full_commit(head: &str) -> Result<CommitId, Refusal> {
    head.to_ascii_lowercase().parse().map_err(|_| Refusal::bad("`head` must be a full commit id"))
}

async fn find_repository(reconciler: &Reconciler, full_name: &str) -> Result<RepoRef, Refusal> {
    if !is_full_name(full_name) {
        return Err(Refusal::bad("`repository` must be given as owner/name"));
    }
    let found = reconciler.find_repository(full_name).await.map_err(Refusal::unavailable)?;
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
async fn store_bundle(State(reconciler): State<Reconciler>, filter: Asked, bytes: Bytes) -> Answer {
    let repo = find_repository(&reconciler, &filter?.repository).await?;
    reconciler.parts().store.check_health()?;
    let bundles_dir = reconciler.parts().mirror(&repo).source().bundles_dir.clone().unwrap_or_default();
    let stored = tokio::task::spawn_blocking(move || Bundle::store(&bundles_dir, &bytes))
        .await
        .map_err(Refusal::unavailable)?;
    match stored {
        Ok(digest) => Ok(Json(json!({ "digest": digest }))),
        Err(error @ BundleError::Io(_)) => Err(Refusal::unavailable(error)),
        Err(error) => Err(Refusal::bad(error)),
    }
}
