//! Whether an edited test only checks more: further rows, further assertions, or further steps at its end.

use regex::regex;

use super::assertions::is_assertion;
use crate::code::{Node, Purpose};

pub(super) fn extends(old: Node<'_>, new: Node<'_>) -> bool {
    if old.text() == new.text() {
        return true;
    } else if old.kind() != new.kind() || old.is_leaf() || old.is_string() || is_assertion(old) {
        return old.words() == new.words();
    }
    let is_block = old.is(&["block", "statement_block", "statement_list"]);
    if !is_block && !is_table(old) {
        let [old, new] = [old, new].map(|node| Vec::from_iter(node.children().filter(|it| counts(*it))));
        return old.len() == new.len() && old.iter().zip(new).all(|(old, new)| extends(*old, new));
    }
    let mut rest = new.parts().filter(|it| counts(*it));
    let has_all = old.parts().filter(|it| counts(*it)).all(|old| {
        let may_pass_over = |new: Node<'_>| !is_block || is_assertion(new.bare());
        let found = rest
            .by_ref()
            .map(|new| (extends(old, new), new))
            .find(|(is_it, new)| *is_it || !may_pass_over(*new));
        found.is_some_and(|(is_it, _)| is_it)
    });
    // Only after a function's last step does nothing come that a new one could spoil.
    let is_last = new.ancestors().skip(1).find(|it| !it.is(&["block"])).is_some_and(Node::is_function);
    let skips = |new: Node<'_>| new.names().any(|name| regex!(r"(?i)^(?:skip|xfail|todo)").is_match(name));
    has_all && rest.all(|new| !is_block || is_assertion(new.bare()) || (is_last && !skips(new)))
}

fn counts(node: Node<'_>) -> bool {
    node.purpose() != Purpose::None && !matches!(node.kind(), "," | ";")
}

/// A list of cases, and not one of allowed values.
fn is_table(node: Node<'_>) -> bool {
    let rows = [
        "tuple",
        "array",
        "object",
        "dictionary",
        "literal_element",
        "tuple_expression",
        "struct_expression",
    ];
    node.is(&["list", "array", "literal_value", "array_expression"])
        && (node.parts().all(|part| part.is(&rows) && part.bare().literal().is_none())
            || node
                .ancestors()
                .any(|it| it.is(&["decorator"]) && it.names().any(|name| name == "parametrize")))
}
