//! A run's results by layer, its rules, and what explains each that blocks.

use maud::{Markup, html};
use mergegate_core::{one_line, plain_text};
use mergegate_oracles::{FailedTest, ResultRecord, SavedRun};
use mergegate_policy::Tier;

use crate::log;
use crate::pages::artifacts;
use crate::parts::{lifter, prose, status};
use crate::visit::Visit;

const MOST_LOGS_SHOWN: usize = 8;
const GROUPS: [&str; 6] = ["Setup", "Syntax", "Runtime", "System", "Base's tests", "Tasks"];

/// Whether a command is behind it, and not a rule about the change.
pub fn is_check(result: &ResultRecord) -> bool {
    result.rule.is_of_oracle() || result.rule.is_of_task()
}

fn group(result: &ResultRecord) -> Option<&'static str> {
    Some(match result.layer {
        _ if result.rule.is_of_setup() => "Setup",
        _ if !is_check(result) => return None,
        Some(Tier::Syntax) => "Syntax",
        Some(Tier::Runtime) => "Runtime",
        Some(Tier::System) => "System",
        None if result.rule.is_of_task() => "Tasks",
        None => "Base's tests",
    })
}

/// Without the outcome that a task's reason starts with, which pages show as a badge.
pub fn reason(result: &ResultRecord) -> &str {
    let is_outcome =
        |word: &str| serde_json::from_value::<mergegate_oracles::TaskOutcome>(word.into()).is_ok();
    result
        .reason
        .split_once(": ")
        .filter(|(word, _)| is_outcome(word))
        .map_or(&result.reason, |(_, rest)| rest)
}

pub async fn sections(visit: &Visit, run: &SavedRun, log_names: &[String]) -> Markup {
    let (mut rows, mut logs_shown) = (Vec::new(), 0);
    for result in &run.record.results {
        let log_name = result.log.as_ref().filter(|name| log_names.contains(name));
        let mut log = None;
        if let Some(name) = log_name.filter(|_| result.output.is_some() && logs_shown < MOST_LOGS_SHOWN) {
            (log, logs_shown) = (visit.site.source.log(&run.id, name).await, logs_shown + 1);
        }
        let link = log_name.map(|name| log::url(&run.id, name));
        rows.push((group(result), row(&run.id, result, link, log.as_deref().or(result.output.as_deref()))));
    }
    let rows_of = |wanted| rows.iter().filter(move |(group, _)| *group == wanted).map(|(_, row)| row);
    html! {
        @if rows.iter().any(|(group, _)| group.is_some()) {
            section #results .card.results {
                h2 { "Results" }
                @for name in GROUPS.into_iter().filter(|name| rows_of(Some(*name)).next().is_some()) {
                    h3 { (name) }
                    ul { @for row in rows_of(Some(name)) { (row) } }
                }
            }
        }
        @if rows_of(None).next().is_some() {
            section #rules .card.results { h2 { "Rules" } ul { @for row in rows_of(None) { (row) } } }
        }
        @if !run.record.notes.is_empty() {
            section #notes .card { h2 { "Notes" } @for note in &run.record.notes { p { (prose(note)) } } }
        }
    }
}

fn row(run: &str, result: &ResultRecord, log_url: Option<String>, output: Option<&str>) -> Markup {
    html! {
        li {
            div.result {
                (status(result.status))
                code.rule { (result.rule) }
                span.reason {
                    (prose(reason(result)))
                    @if result.flaky { " " span.tag { "flaky" } }
                    (lifter(result.lifted_by))
                }
                span.time { (result.time_taken()) }
                span { @if let Some(url) = log_url { a href=(url) aria-label={ "Log of " (result.rule) } { "Log" } } }
            }
            @if let Some(name) = &result.artifacts {
                p.artifacts { a href=(artifacts::url(run, name)) download { "Download the artifacts of " (result.id) } }
            }
            @if !result.failures.is_empty() {
                ul.failures aria-label="Failing tests" { @for test in &result.failures { (failure(test)) } }
            }
            @if let Some(output) = output { (log::excerpt(output)) }
        }
    }
}

fn failure(test: &FailedTest) -> Markup {
    let message = plain_text(&test.message);
    html! {
        li {
            details {
                summary {
                    strong { (one_line(&test.id)) }
                    @if let Some(path) = &test.path { " " code { (path) @if let Some(line) = test.line { ":" (line) } } }
                    span.clip.muted { (message.lines().next().unwrap_or_default()) }
                }
                pre { (message) }
            }
        }
    }
}
