//! Puts text that others wrote into Markdown, where it stays text.

pub mod remarks;

use crate::plain_text;

const LONGEST_LINE: usize = 500;
const WORD_JOINER: char = '\u{2060}';

/// One line with no control characters, cut to `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    crate::text::cut(&crate::one_line(text), limit)
}

/// Safe in a paragraph or a table cell. What stands between backticks is shown as code.
pub fn inline(text: &str) -> String {
    inline_up_to(text, LONGEST_LINE)
}

pub fn inline_up_to(text: &str, limit: usize) -> String {
    let line = one_line(text, limit);
    let mut markdown = String::new();
    for (index, part) in line.split('`').enumerate().filter(|(_, part)| !part.is_empty()) {
        if index % 2 == 0 || part.contains("\\|") {
            markdown.push_str(&escape(part));
        } else {
            push_code(&mut markdown, &part.replace('|', "\\|"));
        }
    }
    markdown
}

/// Adds `code`, which must have no backtick, as a span.
pub fn push_code(markdown: &mut String, code: &str) {
    // Two spans that touch would read as one longer delimiter.
    let gap = if markdown.ends_with('`') { " " } else { "" };
    markdown.extend([gap, "`", code, "`"]);
}

pub fn code(text: &str) -> String {
    inline(&format!("`{}`", text.replace('`', "'")))
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut previous = ' ';
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let next = characters.peek().copied().unwrap_or(' ');
        let inside_a_word = character == '_' && previous.is_alphanumeric() && next.is_alphanumeric();
        let starts_a_link = (character == ':' && next == '/') || (character == '.' && previous == 'w');
        if starts_a_link || ("\\*_[]<>&|~#$@".contains(character) && !inside_a_word) {
            escaped.push('\\');
        }
        escaped.push(character);
        // GitHub finds mentions and references in the rendered text, where an escape is already gone.
        let names_an_issue =
            matches!((previous, character), (_, '#') | ('H' | 'h', '-')) && next.is_ascii_digit();
        if character == '@' || names_an_issue {
            escaped.push(WORD_JOINER);
        }
        previous = character;
    }
    escaped
}

/// A code block that nothing in `text` can close.
pub fn block(language: &str, text: &str) -> String {
    let text = plain_text(text.as_bytes());
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end())
}

/// Joins the parts that fit whole, so that no code block is left open.
pub fn fit(parts: impl IntoIterator<Item = String>, limit: usize, separator: &str, when_cut: &str) -> String {
    let mut text = String::new();
    let mut cut = false;
    for part in parts {
        if text.len() + part.len() + separator.len() + when_cut.len() > limit {
            cut = true;
        } else {
            text.extend([&part, separator]);
        }
    }
    text + if cut { when_cut } else { "" }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    fn structure(markdown: &str) -> Vec<String> {
        let describe = |event| match event {
            Event::Start(Tag::CodeBlock(_)) => Some("CodeBlock".to_owned()),
            Event::Start(tag) => Some(format!("{tag:?}")),
            Event::Text(_) | Event::Code(_) | Event::End(_) => None,
            other => Some(format!("{other:?}")),
        };
        Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
            .filter_map(describe)
            .collect()
    }

    #[test]
    fn ordinary_reasons_stay_readable() {
        assert_eq!(inline("false_success: it needs `a_b`"), "false_success: it needs `a_b`");
    }

    #[test]
    fn nobody_is_mentioned_and_no_issue_is_named() {
        assert_eq!(inline("@lead #12 GH-3"), "\\@\u{2060}lead \\#\u{2060}12 GH-\u{2060}3");
    }

    proptest! {
        #[test]
        fn an_id_stays_one_code_span_and_loses_no_word(middle in r"(`|``|\r|\n|\*|<b>|@a| |a){0,8}") {
            let markdown = code(&format!("first{middle}last"));
            let spans: Vec<_> = Parser::new(&markdown).filter(|event| !matches!(event, Event::Start(_) | Event::End(_))).collect();
            prop_assert!(
                matches!(&spans[..], [Event::Code(id)] if id.starts_with("first") && id.ends_with("last")),
                "{markdown}"
            );
        }

        #[test]
        fn no_text_adds_structure(text in r"(`|```|\||\\|\n|\r|\x00|<b>|!\[a\]\(b\)|\*|_|~~|#| |a){0,14}") {
            let page = |text: &str| format!("| a | b |\n|-|-|\n| {} | {} |\n\n{}\nend", inline(text), code(text), block("", text));
            prop_assert_eq!(structure(&page(&text)), structure(&page("plain")));
        }
    }
}
