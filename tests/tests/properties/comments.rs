//! `Task:` lines, and `/mergegate` commands.

use std::collections::BTreeSet;

use mergegate_policy::{Claim, find_claims};
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;

use crate::properties::command::{Command, commands_in};
use crate::properties::{as_saved, in_any_case};

/// Paragraphs that claim and command nothing.
const PROSE: &str = "([A-Z][a-zé]{1,8}( [a-zé]{1,8}){0,5}\\.\n\n){0,3}";
const HEAD: &str = "[0-9a-f]{40}";

fn task_line() -> impl Strategy<Value = (BTreeSet<Claim>, String)> {
    let before = prop::sample::select(&["", "- ", "* ", "1. ", "> ", "## ", "- [x] "][..]);
    let marks = prop::sample::select(&[("", ""), ("**", ""), ("", "`"), ("_", "\"")][..]);
    (btree_set("[a-z]{2,6}-[a-z0-9]{2,6}", 1..4), in_any_case("task"), before, marks, ", | and |; ").prop_map(
        |(ids, label, before, (of_label, of_id), between)| {
            let list: Vec<String> = ids.iter().map(|id| format!("{of_id}{id}{of_id}")).collect();
            let line = format!("{before}{of_label}{label}:{of_label} {}", list.join(&between));
            (ids.into_iter().map(Claim::Id).collect(), line)
        },
    )
}

fn command() -> impl Strategy<Value = (Command, String)> {
    let start = || (in_any_case("/mergegate"), "[ \t]{1,3}", HEAD);
    prop_oneof![
        (start(), in_any_case("approve")).prop_map(|((prefix, gap, head), verb)| {
            (Command::Approve { head: head.parse().unwrap() }, [prefix, verb, head].join(&gap))
        }),
        (start(), in_any_case("waive"), "[a-z]{1,8}").prop_map(|((prefix, gap, head), verb, oracle)| {
            let waive = Command::Waive { oracle: oracle.clone(), head: head.parse().unwrap() };
            (waive, [prefix, verb, oracle, head, "it is known".into()].join(&gap))
        }),
    ]
}

/// The lines as a paragraph among others.
fn in_prose<T: Clone + std::fmt::Debug>(
    lines: impl Strategy<Value = (T, String)>,
) -> impl Strategy<Value = (T, String)> {
    (PROSE, lines, PROSE).prop_flat_map(|(before, (meant, lines), after)| {
        (Just(meant), as_saved(format!("{before}{lines}\n\n{after}")))
    })
}

/// The line as an example or a hidden note.
fn only_shown<T: std::fmt::Debug>(
    line: impl Strategy<Value = (T, String)>,
) -> impl Strategy<Value = ((), String)> {
    let wrapping = prop::sample::select(&[("```", "```"), ("```text", "```"), ("<!--", "-->")][..]);
    (line, wrapping).prop_map(|((_, line), (start, end))| ((), format!("{start}\n{line}\n{end}")))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(128))]

    #[test]
    fn a_task_line_claims_its_ids_however_it_is_typed((claims, text) in in_prose(task_line())) {
        prop_assert_eq!(find_claims(&text, None), claims);
    }

    #[test]
    fn a_task_line_that_is_only_shown_claims_nothing(((), text) in in_prose(only_shown(task_line()))) {
        prop_assert_eq!(find_claims(&text, None), BTreeSet::new());
    }

    #[test]
    fn commands_are_read_in_order(
        (commands, text) in in_prose(vec(command(), 1..4).prop_map(|commands| {
            let (commands, lines): (Vec<_>, Vec<_>) = commands.into_iter().map(|(command, line)| (Ok(command), line)).unzip();
            (commands, lines.join("\n"))
        }))
    ) {
        prop_assert_eq!(Vec::from_iter(commands_in(&text).into_iter().map(|(command, _)| command)), commands);
    }

    #[test]
    fn a_command_that_is_only_shown_is_none(((), text) in in_prose(only_shown(command()))) {
        prop_assert_eq!(commands_in(&text), []);
    }

    #[test]
    fn a_quoted_comment_holds_no_command((_, text) in in_prose(command())) {
        prop_assert_eq!(commands_in(&text.lines().map(|line| format!("> {line}\n")).collect::<String>()), []);
    }
}
