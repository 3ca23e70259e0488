//! What the operator decides. No repository can change any of it.

use std::sync::Arc;
use std::time::Duration;

use url::Url;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::AsRefStr)]
#[strum(serialize_all = "lowercase")]
pub enum Api {
    OpenAi,
    Anthropic,
}

/// It has no `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub struct Endpoint {
    pub url: Url,
    pub api: Api,
    pub key: Option<String>,
}

/// Why no model can be called. It goes to GitHub, so it quotes no setting's value.
#[derive(Debug, Clone, thiserror::Error)]
pub enum NoEndpoint {
    #[error("the operator has set no MERGEGATE_JUDGE_URL")]
    Unset,
    #[error("a setting of the operator's is wrong ({0})")]
    Mistake(String),
}

#[derive(Clone)]
pub struct Settings {
    pub endpoint: Result<Endpoint, NoEndpoint>,
    /// For one attempt at one call.
    pub timeout: Duration,
    pub review_tokens: u64,
    pub daily_tokens: u64,
    pub reply_tokens: u64,
    /// The most code in one call.
    pub part_bytes: usize,
    /// How many rounds run at once.
    pub rounds: usize,
    /// How many more may wait.
    pub queue: usize,
    /// Applied to all that a judge says.
    pub mask: Arc<Mask>,
}

/// Replaces each secret in a text by `***`.
pub type Mask = dyn Fn(&str) -> String + Send + Sync;
