//! The `/mergegate …` lines in a comment.

use pulldown_cmark::{Event, Parser, Tag};

use crate::github::is_commit_id;

const PREFIX: &str = "/mergegate";
const MOST_IN_A_COMMENT: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Command {
    Approve {
        head: String,
    },
    Waive {
        oracle: String,
        head: String,
    },
    /// Asks for advice, and decides nothing.
    Review,
}

/// A command or why it is refused, and the reason that its author gave.
pub(crate) type Typed = (Result<Command, String>, String);

pub(crate) fn may_hold_commands(text: &str) -> bool {
    text.to_ascii_lowercase().contains(PREFIX)
}

/// A command starts a line of an ordinary paragraph. In a quote or in code it is only mentioned.
pub(crate) fn commands_in(comment: &str) -> Vec<Typed> {
    let comment = comment.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', "");
    let mut depth = 0;
    let mut lines = Vec::new();
    let mut in_paragraph = false;
    for (event, range) in Parser::new(&comment).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                if depth == 0 {
                    in_paragraph = tag == Tag::Paragraph;
                }
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            Event::Text(_) if depth == 1 => {
                let starts_a_line = comment[..range.start]
                    .trim_end_matches([' ', '\t'])
                    .chars()
                    .next_back()
                    .is_none_or(|before| before == '\n');
                lines.extend(comment[range.start..].lines().next().filter(|_| in_paragraph && starts_a_line));
            }
            _ => {}
        }
    }
    let is_command =
        |line: &&str| line.split_whitespace().next().is_some_and(|word| word.eq_ignore_ascii_case(PREFIX));
    let (commands, prose): (Vec<&str>, Vec<&str>) = lines.into_iter().partition(is_command);
    commands.into_iter().take(MOST_IN_A_COMMENT).map(|line| read(line, &prose.join(" "))).collect()
}

fn read(line: &str, prose: &str) -> Typed {
    let words: Vec<&str> = line.split_whitespace().skip(1).map(|word| word.trim_matches('`')).collect();
    let head = |word: &str| {
        let head = word.trim_end_matches(['.', ',', ':']).to_ascii_lowercase();
        if is_commit_id(&head) {
            Ok(head)
        } else {
            Err("it must name the commit by its full id of 40 digits".to_owned())
        }
    };
    let why = |rest: &[&str]| if rest.is_empty() { prose.to_owned() } else { rest.join(" ") };
    let verb = words.first().map(|verb| verb.to_ascii_lowercase()).unwrap_or_default();
    match (verb.as_str(), words.get(1..).unwrap_or_default()) {
        ("approve", [commit, rest @ ..]) => (head(commit).map(|head| Command::Approve { head }), why(rest)),
        ("waive", [oracle, commit, rest @ ..]) if !why(rest).is_empty() => {
            (head(commit).map(|head| Command::Waive { oracle: (*oracle).to_owned(), head }), why(rest))
        }
        ("review" | "review.", _) => (Ok(Command::Review), String::new()),
        _ => {
            let usage = "the commands are `/mergegate approve <full sha>`, `/mergegate waive <oracle> <full sha> <why>` \
                         and `/mergegate review`";
            (Err(usage.into()), String::new())
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const HEAD: &str = "0123456789abcdef0123456789abcdef01234567";

    #[test]
    fn reads_a_command_and_its_reason() {
        let approve = Ok(Command::Approve { head: HEAD.into() });
        assert_eq!(
            commands_in(&format!("Looks right.\r\n/MergeGate  Approve `{HEAD}`\r\n")),
            [(approve.clone(), "Looks right.".into())]
        );
        assert_eq!(commands_in(&format!("**Yes**\n/mergegate approve {HEAD}")).pop().unwrap().0, approve);
        let waive = Command::Waive { oracle: "unit".into(), head: HEAD.into() };
        assert_eq!(
            commands_in(&format!("/mergegate waive unit {HEAD} the disk is full")),
            [(Ok(waive), "the disk is full".into())]
        );
    }

    #[test]
    fn a_mention_is_no_command() {
        for (before, after) in [
            ("> ", ""),
            ("> a\n", ""),
            ("```\n", "\n```"),
            ("`", "`"),
            ("Type ", ""),
            ("    ", ""),
            ("<!--\n", "\n-->"),
            ("a <!--\n", "\n-->"),
            ("- ", ""),
        ] {
            assert_eq!(commands_in(&format!("{before}/mergegate approve {HEAD}{after}")), [], "{before:?}");
        }
    }

    #[test]
    fn an_incomplete_command_is_refused_with_its_form() {
        for line in
            ["/mergegate", "/mergegate approve", "/mergegate merge", &format!("/mergegate waive unit {HEAD}")]
        {
            assert!(commands_in(line)[0].0.as_ref().unwrap_err().contains("the commands are"), "{line}");
        }
        assert!(commands_in("/mergegate approve 0123456")[0].0.as_ref().unwrap_err().contains("full id"));
    }

    proptest! {
        #[test]
        fn text_without_the_prefix_holds_no_command(text in "[\\PC\n\r\t]{0,200}") {
            prop_assert!(may_hold_commands(&text) || commands_in(&text).is_empty());
        }
    }
}
