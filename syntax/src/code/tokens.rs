//! Code as a list of words that comments, layout and type hints leave as it is.

use mergegate_core::Language;

use super::{Node, Purpose};

#[derive(Clone, Copy)]
pub(crate) struct Token<'c> {
    pub(crate) text: &'c str,
    pub(crate) line: u32,
    pub(crate) node: Node<'c>,
}

impl<'c> Node<'c> {
    /// Of the nodes below it whose purpose is at most `most`.
    pub(crate) fn tokens(self, most: Purpose) -> Vec<Token<'c>> {
        let (mut tokens, mut open) = (Vec::<Token<'c>>::new(), Vec::<Node<'c>>::new());
        let close = |tokens: &mut Vec<Token<'c>>| {
            tokens.extend(tokens.last().copied().map(|last| Token { text: "\n", ..last }));
        };
        let mut whole = None::<Node<'c>>;
        for node in self.descendants().filter(|node| node.purpose() <= most) {
            if whole.is_some_and(|whole| whole.contains(node)) {
                continue;
            }
            while open.pop_if(|outer| !outer.contains(node)).is_some() {
                close(&mut tokens);
            }
            let mut push = |text| tokens.push(Token { text, line: node.line(), node });
            if node.is_string() && !node.descendants().any(is_interpolation) {
                // Its prefix counts, and the kind of its quotes does not.
                push(node.text().split(['"', '\'', '`']).next().unwrap_or_default());
                push(node.literal().unwrap_or_default());
                whole = Some(node);
            } else if node.is_leaf() && node.index() > 0 && !is_layout(node) {
                push(node.text());
            } else if ends_unseen(node) {
                open.push(node);
            }
        }
        open.iter().for_each(|_| close(&mut tokens));
        tokens
    }

    /// The texts of its tokens, tests included.
    pub(crate) fn words(self) -> Vec<&'c str> {
        self.tokens(Purpose::Test).into_iter().map(|token| token.text).collect()
    }
}

fn is_interpolation(node: Node<'_>) -> bool {
    node.is(&["interpolation", "template_substitution"])
}

/// Whether only a line break or an indentation may show where it ends.
fn ends_unseen(node: Node<'_>) -> bool {
    node.language() != Language::Rust && (node.kind().ends_with("_statement") || node.is(&["block"]))
}

fn is_layout(node: Node<'_>) -> bool {
    let parent = node.parent();
    match node.kind() {
        ";" => {
            node.language() != Language::Rust
                && !parent.is(&["for_clause", "for_statement", "empty_statement"])
        }
        "\n" | "line_continuation" => true,
        // After the only item of a tuple, a comma has a meaning.
        "," => {
            let mut rest = std::iter::successors(node.next_sibling(), |it| it.next_sibling());
            rest.find(|it| !it.is_comment()).is_some_and(|next| matches!(next.kind(), ")" | "]" | "}"))
                && !((parent.kind().starts_with("tuple") || parent.is(&["subscript"]))
                    && parent.parts().nth(1).is_none())
                && !parent.is(&["subscript"])
        }
        "(" | ")" => {
            let around = parent.parent().kind();
            parent.is_import()
                || (parent.is(&["parenthesized_expression"])
                    && (around.ends_with("_statement")
                        || matches!(parent.role(), "value" if around != "subscript")
                            && !around.ends_with("_expression")
                        || (parent.role() == "right" && around.contains("assignment"))))
        }
        _ => false,
    }
}
