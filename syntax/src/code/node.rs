//! A node of [`Code`], and what its kind means in every language.

use std::iter::successors;
use std::ops::{Range, RangeInclusive};

use mergegate_core::Language;

use super::{Code, Entry, Purpose};

#[derive(Clone, Copy)]
pub(crate) struct Node<'c> {
    pub(super) code: &'c Code,
    pub(super) at: usize,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.at == other.at
    }
}

impl<'c> Node<'c> {
    fn entry(self) -> &'c Entry {
        &self.code.entries[self.at]
    }

    fn other(self, at: usize) -> Self {
        Self { at, ..self }
    }

    /// Its place among all the file's nodes.
    pub(crate) fn index(self) -> usize {
        self.at
    }

    pub(crate) fn language(self) -> Language {
        self.code.language.family()
    }

    pub(crate) fn kind(self) -> &'static str {
        self.entry().kind
    }

    /// A keyword may be spelled like a kind, and is none.
    pub(crate) fn is(self, kinds: &[&str]) -> bool {
        self.entry().is_named && kinds.contains(&self.kind())
    }

    /// Its field in its parent, or nothing.
    pub(crate) fn role(self) -> &'static str {
        self.entry().field
    }

    pub(crate) fn purpose(self) -> Purpose {
        self.entry().purpose
    }

    pub(crate) fn bytes(self) -> Range<usize> {
        self.entry().bytes.clone()
    }

    pub(crate) fn text(self) -> &'c str {
        self.code.text.get(self.bytes()).unwrap_or_default()
    }

    pub(crate) fn line(self) -> u32 {
        self.entry().lines.0
    }

    pub(crate) fn lines(self) -> RangeInclusive<u32> {
        self.line()..=self.entry().lines.1
    }

    /// The root is its own.
    pub(crate) fn parent(self) -> Self {
        self.other(self.entry().parent)
    }

    /// Itself first.
    pub(crate) fn ancestors(self) -> impl Iterator<Item = Self> + Clone {
        successors(Some(self), |node| (node.at > 0).then(|| node.parent()))
    }

    /// Itself first.
    pub(crate) fn descendants(self) -> impl Iterator<Item = Self> + Clone {
        (self.at..self.entry().end).map(move |at| self.other(at))
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        (self.at..self.entry().end).contains(&other.at)
    }

    pub(crate) fn is_leaf(self) -> bool {
        self.entry().end == self.at + 1
    }

    pub(crate) fn next_sibling(self) -> Option<Self> {
        (self.at > 0 && self.entry().end < self.parent().entry().end).then(|| self.other(self.entry().end))
    }

    pub(crate) fn children(self) -> impl Iterator<Item = Self> + Clone {
        successors((!self.is_leaf()).then(|| self.other(self.at + 1)), |child| child.next_sibling())
    }

    /// Its children, less punctuation, keywords and comments.
    pub(crate) fn parts(self) -> impl Iterator<Item = Self> + Clone {
        self.children().filter(|child| child.entry().is_named && !child.is_comment())
    }

    pub(crate) fn field(self, name: &str) -> Option<Self> {
        self.children().find(|child| child.role() == name)
    }

    /// Of a block. Docstrings are left out.
    pub(crate) fn statements(self) -> impl Iterator<Item = Self> + Clone {
        let list = self.parts().next().filter(|first| first.is(&["statement_list"])).unwrap_or(self);
        list.parts().filter(|part| part.purpose() != Purpose::None)
    }

    /// What is inside its parentheses, or what a statement consists of.
    pub(crate) fn bare(self) -> Self {
        let inner = |node: &Self| {
            let wraps = node.is(&["parenthesized_expression", "expression_statement", "expression_list"]);
            node.parts().next().filter(|_| wraps && node.parts().nth(1).is_none())
        };
        successors(Some(self), inner).last().unwrap_or(self)
    }

    pub(crate) fn is_comment(self) -> bool {
        self.kind().ends_with("comment")
    }

    pub(crate) fn is_name(self) -> bool {
        self.is_leaf() && self.kind().contains("identifier")
    }

    pub(crate) fn is_string(self) -> bool {
        self.is(&[
            "string",
            "template_string",
            "string_literal",
            "raw_string_literal",
            "interpreted_string_literal",
        ])
    }

    pub(crate) fn is_number(self) -> bool {
        self.is(&["integer", "float", "number", "integer_literal", "float_literal", "int_literal"])
    }

    pub(crate) fn is_boolean(self) -> bool {
        self.is(&["true", "false", "boolean_literal"])
    }

    /// A string's text between its quotes, or a number or a boolean as it is written.
    pub(crate) fn literal(self) -> Option<&'c str> {
        let text = self.text();
        if !self.is_string() {
            return (self.is_number() || self.is_boolean()).then_some(text);
        }
        let quoted = &text[text.find(['"', '\'', '`'])?..];
        Some(quoted.trim_end_matches('#').trim_matches(quoted.chars().next()?))
    }

    pub(crate) fn is_import(self) -> bool {
        self.is(&[
            "import_statement",
            "import_from_statement",
            "future_import_statement",
            "import_declaration",
            "use_declaration",
            "extern_crate_declaration",
            "package_clause",
        ])
    }

    pub(crate) fn is_function(self) -> bool {
        self.is(&[
            "function_definition",
            "function_declaration",
            "function_expression",
            "function_item",
            "generator_function_declaration",
            "arrow_function",
            "method_definition",
            "method_declaration",
            "func_literal",
        ])
    }

    /// Its own name, or the one that it is assigned to.
    pub(crate) fn function_name(self) -> Option<&'c str> {
        // Its parent may be a list of thousands, and is searched last.
        let function = Some(self).filter(|it| it.is_function())?;
        let assigned = || {
            let parent = matches!(self.role(), "value" | "right").then(|| self.parent())?;
            ["name", "key", "left"].into_iter().find_map(|field| parent.field(field))
        };
        let name = function.field("name").or_else(assigned)?;
        Some(name.descendants().filter(|node| node.is_name()).last()?.text())
    }

    /// For a call, also of a macro or a constructor: what it calls.
    pub(crate) fn callee(self) -> Option<Self> {
        match self.kind() {
            "call" | "call_expression" => self.field("function"),
            "new_expression" => self.field("constructor"),
            "macro_invocation" => self.field("macro"),
            _ => None,
        }
    }

    /// The last 100 bytes of that, since a long chain of calls has all the earlier ones in it.
    pub(crate) fn called(self) -> &'c str {
        let text = self.callee().map_or("", Self::text);
        &text[text.ceil_char_boundary(text.len().saturating_sub(100))..]
    }

    pub(crate) fn arguments(self) -> impl Iterator<Item = Self> + Clone {
        self.field("arguments").into_iter().flat_map(Self::parts)
    }

    /// For an `if` or a conditional expression: its condition, and what follows from it.
    pub(crate) fn branch(self) -> Option<(Self, Self)> {
        match self.kind() {
            "conditional_expression" => self.parts().nth(1).zip(self.parts().next()),
            "if_statement" | "elif_clause" | "if_expression" | "ternary_expression" => {
                self.field("condition").zip(self.field("consequence"))
            }
            _ => None,
        }
    }

    /// In their order, with repeats.
    pub(crate) fn names(self) -> impl Iterator<Item = &'c str> {
        self.descendants().filter(|node| node.is_name() && node.purpose() != Purpose::None).map(Self::text)
    }
}
