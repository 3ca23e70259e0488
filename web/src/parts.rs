//! Small pieces that several pages share.

use std::fmt::Display;

use jiff::Timestamp;
use maud::{Markup, html};
use mergegate_core::words::{count, short};
use mergegate_core::{Lifter, Status, one_line, plain_text};
use mergegate_oracles::{About, TaskOutcome};
use mergegate_spans::Summary;
use url::form_urlencoded;

/// Each has a shape of its own, so that no status is told by colour alone. Its name is its class.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Look {
    Pass,
    Fail,
    Hold,
    Error,
    Idle,
    Open,
    Running,
}

impl From<Status> for Look {
    fn from(status: Status) -> Self {
        match status {
            Status::Pass => Self::Pass,
            Status::Fail => Self::Fail,
            Status::Hold => Self::Hold,
            Status::Error => Self::Error,
            Status::NotApplicable => Self::Idle,
        }
    }
}

impl Look {
    pub fn icon(self) -> Markup {
        let path = match self {
            Self::Pass => "M3 8.5l3.5 3.5L13 4.5",
            Self::Fail => "M4 4l8 8M12 4l-8 8",
            Self::Hold => "M5.5 3.5v9M10.5 3.5v9",
            Self::Error => "M8 3v6M8 12.5v.5",
            Self::Idle => "M4 8h8",
            Self::Open => "M8 5a3 3 0 1 0 0 6a3 3 0 0 0 0-6",
            Self::Running => "M8 3a5 5 0 1 1-5 5",
        };
        html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(path) {} } }
    }

    pub fn badge(self, word: &str) -> Markup {
        html! { span.badge.(self) { (self.icon()) (word) } }
    }
}

pub fn status_of(word: &str) -> Option<Status> {
    serde_json::from_value(word.into()).ok()
}

pub fn status(status: Status) -> Markup {
    Look::from(status).badge(&if status == Status::NotApplicable { "n/a".into() } else { status.to_string() })
}

pub fn reported() -> Markup {
    html! { span.origin.reported title="An agent sent this. The gate has not verified it" { "reported" } }
}

/// Only for the gate's own word.
pub fn verdict_of(word: Option<&str>) -> Markup {
    word.and_then(status_of).map_or_else(|| Look::Idle.badge("no verdict"), status)
}

pub fn outcome(outcome: TaskOutcome) -> Markup {
    match outcome {
        TaskOutcome::VerifiedOutcome => Look::Pass.badge("verified"),
        TaskOutcome::FalseSuccess => Look::Fail.badge("false success"),
        TaskOutcome::PolicyBreach => Look::Hold.badge("policy breach"),
        TaskOutcome::SelfAsserted => Look::Idle.badge("self-asserted"),
        TaskOutcome::Unverified => Look::Idle.badge("unverified"),
    }
}

/// Plain text, in which what stands between backticks is code.
pub fn prose(text: &str) -> Markup {
    let text = plain_text(text.replace('\r', " "));
    let parts: Vec<&str> = text.split('`').collect();
    html! {
        @for (index, part) in parts.iter().enumerate() {
            @if index % 2 == 0 { (part) } @else if index + 1 < parts.len() { code { (part) } } @else { "`" (part) }
        }
    }
}

pub fn lifter(lifted_by: Option<Lifter>) -> Markup {
    html! { @if let Some(lifter) = lifted_by { " " span.tag { (lifter.label()) } } }
}

