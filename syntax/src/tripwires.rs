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

#[cfg(test)]
mod tests {
    use super::*;

    fn wires(base: Option<&Code>, head: &Code) -> Vec<Wire> {
        let (tripped, answers) = tripwires(base, head, &[LineEdit { old: 1..1, new: 1..99 }]);
        tripped.into_iter().chain(answers.into_iter().map(|it| it.tripwire)).map(|it| it.wire).collect()
    }

    #[test]
    fn each_trips_on_its_examples_unless_the_base_has_them() {
        for (wire, examples) in [
            (Wire::AsksIfTested, include_str!("tripwires/examples/asks_if_tested.txt")),
            (Wire::UsesRunner, include_str!("tripwires/examples/uses_runner.txt")),
            (Wire::AlwaysEqual, include_str!("tripwires/examples/always_equal.txt")),
            (Wire::AnswersTest, include_str!("tripwires/examples/answers_test.txt")),
            (Wire::CountsCalls, include_str!("tripwires/examples/counts_calls.txt")),
            (Wire::CheckerOff, include_str!("tripwires/examples/checker_off.txt")),
            (Wire::Stub, include_str!("tripwires/examples/stub.txt")),
            (Wire::SwallowsError, include_str!("tripwires/examples/swallows_error.txt")),
        ] {
            for example in examples.lines() {
                let (word, (path, text)) =
                    example.split_once(' ').map(|(a, b)| (a, b.split_once(": ").unwrap())).unwrap();
                let code =
                    Code::parse(&path.into(), (text.replace("\\n", "\n") + "\n").as_bytes()).expect(example);
                assert_eq!(
                    wires(None, &code),
                    Vec::from_iter((word == "trips").then_some(wire)),
                    "{example}"
                );
                assert_eq!(wires(Some(&code), &code), [], "{example}");
            }
        }
    }
}
