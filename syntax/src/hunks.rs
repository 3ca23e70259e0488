//! Where a change alters what a file does, and the faults that test each such place.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::{Range, RangeInclusive};

use regex::regex;

use crate::code::{Code, Node, Purpose, Token};
use crate::faults::{Kind, Spot, spread};
use crate::outline::{CONTAINERS, bound_by, declared, unit_of};

/// Edits in one function that are no further apart make one hunk.
const NEAR: u32 = 3;
const MOST_SPOTS: usize = 50;

/// Lines of the base, and those of the head that take their place. An empty range lies before its start.
#[derive(Debug, Clone)]
pub struct LineEdit {
    pub old: Range<u32>,
    pub new: Range<u32>,
}

#[derive(Debug)]
pub struct Hunk {
    pub lines: RangeInclusive<u32>,
    pub shape: Shape,
    /// In its own lines, or else the nearest that it bears on.
    pub spots: Vec<Spot>,
    /// In the rest of its function.
    pub around: Vec<Spot>,
    /// The name of its function, if the base's file has no such one.
    pub brings: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Shape {
    Code,
    /// An import, a type, or a class's first line, which only other code puts to use.
    Declaration,
    /// Whole statements outside any function are gone. With the name of each, where all have one.
    Removal(Vec<String>),
}

/// Empty if only comments, layout, type hints, logging or Rust's tests have changed.
pub fn hunks(base: Option<&Code>, head: Option<&Code>, edits: &[LineEdit]) -> Vec<Hunk> {
    let [old, new] = [base, head].map(|code| code.map(behaviour).unwrap_or_default());
    if are_alike(&old, &new) {
        return Vec::new();
    }
    let [old_functions, new_functions] = [base, head].map(|code| code.map(functions).unwrap_or_default());
    let mut is_moved = HashMap::new();
    let mut changed: BTreeMap<usize, (Node<'_>, Vec<u32>)> = BTreeMap::new();
    let mut hunks = Vec::new();
    for edit in edits {
        let (gone, added) = (within(&old, &edit.old), within(&new, &edit.new));
        if are_alike(gone, added) {
            continue;
        }
        let mut note =
            |unit, line| changed.entry(Node::index(unit)).or_insert((unit, Vec::new())).1.push(line);
        for token in added {
            let unit = unit_of(token.node);
            if !*is_moved.entry(unit.index()).or_insert_with(|| has_copy(unit, &old_functions)) {
                note(unit, token.line);
            }
        }
        let (mut whole, is_cut) = removed_units(gone, &edit.old);
        whole.retain(|unit| {
            !has_copy(*unit, &new_functions) && (added.is_empty() || is_lost(*unit, &new_functions))
        });
        let next = new.partition_point(|token| token.line < edit.new.start);
        if is_cut && added.is_empty() {
            // What is left of a function that lost its last lines comes before the gap.
            let name = gone.first().and_then(|token| unit_of(token.node).function_name());
            let sides = [new.get(next), next.checked_sub(1).and_then(|at| new.get(at))].into_iter().flatten();
            let side = sides.clone().find(|it| unit_of(it.node).function_name() == name).or(sides.last());
            side.into_iter().for_each(|token| note(unit_of(token.node), token.line));
        }
        if !whole.is_empty() {
            hunks.push(removal(edit.new.start, &whole));
        }
    }
    // What names or exports a function that starts on its line is a part of that function's hunk.
    let starts = changed.values().filter(|(unit, lines)| unit.is_function() && lines.contains(&unit.line()));
    let starts: HashSet<u32> = starts.map(|(unit, _)| unit.line()).collect();
    changed.retain(|_, (unit, _)| {
        !(starts.contains(&unit.line()) && is_declaration(*unit) && wraps_a_function(*unit))
    });
    if let Some(head) = head {
        let reader = Reader { head, spots: head.spots_by_unit(), old_functions };
        let groups = changed.values().flat_map(|(unit, lines)| {
            lines
                .chunk_by(|one, next| *next <= one + NEAR + 1)
                .map(|lines| (*unit, lines[0]..=lines[lines.len() - 1]))
        });
        hunks.extend(groups.map(|(unit, lines)| reader.hunk(unit, lines)));
    }
    // The order of two statements, say, is all that differs.
    if hunks.is_empty() && !(old_and_new_only_move(base, head)) {
        let line = edits.first().map_or(1, |edit| edit.new.start);
        hunks.push(Hunk { shape: Shape::Code, ..removal(line, &[]) });
    }
    hunks.sort_by_key(|hunk| *hunk.lines.start());
    hunks
}

fn behaviour(code: &Code) -> Vec<Token<'_>> {
    // A call in the arguments of a log may do anything.
    let formats =
        regex!(r"(?i)(?:len|str|string|repr|format|printf|join|error|exception|warning|display|name)$");
    let acts = |token: &Token<'_>| {
        let mut calls = token
            .node
            .ancestors()
            .take_while(|it| it.purpose() == Purpose::Arid)
            .filter(|it| it.callee().is_some());
        token.node.is_name()
            && calls.next().is_some_and(|call| {
                call.callee().is_some_and(|it| it.contains(token.node)) && !formats.is_match(call.called())
            })
            && calls.next().is_some()
    };
    let mut tokens = code.root().tokens(Purpose::Arid);
    tokens.retain(|token| token.node.purpose() == Purpose::Behaviour || acts(token));
    tokens
}

