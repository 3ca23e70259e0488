//! Tasks, as a table and one by one.

use console::{Alignment, measure_text_width, pad_str};
use mergegate_core::{one_line, plain_text};
use mergegate_gate::TaskStatus;

fn state(task: &TaskStatus) -> String {
    let flags = [
        (task.overdue, ", overdue"),
        (task.is_held(), ", held"),
        (task.verification_cmd.is_none(), ", no command"),
    ];
    flags.iter().filter(|(is_set, _)| *is_set).fold(task.state.to_string(), |text, (_, flag)| text + flag)
}

pub fn table(tasks: &[TaskStatus]) -> String {
    if tasks.is_empty() {
        return "No task has landed. Write one with `mergegate task new`, and merge it.".into();
    }
    let rows: Vec<[String; 3]> =
        tasks.iter().map(|task| [one_line(&task.id), state(task), one_line(&task.title)]).collect();
    let [ids, states] = [0, 1]
        .map(|column| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or_default());
    let pad = |cell: &str, width| pad_str(cell, width, Alignment::Left, None).into_owned();
    let line =
        |[id, state, title]: &[String; 3]| format!("{}  {}  {title:.100}", pad(id, ids), pad(state, states));
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn details(task: &TaskStatus) -> String {
    let pulls: Vec<String> = task.work.iter().map(|it| format!("#{} ({})", it.pull, it.state)).collect();
    let verified = task.verified_at.zip(task.verified_commit);
    let claim = format!("add the line `Task: {}` to a commit message or the pull request's body", task.id);
    let fields = [
        ("title", Some(task.title.clone())),
        ("state", Some(state(task))),
        ("verified", verified.map(|(at, commit)| format!("{at} on {}", commit.short()))),
        ("named by", (!pulls.is_empty()).then(|| pulls.join(", "))),
        ("command", task.verification_cmd.as_deref().map(|run| run.trim().replace('\n', "\n          "))),
        ("dir", task.dir.clone()),
        ("sealed", task.sealed.then(|| "only the gate can run its check".into())),
        ("scope", task.scope.as_ref().map(|scope| scope.join(", "))),
        ("kind", task.kind.clone()),
        ("issue", task.issue.map(|issue| format!("#{issue}"))),
        ("due", task.due.map(|due| due.to_string())),
        ("attempts", task.attempts.map(|attempts| format!("{} of {attempts} failed", task.failed_attempts))),
        ("problems", task.problems.clone()),
        ("claim", Some(claim)),
    ];
    let lines = fields.into_iter().filter_map(|(name, value)| Some(format!("{name:<9} {}", value?)));
    let description = task.description.iter().map(|text| format!("\n{}", text.trim()));
    plain_text(lines.chain(description).collect::<Vec<_>>().join("\n"))
}
