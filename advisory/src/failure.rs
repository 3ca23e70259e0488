use std::fmt;
use std::time::Duration;

/// Why a judge gave no answer. `why` is in our own words alone, so it is safe on GitHub and on a span.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Failure {
    /// The span's `error.type`.
    pub(crate) kind: &'static str,
    pub(crate) why: String,
    /// What the server or the tool said, with secrets masked. For the operator alone.
    pub(crate) detail: Option<String>,
    pub(crate) retry: Retry,
}

/// Whether another call could give an answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Retry {
    /// The server is in trouble, and perhaps said for how long.
    Later(Option<Duration>),
    /// Any other call would end the same way.
    Never,
    WithAnotherPrompt,
    /// The settings, the breaker or the budget forbid it.
    NotSent,
}

impl Failure {
    pub(crate) fn new(kind: &'static str, why: impl Into<String>) -> Self {
        Self { kind, why: why.into(), detail: None, retry: Retry::Never }
    }

    pub(crate) fn malformed(what: &str) -> Self {
        Self::new("malformed", format!("its reply is malformed ({what})"))
    }

    pub(crate) fn with_detail(self, detail: impl fmt::Display) -> Self {
        Self { detail: Some(detail.to_string()).filter(|detail| !detail.trim().is_empty()), ..self }
    }
}
