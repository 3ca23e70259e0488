//! What each node is for: behaviour, a test inside the source, something that nobody tests, or nothing.

use mergegate_core::Language;
use regex::regex;

use super::{Code, Node};

/// A node has at least the purpose of its parent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    Behaviour,
    /// Logging, metrics, messages and capacity hints.
    Arid,
    /// Rust's items under `#[cfg(test)]` or `#[test]`.
    Test,
    /// Comments, docstrings and type hints.
    None,
}

impl Code {
    pub(super) fn with_purposes(mut self) -> Self {
        for at in 1..self.entries.len() {
            let node = Node { code: &self, at };
            let purpose = node.purpose().max(node.parent().purpose()).max(own_purpose(node));
            // An attribute of Rust stands before its item, not within it.
            let is_attribute = |node: &Node<'_>| node.is(&["attribute_item"]) || node.is_comment();
            let passes_on =
                is_attribute(&node) && (node.purpose() == Purpose::Test || is_test_attribute(node));
            let next = node.next_sibling().filter(|_| passes_on).map(Node::index);
            self.entries[at].purpose = purpose;
            next.into_iter().for_each(|next| self.entries[next].purpose = Purpose::Test);
        }
        self
    }
}

pub(crate) fn is_test_attribute(node: Node<'_>) -> bool {
    node.is(&["attribute_item"])
        && regex!(r"^#\[\s*(?:(?:\w+::)*(?:rs)?test(?:_case)?\b|bench\b|cfg\(\s*(?:all\(\s*)?test\b)")
            .is_match(node.text())
}

fn own_purpose(node: Node<'_>) -> Purpose {
    if is_test_attribute(node) {
        Purpose::Test
    } else if (node.is_comment() && !node.text().starts_with("//go:")) || is_hint(node) {
        Purpose::None
    } else if is_arid(node) {
        Purpose::Arid
    } else {
        Purpose::Behaviour
    }
}

fn is_hint(node: Node<'_>) -> bool {
    match node.language() {
        Language::Python => is_pythons_hint(node),
        Language::Rust => {
            let pattern =
                regex!(r"^#!?\[\s*(?:allow|warn|deny|expect|doc|inline|cold|must_use|cfg_attr\(\s*docsrs)\b");
            node.is(&["attribute_item", "inner_attribute_item"]) && pattern.is_match(node.text())
        }
        Language::Go => false,
        _ => {
            const DECLARATIONS: &[&str] = &[
                "interface_declaration",
                "type_alias_declaration",
                "ambient_declaration",
                "function_signature",
            ];
            let is_cast = node.parent().is(&["as_expression", "satisfies_expression", "non_null_expression"]);
            node.is(&["type_annotation", "type_parameters", "type_arguments", "type_predicate_annotation"])
                || node.is(DECLARATIONS)
                || (is_cast && node.parent().children().next() != Some(node))
                || (node.is(&["import_statement", "export_statement"])
                    && node.children().nth(1).is_some_and(|it| it.kind() == "type" || it.is(DECLARATIONS)))
        }
    }
}

fn is_pythons_hint(node: Node<'_>) -> bool {
    let parent = node.parent();
    let is_annotation = matches!(node.role(), "type" | "return_type")
        || (matches!(node.kind(), ":" | "->") && node.next_sibling().is_some_and(|next| next.is(&["type"])));
    if is_annotation {
        // Frameworks act on the hints of a class's fields, and of a function that they decorate.
        let owner = node.ancestors().find(|it| it.is(&["function_definition", "class_definition"]));
        let is_decorated = |it: Node<'_>| {
            it.parent().is(&["decorated_definition"])
                && it.parent().parts().any(|part| part.is(&["decorator"]) && part.text().contains('('))
        };
        return !owner.is_some_and(|owner| owner.is(&["class_definition"]) || is_decorated(owner));
    }
    let is_statement = parent.is(&["module", "block"]);
    let for_checkers = regex!(
        r"^(?:if (?:\w+\.)?TYPE_CHECKING:|from (?:typing|typing_extensions|__future__) import|import typing\b)"
    );
    is_statement
        && ((node.bare().is(&["string"]) && !node.descendants().any(|it| it.is(&["interpolation"])))
            || (for_checkers.is_match(node.text()) && node.field("alternative").is_none()))
}

fn is_arid(node: Node<'_>) -> bool {
    let call = node.bare();
    let is_argument = node.parent().role() == "arguments" || node.parent().is(&["token_tree"]);
    let around = node.parent().parent();
    let is_capacity = is_argument
        && (regex!(r"with_capacity$").is_match(around.called())
            || (around.called() == "make" && around.arguments().nth(2) == Some(node)));
    let is_message = is_argument
        && (node.is_string() || node.is(&["binary_expression", "binary_operator", "concatenated_string"]))
        && regex!(
            r"(?:Error|Exception|Warning|Errorf|errors\.New|^panic|^unreachable|^bail|^anyhow|\.expect)$"
        )
        .is_match(around.called());
    // A branch that only logs is as dull as its log.
    let only_logs = node.branch().is_some_and(|(_, then)| {
        node.field("alternative").is_none()
            && then.parts().next().is_some()
            && then.statements().all(|statement| is_logging(statement.bare()))
    });
    is_logging(call)
        || is_capacity
        || is_message
        || only_logs
        || (node.is(&["if_statement", "expression_statement"])
            && regex!(r#"^(?:if __name__ == .__main__.:|__(?:all|version|author)__\s*=)"#)
                .is_match(node.text()))
}

fn is_logging(call: Node<'_>) -> bool {
    let logs = regex!(
        r"(?x) ^(?:[[:word:][:^ascii:]]+\.)?_?(?i-u:log|logger|logging|slog|console|metrics?|statsd|span)\.[[:word:]]+$
        | ^(?:(?:log|tracing)::)?(?:debug|trace)$ | ^debug_assert[[:word:]]*$ | \.(?:reserve|Grow)$"
    );
    let is_macro = call.is(&["macro_invocation"]);
    // `console.log` is how a program in JavaScript gives its result.
    (logs.is_match(call.called()) && call.called() != "console.log")
        || (is_macro && regex!(r"^(?:(?:log|tracing)::)?(?:info|warn|error)$").is_match(call.called()))
}
