//! Rust keeps tests inside source files. This finds them, so that they can be swapped like test files.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use mergegate_core::text::decode_exactly;
use proc_macro2::{Delimiter, Group, Punct, Spacing, TokenStream, TokenTree};

const MAX_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 32;

/// A file's `#[cfg(test)]` and `#[test]` items. It reads tokens, not grammar, so new syntax does no harm.
#[derive(Default)]
pub(crate) struct RustFile<'a> {
    text: &'a str,
    items: Vec<TestItem>,
    /// Where the body of each inline module ends, by its path.
    module_ends: BTreeMap<Vec<String>, usize>,
    /// Each test, and each helper of tests, as its tokens: the same wherever it stands.
    pub(crate) leaves: Vec<Leaf>,
    /// As tokens, the macros that hold tests and may hold code too, and the calls of those that it defines.
    pub(crate) test_macros: Vec<String>,
    macro_names: Vec<String>,
    /// Whether it starts with `#![cfg(test)]`.
    pub(crate) is_all_tests: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Leaf {
    Test(String),
    Helper(String),
}

struct TestItem {
    module: Vec<String>,
    range: Range<usize>,
    /// `name` in `mod name;`.
    declares: Option<String>,
}

impl<'a> RustFile<'a> {
    /// `None` for a file that cannot be split into tokens.
    pub(crate) fn scan(bytes: &'a [u8]) -> Option<Self> {
        let Cow::Borrowed(text) = decode_exactly(bytes).filter(|text| text.len() <= MAX_BYTES)? else {
            return None;
        };
        let mut file = Self { text, module_ends: [(Vec::new(), text.len())].into(), ..Self::default() };
        let scanned = text.parse().ok().map(|tokens| file.scan_module(tokens, &[], false));
        // The lexer keeps a copy of every text until told that its spans are done with.
        proc_macro2::extra::invalidate_current_thread_spans();
        scanned.map(|()| file)
    }

