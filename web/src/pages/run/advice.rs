//! What judges said of a run's commit, set apart from all that decides.

use maud::{Markup, html};
use mergegate_advisory::{Finding, Round, RoundState};
use mergegate_core::words::count;
use mergegate_core::{one_line, plain_text};
use mergegate_oracles::SavedRun;

use crate::parts::amount;
use crate::visit::Visit;

const MOST_FINDINGS: usize = 100;

/// Also says whether judges are still at work.
pub async fn section(visit: &Visit, run: &SavedRun) -> (Markup, bool) {
    let round = visit.site.source.advice(run.about.repository_id.unwrap_or_default(), &run.record.head).await;
    let (body, is_judging) = match &round {
        Ok(None) => return (html! {}, false),
        Ok(Some(round)) if matches!(round.state, RoundState::Judging) => {
            (html! { p { "The judges are reading." } }, true)
        }
        Ok(Some(round)) => (findings(round), false),
        Err(why) => {
            tracing::warn!(%why, "a page lacks its advice");
            (html! { p { "The advice cannot be read now. The gate's log says why." } }, false)
        }
    };
    let section = html! {
        section #advice .card.hearsay.advice {
            h2 { "Advice" span.tag { "decides nothing" } }
            p.muted { "The opinion of models and tools. It has no part in the verdict." }
            (body)
        }
    };
    (section, is_judging)
}

fn findings(Round { advice, state }: &Round) -> Markup {
    html! {
        @if advice.findings.is_empty() {
            p {
                @if matches!(state, RoundState::Superseded) { "A newer commit came before the judges had finished." }
                @else { "No findings." }
            }
        }
        ul.findings { @for found in advice.findings.iter().take(MOST_FINDINGS) { (finding(found)) } }
        @if advice.findings.len() > MOST_FINDINGS { p { "And " (advice.findings.len() - MOST_FINDINGS) " more." } }
        @for remark in advice.remarks() { p.muted { (plain_text(&remark)) } }
        @for judge in &advice.judges {
            p.meta {
                span { (judge.id) }
                span { (judge.model.as_deref().unwrap_or("a tool")) }
                span { @if judge.answered { (count(judge.findings, "finding")) } @else { "no answer" } }
                @if judge.tokens > 0 { span { (amount(judge.tokens)) " tokens" } }
            }
        }
    }
}

fn finding(finding: &Finding) -> Markup {
    html! {
        li {
            p { span.tag { (finding.severity) } " " strong { (plain_text(&finding.title)) } }
            p.meta { span { code { (one_line(&finding.path)) ":" (finding.line) } } span { (finding.judges.join(", ")) } }
            @if !finding.body.is_empty() { p.lines { (plain_text(&finding.body)) } }
            @if let Some(suggestion) = &finding.suggestion { pre.command { (plain_text(suggestion)) } }
        }
    }
}
