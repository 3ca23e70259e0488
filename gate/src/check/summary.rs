//! The text of a completed check: what failed, under which rule, and how to see it again.

use mergegate_core::markdown::{block, code, fit, inline, one_line};
use mergegate_core::shell::quote_if_needed;
use mergegate_core::words::{count, some_of};
use mergegate_core::{Lifter, Status};
use mergegate_oracles::{Record, Request, ResultRecord};
use mergegate_policy::Account;

/// GitHub counts bytes, and refuses the whole write past 65,535.
const MAX_BYTES: usize = 65_000;
const MAX_TABLE_BYTES: usize = 20_000;
const MAX_LIST_BYTES: usize = 15_000;
const MAX_OUTPUT_BYTES: usize = 8_000;
const MOST_PROOFS: usize = 10;
const MAX_REPEATED_TASKS: usize = 20;

pub fn verdict_label(record: &Record) -> &'static str {
    let is_the_authors = || record.deciding().all(|result| result.lifted_by == Some(Lifter::Author));
    match record.verdict {
        Status::Pass => "Passed",
        Status::Hold if is_the_authors() => "Held for the author",
        Status::Hold => "Needs a person",
        Status::Error => "Error, not the author's fault",
        Status::Fail | Status::NotApplicable => "Failed",
    }
}

pub(super) fn title(record: &Record) -> String {
    let has_passed = |result: &&ResultRecord| result.status == Status::Pass && !result.rule.is_of_setup();
    let (label, passed) = (verdict_label(record), record.results.iter().filter(has_passed).count());
    let detail = match record.deciding().collect::<Vec<_>>().as_slice() {
        [] if passed == 0 => "nothing in this change needs a check".to_owned(),
        [] => count(passed, "check"),
        [only] => format!("{}: {}", only.id, only.reason),
        several => several.iter().map(|result| result.id.as_str()).collect::<Vec<_>>().join(", "),
    };
    one_line(&format!("{label}: {detail}").replace('`', ""), 200)
}

pub(super) fn summary(record: &Record, request: Option<&Request>) -> String {
    let mut parts = vec![headline(record)];
    parts.extend(record.proofs.iter().take(MOST_PROOFS).map(|proof| {
        format!("Proof by {}: **{}**: {}.\n", code(&proof.oracle), proof.state, inline(&proof.summary()))
    }));
    parts.extend(request_for_approval(record));
    parts.extend(super::expectations::section(record));
    parts.push(table(record));
    if let Some(request) = request.filter(|_| record.verdict.blocks()) {
        parts.push(format!("To reproduce this locally:\n\n{}", block("sh", &reproduction(record, request))));
    }
    if record.verdict == Status::Error {
        parts.push("The gate will try again by itself. Re-run tries now.\n".into());
    }
    parts.extend(record.results.iter().filter_map(output));
    parts.extend(record.notes.iter().map(|note| format!("Note: {}\n", inline(note))));
    fit(parts, MAX_BYTES, "\n", "More is left out, to fit GitHub's limit.\n")
}

fn headline(record: &Record) -> String {
    let mut line = format!("Verdict **{}** for {}", record.verdict, code(record.head.short()));
    if let (Some(base), Some(policy)) = (&record.base, &record.policy) {
        line.push_str(&format!(", against base {} under policy {}", code(base.short()), code(policy)));
    }
    line + ".\n"
}

fn request_for_approval(record: &Record) -> Option<String> {
    let open = record.held.iter().filter(|item| !item.accepted).map(|item| {
        let so_far = if item.approved_by.is_empty() {
            String::new()
        } else {
            format!(" Approved so far by {}.", some_of(&item.approved_by))
        };
        let lifter = item.lifted_by.map(|lifter| format!(", {}", lifter.label())).unwrap_or_default();
        format!("- It {}.{} ({}{lifter})\n", inline(&item.what), inline(&so_far), code(&item.rule))
    });
    let list = Some(fit(open, MAX_LIST_BYTES, "", "- More items are left out.\n"))
        .filter(|list| !list.is_empty())?;
    let command = block("text", &format!("/mergegate approve {}", record.head));
    Some(format!(
        "**A person is asked to accept this change:**\n\n{list}\nAn approver does so by an approving review of this commit, or by commenting:\n\n{command}"
    ))
}

