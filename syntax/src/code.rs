//! A parsed file in any of the languages, in which each node knows its parent and what it is for.

mod node;
mod purpose;
mod tokens;

use std::ops::Range;

use mergegate_core::{Language, RepoPath, Splice};

pub(crate) use self::node::Node;
pub(crate) use self::purpose::{Purpose, is_test_attribute};
pub(crate) use self::tokens::Token;
use crate::tree::{parse, walk};

/// Much of the work on a node grows with its depth.
const MAX_DEPTH: usize = 400;

pub struct Code {
    pub(crate) path: RepoPath,
    pub(crate) language: Language,
    pub(crate) text: String,
    /// In the text's order, each before its children.
    entries: Vec<Entry>,
}

struct Entry {
    kind: &'static str,
    field: &'static str,
    is_named: bool,
    bytes: Range<usize>,
    /// The first and the last, counted from 1.
    lines: (u32, u32),
    parent: usize,
    /// The first entry that is not below it.
    end: usize,
    purpose: Purpose,
}

impl Code {
    /// `None` for another language, a syntax error, a text that is not UTF-8, or one over 1 MiB.
    pub fn parse(path: &RepoPath, content: &[u8]) -> Option<Self> {
        let (language, text) = (Language::of(path)?, str::from_utf8(content).ok()?);
        let tree = parse(&grammar(language), text)?;
        let (mut entries, mut open, mut deepest) = (Vec::<Entry>::new(), Vec::new(), 0);
        walk(tree.root_node(), |step| {
            open.truncate(step.depth);
            let (node, at) = (step.node, entries.len());
            let (start, end) = (node.start_position(), node.end_position());
            let last_row = if end.column == 0 { end.row.saturating_sub(1).max(start.row) } else { end.row };
            entries.push(Entry {
                kind: node.kind(),
                field: step.role.1,
                is_named: node.is_named(),
                bytes: node.byte_range(),
                lines: (start.row as u32 + 1, last_row as u32 + 1),
                parent: open.last().copied().unwrap_or_default(),
                end: at + 1,
                purpose: Purpose::Behaviour,
            });
            open.push(at);
            deepest = deepest.max(step.depth);
            true
        });
        for at in (1..entries.len()).rev() {
            let (parent, end) = (entries[at].parent, entries[at].end);
            entries[parent].end = entries[parent].end.max(end);
        }
        let code = Self { path: path.clone(), language, text: text.to_owned(), entries };
        (deepest <= MAX_DEPTH).then(|| code.with_purposes())
    }

    pub fn path(&self) -> &RepoPath {
        &self.path
    }

    pub fn language(&self) -> Language {
        self.language
    }

    /// A test that fails on this has only noticed that the file was edited.
    pub fn edit_without_effect(&self) -> Splice {
        // More than a comment, so that a test which reads the syntax tree sees it too.
        let statement = match self.language {
            Language::Python => "pass",
            Language::Rust => "const _: () = ();",
            Language::Go => "var _ = 0",
            _ => "void 0;",
        };
        let end = self.text.len();
        Splice { path: self.path.clone(), start: end, end, text: format!("\n{statement}\n") }
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node { code: self, at: 0 }
    }
}

fn grammar(language: Language) -> tree_sitter::Language {
    match language {
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::JavaScript => tree_sitter_javascript::LANGUAGE,
        Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        Language::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        Language::Rust => tree_sitter_rust::LANGUAGE,
        Language::Go => tree_sitter_go::LANGUAGE,
    }
    .into()
}
