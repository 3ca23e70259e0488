//! Splits a test file into statements and tests by its brackets and indentation, in whatever language.

use std::ops::Range;

use mergegate_core::extension;
use regex::regex;

pub(super) struct Outline {
    pub(super) lines: Vec<String>,
    pub(super) statements: Vec<Statement>,
}

pub(super) struct Statement {
    /// Counted from 0.
    pub(super) lines: Range<usize>,
    /// On one line, with no comment and no spacing outside strings.
    pub(super) words: String,
    /// Of the function or test that it starts.
    pub(super) declares: Option<String>,
    pub(super) indent: usize,
}

impl Outline {
    pub(super) fn of(path: &str, text: &str) -> Self {
        let lines: Vec<String> = text.lines().map(str::to_owned).collect();
        let mut scanner = Scanner::for_file(path);
        let mut statements: Vec<Statement> = Vec::new();
        for (at, line) in lines.iter().enumerate() {
            let goes_on = scanner.is_open() || line.trim_start().starts_with('.');
            let words = scanner.read(line);
            match statements.last_mut().filter(|last| goes_on || last.words.ends_with('\\')) {
                Some(last) => {
                    last.lines.end = at + 1;
                    last.words.push_str(&words);
                }
                None if words.is_empty() => {}
                None => {
                    let indent = line.len() - line.trim_start().len();
                    statements.push(Statement { lines: at..at + 1, words, declares: None, indent });
                }
            }
        }
        for statement in &mut statements {
            statement.declares = declared(&lines[statement.lines.clone()].join(" "));
        }
        Self { lines, statements }
    }

    /// `line` is counted from 1.
    pub(super) fn statement_at(&self, line: usize) -> Option<usize> {
        self.statements.iter().position(|statement| statement.lines.contains(&line.wrapping_sub(1)))
    }

    /// The statement itself, and then those that it stands in, from the inside out.
    pub(super) fn around(&self, statement: usize) -> impl Iterator<Item = usize> {
        let mut indent = usize::MAX;
        (0..=statement).rev().filter(move |at| {
            let is_outer = self.statements[*at].indent < indent;
            indent = indent.min(self.statements[*at].indent);
            is_outer
        })
    }

    pub(super) fn declaring(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<usize> {
        let wanted = |at: &usize| self.statements[*at].declares.as_deref().is_some_and(&is_wanted);
        (0..self.statements.len()).filter(wanted).collect()
    }

    /// The classes, modules and suites around a declaration.
    pub(super) fn scope(&self, declaration: usize) -> Vec<&str> {
        self.around(declaration).skip(1).map(|at| self.statements[at].words.as_str()).collect()
    }

    /// The statements of a declaration: its decorators or attributes, itself and its body.
    pub(super) fn block(&self, declaration: usize) -> Range<usize> {
        let (before, after) = (&self.statements[..declaration], &self.statements[declaration + 1..]);
        let marks =
            before.iter().rev().take_while(|it| it.words.starts_with('@') || it.words.starts_with("#["));
        let body = after.iter().take_while(|it| it.indent > self.statements[declaration].indent);
        declaration - marks.take_while(|it| it.declares.is_none()).count()..declaration + 1 + body.count()
    }

    pub(super) fn lines_of(&self, statements: Range<usize>) -> Range<usize> {
        match &self.statements[statements] {
            [] => 0..0,
            all => all[0].lines.start..all[all.len() - 1].lines.end,
        }
    }
}

fn declared(statement: &str) -> Option<String> {
    let function = regex!(
        r"^\s*(?:#\[.*?\]\s*)*(?:[\w()]+\s+)*?(?:def|fn|fun|func|function|void)\s+(?:\(.*?\)\s*)?(\w+)"
    );
    let titled = regex!(
        r#"^\s*(?:await\s+)?(?:t\.)?(?:test|it|specify)\b(?:\.each\b.*?[)`]|[.\w]*)\s*\(?\s*(?:'((?:\\.|[^'])*)'|"((?:\\.|[^"])*)"|`([^`]*)`)"#
    );
    let found = function.captures(statement).or_else(|| titled.captures(statement))?;
    found.iter().skip(1).flatten().next().map(|name| name.as_str().to_owned())
}

/// Knows whether a line's end is inside a bracket or a string.
struct Scanner {
    comment: &'static str,
    /// The quotes whose strings can go on over lines.
    long_quotes: &'static [&'static str],
    has_braces: bool,
    depth: usize,
    quote: Option<&'static str>,
}

