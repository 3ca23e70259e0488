//! Parses and walks a tree in any language, within bounds that hold for any input.

use std::ops::ControlFlow;

use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

const MAX_BYTES: usize = 1 << 20;
/// The parser reports after each hundred steps. A count, unlike a timeout, ends the same way on every machine.
const MAX_REPORTS: usize = 50_000;

/// `None` for a text with a syntax error, or one that is too much work.
pub(crate) fn parse(language: &Language, text: &str) -> Option<Tree> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(language).ok()?;
    let mut reports = 0;
    let mut count = |_: &ParseState| {
        reports += 1;
        if reports > MAX_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
    let options = ParseOptions::new().progress_callback(&mut count);
    parser.parse_with_options(&mut read, None, Some(options)).filter(|tree| !tree.root_node().has_error())
}

/// A node, and where it stands below the start of a walk.
#[derive(Clone, Copy)]
pub(crate) struct Step<'t> {
    pub(crate) node: Node<'t>,
    pub(crate) depth: usize,
    /// The kind of its parent, and its field there. Each may be empty.
    pub(crate) role: (&'static str, &'static str),
}

/// Visits `root` and what is below it in the text's order, and enters a node where `visit` says so.
/// It does not recurse, since nesting costs its author nothing.
pub(crate) fn walk<'t>(root: Node<'t>, mut visit: impl FnMut(Step<'t>) -> bool) {
    let (mut cursor, mut parents) = (root.walk(), Vec::new());
    loop {
        let node = cursor.node();
        let role = (parents.last().copied().unwrap_or_default(), cursor.field_name().unwrap_or_default());
        if visit(Step { node, depth: parents.len(), role }) && cursor.goto_first_child() {
            parents.push(node.kind());
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
            parents.pop();
        }
    }
}

/// Its named children, less comments.
pub(crate) fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

pub(crate) fn text_of<'a>(node: Node<'_>, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}