fn table(record: &Record) -> String {
    let mut results: Vec<&ResultRecord> = record.results.iter().collect();
    results.sort_by_key(|result| std::cmp::Reverse(result.status));
    let rows = results.into_iter().map(|result| {
        let mark = match result.status {
            Status::Pass => "✅",
            Status::Fail => "❌",
            Status::Hold => "✋",
            Status::Error => "⚠️",
            Status::NotApplicable => "➖",
        };
        let (rule, reason) = (code(&result.rule), inline(&result.reason));
        let lifter = result.lifted_by.map(|lifter| format!(" *({})*", lifter.label())).unwrap_or_default();
        format!("| {mark} {} | {rule} | {reason}{lifter} | {} |\n", result.status, result.time_taken())
    });
    let header = "| Result | Rule | Why | Time |\n|---|---|---|--:|\n".to_owned();
    fit([header].into_iter().chain(rows), MAX_TABLE_BYTES, "", "| … | | More results are left out. | |\n")
}

fn output(result: &ResultRecord) -> Option<String> {
    let text = result.output.as_ref()?;
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_OUTPUT_BYTES))..];
    Some(format!("### {}\n\n{}", code(&result.rule), block("text", end)))
}

/// The shell command that judges the same change locally.
pub fn reproduction(record: &Record, request: &Request) -> String {
    let Request { head, target, trusted, .. } = request;
    let mut command = match trusted == target {
        true => format!("git fetch origin {head} {target} && mergegate check --head {head} --base {target}"),
        false => format!(
            "git fetch origin {head} {target} {trusted} && mergegate check --head {head} --base {target} --trusted {trusted}"
        ),
    };
    if let Some(author) = &request.context.author {
        command.push_str(&format!(" --author={}", quote_if_needed(&one_line(&author.login, 100))));
        if author.is_bot && !Account::named(&author.login).is_bot {
            command.push_str(" --bot");
        }
    }
    if !record.held.is_empty() && record.held.iter().all(|item| item.accepted) {
        command.push_str(" --as-approved");
    }
    for waiver in request.context.decisions.waivers.iter().take(MAX_REPEATED_TASKS) {
        command.push_str(&format!(" --as-waived={}", quote_if_needed(&one_line(&waiver.oracle, 100))));
    }
    for task in record.tasks.iter().take(MAX_REPEATED_TASKS) {
        command.push_str(&format!(" --task={}", quote_if_needed(&one_line(&task.id, 100))));
    }
    command
}

#[cfg(test)]
mod tests {
    use mergegate_core::CommitId;
    use serde_json::json;

    use super::*;

    fn failures(number: usize, output: &str) -> Record {
        let result = |index| {
            json!({ "id": format!("o{index}"), "status": "fail", "rule": format!("oracle.o{index}"),
                    "reason": "é".repeat(900), "duration_ms": 1, "reused": false, "output": output })
        };
        let results: Vec<_> = (0..number).map(result).collect();
        let tasks = json!([{ "id": "$(reboot)'", "outcome": "unverified" }]);
        let record = json!({ "schema": 1, "verdict": "fail", "head": CommitId::NONE, "results": results, "tasks": tasks, "notes": [] });
        serde_json::from_value(record).unwrap()
    }

    fn request() -> Request {
        Request::new(CommitId::NONE, CommitId::NONE, CommitId::NONE, mergegate_policy::Context::of_branch())
    }

    #[test]
    fn the_largest_verdict_fits_and_keeps_its_command() {
        let record = failures(200, &"日本語\n".repeat(5000));
        let text = summary(&record, Some(&request()));
        assert!(text.len() <= 65_535, "{}", text.len());
        assert!(text.contains("mergegate check") && text.contains("left out"));
        assert_eq!(text.matches("```").count() % 2, 0);
        assert!(title(&record).chars().count() <= 255);
    }

    #[test]
    fn a_claimed_id_stays_one_word_of_the_command() {
        assert!(reproduction(&failures(1, ""), &request()).ends_with(r" --task='$(reboot)'\'''"));
    }
}