    /// `is_for_tests` says that the whole module is one test item already.
    fn scan_module(&mut self, tokens: TokenStream, module: &[String], is_for_tests: bool) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut rest = tokens.as_slice();
        while let [first, ..] = rest {
            if let [hash, bang, TokenTree::Group(attribute), after @ ..] = rest
                && is_punct(hash, '#')
                && is_punct(bang, '!')
            {
                self.is_all_tests |= module.is_empty() && marks_a_test(attribute);
                rest = after;
                continue;
            }
            let (mut is_test, mut attributes) = (false, Vec::new());
            while let [hash, TokenTree::Group(attribute), after @ ..] = rest
                && is_punct(hash, '#')
            {
                is_test |= marks_a_test(attribute);
                let is_comment =
                    attribute.stream().into_iter().next().is_some_and(|name| is_word(&name, "doc"));
                attributes.extend((!is_comment).then(|| TokenTree::Group(attribute.clone())));
                rest = after;
            }
            let (item, after) = rest.split_at(item_length(rest));
            rest = after;
            let Some(last) = item.last() else { break };
            let module_name = match item {
                [.., keyword, TokenTree::Ident(name), _] if is_word(keyword, "mod") => Some(name.to_string()),
                _ => None,
            };
            if is_test && !is_for_tests {
                let range = first.span().byte_range().start..last.span().byte_range().end;
                let declares = module_name.clone().filter(|_| is_punct(last, ';'));
                self.items.push(TestItem { module: module.to_vec(), range, declares });
            }
            let is_for_tests = is_for_tests || is_test;
            if let (Some(name), TokenTree::Group(body), true) = (&module_name, last, module.len() < MAX_DEPTH)
            {
                let inner = [module, std::slice::from_ref(name)].concat();
                if !is_for_tests {
                    self.module_ends.insert(inner.clone(), body.span_close().byte_range().start);
                }
                self.scan_module(body.stream(), &inner, is_for_tests);
            } else if !is_for_tests {
                self.note_test_macro(item);
            } else if module_name.is_none() && !item.iter().take(3).any(|token| is_word(token, "use")) {
                let has_body = item.iter().any(|token| is_word(token, "fn"));
                let words = words_of(&[attributes.as_slice(), item].concat());
                self.leaves.push(if is_test && has_body { Leaf::Test(words) } else { Leaf::Helper(words) });
            }
        }
    }

    fn note_test_macro(&mut self, item: &[TokenTree]) {
        let Some(bang) = item.iter().take(8).position(|token| is_punct(token, '!')).filter(|at| *at > 0)
        else {
            return;
        };
        let is_ours = self.macro_names.iter().any(|name| is_word(&item[bang - 1], name));
        if is_ours || (!item.iter().any(|token| is_word(token, "fn")) && holds_a_test(item)) {
            let defined = item.get(bang + 1).filter(|_| is_word(&item[bang - 1], "macro_rules"));
            self.macro_names.extend(defined.map(ToString::to_string));
            self.test_macros.push(words_of(item));
        }
    }

    pub(crate) fn tests(&self) -> Vec<(&[String], &str)> {
        self.items
            .iter()
            .filter_map(|item| Some((item.module.as_slice(), self.text.get(item.range.clone())?)))
            .collect()
    }

    /// Whether it says `#[cfg(test)] mod name;`.
    pub(crate) fn declares_test_module(&self, name: &str) -> bool {
        self.items.iter().any(|item| item.module.is_empty() && item.declares.as_deref() == Some(name))
    }

    /// This file's code with `other`'s tests in place of its own.
    pub(crate) fn with_tests_of(&self, other: &RustFile<'_>) -> String {
        // With the blank lines before it, so that a formatter finds the usual file as it was.
        let start_of = |item: &TestItem| {
            let before = self.text.get(..item.range.start).unwrap_or_default();
            let is_whole_lines =
                self.text.get(item.range.end..).is_some_and(|after| after.starts_with(['\n', '\r']));
            if is_whole_lines { before.trim_end().len() } else { before.len() }
        };
        let removals = self.items.iter().map(|item| (start_of(item)..item.range.end, String::new()));
        let additions = other.tests().into_iter().filter_map(|(module, text)| {
            let end = *self.module_ends.get(module)?;
            Some((end..end, format!("\n{text}\n")))
        });
        let mut edits: Vec<(Range<usize>, String)> = removals.chain(additions).collect();
        edits.sort_by_key(|(range, _)| range.start);
        let mut spliced = String::new();
        let mut copied = 0;
        for (range, text) in edits {
            spliced.extend([self.text.get(copied..range.start).unwrap_or_default(), &text]);
            copied = range.end;
        }
        spliced + self.text.get(copied..).unwrap_or_default()
    }
}

fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

/// Every token at any depth, without recursion: nesting costs its author nothing.
fn flattened(tokens: &[TokenTree]) -> impl Iterator<Item = TokenTree> {
    let mut pending: Vec<TokenTree> = tokens.iter().rev().cloned().collect();
    std::iter::from_fn(move || {
        let token = pending.pop()?;
        if let TokenTree::Group(group) = &token {
            let start = pending.len();
            pending.push(Punct::new('~', Spacing::Alone).into());
            pending.extend(group.stream());
            pending[start + 1..].reverse();
        }
        Some(token)
    })
}

/// Equal for texts that differ only in layout and comments.
fn words_of(tokens: &[TokenTree]) -> String {
    let word = |token: TokenTree| match token {
        TokenTree::Group(group) => format!("{:?} ", group.delimiter()),
        token => format!("{token} "),
    };
    flattened(tokens).map(word).collect::<String>().replace(", ~ ", "~ ")
}

fn holds_a_test(tokens: &[TokenTree]) -> bool {
    let mut follows_hash = false;
    flattened(tokens).any(|token| {
        let is_attribute = std::mem::replace(&mut follows_hash, is_punct(&token, '#'));
        is_attribute && matches!(&token, TokenTree::Group(attribute) if marks_a_test(attribute))
    })
}

/// `test`, `tokio::test(…)`, `rstest`, `test_case(…)`, `cfg(test)` or `cfg(all(test, …))`.
fn marks_a_test(attribute: &Group) -> bool {
    match attribute.stream().into_iter().collect::<Vec<_>>().as_slice() {
        [cfg, TokenTree::Group(condition)] if is_word(cfg, "cfg") => {
            match condition.stream().into_iter().collect::<Vec<_>>().as_slice() {
                [all, TokenTree::Group(parts)] if is_word(all, "all") => {
                    parts.stream().into_iter().any(|part| is_word(&part, "test"))
                }
                [only] => is_word(only, "test"),
                _ => false,
            }
        }
        [.., TokenTree::Ident(name), TokenTree::Group(_)] | [.., TokenTree::Ident(name)] => {
            let name = name.to_string();
            name.ends_with("test") || ["test_case", "test_matrix", "quickcheck"].contains(&name.as_str())
        }
        _ => false,
    }
}

