//! The admin API, under `/api/`.

use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::github::is_commit_id;
use crate::reconciler::Reconciler;
use crate::store::StoreError;

/// Without a token, every route is closed.
pub fn admin_routes(token: Option<String>, reconciler: Reconciler) -> Router {
    let routes = Router::new().route("/api/runs", get(runs)).with_state(reconciler);
    routes.route_layer(from_fn_with_state(Arc::new(token), require_token))
}

async fn require_token(State(token): State<Arc<Option<String>>>, request: Request, next: Next) -> Response {
    let offered =
        request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let why = match (token.as_deref(), offered) {
        // Digests, so that not even the token's length shows in the time taken.
        (Some(token), Some(offered))
            if Sha256::digest(token)[..].ct_eq(&Sha256::digest(offered)[..]).into() =>
        {
            return next.run(request).await;
        }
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

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

#[derive(Deserialize)]
struct RunFilter {
    head: Option<String>,
}

async fn runs(
    State(reconciler): State<Reconciler>,
    Query(filter): Query<RunFilter>,
) -> Result<Json<Value>, Refusal> {
    if filter.head.as_deref().is_some_and(|head| !is_commit_id(head)) {
        return Err(Refusal(StatusCode::BAD_REQUEST, "`head` must be a full commit id".into()));
    }
    Ok(Json(json!({ "runs": reconciler.parts().store.runs(filter.head).await? })))
}
