//! The one review of a round.

use std::collections::BTreeSet;

use mergegate_core::CommitId;
use mergegate_core::markdown::fit;
use mergegate_core::words::count;

use super::text::{ASK_AGAIN, MAX_BYTES, brief, code, fenced, label, prose};
use crate::finding::{Advice, Finding, JudgeReport, Place};
use crate::forge::{Comment, Review};

const MARK: &str = "<!-- mergegate advice ";
const MAX_LISTED: usize = 10;

/// What a pull request's reviews have said. Each carries that in its first line, which GitHub does not
/// show, so no crash and no lost database can part a review from the record of it.
#[derive(Default)]
pub(crate) struct Posted {
    newest_asked: Option<u64>,
    pub(crate) fingerprints: BTreeSet<String>,
}

impl Posted {
    pub(crate) fn of(bodies: &[String]) -> Self {
        let mut posted = Self::default();
        for mark in
            bodies.iter().filter_map(|body| body.lines().next()?.strip_prefix(MARK)?.strip_suffix("-->"))
        {
            let mut words = mark.split_whitespace();
            posted.newest_asked = posted.newest_asked.max(words.next().and_then(|asked| asked.parse().ok()));
            posted.fingerprints.extend(words.map(str::to_owned));
        }
        posted
    }

    pub(crate) fn answers(&self, asked: u64) -> bool {
        self.newest_asked >= Some(asked)
    }
}

/// Whether a review's body is that of a round.
pub fn is_advice(body: &str) -> bool {
    body.starts_with(MARK)
}

/// Without `threads`, the findings that would be comments go in the body.
pub(crate) fn review(advice: &Advice, head: CommitId, asked: u64, threads: bool) -> Review {
    let (inline, mut in_body): (Vec<_>, Vec<_>) = advice.placed(Place::Comment).partition(|_| threads);
    let outside: Vec<&Finding> = advice.placed(Place::Body).collect();
    let rest: Vec<&Finding> = advice.placed(Place::Summary).collect();
    let listed = &rest[..rest.len().min(MAX_LISTED)];

    let mut parts: Vec<String> = in_body.iter().map(|finding| in_full(finding)).collect();
    if !outside.is_empty() {
        parts.push("Outside the diff:".to_owned());
        parts.extend(outside.iter().map(|finding| in_full(finding)));
    }
    in_body.extend(outside);
    let raised = inline.len() + in_body.len();
    if !rest.is_empty() {
        let mut lines: Vec<String> = listed.iter().map(|finding| brief(finding)).collect();
        if rest.len() > listed.len() {
            lines.push(format!("- {} more on the `mergegate advisory` check", rest.len() - listed.len()));
        }
        let summary = count(rest.len(), "other finding");
        parts.push(format!("<details><summary>{summary}</summary>\n\n{}\n\n</details>", lines.join("\n")));
    }

    let shown = inline.iter().chain(&in_body).chain(listed);
    let fingerprints: String = shown.map(|finding| format!("{} ", finding.fingerprint)).collect();
    let headline = match raised {
        0 if advice.placed(Place::Repeated).next().is_some() => "nothing new to raise".to_owned(),
        0 => "nothing to raise".to_owned(),
        _ => count(raised, "finding"),
    };
    let opening = format!(
        "{MARK}{asked} {fingerprints}-->\n**Advisory review: {headline}.** It can neither approve nor block this pull request."
    );
    let remarks = advice.remarks().iter().map(|remark| prose(remark)).collect::<Vec<_>>().join(" ");
    let judges: Vec<String> = advice.judges.iter().filter(|judge| judge.answered).map(name).collect();
    let (judges, at) = (judges.join(", "), head.short());
    let closing = format!("<sub>From {judges}, on {at}. {ASK_AGAIN}</sub>");
    let parts = [opening].into_iter().chain(parts).chain(Some(remarks).filter(|remarks| !remarks.is_empty()));
    let cut = "The rest is on the `mergegate advisory` check.\n\n";
    let body = fit(parts, MAX_BYTES, "\n\n", cut) + &closing;
    Review { head, body, comments: inline.into_iter().map(comment).collect() }
}

fn name(judge: &JudgeReport) -> String {
    code(&judge.id) + &judge.model.as_ref().map(|model| format!(" ({})", code(model))).unwrap_or_default()
}

fn comment(finding: &Finding) -> Comment {
    let parts = [
        format!("**{}:** {}", label(finding), prose(&finding.title)),
        prose(&finding.body),
        finding.suggestion.as_ref().map(|code| fenced("suggestion", code)).unwrap_or_default(),
        format!("<sub>Advisory, from {}</sub>", prose(&finding.source())),
    ];
    let body = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
    Comment { path: finding.path.clone(), line: finding.line, end_line: finding.end_line, body }
}

fn in_full(finding: &Finding) -> String {
    let suggestion = finding.suggestion.as_ref().filter(|code| !code.trim().is_empty());
    let details = [prose(&finding.body), suggestion.map(|code| fenced("", code)).unwrap_or_default()];
    let indented = |part: &String| format!("\n\n  {}", part.replace('\n', "\n  "));
    brief(finding) + &details.iter().filter(|part| !part.is_empty()).map(indented).collect::<String>()
}
