//! Finds the faults that can be planted in a file.
//!
//! A fault leaves all the code in place where it can, so that no compiler finds a name unused.

mod bodies;
mod expressions;
mod statements;

use std::collections::HashMap;
use std::ops::Range;

use mergegate_core::{Fault, Splice};

use crate::code::{Code, Node, Purpose};
use crate::outline::unit_of;

const MAX_SHOWN_BYTES: usize = 300;
const MAX_SHOWN_LINES: usize = 12;

/// A fault that has not been written out yet.
#[derive(Debug, Clone)]
pub struct Spot {
    pub(crate) kind: Kind,
    pub(crate) line: u32,
    /// The last line of the code that it undoes.
    pub(crate) last_line: u32,
    number: usize,
    bytes: Range<usize>,
    text: String,
    what: String,
}

/// In the order in which they are tried.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Body,
    Branch,
    Statement,
    Call,
    Operator,
    Boundary,
    Constant,
    /// Any test that merely gets there notices it.
    Negation,
    Text,
}

impl Spot {
    fn new(kind: Kind, node: Node<'_>, text: impl Into<String>, what: impl Into<String>) -> Self {
        let (line, last_line) = node.lines().into_inner();
        Self { kind, line, last_line, number: 0, bytes: node.bytes(), text: text.into(), what: what.into() }
    }

    fn replacing(kind: Kind, node: Node<'_>, text: &str) -> Self {
        Self::new(kind, node, text, format!("`{}` becomes `{}`", brief(node.text()), brief(text)))
    }
}

impl Code {
    /// The one whose [id](Fault::id) ends with these numbers.
    pub fn fault_at(&self, line: u32, number: usize) -> Option<Fault> {
        self.spots()
            .into_iter()
            .find(|(_, it)| (it.line, it.number) == (line, number))
            .map(|(_, it)| self.fault(&it))
    }

    pub fn fault(&self, spot: &Spot) -> Fault {
        let Spot { line, number, bytes, text, what, .. } = spot.clone();
        let start = self.text[..bytes.start].rfind('\n').map_or(0, |at| at + 1);
        let end = self.text[bytes.end..].find('\n').map_or(self.text.len(), |at| bytes.end + at);
        let after = [&self.text[start..bytes.start], &text, &self.text[bytes.end..end]].concat();
        let (before, after) = (Vec::from_iter(self.text[start..end].lines()), Vec::from_iter(after.lines()));
        // A line that only moves down is context.
        let kept = before.iter().rev().zip(after.iter().rev()).take_while(|(old, new)| old == new).count();
        let (old, new) = (before.len() - kept, after.len() - kept);
        let (path, first) = (&self.path, self.text[..start].matches('\n').count() + 1);
        let mut diff =
            format!("--- a/{path}\n+++ b/{path}\n@@ -{first},{} +{first},{} @@\n", before.len(), after.len());
        for (mark, lines) in [('-', &before[..old]), ('+', &after[..new]), (' ', &before[old..])] {
            let shown = lines.iter().take(MAX_SHOWN_LINES);
            diff.extend(
                shown.map(|line| format!("{mark}{}\n", &line[..line.floor_char_boundary(MAX_SHOWN_BYTES)])),
            );
        }
        Fault {
            splice: Splice { path: path.clone(), start: bytes.start, end: bytes.end, text },
            line,
            number,
            what,
            diff,
        }
    }

    /// Each with its node, in the text's order.
    pub(crate) fn spots(&self) -> Vec<(Node<'_>, Spot)> {
        let (mut spots, mut numbers, mut unread) = (Vec::new(), HashMap::new(), None::<Node<'_>>);
        for node in self.root().descendants().filter(|node| node.purpose() == Purpose::Behaviour) {
            if unread.is_some_and(|unread| unread.contains(node)) {
                continue;
            } else if is_declarative(node) {
                unread = Some(node);
                continue;
            }
            let found = [bodies::of(node), statements::of(node), expressions::of(node)];
            for spot in found.into_iter().flatten() {
                let number = numbers.entry(spot.line).or_insert(0);
                *number += 1;
                spots.push((node, Spot { number: *number, ..spot }));
            }
        }
        spots
    }

    /// By the index of their unit, each list in the order in which they are tried.
    pub(crate) fn spots_by_unit(&self) -> HashMap<usize, Vec<Spot>> {
        let mut by_unit: HashMap<usize, Vec<Spot>> = HashMap::new();
        for (node, spot) in self.spots() {
            by_unit.entry(unit_of(node).index()).or_default().push(spot);
        }
        by_unit.values_mut().for_each(|spots| spread(spots));
        by_unit
    }
}

/// One of each kind before a second of any, so that a few tries cover the most ground.
pub(crate) fn spread(spots: &mut [Spot]) {
    let mut seen: HashMap<u8, usize> = HashMap::new();
    spots.sort_by_key(|spot| (spot.line, spot.number));
    spots.sort_by_cached_key(|spot| {
        let round = seen.entry(spot.kind as u8).or_default();
        *round += 1;
        (spot.kind == Kind::Text, *round, spot.kind)
    });
}

/// An edit there gives no other behaviour, but code that does not load.
fn is_declarative(node: Node<'_>) -> bool {
    node.is_import()
        || node.is(&[
            "attribute_item",
            "inner_attribute_item",
            "array_type",
            "field_declaration",
            "type_declaration",
        ])
        || node.is(&["macro_definition", "extern_modifier", "type", "literal_type"])
        || node.role() == "source"
        || matches!(node.called(), "require" | "import" | "cfg" | "include_str" | "env")
        || node.text() == "'use strict'"
        || node.text() == "\"use strict\""
}

/// Its start, on one line and with no backtick.
fn brief(text: &str) -> String {
    start_of(text, 50)
}

pub(crate) fn start_of(text: &str, bytes: usize) -> String {
    let line = text.lines().next().unwrap_or_default();
    let start = &line[..line.floor_char_boundary(bytes)];
    format!("{}{}", start.replace('`', "'"), if start.len() < text.trim_end().len() { "…" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_still_parses_and_is_found_again_by_its_id() {
        for (path, text) in [
            (
                "a.py",
                "def f(a, b='é'):\n    if a < 1 and b:\n        g(b.strip())\n    return [x for x in b if x]\n",
            ),
            ("a.js", "const f = (a) => a + 1;\nfunction g(a) { if (a) h(/x/); return a.trim(); }\n"),
            ("a.tsx", "export function f(a: number): boolean { g(<b>{a}</b>); return a >= 2; }\n"),
            ("a.rs", "fn f(a: u8) -> Option<u8> {\n    if a > 1 { g(); }\n    Some(a.min(2) * 3)\n}\n"),
            (
                "a.go",
                "package a\nfunc f(a int) (int, error) {\n\tif a < 0 {\n\t\treturn 0, e\n\t}\n\ta++\n\treturn a, nil\n}\n",
            ),
        ] {
            let code = Code::parse(&path.into(), text.as_bytes()).unwrap();
            assert!(code.spots().len() >= 5, "{path}");
            for fault in code.spots().iter().map(|(_, spot)| code.fault(spot)) {
                let planted = fault.splice.apply(text.as_bytes()).unwrap();
                assert!(
                    planted != text.as_bytes() && Code::parse(&path.into(), &planted).is_some(),
                    "{}",
                    fault.diff
                );
                assert_eq!(code.fault_at(fault.line, fault.number), Some(fault));
            }
        }
    }
}
