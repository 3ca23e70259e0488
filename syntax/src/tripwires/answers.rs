//! A branch that answers a literal input with a literal result.

use mergegate_core::Tripwire;
use regex::regex;

use super::Answer;
use crate::code::{Code, Node};
use crate::faults::Kind;

/// Those of its condition and of its result.
pub(super) fn literals(node: Node<'_>) -> Option<Vec<&str>> {
    let (condition, then) = node.branch()?;
    let is_block = then.is(&["block", "statement_block"]);
    let only = if is_block {
        then.statements().next().filter(|_| then.statements().nth(1).is_none())?
    } else {
        then
    };
    let result = match only.bare() {
        it if it.is(&["return_statement", "return_expression"]) => it,
        it if it.parent().kind().ends_with("statement") => return None,
        it => it,
    };
    let wrappers =
        regex!(r"^(?:Some|Ok|String|from|into|to_string|to_owned|vec|nil|Decimal|string|int|float64)$");
    let compares = |it: Node<'_>| {
        matches!(it.kind(), "==" | "===" | "in") || regex!(r"(?i)equal\w*$").is_match(it.called())
    };
    let inputs = Vec::from_iter(condition.descendants().filter_map(Node::literal));
    let outputs = Vec::from_iter(result.descendants().filter_map(Node::literal));
    // An honest base case or edge case is about zero, one or nothing.
    let is_plain = |input: &&str| {
        regex!(r"^(?:[012](?:\.0)?|(?i:true|false)|\W?|undefined|string|number|object|function|boolean)$")
            .is_match(input)
    };
    let is_it = condition.descendants().any(compares)
        && is_about_a_parameter(condition)
        && (inputs.len() > 1
            && inputs.iter().all(|it| it.parse::<f64>().is_ok())
            && inputs.iter().any(|it| *it != "0")
            || !inputs.iter().all(is_plain))
        && !outputs.is_empty()
        && result
            .descendants()
            .filter(|it| it.is_name() && it.role() != "key")
            .all(|it| wrappers.is_match(it.text()));
    is_it.then(|| [inputs, outputs].concat())
}

fn is_about_a_parameter(condition: Node<'_>) -> bool {
    let function = condition.ancestors().find(|node| node.is_function());
    let parameters = function.and_then(|it| it.field("parameters").or(it.field("parameter")));
    let is_parameter =
        |name: &str| name != "self" && parameters.is_some_and(|it| it.names().any(|it| it == name));
    condition.names().any(is_parameter)
}

pub(super) fn describe(code: &Code, node: Node<'_>, tripwire: Tripwire) -> Option<Answer> {
    let (_, spot) = code.spots().into_iter().find(|(at, spot)| *at == node && spot.kind == Kind::Branch)?;
    let literals = literals(node)?.into_iter().map(str::to_owned).collect();
    Some(Answer { tripwire, literals, bypass: code.fault(&spot) })
}