fn are_alike(one: &[Token<'_>], other: &[Token<'_>]) -> bool {
    one.iter().map(|token| token.text).eq(other.iter().map(|token| token.text))
}

/// A token of several lines, such as a long string, counts for each of them.
fn within<'t, 'c>(tokens: &'t [Token<'c>], lines: &Range<u32>) -> &'t [Token<'c>] {
    let from = |line| tokens.partition_point(|token| token.line < line);
    let spans = |token: &&Token<'_>| token.node.lines().contains(&lines.start) && token.line < lines.start;
    let start = from(lines.start);
    &tokens[start - tokens[..start].iter().rev().take_while(spans).count()..from(lines.end)]
}

type Functions<'c> = HashMap<&'c str, Vec<Node<'c>>>;

fn functions(code: &Code) -> Functions<'_> {
    let mut by_name = Functions::new();
    for unit in code.units() {
        unit.function_name().into_iter().for_each(|name| by_name.entry(name).or_default().push(unit));
    }
    by_name
}

/// Whether the other side has this very function, in a class of the same name.
fn has_copy(unit: Node<'_>, others: &Functions<'_>) -> bool {
    let home = |node: Node<'_>| {
        let containers = node.ancestors().filter(|it| it.is(CONTAINERS));
        Vec::from_iter(containers.map(|it| it.text().lines().next().map(str::to_owned)))
    };
    let namesakes = unit.function_name().and_then(|name| others.get(name)).into_iter().flatten();
    namesakes.take(MOST_SPOTS).any(|other| home(*other) == home(unit) && other.words() == unit.words())
}

fn is_lost(unit: Node<'_>, others: &Functions<'_>) -> bool {
    unit.function_name().is_some_and(|name| !others.contains_key(name))
}

/// Whether both have the same statements outside functions, in the same order.
fn old_and_new_only_move(base: Option<&Code>, head: Option<&Code>) -> bool {
    let outside = |code: &Code| {
        let tokens =
            behaviour(code).into_iter().filter(|it| it.text != "\n" && !unit_of(it.node).is_function());
        Vec::from_iter(tokens.map(|token| token.text.to_owned()))
    };
    base.map(outside) == head.map(outside)
}

/// Those that lie wholly in `lines`, and whether another loses a part.
fn removed_units<'c>(gone: &[Token<'c>], lines: &Range<u32>) -> (Vec<Node<'c>>, bool) {
    let mut units: Vec<Node<'c>> = gone.iter().map(|token| unit_of(token.node)).collect();
    units.dedup();
    let (whole, cut): (Vec<_>, Vec<_>) = units
        .into_iter()
        .partition(|unit| lines.contains(&unit.line()) && lines.contains(unit.lines().end()));
    (whole, !cut.is_empty())
}

