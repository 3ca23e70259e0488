//! The `/mergegate …` lines in a comment.

use mergegate_core::CommitId;
use pulldown_cmark::{Event, Parser, Tag};

const PREFIX: &str = "/mergegate";
const MOST_IN_A_COMMENT: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Command {
    Approve {
        head: CommitId,
    },
    Waive {
        oracle: String,
        head: CommitId,
    },
    /// Asks for advice, and decides nothing.
    Review,
}

/// Why a command or a review cannot count. The gate answers with this.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum CommandError {
    #[error(
        "the commands are `/mergegate approve <full sha>`, `/mergegate waive <oracle> <full sha> <why>` \
         and `/mergegate review`"
    )]
    Usage,
    #[error("it must name the commit by its full id of 40 digits")]
    ShortCommit,
    #[error("the comment was edited, and anyone with write access can edit it; post a new one")]
    Edited,
    #[error("an app posted the comment in this person's name")]
    PostedByAnApp,
    #[error("the pull request has had its target changed since")]
    Retargeted,
    #[error("a bot can decide nothing")]
    ByABot,
    #[error("only a person with write access can ask for a review")]
    NotAWriter,
    #[error(
        "the author cannot decide on their own change, since an agent may hold their token; \
         a maintainer who works alone uses the `mergegate` command with the admin token"
    )]
    ByTheAuthor,
    #[error(
        "`{0}` is an assignee of this bot's pull request or a co-author of its commits, and so counts \
         as its author; someone else can decide, or use the `mergegate` command with the admin token"
    )]
    ByTheAsker(String),
    #[error("`{0}` is not an approver")]
    NotAnApprover(String),
    #[error("`{0}` is not in the policy's `waivers`")]
    MayNotWaive(String),
    #[error("the policy has no oracle `{0}`")]
    NoSuchOracle(String),
    #[error("that commit is not the head of this pull request, which is `{0}`")]
    NotTheHead(CommitId),
    #[error("nothing is held on that commit")]
    NothingHeld,
    #[error(
        "GitHub can move an approval to a later commit, and this one is not known to have been given on \
         `{0}`; approve again"
    )]
    MayHaveMoved(CommitId),
}

/// A command or why it is refused, and the reason that its author gave.
pub(crate) type Typed = (Result<Command, CommandError>, String);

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
                let before = comment[..range.start].trim_end_matches([' ', '\t']);
                let starts_a_line = before.is_empty() || before.ends_with('\n');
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
        let digits = word.trim_end_matches(['.', ',', ':']).to_ascii_lowercase();
        digits.parse().map_err(|_| CommandError::ShortCommit)
    };
    let why = |rest: &[&str]| if rest.is_empty() { prose.to_owned() } else { rest.join(" ") };
    let verb = words.first().map(|verb| verb.to_ascii_lowercase()).unwrap_or_default();
    match (verb.as_str(), words.get(1..).unwrap_or_default()) {
        ("approve", [commit, rest @ ..]) => (head(commit).map(|head| Command::Approve { head }), why(rest)),
        ("waive", [oracle, commit, rest @ ..]) if !why(rest).is_empty() => {
            (head(commit).map(|head| Command::Waive { oracle: (*oracle).to_owned(), head }), why(rest))
        }
        ("review" | "review.", _) => (Ok(Command::Review), String::new()),
        _ => (Err(CommandError::Usage), String::new()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const HEAD: &str = "0123456789abcdef0123456789abcdef01234567";

    #[test]
    fn reads_a_command_and_its_reason() {
        let approve = Ok(Command::Approve { head: HEAD.parse().unwrap() });
        assert_eq!(
            commands_in(&format!("Looks right.\r\n/MergeGate  Approve `{HEAD}`\r\n")),
            [(approve.clone(), "Looks right.".into())]
        );
        assert_eq!(commands_in(&format!("**Yes**\n/mergegate approve {HEAD}")).pop().unwrap().0, approve);
        let waive = Command::Waive { oracle: "unit".into(), head: HEAD.parse().unwrap() };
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
            assert_eq!(commands_in(line)[0].0, Err(CommandError::Usage), "{line}");
        }
        assert_eq!(commands_in("/mergegate approve 0123456")[0].0, Err(CommandError::ShortCommit));
    }

    proptest! {
        #[test]
        fn text_without_the_prefix_holds_no_command(text in "[\\PC\n\r\t]{0,200}") {
            prop_assert!(may_hold_commands(&text) || commands_in(&text).is_empty());
        }
    }
}
