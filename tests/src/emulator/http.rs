//! Requests and replies as plain values, and GitHub's paging.

use axum::body::Bytes;
use axum::http::HeaderMap;
use serde_json::{Value, json};
use url::form_urlencoded;

pub const FORM: &str = "application/x-www-form-urlencoded";
const DEFAULT_PER_PAGE: usize = 30;
const MAX_PER_PAGE: usize = 100;

pub struct Request {
    pub server_url: String,
    pub api_url: String,
    pub method: String,
    /// Still percent-encoded.
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The body, or null if it is not JSON.
    pub json: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn query_pairs(&self) -> impl Iterator<Item = (String, String)> {
        form_urlencoded::parse(self.query.as_bytes()).into_owned()
    }

    pub fn query(&self, name: &str) -> Option<String> {
        self.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// A field of a form or of a JSON body, or else of the query.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let in_body = match self.header("content-type").and_then(|kind| kind.split(';').next()) {
            Some(FORM) => {
                form_urlencoded::parse(&self.body).find(|(key, _)| key == name).map(|(_, text)| text.into())
            }
            Some("application/json") => self.json[name].as_str().map(str::to_owned),
            _ => None,
        };
        in_body.or_else(|| self.query(name))
    }

    /// The path under the API's root, which Enterprise Server has at `/api/v3`.
    pub fn api_path(&self) -> Option<&str> {
        self.path.strip_prefix(self.api_url.strip_prefix(&self.server_url)?)
    }

    fn positive(&self, name: &str) -> Option<usize> {
        self.query(name)?.parse().ok().filter(|number| *number > 0)
    }

    pub fn per_page(&self) -> usize {
        self.positive("per_page").unwrap_or(DEFAULT_PER_PAGE).min(MAX_PER_PAGE)
    }

    /// Answers with the requested page of `items`; `render` turns that page into the body.
    pub fn page<T>(&self, items: &[T], render: impl FnOnce(&[T]) -> Value) -> Reply {
        let (per_page, page) = (self.per_page(), self.positive("page").unwrap_or(1));
        let last = items.len().div_ceil(per_page);
        let mut links = Vec::new();
        if page > 1 {
            links.extend([self.link("page", page - 1, "prev"), self.link("page", 1, "first")]);
        }
        if page < last {
            links.extend([self.link("page", page + 1, "next"), self.link("page", last, "last")]);
        }
        let reply = Reply::json(200, render(items.chunks(per_page).nth(page - 1).unwrap_or_default()));
        if links.is_empty() { reply } else { reply.with_header("link", links.join(", ")) }
    }

    pub fn link(&self, parameter: &str, value: impl ToString, relation: &str) -> String {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.query_pairs().filter(|(key, _)| key != parameter))
            .append_pair(parameter, &value.to_string())
            .finish();
        format!("<{}{}?{query}>; rel=\"{relation}\"", self.server_url, self.path)
    }
}

pub enum Body {
    Json(Value),
    Raw(Vec<u8>),
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Body,
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body: Body::Json(body) }
    }

    pub fn raw(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: Body::Raw(body.into()) }
    }

    pub fn error(status: u16, message: impl AsRef<str>) -> Self {
        let body = json!({
            "message": message.as_ref(),
            "documentation_url": "https://docs.github.com/rest",
            "status": status.to_string(),
        });
        Self::json(status, body)
    }

    pub fn not_found() -> Self {
        Self::error(404, "Not Found")
    }

    pub fn with_field(mut self, name: &str, value: Value) -> Self {
        if let Body::Json(body) = &mut self.body {
            body[name] = value;
        }
        self
    }

    pub fn with_header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }
}
