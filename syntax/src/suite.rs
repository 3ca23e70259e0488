//! The tests in a file, and what a change does to them.

mod assertions;
mod extension;
mod items;

use std::collections::{BTreeMap, HashMap, HashSet};

use mergegate_core::Digest;

pub use self::assertions::count_assertion_lines;
use self::assertions::{assertions_in, is_real};
use self::items::{Item, items};
use crate::code::{Code, Node};
use crate::outline::distinct;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestCase {
    /// Its id in a report has this in it. Empty where a run makes up the whole name.
    pub name: String,
    pub line: u32,
    /// Whether it, or a helper of its file, checks something that could be false.
    pub asserts: bool,
    /// What its assertions name, and then what the rest of it and its helpers do.
    pub uses: Vec<String>,
    /// Its strings and numbers.
    pub literals: Vec<String>,
    /// Equal for a test that is only renamed or moved.
    pub body: Digest,
}

#[derive(Debug, Default)]
pub struct SuiteEdit {
    /// The head's tests under a name that the base's file lacks.
    pub added: Vec<TestCase>,
    /// Its other tests that differ, or whose helpers do.
    pub edited: Vec<TestCase>,
    /// The base's tests that may now check less.
    pub lost: Vec<TestCase>,
    /// The names of the base's helpers that may now check less, each with the names in it.
    pub lost_helpers: BTreeMap<String, Vec<String>>,
    /// How many fewer assertions the file has.
    pub fewer_assertions: isize,
    /// Whether one of the base's is no longer there word for word.
    pub edits_assertions: bool,
}

/// With `is_all_tests` false, only Rust's items under `#[cfg(test)]` or `#[test]` count.
pub struct Suite<'c> {
    items: Vec<Item<'c>>,
    /// The places of the items that are no tests, by each name that they define.
    helpers: HashMap<&'c str, Vec<usize>>,
}

impl Code {
    pub fn suite(&self, is_all_tests: bool) -> Suite<'_> {
        let items = items(self.root(), is_all_tests);
        let mut helpers: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, item) in items.iter().enumerate().filter(|(_, item)| item.title.is_none()) {
            item.binds().into_iter().for_each(|name| helpers.entry(name).or_default().push(at));
        }
        Suite { items, helpers }
    }

    /// The last words of the modules and files that it imports.
    pub fn imported_words(&self) -> HashSet<&str> {
        let imports = self.root().descendants().filter(|node| node.is_import() || node.called() == "require");
        imports
            .flat_map(|node| node.text().split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)))
            .collect()
    }
}

impl<'c> Suite<'c> {
    pub fn tests(&self) -> impl Iterator<Item = TestCase> {
        self.items.iter().filter_map(|item| self.case(item))
    }

    pub fn compare(base: Option<&Self>, head: Option<&Self>) -> SuiteEdit {
        let empty = Self { items: Vec::new(), helpers: HashMap::new() };
        let (base, head) = (base.unwrap_or(&empty), head.unwrap_or(&empty));
        let (old_by_key, new_by_key) = (base.by_key(), head.by_key());
        let is_kept = |item: &Item<'_>| {
            let (old, new) = (&old_by_key[&item.key], new_by_key.get(&item.key));
            // Of two with one name, the later may hide the earlier.
            new.is_some_and(|new| new.len() <= old.len() && new.iter().any(|other| other.extends(item)))
        };
        let is_old =
            |item: &Item<'_>| old_by_key.get(&item.key).is_some_and(|old| old.iter().any(|it| it.is(item)));
        let gone: Vec<&Item<'_>> = base.items.iter().filter(|item| !is_kept(item)).collect();
        let fresh: Vec<&Item<'_>> = head.items.iter().filter(|item| !is_old(item)).collect();

