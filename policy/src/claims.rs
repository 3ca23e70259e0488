//! Finds the tasks that a pull request's body or a commit message claims.

use std::collections::BTreeSet;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::regex;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    /// Names a task. An unknown id fails the change.
    Id(String),
    /// A `Task:` line that goes on in prose. It claims the task that its first word names, if any.
    Prose(String),
    /// Closes an issue, and so claims the tasks that name that issue.
    Issue(u64),
}

/// Reads `text` as Markdown. `repository` (`owner/name`) tells its own issues from others'.
pub fn find_claims(text: &str, repository: Option<&str>) -> BTreeSet<Claim> {
    let mut claims = BTreeSet::new();
    for line in visible_text(text).lines() {
        // Building a pattern takes milliseconds, and most texts need neither.
        if line.contains([':', '：'])
            && let Some(found) = regex!(r"(?i)^[^\p{L}\p{N}]*tasks?[\s*_]*[:：](.*)$").captures(line)
        {
            claims.extend(claims_after_label(&found[1]));
        }
        if !line.contains(|letter: char| letter.is_ascii_digit()) {
            continue;
        }
        let closing = regex!(
            r"(?xi) \b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+
              (?: (?<short>[\w.-]+/[\w.-]+)?\# | gh- | https?://[^/\s]+/(?<long>[\w.-]+/[\w.-]+)/issues/ )
              (?<number>[0-9]+)\b"
        );
        for found in closing.captures_iter(line) {
            let named = found.name("short").or(found.name("long")).map(|name| name.as_str());
            if named.is_none_or(|named| repository.is_some_and(|own| own.eq_ignore_ascii_case(named))) {
                claims.extend(found["number"].parse().ok().map(Claim::Issue));
            }
        }
    }
    claims
}

fn claims_after_label(rest: &str) -> Vec<Claim> {
    const DECORATION: &[char] =
        &['*', '_', '`', '"', '\'', '“', '”', '‘', '’', '(', ')', '[', ']', '.', ':', '!', '|'];
    const PLACEHOLDERS: &[&str] = &["n/a", "na", "none", "-", "tbd"];
    let words_of = |part: &str| -> Vec<String> {
        let words = part.split_whitespace().map(|word| word.trim_matches(DECORATION));
        words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
    };
    let parts: Vec<Vec<String>> = rest.replace(" and ", ",").split([',', ';']).map(words_of).collect();
    let is_list_of_ids = parts.iter().all(|words| words.len() <= 1);
    let first_words = parts.into_iter().filter_map(|words| words.into_iter().next());
    first_words
        .map(|word| {
            let is_id =
                is_list_of_ids && !word.contains("://") && !PLACEHOLDERS.contains(&&*word.to_lowercase());
            match word.strip_prefix('#').and_then(|number| number.parse().ok()) {
                Some(issue) => Claim::Issue(issue),
                None if is_id => Claim::Id(word),
                None => Claim::Prose(word),
            }
        })
        .collect()
}

/// What a reader sees, a line for each line. Fenced code and HTML comments hold examples, not claims.
fn visible_text(markdown: &str) -> String {
    let markdown = markdown.replace("\r\n", "\n").replace('\r', "\n").replace(['\u{feff}', '\u{200b}'], "");
    let mut text = String::new();
    let mut html = String::new();
    let mut fenced = false;
    for (event, source) in Parser::new_ext(&markdown, Options::ENABLE_TASKLISTS).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                // A row of tildes is as likely an underline, and an open fence must not swallow a trailer.
                let block = markdown[source].trim();
                fenced = matches!(kind, CodeBlockKind::Fenced(_))
                    && block.starts_with("```")
                    && block.ends_with("```");
                text.push('\n');
            }
            Event::End(TagEnd::CodeBlock) => fenced = false,
            Event::Text(part) | Event::Code(part) if !fenced => text.push_str(&part),
            Event::Html(part) => html.push_str(&part),
            Event::End(TagEnd::HtmlBlock) => {
                let markup = regex!(r"(?s)<!--.*?(?:-->|$)|</?[a-zA-Z][^>]*>");
                text += &format!("\n{}\n", markup.replace_all(&std::mem::take(&mut html), ""));
            }
            Event::InlineHtml(tag) if tag.to_lowercase().starts_with("<br") => text.push('\n'),
            Event::SoftBreak
            | Event::HardBreak
            | Event::Start(Tag::Item)
            | Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item) => text.push('\n'),
            _ => {}
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<Claim> {
        find_claims(text, Some("acme/slug")).into_iter().collect()
    }

    #[test]
    fn reads_the_line_as_people_type_it() {
        for text in [
            "Task: slug_accents",
            "\u{feff}TASK:slug_accents\r\n",
            "Fix it\r\rtask : slug_accents.",
            "**Task:** `slug_accents`",
            "**Task**: _slug_accents_",
            "**Task:**slug_accents",
            "- [x] Task: [slug_accents](https://example.com/x)",
            "1. Done\n   - Task: \"slug_accents\"",
            "## Task: slug_accents",
            "> Task:\u{a0}slug_accents",
            "✅ Task: slug\\_accents <!-- the id -->",
            "Title\n~~~~~\n\nTask: slug_accents",
            "```\nlog\n\nTask: slug_accents",
            "Done<br>Task: slug_accents",
            "<details>\n<b>Task:</b> slug_accents\n</details>",
            "Subject\n\n    Task: slug_accents",
        ] {
            assert_eq!(found(text), [Claim::Id("slug_accents".into())], "{text:?}");
        }
    }

    #[test]
    fn reads_several_ids() {
        assert_eq!(found("Tasks: a, b and c\nTask: d"), ["a", "b", "c", "d"].map(|id| Claim::Id(id.into())));
    }

    #[test]
    fn examples_and_mentions_claim_nothing() {
        for text in
            ["```\nTask: a\n```", "<!--\nTask: a\n\nFixes #3\n-->", "The task: a", "Subtask: a", "Task:"]
        {
            assert_eq!(found(text), [], "{text:?}");
        }
    }

    #[test]
    fn prose_is_not_an_unknown_id() {
        assert_eq!(found("Task: tidy the parser"), [Claim::Prose("tidy".into())]);
        assert_eq!(found("Task: N/A"), [Claim::Prose("N/A".into())]);
    }

    #[test]
    fn closing_keywords_count_for_this_repository_alone() {
        let text = "Fixes #1, closes: Acme/Slug#2, resolved https://github.com/acme/slug/issues/3\n\
                    fixes other/repo#4, see #5, prefixes #6";
        assert_eq!(found(text), [1, 2, 3].map(Claim::Issue));
    }
}
