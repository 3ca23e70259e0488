//! The archive of an oracle's `artifacts`. A job wrote its files, so a browser only ever saves it.

use axum::extract::Path;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;

use crate::page::Refusal;
use crate::visit::Visit;

pub fn url(run: &str, name: &str) -> String {
    format!("runs/{run}/artifacts/{name}")
}

pub async fn download(
    visit: Visit,
    Path((id, name)): Path<(String, String)>,
) -> Result<impl IntoResponse, Refusal> {
    visit.run(&id).await?;
    let gone = "The run has no such artifacts, or they were cleaned up to make room for newer ones.";
    let archive = visit.site.source.artifacts(&id, &name).await;
    let archive = archive.ok_or_else(|| Refusal::not_found("These artifacts are not here", gone))?;
    Ok(([(CONTENT_TYPE, "application/gzip"), (CONTENT_DISPOSITION, "attachment")], archive))
}