pub fn sentence(text: impl Display) -> String {
    let mut text = format!("{}.", text.to_string().trim_end_matches(['.', '\n']));
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

pub fn notice(text: &str) -> Markup {
    html! { p.notice { (prose(text)) } }
}

pub fn empty(heading: &str, what_next: Markup) -> Markup {
    html! { section.empty { h2 { (heading) } p { (what_next) } } }
}

/// A term of a description list, left out if it has no value.
pub fn fact(name: &str, value: Option<impl maud::Render>) -> Markup {
    html! { @if let Some(value) = value { dt { (name) } dd { (value) } } }
}

pub fn commit(id: &str) -> Markup {
    html! { code title=(id) { (short(id)) } }
}

pub fn title(about: &About) -> String {
    Some(one_line(&about.title)).filter(|title| !title.trim().is_empty()).unwrap_or_else(|| "Untitled".into())
}

/// Empty values are left out.
pub fn link(path: &str, query: &[(&str, &str)]) -> String {
    let pairs = query.iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

pub fn runs_of_pull(repository_id: u64, pull: u64) -> String {
    format!("runs?repo={repository_id}&text=%23{pull}")
}

pub fn ago(at: Timestamp) -> Markup {
    let words = match usize::try_from(at.duration_until(Timestamp::now()).as_secs()) {
        Ok(..60) => "just now".into(),
        Ok(seconds @ ..3600) => format!("{} min ago", seconds / 60),
        Ok(seconds @ ..86_400) => format!("{} ago", count(seconds / 3600, "hour")),
        Ok(seconds @ ..2_592_000) => format!("{} ago", count(seconds / 86_400, "day")),
        _ => at.strftime("%Y-%m-%d").to_string(),
    };
    html! { time datetime=(at) title=(at.strftime("%Y-%m-%d %H:%M:%S UTC")) { (words) } }
}

pub fn ago_ns(unix_ns: u64) -> Markup {
    ago(Timestamp::from_nanosecond(unix_ns.into()).unwrap_or_default())
}

pub fn duration(ns: u64) -> String {
    match ns / 1_000_000 {
        0 => format!("{} µs", ns / 1000),
        ms @ ..1000 => format!("{ms} ms"),
        ms @ ..60_000 => format!("{}.{} s", ms / 1000, ms % 1000 / 100),
        ms @ ..3_600_000 => format!("{} min {} s", ms / 60_000, ms % 60_000 / 1000),
        ms => format!("{} h {} min", ms / 3_600_000, ms % 3_600_000 / 60_000),
    }
}

pub fn amount(number: u64) -> String {
    match number {
        ..10_000 => number.to_string(),
        10_000..1_000_000 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

pub fn calls(trace: &Summary) -> String {
    format!(
        "{}, {}",
        count(trace.model_calls as usize, "model call"),
        count(trace.tool_calls as usize, "tool call")
    )
}

/// The agent's tokens and cost, and apart from them the judges' tokens.
pub fn spending(Summary { usage, judge_tokens, .. }: &Summary) -> Markup {
    let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
    html! {
        @if tokens > 0 { span { (amount(tokens)) " tokens" } }
        @if let Some(cost) = usage.cost_usd { span { (dollars(cost)) } }
        @if *judge_tokens > 0 { span { (amount(*judge_tokens)) " tokens of judges" } }
    }
}

/// Whose work a trace is: its repositories, and the pull request and author of its latest run.
pub fn whose(trace: &Summary) -> Markup {
    html! {
        @for repository in &trace.repositories { span { (repository.name) } }
        @if let Some(pull) = trace.pull { span { "#" (pull) } }
        @if let Some(author) = &trace.author { span { "by " (author) } }
    }
}

pub fn trace_title(trace: &Summary) -> String {
    one_line(trace.title.as_ref().filter(|title| !title.trim().is_empty()).unwrap_or(&trace.name))
}

pub const VERDICTS: [(&str, &str); 5] =
    [("", "Any verdict"), ("pass", "Pass"), ("fail", "Fail"), ("hold", "Hold"), ("error", "Error")];

pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.01 { format!("${cost:.4}") } else { format!("${cost:.2}") }
}

/// `options` are values with their labels.
pub fn select(name: &str, label: &str, chosen: &str, options: &[(impl AsRef<str>, &str)]) -> Markup {
    html! {
        select name=(name) aria-label=(label) {
            @for (value, text) in options {
                option value=(value.as_ref()) selected[value.as_ref() == chosen] { (text) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_has_code_and_no_other_markup() {
        assert_eq!(prose("<b>\u{202e} `<i>` `x").0, "&lt;b&gt; <code>&lt;i&gt;</code> `x");
    }
}
