//! The brief: its lines, its trend and its proposals.

use axum::extract::Query;
use maud::{Markup, html};
use mergegate_core::plain_text;
use mergegate_gate::{Brief, Day, Line, Proposal, Topic};
use serde::Deserialize;

use crate::auth::Right;
use crate::page::{PRIVATE_OUTPUT, Page, Refusal, Result};
use crate::parts::{Look, link, prose, runs_of_pull};
use crate::repos::{chosen_or_first, heading, max_age, select_repository};
use crate::visit::Visit;

/// Only these, since each is cached.
const PERIODS: [u16; 3] = [7, 30, 90];
const LINES_SHOWN: usize = 10;
const CHART_HEIGHT: f64 = 40.0;

type Series = (&'static str, Look, fn(&Day) -> u32);

/// The charts of a group share a scale.
const GROUPS: [(&str, &[Series]); 3] = [
    (
        "Commits",
        &[
            ("pass", Look::Pass, |day| day.pass),
            ("fail", Look::Fail, |day| day.fail),
            ("hold", Look::Hold, |day| day.hold),
            ("error", Look::Error, |day| day.error),
        ],
    ),
    (
        "Claims",
        &[
            ("verified", Look::Pass, |day| day.verified),
            ("false success", Look::Fail, |day| day.false_success),
        ],
    ),
    (
        "Merges",
        &[("with a pass", Look::Pass, |day| day.merges), ("past the gate", Look::Error, |day| day.bypasses)],
    ),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    repo: String,
    days: String,
}

pub async fn page(visit: Visit, Query(asked): Query<Asked>) -> Result<Page> {
    let days = PERIODS.into_iter().find(|days| asked.days.is_empty() || days.to_string() == asked.days);
    let why = "`days` must be 7, 30 or 90. For another period, run `mergegate brief --days N`.";
    let days = days.ok_or_else(|| Refusal::bad_request(why))?;
    let repos = visit.repositories(Right::Read).await?;
    let repo = chosen_or_first(&repos, &asked.repo)?;
    let brief = visit.site.source.brief(&repo.at, days, max_age(&visit, repo).await).await;
    let mut lines = brief.value.as_ref().map(|brief| brief.lines.clone()).unwrap_or_default();
    // These quote the reasons of their runs.
    for line in lines.iter_mut().filter(|line| line.topic == Topic::NeedsPerson && !repo.private) {
        if let Some(run) = &line.run
            && visit.run(run).await.is_err()
        {
            line.text = PRIVATE_OUTPUT.into();
        }
    }
    let body = html! {
        div.heading {
            (heading("Brief", repo, brief.at))
            form.filters action="brief" {
                nav.segments aria-label="Period" {
                    @for period in PERIODS {
                        a href=(link("brief", &[("repo", &asked.repo), ("days", &period.to_string())]))
                            aria-current=[(period == days).then_some("true")] { (period) " days" }
                    }
                }
                @if repos.len() > 1 {
                    input type="hidden" name="days" value=(days);
                    (select_repository(&repos, Some(repo), false))
                    button { "Show" }
                }
            }
        }
        @match &brief.value {
            Err(refusal) => (refusal.markup()),
            Ok(brief) => div.columns.brief {
                div.stack { (topics(brief, &lines, repo.at.id)) @for it in &brief.proposals { (proposal(it)) } }
                // Merges happen on GitHub, which local runs know nothing of.
                aside #trend .stack { (trend(&brief.trend, &GROUPS[..if visit.is_local() { 2 } else { 3 }])) }
            },
        }
    };
    Ok(Page { repository: Some(repo.at.id), ..Page::new("Brief", body) })
}

fn topics(brief: &Brief, lines: &[Line], repository_id: u64) -> Markup {
    let list = |lines: &[&Line]| {
        html! {
            ul { @for line in lines { li.brief-line {
                span { @if let Some(pull) = line.pull { a href=(runs_of_pull(repository_id, pull)) { "#" (pull) } " " } (prose(&line.text)) }
                code.rule { (line.rule) }
                span { @if let Some(run) = &line.run { a href={ "runs/" (run) } { "Run" } } }
            } } }
        }
    };
    html! {
        @for (topic, heading) in Topic::ALL {
            @let lines: Vec<&Line> = lines.iter().filter(|line| line.topic == topic).collect();
            @let (first, rest) = lines.split_at(lines.len().min(LINES_SHOWN));
            @if !lines.is_empty() {
                section.card.results.asks[topic == Topic::NeedsPerson] {
                    h2 { (heading) span.count { (brief.counts.get(&topic).copied().unwrap_or(lines.len())) } }
                    (list(first))
                    @if !rest.is_empty() { details.rest { summary { (rest.len()) " more" } (list(rest)) } }
                }
            } @else if topic == Topic::NeedsPerson {
                p.notice.pass { (Look::Pass.icon()) " Nothing needs a person." }
            }
        }
        @if brief.lines.is_empty() { p.muted { "No task was claimed in this period, and nothing is overdue or flaky." } }
    }
}

fn proposal(proposal: &Proposal) -> Markup {
    let colour = |line: &str| match line.chars().next() {
        Some('+') => Some("green"),
        Some('-') => Some("red"),
        Some('@') => Some("cyan"),
        _ => None,
    };
    html! {
        section.card.proposal {
            h2 { "A proposal for " code.rule { (proposal.rule) } span.tag { "not applied" } }
            p { (proposal.why) " To take it, " code { "git apply" } " this and open a pull request." }
            div.log tabindex="0" role="group" aria-label="Diff" {
                pre { @for line in plain_text(&proposal.diff).split_inclusive('\n') { span class=[colour(line)] { (line) } } }
            }
        }
    }
}

fn trend(days: &[Day], groups: &[(&str, &[Series])]) -> Markup {
    let all_series = || groups.iter().flat_map(|(_, series)| series.iter());
    html! {
        @for (name, series) in groups {
            @let most = series.iter().flat_map(|(.., of)| days.iter().map(of)).max().unwrap_or_default();
            section.card {
                h2 { (name) " by day" @if most > 0 { span.scale { "tallest bar: " (most) } } }
                @for one in *series { (chart(days, one, most)) }
                p.axis { @for day in days.first().into_iter().chain(days.last()) { span { (day.date.strftime("%-d %b")) } } }
            }
        }
        details.card {
            summary { "The numbers, by day in UTC" }
            div.scroll tabindex="0" { table {
                thead { tr { th { "day" } @for (name, ..) in all_series() { th { (name) } } } }
                tbody { @for day in days.iter().rev() { tr {
                    th scope="row" { (day.date.strftime("%-d %b")) }
                    @for (.., of) in all_series() { td { (of(day)) } }
                } } }
            } }
        }
    }
}

fn chart(days: &[Day], (name, look, of): &Series, most: u32) -> Markup {
    let total: u64 = days.iter().map(|day| u64::from(of(day))).sum();
    html! {
        figure.chart.(look) {
            figcaption { strong { (total) } span { (look.icon()) (name) } }
            svg viewBox={ "0 0 " (days.len() * 10) " " (CHART_HEIGHT) } preserveAspectRatio="none" role="img"
                aria-label={ (name) ": " (total) " in " (days.len()) " days" } {
                @for (index, day) in days.iter().enumerate() {
                    @let height = (f64::from(of(day)) / f64::from(most.max(1)) * CHART_HEIGHT).ceil();
                    @let shown = if of(day) == 0 { 1.0 } else { height.max(3.0) };
                    rect.none[of(day) == 0] x=(index * 10 + 1) y=(CHART_HEIGHT - shown) width="8" height=(shown) {
                        title { (day.date) ": " (of(day)) }
                    }
                }
            }
        }
    }
}
