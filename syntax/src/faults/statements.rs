//! A branch that is never taken, a condition that is negated, and a statement that is dropped.

use mergegate_core::Language;

use super::{Kind, Spot, brief};
use crate::code::Node;

pub(super) fn of(node: Node<'_>) -> Vec<Spot> {
    let mut spots =
        node.branch().map(|(condition, then)| of_branch(node, condition.bare(), then)).unwrap_or_default();
    let filter = node.parts().next().filter(|_| node.is(&["if_clause"]));
    spots.extend(filter.map(|filter| Spot::replacing(Kind::Branch, filter, "True")));
    let decorator = Some(node).filter(|it| it.is(&["decorator"]) && it.text().contains('('));
    spots.extend(
        decorator.map(|it| Spot::new(Kind::Statement, it, "", format!("`{}` is dropped", brief(it.text())))),
    );
    spots.extend(dropped(node).or_else(|| emptied_result(node)));
    spots
}

fn of_branch(node: Node<'_>, condition: Node<'_>, then: Node<'_>) -> Vec<Spot> {
    let text = condition.text();
    let (never, negated) = match node.language() {
        _ if condition.is(&["let_condition", "let_chain"]) || condition.is_boolean() => return Vec::new(),
        Language::Python => ("False".to_owned(), format!("not ({text})")),
        _ => (format!("false && ({text})"), format!("!({text})")),
    };
    let never = Spot::new(Kind::Branch, condition, never, format!("`{}` is never true", brief(text)));
    vec![
        Spot { last_line: never.last_line.max(*then.lines().end()), ..never },
        Spot::new(Kind::Negation, condition, negated, format!("`{}` is negated", brief(text))),
    ]
}

fn dropped(node: Node<'_>) -> Option<Spot> {
    let (parent, inner, text) = (node.parent(), node.bare(), node.text());
    let is_in_a_function = || node.ancestors().any(Node::is_function);
    let is_listed =
        parent.is(&["module", "program", "block", "statement_block", "statement_list", "switch_case"]);
    // Without its first assignment, a name of Python does not exist.
    let is_first_binding = inner.is(&["assignment"])
        && inner.field("left").is_some_and(|left| !left.is(&["attribute", "subscript"]));
    let has_effect = node.is(&["expression_statement"])
        && !is_first_binding
        && (inner.callee().is_some()
            || inner.is(&["await", "await_expression", "try_expression", "update_expression", "yield"])
            || (inner.kind().contains("assignment") && is_in_a_function())
            || inner.is(&["compound_assignment_expr", "return_expression", "continue_expression"]));
    let is_droppable = has_effect
        || node.is(&["raise_statement", "throw_statement", "continue_statement", "delete_statement"])
        || node.is(&["assignment_statement", "inc_statement", "dec_statement", "defer_statement"])
        || (node.is(&["return_statement"]) && node.language() == Language::Go && is_conditional(node));
    let replacement = match node.language() {
        _ if !is_listed || !is_droppable || inner.called() == "super" => return None,
        Language::Python => "pass".to_owned(),
        Language::Rust | Language::Go => format!("if false {{ {text} }}"),
        _ => format!("if (false) {{ {text} }}"),
    };
    Some(Spot::new(Kind::Statement, node, replacement, format!("`{}` is dropped", brief(text))))
}

/// Whether the function can go on after it, as the compiler sees it.
fn is_conditional(statement: Node<'_>) -> bool {
    let mut around = statement.ancestors().take_while(|node| !node.is_function());
    around.any(|node| node.is(&["if_statement"]) && node.field("alternative").is_none())
}

fn emptied_result(node: Node<'_>) -> Option<Spot> {
    let nothing = match node.language() {
        Language::Python => "None",
        Language::JavaScript => "undefined",
        _ => return None,
    };
    let result = node.parts().next().filter(|_| node.is(&["return_statement"]))?;
    let is_plain = result.literal().is_some() || result.is(&["none", "null", "undefined"]);
    (!is_plain).then(|| {
        Spot::new(
            Kind::Statement,
            result,
            nothing,
            format!("it returns `{nothing}` for `{}`", brief(result.text())),
        )
    })
}
