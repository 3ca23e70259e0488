//! A judge's words in a review, where GitHub would act on far more than Markdown.

use mergegate_core::markdown::{inline_up_to, one_line, push_code};
use regex::regex;

use crate::finding::Finding;

/// GitHub's limit for a review and for a summary is 65535.
pub(super) const MAX_BYTES: usize = 60_000;
pub(super) const ASK_AGAIN: &str = "For another round, a writer can comment `/mergegate review`.";
const LONGEST: usize = 2000;

/// One line that can stand anywhere but in a table. Active words become code, in which GitHub acts on nothing.
pub(super) fn prose(text: &str) -> String {
    // Words that GitHub or a bot would act on: mentions, issues, commits, addresses and commands.
    let active_word =
        regex!(r"(?i)[\w./:+-]*(@\w|#\d|\bgh-\d|://|\bwww\.\w|\b[0-9a-f]{7,40}\b|/mergegate)(\S*[\w/])?");
    let line = one_line(text, LONGEST);
    let mut markdown = String::new();
    for (index, part) in line.trim().split('`').enumerate() {
        if index % 2 == 1 {
            if !part.trim().is_empty() {
                push_code(&mut markdown, part);
            }
            continue;
        }
        let mut done = 0;
        for word in active_word.find_iter(part) {
            markdown.push_str(&inline_up_to(&part[done..word.start()], LONGEST));
            push_code(&mut markdown, word.as_str());
            done = word.end();
        }
        markdown.push_str(&inline_up_to(&part[done..], LONGEST));
    }
    // At the start of a line, these would begin a list, a rule, a heading's underline or a bot's command.
    let mut markdown = markdown.trim().to_owned();
    let after_digits = markdown.len() - markdown.trim_start_matches(|c: char| c.is_ascii_digit()).len();
    if markdown[after_digits..].starts_with(['-', '+', '=', '.', ')', '/']) {
        markdown.insert(after_digits, '\\');
    }
    markdown
}

pub(super) fn code(text: &str) -> String {
    prose(&format!("`{}`", text.replace('`', "'")))
}

/// A block that nothing in `code` can close. It keeps tabs and blank lines, as a suggestion must.
pub(super) fn fenced(language: &str, code: &str) -> String {
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    let lines: String = code.lines().flat_map(|line| [line, "\n"]).collect();
    format!("{fence}{language}\n{lines}{fence}")
}

pub(super) fn label(finding: &Finding) -> String {
    let mut label = finding.severity.to_string();
    label[..1].make_ascii_uppercase();
    label
}

/// A finding as one item of a list.
pub(super) fn brief(finding: &Finding) -> String {
    let (place, title) = (code(&finding.location()), prose(&finding.title));
    format!("- **{}**, {place}: {title} ({})", label(finding), prose(&finding.source()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    #[test]
    fn ordinary_prose_stays_readable() {
        assert_eq!(
            prose("If `a || b`, max_size is 0 (see `x`/`y`)."),
            "If `a || b`, max_size is 0 (see `x`/`y`)."
        );
        assert_eq!(
            prose("Ask @alice about #12, at https://a.test/b."),
            "Ask `@alice` about `#12`, at `https://a.test/b`."
        );
    }

    proptest! {
        #[test]
        fn a_judges_text_is_one_inert_paragraph(
            text in r"(`|```|\\|\n|\r|<b>|<!--|!\[a\]\(b\)|\[a\]: b|\*|_|~~~|#|-|\+|=|>|1\.|&#64;|&commat;|\$|\|| |    |a|@|@bob|#1|GH-1|www\.a\.test|http://a\.test|d206fa5|/mergegate){1,12}"
        ) {
            let markdown = prose(&text);
            prop_assert!(!markdown.contains('\n') && !markdown.starts_with('/'), "{markdown}");
            let mut outside_code = String::new();
            for event in Parser::new_ext(&markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
                match event {
                    Event::Text(text) => outside_code.push_str(&text),
                    Event::Code(_) => outside_code.push(' '),
                    Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                    other => prop_assert!(false, "{other:?} in {markdown}"),
                }
            }
            for active in ["@b", "#1", "GH-1", "://", " www.", " d206fa5 ", "/mergegate"] {
                prop_assert!(!format!(" {outside_code} ").contains(active), "{active} in {markdown}");
            }
        }

        #[test]
        fn no_code_leaves_its_block(code in r"(`|```|````|~~~|\n|\t| |a){0,12}") {
            let markdown = fenced("suggestion", &code);
            let mut inside = String::new();
            let mut blocks = 0;
            for event in Parser::new(&markdown) {
                match event {
                    Event::Start(_) => blocks += 1,
                    Event::Text(text) => inside.push_str(&text),
                    _ => {}
                }
            }
            prop_assert_eq!((blocks, inside.lines().count()), (1, code.lines().count()));
        }
    }
}