impl Scanner {
    fn for_file(path: &str) -> Self {
        let (comment, long_quotes): (_, &[&str]) = match extension(path) {
            "py" | "rb" => ("#", &["\"\"\"", "'''"]),
            "rs" => ("//", &["\""]),
            _ => ("//", &["\"\"\"", "`"]),
        };
        Self { comment, long_quotes, has_braces: comment == "//", depth: 0, quote: None }
    }

    fn is_open(&self) -> bool {
        self.depth > 0 || self.quote.is_some()
    }

    /// Returns the line's words.
    fn read(&mut self, line: &str) -> String {
        let (mut words, mut rest) = (String::new(), line);
        while let Some(first) = rest.chars().next() {
            let mut length = first.len_utf8();
            match self.quote {
                Some(quote) if rest.starts_with(quote) => (self.quote, length) = (None, quote.len()),
                Some(_) if first == '\\' => length += rest[1..].chars().next().map_or(0, char::len_utf8),
                Some(_) => {}
                None if rest.starts_with(self.comment) => break,
                None if first.is_whitespace() => {
                    rest = &rest[length..];
                    continue;
                }
                None => length = self.enter(first, rest),
            }
            words.push_str(&rest[..length]);
            rest = &rest[length..];
        }
        if self.quote.is_some_and(|quote| !self.long_quotes.contains(&quote)) {
            self.quote = None;
        }
        // A brace at a line's end starts a block, also that of a callback, unless it starts a value.
        let starts_a_value = regex!(r"(?:[(\[,:=]|[(\[,:=]&?[A-Z][\w:]*|return|^)\{$");
        if self.has_braces && self.quote.is_none() && words.ends_with('{') {
            let declares = regex!(r"^(?:pub|async|fn|mod|impl|class|func)").is_match(&words);
            if declares || !starts_a_value.is_match(&words) {
                self.depth = 0;
            }
        }
        words + if self.quote.is_some() { "⏎" } else { "" }
    }

    /// Takes the token at the start of `rest`, outside any string. Returns its length.
    fn enter(&mut self, first: char, rest: &str) -> usize {
        let is_rust = self.long_quotes == ["\""];
        let quotes = self.long_quotes.iter().chain(&["\"", "'"]);
        match first {
            '(' | '[' | '{' => self.depth += 1,
            ')' | ']' | '}' => self.depth = self.depth.saturating_sub(1),
            // A character, or a lifetime.
            '\'' if is_rust => return regex!(r"^'(?:\\.|[^\\])'").find(rest).map_or(1, |found| found.len()),
            _ => self.quote = quotes.copied().find(|quote| rest.starts_with(quote)),
        }
        self.quote.map_or(first.len_utf8(), str::len)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn starts(path: &str, text: &str) -> Vec<(usize, Option<String>)> {
        Outline::of(path, text).statements.into_iter().map(|it| (it.lines.start, it.declares)).collect()
    }

    #[test]
    fn a_statement_ends_with_its_brackets_and_strings_and_a_block_is_none() {
        let named = |name: &str| Some(name.to_owned());
        let python = "def test_a():\n  assert f('(') == {\n    1: '''\n)\n''',\n  }  # (\n  g()";
        assert_eq!(starts("a.py", python), [(0, named("test_a")), (1, None), (6, None)]);
        let node =
            "it.each([\n['a']\n])('b %s', (x) => {\n  expect(x)\n    .toEqual({\n    a: 1,\n  });\n});";
        assert_eq!(starts("a.js", node), [(0, named("b %s")), (3, None), (7, None)]);
        let rust = "pub fn a<'b>() {\n  assert_eq!(f('('), Point {\n    x: 1,\n  });\n}";
        assert_eq!(starts("a.rs", rust), [(0, named("a")), (1, None), (4, None)]);
    }

    proptest! {
        #[test]
        fn any_text_has_an_outline(path in r"a\.(py|rs|js)", text in r#"(def a|é| |\n|\.|@|\\|'|"|`|#|//|\(|\)|\{|\}){0,24}"#) {
            let outline = Outline::of(&path, &text);
            for at in 0..outline.statements.len() {
                prop_assert!(outline.block(at).contains(&at));
                prop_assert!(outline.lines.get(outline.lines_of(outline.block(at))).is_some());
            }
        }
    }
}
