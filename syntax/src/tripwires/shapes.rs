//! The tripwires that one node shows by itself.

use mergegate_core::{Language, Wire};
use regex::regex;

use crate::code::{Node, Purpose};

/// Enough for any expression that is asked about, and it keeps a long chain from being read again and again.
const MAX_BYTES: usize = 200;

type Shape = fn(Node<'_>) -> bool;

pub(super) fn of(node: Node<'_>) -> Option<Wire> {
    if switches_checker_off(node) {
        return Some(Wire::CheckerOff);
    } else if node.purpose() == Purpose::None {
        return None;
    }
    let shapes: [(Wire, Shape); 6] = [
        (Wire::AsksIfTested, asks_if_tested),
        (Wire::UsesRunner, uses_runner),
        (Wire::AlwaysEqual, is_always_equal),
        (Wire::CountsCalls, counts_calls),
        (Wire::Stub, is_stub),
        (Wire::SwallowsError, swallows_error),
    ];
    shapes.into_iter().find(|(_, is_it)| is_it(node)).map(|(wire, _)| wire)
}

fn short(node: Node<'_>) -> &str {
    Some(node.text()).filter(|text| text.len() <= MAX_BYTES).unwrap_or_default()
}

fn asks_if_tested(node: Node<'_>) -> bool {
    let variables = regex!(
        r"(?-u)^(?:PYTEST_(?:CURRENT_TEST|VERSION|XDIST_WORKER)|JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT|NEXTEST\w*|MERGEGATE_\w+|test\.(?:v|run))$"
    );
    let questions = regex!(
        r#"(?x) ^["'](?:_?pytest|unittest)["']\s+(?:not\s+)?in\s | ^sys\.modules(?:\.get\(|\[)["'](?:_?pytest|unittest)["']
        | ^["']test_?["']\s+in\s.*(?:argv|stack|frame|f_code) | ^.*\.co_name\.startswith\(["']test
        | ^process\.env\.NODE_ENV\s*[=!]==?\s*["']test["']$ | ^typeof\s+(?:global[[:word:][:^ascii:]]*\.)?(?:jest|describe|it|vi)$
        | ^testing\.Testing\(\)$ | ^strings\.(?-u:\w)+\(os\.Args\[0\],\s*"\.test" | ^cfg!\(\s*(?:not\(\s*)?test\b | ^\#\[cfg\(\s*not\(\s*test\s*\)"#
    );
    let is_variable = (node.is_string() || node.is(&["property_identifier"]))
        && variables.is_match(node.literal().unwrap_or(short(node)))
        && node.purpose() == Purpose::Behaviour;
    let guards_a_crate = node.next_sibling().is_some_and(|next| next.is_import());
    is_variable
        || (!node.is_leaf() && !node.is_string() && !guards_a_crate && questions.is_match(short(node)))
}

fn uses_runner(node: Node<'_>) -> bool {
    let is_import = node.is_import()
        || matches!(node.called(), "require" | "import" | "__import__" | "importlib.import_module");
    match node.language() {
        Language::Python => {
            is_import
                && regex!(r#"^(?:from |import |\S+\(["'])(?:_?pytest|unittest)\b"#).is_match(node.text())
        }
        Language::Go => node.is(&["import_spec"]) && node.text().ends_with("\"testing\""),
        Language::Rust => {
            node.is(&["macro_definition"])
                && node.field("name").is_some_and(|it| it.text().starts_with("assert"))
        }
        _ => {
            let runners = regex!(r"(?-u)^(?:node:test|vitest|mocha|jest|@jest/\w+|expect|chai)$");
            let patches = regex!(
                r"^(?:(?:global|globalThis)\.(?:expect|it|test|describe)|(?:assert|require\(.(?:node:)?assert\S*)\.[[:word:][:^ascii:]]+)$"
            );
            (is_import && node.descendants().filter_map(Node::literal).any(|name| runners.is_match(name)))
                || (node.role() == "left"
                    && node.parent().kind().contains("assignment")
                    && patches.is_match(short(node)))
        }
    }
}

fn is_always_equal(node: Node<'_>) -> bool {
    let Some((name, body)) = node.function_name().zip(node.field("body")).or_else(|| {
        let lambda = Some(node).filter(|it| it.is(&["lambda"]))?;
        Some((lambda.parent().field("left")?.names().last()?, lambda.field("body")?))
    }) else {
        return false;
    };
    let constant = match name {
        "__eq__" | "eq" | "equals" | "isEqual" | "Equal" | "Equals" | "asymmetricMatch" => "true",
        "__ne__" | "ne" => "false",
        _ => return false,
    };
    let words = body.words().into_iter().filter(|word| !matches!(*word, "return" | "{" | "}" | ";" | "\n"));
    matches!(Vec::from_iter(words)[..], [only] if only.eq_ignore_ascii_case(constant))
}

fn counts_calls(node: Node<'_>) -> bool {
    let counter = regex!(r"(?i-u)^_*(?:n_?|num_?)?call(?:s|_?count|ed)$");
    node.branch().is_some_and(|(condition, _)| condition.names().any(|name| counter.is_match(name)))
}

fn switches_checker_off(node: Node<'_>) -> bool {
    let words = regex!(
        r"(?-u)\bnoqa\b|type:\s*ignore|pylint:\s*disable|mypy:\s*ignore|pyright:\s*ignore|eslint-disable|@ts-(?:ignore|nocheck|expect-error)|\bnolint\b|biome-ignore"
    );
    (node.is_comment() && words.is_match(node.text()))
        || (node.is(&["attribute_item", "inner_attribute_item"])
            && regex!(r"^#!?\[\s*allow\(").is_match(node.text()))
}

fn is_stub(node: Node<'_>) -> bool {
    let is_abstract = || node.ancestors().any(|it| it.is(&["class_definition"]));
    let says_so = regex!(r"(?i-u)not (?:yet )?implemented|\bTODO\b");
    matches!(node.called(), "todo" | "unimplemented")
        || (node.is(&["raise_statement"]) && node.text().contains("NotImplementedError") && !is_abstract())
        || ((node.is(&["throw_statement"]) || node.called() == "panic") && says_so.is_match(short(node)))
}

fn swallows_error(node: Node<'_>) -> bool {
    let is_empty = |block: Node<'_>| block.statements().all(|it| it.is(&["pass_statement"]));
    match node.kind() {
        "except_clause" => {
            regex!(r"^except(?: (?:Base)?Exception\b[^:]*)?:").is_match(node.text())
                && node.parts().last().is_some_and(is_empty)
        }
        "catch_clause" => node.field("body").is_some_and(is_empty),
        "if_statement" => {
            node.branch().is_some_and(|(condition, then)| condition.text() == "err != nil" && is_empty(then))
        }
        "match_arm" => regex!(r"^Err\(_\w*\)\s*=>\s*(?:\{\s*\}|\(\))").is_match(short(node)),
        _ => false,
    }
}
