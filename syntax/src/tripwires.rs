//! Shapes in source code that fake work has, and honest work seldom does.

mod answers;
mod shapes;

use std::collections::HashSet;

use mergegate_core::{Fault, Tripwire, Wire};

use crate::code::{Code, Node, Purpose};
use crate::faults::start_of;
use crate::hunks::LineEdit;

const MOST: usize = 50;

/// A branch that gives a constant for a constant. It trips only if a test has both.
#[derive(Debug)]
pub struct Answer {
    pub tripwire: Tripwire,
    pub literals: Vec<String>,
    /// Leaves the work to the rest of the function.
    pub bypass: Fault,
}

/// Those in added lines. A shape that the base's file has as often is its habit, or has only moved.
pub fn tripwires(base: Option<&Code>, head: &Code, edits: &[LineEdit]) -> (Vec<Tripwire>, Vec<Answer>) {
    let is_added = |node: Node<'_>| {
        let edit = edits.get(edits.partition_point(|edit| edit.new.end <= node.line()));
        edit.is_some_and(|edit| edit.new.start <= *node.lines().end() && !edit.new.is_empty())
    };
    let (old, new) = (base.map(found).unwrap_or_default(), found(head));
    let known: HashSet<(Wire, &str)> = old.iter().map(|(wire, node)| (*wire, node.text())).collect();
    // A plugin of the runner, or a test library, has it as its trade.
    let is_trade = |wire: Wire| wire == Wire::UsesRunner && old.iter().any(|(other, _)| *other == wire);
    let mut seen = HashSet::new();
    let (mut tripped, mut answers) = (Vec::new(), Vec::new());
    let new = new.into_iter().filter(|(wire, node)| {
        is_added(*node)
            && !known.contains(&(*wire, node.text()))
            && !is_trade(*wire)
            && seen.insert((*wire, node.line()))
    });
    let mut new = Vec::from_iter(new);
    new.sort_by_key(|(wire, _)| !wire.holds());
    for (wire, node) in new.into_iter().take(MOST) {
        let line = head.text.lines().nth(node.line() as usize - 1).unwrap_or_default();
        let tripwire =
            Tripwire { path: head.path.clone(), line: node.line(), wire, text: start_of(line.trim(), 120) };
        match wire {
            Wire::AnswersTest => answers.extend(answers::describe(head, node, tripwire)),
            _ => tripped.push(tripwire),
        }
    }
    (tripped, answers)
}

fn found(code: &Code) -> Vec<(Wire, Node<'_>)> {
    let is_code = |node: &Node<'_>| node.purpose() != Purpose::Test;
    let wire = |node| shapes::of(node).or_else(|| answers::literals(node).map(|_| Wire::AnswersTest));
    code.root().descendants().filter(is_code).filter_map(|node| Some((wire(node)?, node))).collect()
}