        let used: HashSet<&str> = base.items.iter().flat_map(Item::names).collect();
        let (old_imports, new_imports) = (base.imports(), head.imports());
        let mut doubtful = helper_names(&gone);
        doubtful.extend(old_imports.difference(&new_imports).map(|(name, _)| name));
        // A new definition may stand in for the code that a test names.
        let shadows = helper_names(&fresh).into_iter().filter(|name| {
            !base.helpers.contains_key(name) || {
                head.helpers.get(name).map(Vec::len) > base.helpers.get(name).map(Vec::len)
            }
        });
        doubtful.extend(
            shadows
                .chain(new_imports.difference(&old_imports).map(|(name, _)| *name))
                .filter(|name| used.contains(name)),
        );
        let homes: Vec<&str> =
            gone.iter().chain(&fresh).filter(|it| it.is_ambient()).map(|it| &*it.home).collect();
        let is_touched = |suite: &Self, item: &Item<'c>, names: &HashSet<&str>| {
            homes.iter().any(|home| item.home.starts_with(home))
                || suite.with_helpers(item).iter().flat_map(|it| it.names()).any(|name| names.contains(name))
        };

        let lost = base.items.iter().filter(|item| item.title.is_some());
        let lost = lost.filter(|item| !is_kept(item) || is_touched(base, item, &doubtful));
        let titles: HashSet<(&str, &str)> =
            base.items.iter().filter_map(|item| Some((&*item.home, item.title.as_deref()?))).collect();
        let new_helpers = helper_names(&fresh);
        let (edited, added): (Vec<&Item<'_>>, Vec<_>) = (head.items.iter())
            .filter(|item| item.title.is_some() && (!is_old(item) || is_touched(head, item, &new_helpers)))
            .partition(|item| titles.contains(&(&*item.home, item.title.as_deref().unwrap_or_default())));
        let lost_helpers =
            gone.iter().filter(|item| item.title.is_none() && !item.node.is_import()).map(|item| {
                (item.binds().first().copied().unwrap_or_default().to_owned(), distinct(item.names()))
            });
        let (old_checks, new_checks) = (base.assertions(), head.assertions());
        let kept: HashSet<&Vec<&str>> = new_checks.iter().collect();
        SuiteEdit {
            added: added.into_iter().filter_map(|item| head.case(item)).collect(),
            edited: edited.into_iter().filter_map(|item| head.case(item)).collect(),
            lost: lost.filter_map(|item| base.case(item)).collect(),
            lost_helpers: lost_helpers.collect(),
            fewer_assertions: old_checks.len() as isize - new_checks.len() as isize,
            edits_assertions: old_checks.len() > new_checks.len()
                || !old_checks.iter().all(|it| kept.contains(it)),
        }
    }

    fn by_key(&self) -> HashMap<Digest, Vec<&Item<'c>>> {
        let mut by_key: HashMap<Digest, Vec<&Item<'c>>> = HashMap::new();
        self.items.iter().for_each(|item| by_key.entry(item.key).or_default().push(item));
        by_key
    }

    /// Each name with where it comes from, so that a longer list of names changes none.
    fn imports(&self) -> HashSet<(&'c str, &'c str)> {
        let of = |node: Node<'c>| {
            let from = ["module_name", "source"].into_iter().find_map(|field| node.field(field));
            let from = from.map_or("", |it| it.literal().unwrap_or(it.text()));
            let names = node.descendants().filter(|it| it.is_name() && it.parent().role() != "module_name");
            names.map(move |it| (it.text(), if it.role() == "alias" { it.parent().text() } else { from }))
        };
        self.items.iter().filter(|item| item.node.is_import()).flat_map(|item| of(item.node)).collect()
    }

    /// The words of each.
    fn assertions(&self) -> Vec<Vec<&'c str>> {
        self.items.iter().flat_map(|item| assertions_in(item.node)).map(|check| check.words()).collect()
    }

    /// `item` first. The limit keeps the work in step with the file's size.
    fn with_helpers<'s>(&'s self, item: &'s Item<'c>) -> Vec<&'s Item<'c>> {
        const MOST: usize = 30;
        let (mut reached, mut seen, mut next) = (vec![item], HashSet::new(), 0);
        while let Some(&item) = reached.get(next).filter(|_| reached.len() < MOST) {
            let helpers = item.names().filter_map(|name| self.helpers.get(name)).flatten();
            let helpers = helpers.filter(|at| seen.insert(**at)).map(|at| &self.items[*at]);
            reached.extend(helpers.filter(|helper| !helper.node.is_import()).take(MOST));
            next += 1;
        }
        reached
    }

    fn case(&self, item: &Item<'c>) -> Option<TestCase> {
        let name = item.title.clone()?;
        let reached = self.with_helpers(item);
        let checks: Vec<Node<'c>> = reached.iter().flat_map(|it| assertions_in(it.node)).collect();
        let nodes = reached.iter().flat_map(|it| it.nodes()).flat_map(Node::descendants);
        let body = item.node.words().into_iter().filter(|word| *word != name);
        Some(TestCase {
            line: item.node.line(),
            asserts: checks.iter().any(|check| is_real(*check)) || item.expects_by_itself(),
            uses: distinct(
                checks.iter().flat_map(|it| it.names()).chain(reached.iter().flat_map(|it| it.names())),
            ),
            literals: distinct(nodes.filter_map(Node::literal)),
            body: Digest::of(&Vec::from_iter(body)),
            name,
        })
    }
}

