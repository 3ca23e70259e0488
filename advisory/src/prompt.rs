//! All that a model is told. Nothing that the author says of a change gets here, and nothing sealed.

use mergegate_core::markdown::one_line;
use mergegate_core::plain_text;
use mergegate_core::words::some_of;
use mergegate_policy::Task;

use crate::change::{Change, File};
use crate::subject::{OracleResult, Results};

const INSTRUCTIONS: &str = include_str!("prompt/instructions.md");
const MAX_LISTED: usize = 50;
const LINES_AROUND: u32 = 30;
const LONGEST_LINE: usize = 400;
const RUBRICS_DIR: &str = ".mergegate/rubrics";
const DEFAULT_KIND: &str = "default";
const MAX_RUBRIC_BYTES: usize = 16 << 10;
const MAX_KINDS: usize = 4;

pub(crate) struct Prompt {
    pub(crate) system: String,
    pub(crate) user: String,
    /// The files that it shows, in whole or in part.
    pub(crate) paths: Vec<String>,
}

/// One prompt for each part of the change. A part holds whole files, unless one file is larger than a part.
pub(crate) fn prompts(change: &Change, rubric: &str, briefing: &str, part_bytes: usize) -> Vec<Prompt> {
    let mut parts: Vec<(String, Vec<String>)> = Vec::new();
    for file in change.files.iter().filter(|file| file.unread.is_none() && !file.hunks.is_empty()) {
        for piece in pieces(file, part_bytes) {
            match parts.last_mut().filter(|(code, _)| code.len() + piece.len() <= part_bytes) {
                Some((code, paths)) => {
                    code.push_str(&piece);
                    paths.push(file.path.clone());
                }
                None => parts.push((piece, vec![file.path.clone()])),
            }
        }
    }
    let prompt = |(code, paths): (String, Vec<String>)| {
        let others = change.files.iter().filter(|file| !paths.contains(&file.path)).map(|file| {
            let otherwise = if file.hunks.is_empty() { "no line changed" } else { "reviewed apart" };
            format!("{} ({})", one_line(&file.path, 200), file.unread.unwrap_or(otherwise))
        });
        let system = format!("{INSTRUCTIONS}\n# What to look for\n\n{rubric}");
        let others = section("Changed files that are not shown", others);
        Prompt { system, user: format!("{briefing}{others}# The change\n{code}"), paths }
    };
    parts.into_iter().map(prompt).collect()
}

/// The contracts of the claimed tasks, and what the oracles found.
pub(crate) fn briefing(tasks: &[Task], results: &Results) -> String {
    let oracles = results.oracles.iter().map(|OracleResult { id, status, reason, failing_tests }| {
        let failed = (!failing_tests.is_empty()).then(|| format!("; failing: {}", some_of(failing_tests)));
        one_line(&format!("{id}: {status} ({reason}){}", failed.unwrap_or_default()), 500)
    });
    let contracts = tasks.iter().map(|task| contract(task, results.outcomes.get(&task.id)));
    section("The tasks that it should do", contracts) + &section("The repository's checks", oracles)
}

fn contract(task: &Task, outcome: Option<&String>) -> String {
    let terms = [
        ("kind", task.kind.clone()),
        ("may change", task.scope.clone().map(|scope| Vec::from(scope).join(", "))),
        // A sealed task's command names its hidden files.
        ("verified by", task.verification_cmd.clone().filter(|_| task.sealed.is_none())),
        ("outcome", outcome.cloned()),
    ];
    let terms =
        terms.into_iter().filter_map(|(name, value)| Some(format!("\n  {name}: {}", one_line(&value?, 500))));
    one_line(&task.title, 1000) + &terms.collect::<String>()
}

fn section(heading: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.take(MAX_LISTED).map(|item| format!("- {item}\n")).collect();
    if items.is_empty() { items } else { format!("# {heading}\n\n{items}\n") }
}

/// A file's diff, cut into pieces of about `limit` bytes that each name the file.
fn pieces(file: &File, limit: usize) -> Vec<String> {
    let heading = format!("\n## File: {}\n", one_line(&file.path, 1000));
    let mut pieces: Vec<String> = Vec::new();
    for row in rows(file) {
        match pieces.last_mut().filter(|piece| piece.len() + row.len() <= limit) {
            Some(piece) => piece.push_str(&row),
            None => pieces.push(format!("{heading}{row}")),
        }
    }
    pieces
}

/// Every row has a margin, so no code can pass for a part of the prompt.
fn rows(file: &File) -> Vec<String> {
    let row = |number: &str, mark: char, code: &str| {
        let (shown, rest) = code.split_at(code.floor_char_boundary(LONGEST_LINE));
        let shown = shown.replace(['\r', '\u{85}', '\u{2028}', '\u{2029}'], " ");
        format!("{number:>5} {mark} {shown}{}\n", if rest.is_empty() { "" } else { "…" })
    };
    let mut rows = Vec::new();
    let mut is_in_a_gap = false;
    // One past the end, for lines that were removed from there.
    for number in 1..=file.lines.len() as u32 + 1 {
        rows.extend(file.removed.get(&number).into_iter().flatten().map(|code| row("", '-', code)));
        let Some(code) = file.line(number) else { break };
        let around = number.saturating_sub(LINES_AROUND)..=number + LINES_AROUND;
        let is_shown =
            file.added.range(around.clone()).next().is_some() || file.removed.range(around).next().is_some();
        if is_shown {
            rows.push(row(&number.to_string(), if file.added.contains(&number) { '+' } else { ' ' }, code));
        } else if !is_in_a_gap {
            rows.push(row("…", ' ', ""));
        }
        is_in_a_gap = !is_shown;
    }
    rows
}

fn built_in_rubric(kind: &str) -> Option<&'static str> {
    Some(match kind {
        DEFAULT_KIND => include_str!("../rubrics/default.md"),
        "bugfix" | "bug" | "fix" => include_str!("../rubrics/bugfix.md"),
        "feature" | "feat" => include_str!("../rubrics/feature.md"),
        "refactor" => include_str!("../rubrics/refactor.md"),
        "test" | "tests" => include_str!("../rubrics/test.md"),
        "docs" => include_str!("../rubrics/docs.md"),
        "security" => include_str!("../rubrics/security.md"),
        "performance" | "perf" => include_str!("../rubrics/performance.md"),
        _ => return None,
    })
}

/// What a judge should look for: the default rubric, then that of each kind of task.
/// `read` gives the repository's own file, which replaces ours.
pub(crate) fn rubric<'a>(
    kinds: impl Iterator<Item = &'a str>,
    read: impl Fn(&str) -> Option<Vec<u8>>,
) -> String {
    let mut names = vec![DEFAULT_KIND];
    for kind in kinds {
        if !names.contains(&kind) && names.len() <= MAX_KINDS {
            names.push(kind);
        }
    }
    let text_of = |kind: &str| match read(&format!("{RUBRICS_DIR}/{kind}.md")) {
        Some(own) => Some(plain_text(&own[..own.len().min(MAX_RUBRIC_BYTES)])),
        None => built_in_rubric(&kind.to_lowercase()).map(str::to_owned),
    };
    names.into_iter().filter_map(text_of).collect::<Vec<_>>().join("\n")
}
