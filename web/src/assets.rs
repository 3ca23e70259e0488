//! The styles, scripts and icon, which are inside the binary.

use std::sync::LazyLock;

use axum::extract::{Path, RawQuery};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use mergegate_core::Digest;

const STYLES: &str = concat!(
    include_str!("../assets/base.css"),
    include_str!("../assets/run.css"),
    include_str!("../assets/boards.css"),
    include_str!("../assets/trace.css"),
);
const FILES: [(&str, &str, &str); 4] = [
    ("style.css", "text/css; charset=utf-8", STYLES),
    ("live.js", "text/javascript; charset=utf-8", include_str!("../assets/live.js")),
    ("waterfall.js", "text/javascript; charset=utf-8", include_str!("../assets/waterfall.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

static VERSION: LazyLock<String> = LazyLock::new(|| Digest::of(&FILES)[..10].to_owned());

pub fn url(name: &str) -> String {
    format!("assets/{name}?{}", *VERSION)
}

pub async fn file(Path(name): Path<String>, RawQuery(version): RawQuery) -> Response {
    let caching =
        if version.as_ref() == Some(&*VERSION) { "max-age=31536000, immutable" } else { "no-cache" };
    match FILES.into_iter().find(|(known, ..)| *known == name) {
        Some((_, kind, text)) => ([(CONTENT_TYPE, kind), (CACHE_CONTROL, caching)], text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
