//! A span as it is stored and shown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::Display;

pub(crate) const REVISION: &str = "vcs.ref.head.revision";
pub(crate) const RUN_ID: &str = "cicd.pipeline.run.id";
pub(crate) const TRAILER: &str = "mergegate.traceparent";
pub(crate) const CALLER: &str = "mergegate.caller";
pub(crate) const CLAIMED_VERDICT: &str = "reported.mergegate.verdict";

pub type Attributes = BTreeMap<String, Value>;

/// The way that a span came in. Nothing in a request can set it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    Gate,
    #[default]
    Reported,
}

/// `Run` to `Advice` are only ever the gate's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Agent,
    Chat,
    Tool,
    Retrieval,
    /// A reported span that speaks in the gate's terms, such as those of a `check` that ran elsewhere.
    Claim,
    Run,
    Delivery,
    Fetch,
    Plan,
    Verify,
    Publish,
    Advice,
    #[default]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Span {
    pub trace_id: String,
    pub span_id: String,
    pub parent_span_id: Option<String>,
    pub origin: Origin,
    pub kind: Kind,
    pub name: String,
    /// The model, tool or agent, where the name does not say it.
    pub subject: Option<String>,
    pub start_ns: u64,
    pub end_ns: u64,
    pub error: bool,
    pub status_message: Option<String>,
    /// Only a chat has one, because agents' spans repeat their chats' numbers.
    pub usage: Option<Usage>,
    /// The calls that a chat asked for, or the one that a tool answered.
    pub tool_call_ids: Vec<String>,
    pub attributes: Attributes,
    pub resource: Attributes,
    pub scope: Option<String>,
    pub events: Vec<Event>,
    pub links: Vec<Link>,
    /// How many values were not stored.
    pub withheld: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub name: String,
    pub time_ns: u64,
    pub attributes: Attributes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub trace_id: String,
    pub span_id: String,
    pub attributes: Attributes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Cached tokens are among these.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    /// As the sender reported it.
    pub cost_usd: Option<f64>,
}

impl Span {
    pub fn duration_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.start_ns)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.attributes.get(key)?.as_str()
    }

    pub fn service(&self) -> Option<&str> {
        self.resource.get("service.name")?.as_str()
    }

    pub fn run_id(&self) -> Option<String> {
        self.own(RUN_ID)
    }

    pub fn verdict(&self) -> Option<String> {
        self.own("mergegate.verdict")
    }

    /// An attribute that counts only as the gate's own word.
    pub(crate) fn own(&self, key: &str) -> Option<String> {
        let value = self.attributes.get(key).filter(|_| self.origin == Origin::Gate)?;
        Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }

    pub(crate) fn revision(&self) -> Option<String> {
        self.text(REVISION).or_else(|| self.resource.get(REVISION)?.as_str()).map(str::to_ascii_lowercase)
    }

    /// A run or a round of advice that continues no trace, and so can be shown inside an agent's.
    pub(crate) fn can_be_grafted(&self) -> bool {
        matches!(self.kind, Kind::Run | Kind::Advice) && self.parent_span_id.is_none()
    }
}
