//! `GET /api/traces/{trace id}`.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use crate::store::Store;

/// It is open to anyone, so the caller must guard it.
pub fn trace_route(store: Store) -> Router {
    Router::new().route("/api/traces/{id}", get(trace)).with_state(store)
}

async fn trace(State(store): State<Store>, Path(id): Path<String>) -> Response {
    let (status, why) = match store.trace(&id).await {
        // A large trace would hold up one of the threads that publish verdicts.
        Ok(Some(trace)) => match tokio::task::spawn_blocking(|| Json(trace).into_response()).await {
            Ok(reply) => return reply,
            Err(error) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
        },
        Ok(None) => (StatusCode::NOT_FOUND, "no stored trace has this id".into()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
    };
    (status, Json(json!({ "error": why }))).into_response()
}
