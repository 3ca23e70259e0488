//! An operator that is swapped, a constant that is nudged, and a call that is skipped.

use mergegate_core::Language;
use regex::regex;

use super::{Kind, Spot, brief};
use crate::code::Node;

const SWAPS: &[(&str, &str, Kind)] = &[
    ("<", "<=", Kind::Boundary),
    ("<=", "<", Kind::Boundary),
    (">", ">=", Kind::Boundary),
    (">=", ">", Kind::Boundary),
    ("==", "!=", Kind::Operator),
    ("!=", "==", Kind::Operator),
    ("===", "!==", Kind::Operator),
    ("!==", "===", Kind::Operator),
    ("is", "is not", Kind::Operator),
    ("is not", "is", Kind::Operator),
    ("in", "not in", Kind::Operator),
    ("not in", "in", Kind::Operator),
    ("and", "or", Kind::Operator),
    ("or", "and", Kind::Operator),
    ("&&", "||", Kind::Operator),
    ("||", "&&", Kind::Operator),
    ("+", "-", Kind::Operator),
    ("-", "+", Kind::Operator),
    ("*", "+", Kind::Operator),
    ("/", "*", Kind::Operator),
    ("//", "*", Kind::Operator),
    ("%", "*", Kind::Operator),
    ("**", "*", Kind::Operator),
    ("<<", ">>", Kind::Operator),
    (">>", "<<", Kind::Operator),
    ("&", "|", Kind::Operator),
    ("|", "&", Kind::Operator),
    ("+=", "-=", Kind::Operator),
    ("-=", "+=", Kind::Operator),
];

pub(super) fn of(node: Node<'_>) -> Vec<Spot> {
    Vec::from_iter(swapped(node).or_else(|| nudged(node)).or_else(|| skipped(node)))
}

fn swapped(node: Node<'_>) -> Option<Spot> {
    let parent = node.parent();
    let is_operator = matches!(node.role(), "operator" | "operators") && !parent.kind().starts_with("unary");
    let (_, other, kind) = SWAPS.iter().find(|(text, ..)| is_operator && *text == node.text())?;
    let joins_text = matches!(node.text(), "+" | "+=" | "%" | "*") && parent.parts().any(Node::is_string);
    // Turning a whole condition round is no subtler than negating it.
    let is_whole = parent.role() == "condition" || parent.parent().role() == "condition";
    let turns = is_whole && regex!(r"^(?:[=!]=|is|in|not)").is_match(node.text());
    let what = format!("`{}` becomes `{other}` in `{}`", node.text(), brief(parent.text()));
    (!joins_text && !turns).then(|| Spot::new(*kind, node, *other, what))
}

fn nudged(node: Node<'_>) -> Option<Spot> {
    let text = node.text();
    if node.is_boolean() && !node.parent().is_boolean() {
        let pairs = [("true", "false"), ("false", "true"), ("True", "False"), ("False", "True")];
        Some(Spot::replacing(Kind::Constant, node, pairs.iter().find(|(one, _)| *one == text)?.1))
    } else if node.is_number() && node.role() != "field" {
        let found = regex!(r"^([0-9][0-9_]*)(\.[0-9]*|[iuf][0-9a-z]+)?$").captures(text)?;
        let next = found[1].replace('_', "").parse::<u64>().ok()?.checked_add(1)?;
        Some(Spot::replacing(
            Kind::Constant,
            node,
            &format!("{next}{}", found.get(2).map_or("", |it| it.as_str())),
        ))
    } else if node.is(&["regex"]) {
        Some(Spot::replacing(Kind::Call, node, "/(?!)/"))
    } else if node.is_string() && node.role() != "key" {
        let quotes = if text.contains("\"\"\"") || text.contains("'''") { 3 } else { 1 };
        let (start, rest) = text.split_at_checked(text.find(['"', '\'', '`'])? + quotes)?;
        Some(Spot::replacing(Kind::Text, node, &format!("{start}x{rest}")))
    } else {
        None
    }
}

/// Only calls whose result has the type of what they are given.
fn skipped(call: Node<'_>) -> Option<Spot> {
    let callee = call.callee().filter(|_| !call.is(&["macro_invocation", "new_expression"]))?;
    let name = callee.names().last()?;
    let functions = regex!(
        r"(?-u)^(?:(?:Math|math|strings|bytes)\.)?(?i:abs|round|floor|ceil|min|max|sorted|reversed|trim\w*|tolower|toupper|replace\w*)$"
    );
    let methods = regex!(
        r"(?-u)^(?:[lr]?strip|lower|upper|casefold|title|trim\w*|replace(?:All)?|to(?:Lower|Upper)Case|to_(?:ascii_)?(?:lower|upper)case|filter|slice|sort|reverse|rev|abs|min|max|clamp|round|pad\w+|[lr]just|zfill|remove(?:pre|suf)fix)$"
    );
    let kept = if functions.is_match(call.called()) {
        call.arguments()
            .find(|it| !it.is_number())
            .filter(|it| !it.kind().contains("generator"))?
            .text()
            .to_owned()
    } else {
        let receiver =
            callee.parts().next().filter(|_| methods.is_match(name) && call.language() != Language::Go)?;
        let owns = call.language() == Language::Rust && regex!(r"^(?:to_|replace)").is_match(name);
        format!("{}{}", receiver.text(), if owns { ".to_owned()" } else { "" })
    };
    Some(Spot::new(Kind::Call, call, format!("({kept})"), format!("`{name}` is not applied")))
}
