//! The verdicts that a draft policy would change.

use console::style;
use mergegate_core::words::{count, some_of};
use mergegate_core::{Status, one_line};
use mergegate_oracles::{Replayed, RuleChange};

pub fn render(replayed: &[Replayed]) -> String {
    let word = |status: Option<Status>, missing: &str| {
        status.map_or(missing.to_owned(), |status| status.to_string())
    };
    let mut text = String::new();
    for run in replayed.iter().filter(|run| run.after.is_none() || run.after != run.before) {
        let pull = run.pull.map(|number| format!(" #{number}")).unwrap_or_default();
        let verdicts = style(format!("{} → {}", word(run.before, "no policy"), word(run.after, "?"))).bold();
        text += &format!("{}{pull}  {verdicts}  {:.70}\n", run.head.short(), one_line(&run.title));
        let mut add = |line: String| text += &format!("    {}\n", one_line(&line));
        for RuleChange { rule, before, after, reason } in &run.changes {
            add(format!("{rule}: {} → {}: {reason}", word(*before, "none"), word(*after, "none")));
        }
        match &run.problem {
            _ if run.after.is_some() => {}
            Some(why) => add(format!("cannot be replayed: {why}")),
            None => add(format!("needs a new run of {}", some_of(&run.needs_run))),
        }
    }
    let unknown = replayed.iter().filter(|run| run.after.is_none()).count();
    let same = replayed.iter().filter(|run| run.after.is_some() && run.after == run.before).count();
    let (all, changed) = (count(replayed.len(), "verdict"), replayed.len() - same - unknown);
    let totals = format!("Of {all}: {changed} would change, {same} would not, {unknown} cannot be told.");
    format!("{text}\n{totals}").trim_start().to_owned()
}
