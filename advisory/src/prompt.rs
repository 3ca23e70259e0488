//! All that a model is told. Nothing that the author says of a change gets here, and nothing sealed.

mod listing;
pub(crate) mod rubric;

use mergegate_core::markdown::one_line;
use mergegate_core::words::some_of;
use mergegate_policy::Task;

use crate::change::Change;
use crate::subject::{OracleResult, Results};

const INSTRUCTIONS: &str = include_str!("prompt/instructions.md");
const MAX_LISTED: usize = 50;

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
        for piece in listing::pieces(file, part_bytes) {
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
            let why = file.unread.unwrap_or(if file.hunks.is_empty() {
                "no line changed"
            } else {
                "reviewed apart"
            });
            format!("{} ({why})", one_line(&file.path, 200))
        });
        Prompt {
            system: format!("{INSTRUCTIONS}\n# What to look for\n\n{rubric}"),
            user: format!(
                "{briefing}{}# The change\n{code}",
                section("Changed files that are not shown", others)
            ),
            paths,
        }
    };
    parts.into_iter().map(prompt).collect()
}

/// The contracts of the claimed tasks, and what the oracles found.
pub(crate) fn briefing(tasks: &[Task], results: &Results) -> String {
    let oracles = results.oracles.iter().map(|OracleResult { id, status, reason, failing_tests }| {
        let failed = if failing_tests.is_empty() {
            String::new()
        } else {
            format!("; failing: {}", some_of(failing_tests))
        };
        one_line(&format!("{id}: {status} ({reason}){failed}"), 500)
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