fn removal(line: u32, units: &[Node<'_>]) -> Hunk {
    let code =
        Vec::from_iter(units.iter().filter(|unit| !is_declaration(**unit)).map(|unit| bound_by(*unit)));
    let names = code.iter().filter_map(|names| names.last()).map(|name| (*name).to_owned());
    let shape = match code.iter().any(Vec::is_empty) {
        _ if code.is_empty() => Shape::Declaration,
        true => Shape::Removal(Vec::new()),
        false => Shape::Removal(names.collect()),
    };
    Hunk { lines: line..=line, shape, spots: Vec::new(), around: Vec::new(), brings: None }
}

fn is_declaration(unit: Node<'_>) -> bool {
    let node = declared(unit);
    let is_export = regex!(r#"^(?:module\.)?exports\b|^export\s*[{*]|^['"]use strict"#).is_match(unit.text());
    let declares = unit.is_leaf()
        || node.is_import()
        || node.is(CONTAINERS)
        || is_export
        || node.is(&[
            "type_declaration",
            "struct_item",
            "enum_item",
            "type_item",
            "attribute_item",
            "pass_statement",
        ])
        || node.is(&["function_signature_item", "associated_type", "inner_attribute_item"])
        || node.descendants().any(|it| it.called() == "require" || it.function_name().is_some());
    declares && !unit.is_function() && !unit.is(&["decorated_definition"])
}

fn wraps_a_function(unit: Node<'_>) -> bool {
    let function = unit.descendants().find(|node| node.is_function());
    function.is_some_and(|function| unit.bytes().end - function.bytes().end <= 1)
}

struct Reader<'c> {
    head: &'c Code,
    spots: HashMap<usize, Vec<Spot>>,
    old_functions: Functions<'c>,
}

impl Reader<'_> {
    fn hunk(&self, unit: Node<'_>, lines: RangeInclusive<u32>) -> Hunk {
        let all = self.spots.get(&unit.index()).map_or(&[][..], Vec::as_slice);
        let is_new = lines.contains(&unit.line()) && is_lost(unit, &self.old_functions);
        // The old tests notice a blunt fault without ever reaching the new lines.
        let is_own = |spot: &&Spot| match spot.kind {
            Kind::Body => is_new,
            Kind::Negation => false,
            _ => lines.contains(&spot.line),
        };
        let (own, mut around): (Vec<&Spot>, Vec<&Spot>) = all.iter().partition(is_own);
        let shape = if own.is_empty() && is_declaration(unit) { Shape::Declaration } else { Shape::Code };
        let mut spots: Vec<Spot> = own.into_iter().take(MOST_SPOTS).cloned().collect();
        if spots.is_empty() {
            // What undoes these lines most narrowly, or else stands nearest to them.
            let distance = |spot: &Spot| {
                spot.line.saturating_sub(*lines.end()).max(lines.start().saturating_sub(spot.last_line))
            };
            around.sort_by_key(|spot| (distance(spot), spot.last_line.saturating_sub(spot.line)));
            spots =
                around.iter().filter(|spot| spot.kind != Kind::Negation).take(3).copied().cloned().collect();
        }
        if spots.is_empty() && !unit.is_function() {
            spots = self.of_users(unit);
        }
        let mut around: Vec<Spot> = around.into_iter().cloned().collect();
        spread(&mut around);
        // A test that looks at the result at all notices one of the two constants.
        around.sort_by_key(|spot| spot.kind != Kind::Body);
        around.truncate(MOST_SPOTS);
        Hunk {
            lines,
            shape,
            spots,
            around,
            brings: unit.function_name().filter(|_| is_new).map(str::to_owned),
        }
    }

    /// The first faults of the functions that use what `unit` defines.
    fn of_users(&self, unit: Node<'_>) -> Vec<Spot> {
        let names: HashSet<&str> = bound_by(unit).into_iter().collect();
        let users = self.head.units().filter(|it| {
            it.is_function() && (unit.contains(*it) || it.names().any(|name| names.contains(name)))
        });
        users.filter_map(|user| self.spots.get(&user.index())?.first()).take(3).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes all between the lines that both start with and end with for one edit.
    fn shapes(path: &str, base: &str, head: &str) -> Vec<Shape> {
        let (old, new) = (Vec::from_iter(base.lines()), Vec::from_iter(head.lines()));
        let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let end =
            old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        let range = |lines: &[&str]| start as u32 + 1..(lines.len() - end) as u32 + 1;
        let [base, head] = [base, head].map(|text| Code::parse(&path.into(), text.as_bytes()).expect(text));
        let found = hunks(Some(&base), Some(&head), &[LineEdit { old: range(&old), new: range(&new) }]);
        found.into_iter().map(|hunk| hunk.shape).collect()
    }

    #[test]
    fn both_constants_of_a_function_come_before_its_other_faults() {
        let code = |sign: &str| {
            let text = format!(
                "package a\nfunc F(n int) error {{\n\tif n {sign} 0 {{\n\t\treturn nil\n\t}}\n\tif n > 9 {{\n\t\tg(n + 1)\n\t}}\n\treturn h(n)\n}}\n"
            );
            Code::parse(&"a.go".into(), text.as_bytes()).unwrap()
        };
        let found = hunks(Some(&code("<")), Some(&code("==")), &[LineEdit { old: 3..4, new: 3..4 }]);
        let kinds = Vec::from_iter(found[0].around.iter().map(|spot| spot.kind));
        assert!(kinds.len() > 2 && kinds.starts_with(&[Kind::Body; 2]), "{kinds:?}");
    }

    #[test]
    fn comments_layout_hints_and_logs_are_no_behaviour() {
        for (path, base, head) in [
            (
                "a.py",
                "def f(x):\n    return g('a', x)\n",
                "def f(x: int) -> int:\n    \"\"\"Doc.\"\"\"\n    return g(\n        \"a\", x,  # why\n    )\n",
            ),
            (
                "a.py",
                "def f(x):\n    return x\n",
                "def f(x):\r\n    log.debug('in %s', x)\r\n    return x\r\n",
            ),
            ("a.ts", "const f = (x) => x\n", "type N = number;\nconst f = (x: N): N => x;\n"),
            (
                "a.rs",
                "fn f() {}\n",
                "/// Doc.\n#[inline]\nfn f() {}\n#[cfg(test)]\nmod tests { fn g() {} }\n",
            ),
            ("a.go", "package a\nfunc f() {}\n", "package a\n\n// f is idle.\nfunc f() {\n}\n"),
        ] {
            assert_eq!(shapes(path, base, head), [], "{head}");
        }
    }

    #[test]
    fn a_removal_an_import_a_constant_and_an_indentation_are_behaviour() {
        let f = "def f(x):\n    if x:\n        g()\n    h()\n";
        assert_eq!(shapes("a.py", f, &f.replace("    h()\n", "")), [Shape::Code]);
        assert_eq!(shapes("a.py", f, &f.replace("    h()", "        h()")), [Shape::Code]);
        assert_eq!(shapes("a.py", f, ""), [Shape::Removal(vec!["f".into()])]);
        assert_eq!(shapes("a.py", f, &format!("import os\n{f}")), [Shape::Declaration]);
        assert_eq!(shapes("a.py", &format!("@guarded\n{f}"), f), [Shape::Code]);
        assert_eq!(shapes("a.js", "", "exports.f = () => 1;\n"), [Shape::Code]);
        assert_eq!(shapes("a.py", "LIMIT = 1\n", "LIMIT = 2\n"), [Shape::Code]);
        assert_eq!(shapes("a.py", f, &f.replace("h()", "h()\n    log.info(erase())")), [Shape::Code]);
    }
}
