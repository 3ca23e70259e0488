//! What a test checks with.

use regex::regex;

use crate::code::Node;

pub(super) fn is_assertion(node: Node<'_>) -> bool {
    let checks = regex!(
        r"(?x) (?:^|[.:_])(?i:assert|expect|should|check|verify)\w*(?:$|\.) | (?:^|\.)(?:raises|warns|deprecated_call|throws|rejects|fnmatch_lines)$
        | ^require\.[A-Z] | ^t\.(?:is|not|ok|true|false|same|match|\w*[eE]qual\w*)$ | ^expect\("
    );
    let fails = |it: Node<'_>| {
        it.is(&["raise_statement", "throw_statement"])
            || regex!(r"(?:^[tb]\.(?:Error|Fatal|Fail)\w*|^panic|^unreachable|\bfail)$").is_match(it.called())
    };
    node.is(&["assert_statement"])
        || node.callee().is_some_and(|callee| {
            checks.is_match(&callee.text()[..callee.text().floor_char_boundary(100)])
                || checks.is_match(node.called())
        })
        || node.branch().is_some_and(|(_, then)| then.statements().chain([then]).any(|it| fails(it.bare())))
}

/// The outermost ones.
pub(super) fn assertions_in(node: Node<'_>) -> Vec<Node<'_>> {
    let mut found: Vec<Node<'_>> = Vec::new();
    for node in node.descendants() {
        if !found.last().is_some_and(|last| last.contains(node)) && is_assertion(node) {
            found.push(node);
        }
    }
    found
}

/// Whether it is about some value, and does more than to compare it with itself or to see that it exists.
pub(super) fn is_real(assertion: Node<'_>) -> bool {
    let vocabulary =
        regex!(r"^(?:self|t|to\w*|be|not|is|ok|true|false|\w*[eE]qual\w*|(?i:assert|expect)\w*)$");
    let compares = |node: Node<'_>| {
        let is_pair = node.is(&["comparison_operator", "binary_expression", "argument_list", "arguments"]);
        is_pair
            && matches!(Vec::from_iter(node.parts().take(3))[..], [one, other] if one.text() == other.text())
    };
    let only_exists =
        regex!(r#"\b(?:callable|hasattr)\(|\btypeof\b.*['"]function['"]|\bor True\b|\|\| true\b"#);
    assertion.names().any(|name| !vocabulary.is_match(name))
        && !assertion.descendants().any(compares)
        && !only_exists.is_match(assertion.text())
}

/// For a test file that cannot be parsed.
pub fn count_assertion_lines(text: &str) -> usize {
    let lines = text.lines().filter(|line| !regex!(r"^\s*(?://|#|\*|import\b|using\b)").is_match(line));
    lines.filter(|line| regex!(r"(?i)\b(?:assert|expect)[\w.]*[\s(]").is_match(line)).count()
}