/// An item ends with `;`, or with its body. Braces in a `use` or in a value are no body.
fn item_length(tokens: &[TokenTree]) -> usize {
    let mut has_body = true;
    for (index, token) in tokens.iter().enumerate() {
        let names_a_value = || tokens.get(index + 2).is_some_and(|colon| is_punct(colon, ':')) && index <= 2;
        has_body &= !((is_word(token, "use") && index <= 2)
            || ((is_word(token, "const") || is_word(token, "static")) && names_a_value()));
        if is_punct(token, ';')
            || (has_body && matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace))
        {
            return index + 1;
        }
    }
    tokens.len()
}

/// The files that could declare a module that `path` belongs to, each with that module's name.
pub(crate) fn possible_parents(path: &str) -> Vec<(String, &str)> {
    let module_path = path.trim_end_matches(".rs").trim_end_matches("/mod");
    let mut parents = Vec::new();
    for (slash, _) in module_path.match_indices('/') {
        let (folder, name) =
            (&module_path[..slash], module_path[slash + 1..].split('/').next().unwrap_or_default());
        parents
            .extend([".rs", "/mod.rs", "/lib.rs", "/main.rs"].map(|file| (format!("{folder}{file}"), name)));
    }
    parents
}

#[cfg(test)]
mod tests {
    use super::*;

    fn splice(code: &str, tests: &str) -> String {
        let spliced = RustFile::scan(code.as_bytes())
            .unwrap()
            .with_tests_of(&RustFile::scan(tests.as_bytes()).unwrap());
        spliced.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn swaps_tests_and_keeps_code() {
        let head = r##"//! é
            fn f() -> &'static str { r#"} #[test]"# }
            /// Docs.
            #[cfg(test)] mod tests { fn new() {} }
            #[cfg(not(test))] fn real() {}
            mod inner { #[tokio::test(flavor = "x")] async fn new() {} fn code() {} }"##;
        let base =
            "#[cfg(test)] use a::{b, c}; fn old() {} #[cfg(all(unix, test))] mod tests { fn old() { '}'; } }
                    mod inner { #[test] #[ignore] fn old() {} } mod gone { #[test] fn old() {} }";
        assert_eq!(
            splice(head, base),
            "//! é fn f() -> &'static str { r#\"} #[test]\"# } #[cfg(not(test))] fn real() {} \
             mod inner { fn code() {} #[test] #[ignore] fn old() {} } \
             #[cfg(test)] use a::{b, c}; #[cfg(all(unix, test))] mod tests { fn old() { '}'; } }"
        );
    }

    #[test]
    fn a_formatted_file_stays_formatted() {
        let file = |name: &str| format!("fn code() {{}} // Why.\n\n#[cfg(test)]\nmod {name} {{}}\n");
        let (head, base) = (file("new"), file("old"));
        assert_eq!(
            RustFile::scan(head.as_bytes()).unwrap().with_tests_of(&RustFile::scan(base.as_bytes()).unwrap()),
            base
        );
    }

    #[test]
    fn finds_a_test_module_in_its_own_file() {
        assert!(
            RustFile::scan(b"#[cfg(test)] pub(crate) mod checks; mod real;")
                .unwrap()
                .declares_test_module("checks")
        );
        assert!(
            possible_parents("src/export/checks/mod.rs").contains(&("src/export/mod.rs".into(), "checks"))
        );
        assert!(possible_parents("src/checks/deep.rs").contains(&("src/lib.rs".into(), "checks")));
    }

    #[test]
    fn hostile_text_is_survived() {
        let deep = format!("{}{}", "mod a {".repeat(100_000), "}".repeat(100_000));
        assert!(RustFile::scan(deep.as_bytes()).unwrap().tests().is_empty());
        assert!(RustFile::scan(b"fn f( {").is_none());
    }
}
