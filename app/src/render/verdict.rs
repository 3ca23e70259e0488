//! A verdict for a terminal: a table, the output of what blocks, and the verdict last, where the eye lands.

use std::path::Path;

use console::{Alignment, Style, measure_text_width, pad_str, style};
use mergegate_core::{Lifter, Status, one_line, plain_text};
use mergegate_oracles::{Next, PlantedFault, Proof, ProofState, Record, ResultRecord};

pub fn render(record: &Record, logs: Option<&Path>) -> String {
    format!("{}\n\n{}", results(record, logs), conclusion(record))
}

pub fn results(record: &Record, logs: Option<&Path>) -> String {
    let mut sections = vec![table(&record.results)];
    sections.extend(record.proofs.iter().map(|it| proof(it, record)));
    sections.extend(record.results.iter().flat_map(super::expectations::render));
    sections.extend(record.results.iter().filter_map(|result| output(result, logs)));
    let archives = record.results.iter().filter_map(|result| Some(logs?.join(result.artifacts.as_ref()?)));
    sections.extend(archives.map(|path| format!("Artifacts: {}", path.display())));
    if !record.notes.is_empty() {
        let notes: Vec<String> =
            record.notes.iter().map(|note| format!("{} {}", style("note:").cyan(), one_line(note))).collect();
        sections.push(notes.join("\n"));
    }
    sections.join("\n\n")
}

pub fn first_failure(result: &ResultRecord) -> String {
    one_line(&format!("{}: {}. The rest still runs.", result.rule, result.reason))
}

fn proof(proof: &Proof, record: &Record) -> String {
    let colour = match proof.state {
        ProofState::Proven | ProofState::Covered => Style::new().green(),
        ProofState::Unproven | ProofState::Unknown => Style::new().yellow(),
        ProofState::NotNeeded => Style::new().dim(),
    };
    let (oracle, state) = (one_line(&proof.oracle), colour.bold().apply_to(proof.state));
    let is_shown =
        |witness: &String| record.results.iter().any(|result| result.output.as_ref() == Some(witness));
    let witness = proof.unnoticed().next().map(PlantedFault::witness).filter(|witness| !is_shown(witness));
    let witness = witness.map(|text| format!("\n{}", plain_text(&text))).unwrap_or_default();
    format!("Proof by {oracle}: {state}: {}{witness}", one_line(&proof.summary()))
}

fn look(status: Status) -> (&'static str, Style) {
    match status {
        Status::Pass => ("✓ pass ", Style::new().green()),
        Status::Fail => ("✗ fail ", Style::new().red()),
        Status::Hold => ("! hold ", Style::new().yellow()),
        Status::Error => ("? error", Style::new().magenta()),
        Status::NotApplicable => ("- n/a  ", Style::new().dim()),
    }
}

fn table(results: &[ResultRecord]) -> String {
    let widest = |cell: fn(&ResultRecord) -> String| {
        results.iter().map(|result| measure_text_width(&cell(result))).max()
    };
    let rule_width = widest(|result| one_line(&result.rule)).unwrap_or_default();
    let time_width = widest(ResultRecord::time_taken).unwrap_or_default();
    let row = |result: &ResultRecord| {
        let (word, colour) = look(result.status);
        format!(
            "{}  {}  {}  {}",
            colour.apply_to(word),
            pad_str(&one_line(&result.rule), rule_width, Alignment::Left, None),
            style(pad_str(&result.time_taken(), time_width, Alignment::Right, None)).dim(),
            one_line(&result.reason),
        )
    };
    results.iter().map(row).collect::<Vec<_>>().join("\n")
}

fn output(result: &ResultRecord, logs: Option<&Path>) -> Option<String> {
    let heading = look(result.status).1.bold().apply_to(format!("── {} ──", one_line(&result.rule)));
    let mut text = format!("{heading}\n{}", plain_text(result.output.as_ref()?));
    if let (Some(logs), Some(log)) = (logs, &result.log) {
        text.push_str(&format!("\n{}", style(format!("Full log: {}", logs.join(log).display())).dim()));
    }
    Some(text)
}

pub fn conclusion(record: &Record) -> String {
    let word = look(record.verdict).1.bold().apply_to(record.verdict.to_string().to_uppercase());
    let mut text = format!("{word}  head {}", record.head.short());
    if let (Some(base), Some(policy)) = (&record.base, &record.policy) {
        text.push_str(&format!(", base {}, policy {policy}", base.short()));
    }
    if record.partial {
        text.push_str("\nThis run is partial: it left something out, and is no verdict.");
    }
    let items = |lifter| {
        let open = record.held.iter().filter(move |item| !item.accepted);
        open.filter(move |item| item.lifted_by.unwrap_or(Lifter::Person) == lifter)
            .map(|item| item.what.as_str())
    };
    // A result with items is told by those, and one that only follows from another by that one.
    let rules = |lifter| {
        let own =
            record.results.iter().filter(|result| result.cause.is_some_and(|it| it.lifted_by().is_some()));
        let own = own.filter(|result| record.held.iter().all(|item| item.rule != result.rule));
        own.filter(move |result| result.lifted_by == Some(lifter)).map(|result| &*result.rule)
    };
    let lists: [(&str, Vec<&str>); 3] = [
        (
            "The author can lift this with a better change:",
            rules(Lifter::Author).chain(items(Lifter::Author)).collect(),
        ),
        ("This needs a person:", rules(Lifter::Person).collect()),
        ("A person is asked to accept that this change:", items(Lifter::Person).collect()),
    ];
    for (heading, lines) in lists.iter().filter(|(_, lines)| !lines.is_empty()) {
        text.push_str(&format!("\n{heading}"));
        text.extend(lines.iter().map(|line| format!("\n  - {}", one_line(line))));
    }
    if matches!(record.next(), Next::Confirm(_)) {
        text.push_str("\nIf the base's tests are still right, fix the code and restore them. If the change is meant, say so.");
    }
    text
}