fn helper_names<'c>(items: &[&Item<'c>]) -> HashSet<&'c str> {
    items
        .iter()
        .filter(|item| item.title.is_none() && !item.node.is_import())
        .flat_map(|it| it.binds())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lost(path: &str, base: &str, head: &str) -> Vec<String> {
        let [base, head] = [base, head].map(|text| Code::parse(&path.into(), text.as_bytes()).expect(text));
        let edit = Suite::compare(Some(&base.suite(true)), Some(&head.suite(true)));
        edit.lost.into_iter().map(|test| test.name).collect()
    }

    #[test]
    fn a_test_is_lost_unless_it_only_checks_more() {
        let base = "from m import f\ndef check(x):\n    assert f(x) in [1, 2]\ndef test_a():\n    check(1)\n\
                    @mark.parametrize('x', [1])\ndef test_b(x):\n    assert f(x)\n";
        let cases: [(&str, &str, &[&str]); 12] = [
            ("import f", "import f, g", &[]),
            ("[1])", "[1, 2])", &[]),
            ("    check(1)\n", "    check(1)  # one\n    check(2)\n    y = f(3)\n", &[]),
            ("@mark", "def test_c():\n    pass\n@mark", &[]),
            ("in [1, 2]", "in [1, 2, 3]", &["test_a"]),
            ("    check(1)", "    return\n    check(1)", &["test_a"]),
            ("def test_a", "@mark.skip\ndef test_a", &["test_a"]),
            ("@mark", "def test_a():\n    pass\n@mark", &["test_a"]),
            ("@mark", "def check(x):\n    pass\n@mark", &["test_a"]),
            ("from m", "from fake", &["test_a", "test_b"]),
            ("@mark", "def f(x):\n    return 1\n@mark", &["test_a", "test_b"]),
            ("@mark", "pytestmark = mark.skip\n@mark", &["test_a", "test_b"]),
        ];
        for (old, new, expected) in cases {
            assert_eq!(lost("a.py", base, &base.replace(old, new)), expected, "{new}");
        }
        let js = "describe('d', () => {\n  it('a', () => expect(f()).toBe(1));\n});\n";
        assert_eq!(lost("a.js", js, &js.replace("describe", "describe.skip")), ["a"]);
        assert_eq!(lost("a.js", js, &format!("{js}it.only('b', () => {{}});\n")), ["a"]);
        let aliased = "zipit('b', function () {\n  test.set('Type', 'zip').expect(200);\n});\n";
        assert_eq!(lost("a.js", aliased, ""), ["b"]);
        let go = "package a\nfunc TestA(t *T) { if f() { t.Fail() } }\n";
        assert_eq!(lost("a.go", go, &format!("//go:build never\n\n{go}")), ["TestA"]);
    }
}
