//! The text of the advisory check.

use mergegate_core::markdown::{fit, one_line};
use mergegate_core::words::count;

use super::text::{ASK_AGAIN, MAX_BYTES, brief, code, prose};
use crate::finding::{Advice, Finding, JudgeReport, Severity};
use crate::forge::{Annotation, CheckText};

const ALWAYS: &str =
    "This check is advisory, and always neutral. Nothing that a judge says can change the required check.";
const MAX_ANNOTATIONS: usize = 200;

fn plain(title: &str, more: &str) -> CheckText {
    CheckText { title: title.to_owned(), summary: format!("{ALWAYS}\n\n{more}"), annotations: Vec::new() }
}

pub(crate) fn awaited() -> CheckText {
    plain("No advice yet", "Judges are asked as soon as there is room. Nothing waits for them.")
}

pub(crate) fn had_its_round() -> CheckText {
    plain("No new advice", &format!("This pull request has had its round of advice. {ASK_AGAIN}"))
}

pub(crate) fn not_asked_for() -> CheckText {
    plain(
        "No advice: a writer must ask for it",
        "Judges run unasked only for people with write access, and for bots' branches in this repository. \
         A writer can comment `/mergegate review`.",
    )
}

pub(crate) fn superseded() -> CheckText {
    plain("No advice: superseded", "The pull request moved on or closed before the judges answered.")
}

pub(crate) fn no_database() -> CheckText {
    let more = "No judge was asked. The gate's log has the cause.";
    plain("No advice: the advice database is unavailable", more)
}

pub(crate) fn of_advice(advice: &Advice) -> CheckText {
    let title = match (advice.has_an_answer(), advice.notes.len()) {
        (false, 0) => "No advice: nothing to read".to_owned(),
        (false, _) => "No advice: see the notes".to_owned(),
        (true, 0) => count(advice.findings.len(), "finding"),
        (true, notes) => format!("{}, {}", count(advice.findings.len(), "finding"), count(notes, "note")),
    };
    let unread = advice.unread.iter().map(|file| format!("- {} ({})", code(&file.path), prose(&file.why)));
    let remarks = Advice { unread: Vec::new(), ..advice.clone() }.remarks();
    let lines = [format!("{ALWAYS} {ASK_AGAIN}")]
        .into_iter()
        .chain(section("Notes", remarks.iter().map(|remark| format!("- {}", prose(remark)))))
        .chain(section("Judges", advice.judges.iter().map(judge)))
        .chain(section("Findings", advice.findings.iter().map(brief)))
        .chain(section("Not read", unread));
    let annotations = advice.findings.iter().take(MAX_ANNOTATIONS).map(annotation).collect();
    CheckText { title, summary: fit(lines, MAX_BYTES, "\n", "\nThe rest does not fit here."), annotations }
}

fn section(heading: &str, lines: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    (lines.len() > 0).then(|| format!("\n### {heading}\n")).into_iter().chain(lines)
}

fn judge(judge: &JudgeReport) -> String {
    let facts = [
        Some(if judge.answered { count(judge.findings, "finding") } else { "no answer".to_owned() }),
        judge.model.as_ref().map(|model| format!("model {}", code(model))),
        judge.confidence.map(|confidence| format!("stated confidence {confidence:.2}")),
        (judge.tokens > 0).then(|| count(judge.tokens as usize, "token")),
    ];
    format!("- {}: {}", code(&judge.id), facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn annotation(finding: &Finding) -> Annotation {
    Annotation {
        path: finding.path.clone(),
        line: finding.line,
        end_line: finding.end_line,
        is_warning: finding.severity >= Severity::Major,
        title: one_line(&format!("Advisory, {} ({})", finding.severity, finding.source()), 60),
        message: finding.message(),
    }
}
