//! A test file as a flat list of tests and of what stands around them.

use std::rc::Rc;

use mergegate_core::{Digest, Language};
use regex::regex;

use super::extension::extends;
use crate::code::{Node, Purpose, is_test_attribute};
use crate::outline::{bound_by, declared};

pub(super) struct Item<'c> {
    pub(super) node: Node<'c>,
    /// Rust's, which stand before it.
    attributes: Vec<Node<'c>>,
    /// Names the first lines of the classes, modules and `describe` blocks around it, outermost first.
    pub(super) home: Rc<str>,
    /// Given for a test.
    pub(super) title: Option<String>,
    /// Equal for what may be the same item on the other side.
    pub(super) key: Digest,
}

pub(super) fn items(root: Node<'_>, is_all_tests: bool) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    collect(root, &Rc::from(""), is_all_tests, &mut items);
    items
}

fn collect<'c>(block: Node<'c>, home: &Rc<str>, is_all_tests: bool, items: &mut Vec<Item<'c>>) {
    let mut attributes = Vec::new();
    // A comment of Go can take a whole file out of the build.
    let has_effect =
        |node: &Node<'_>| node.purpose() != Purpose::None && (!node.is_leaf() || node.is_comment());
    for node in block.children().filter(has_effect) {
        if node.is(&["attribute_item"]) {
            attributes.push(node);
            continue;
        }
        let attributes = std::mem::take(&mut attributes);
        if let Some(body) = body_of_group(node) {
            let header = attributes.iter().chain([&node]).flat_map(|it| it.tokens(Purpose::Test));
            let header = Vec::from_iter(header.filter(|it| !body.contains(it.node)).map(|it| it.text));
            collect(body, &format!("{home}{:.8}", Digest::of(&header)).into(), is_all_tests, items);
        } else if is_all_tests || node.purpose() == Purpose::Test {
            let title = title(node, &attributes);
            let names = title.as_deref().map_or_else(|| bound_by(node), |title| vec![title]);
            let key = Digest::of(&(&**home, if names.is_empty() { node.words() } else { names }));
            items.push(Item { node, attributes, home: Rc::clone(home), title, key });
        }
    }
}

fn body_of_group(statement: Node<'_>) -> Option<Node<'_>> {
    let node = declared(statement);
    let is_group = regex!(r"^[xf]?(?:describe|context|suite)\b").is_match(first_words(node));
    let callback = node.arguments().last().filter(|it| is_group && it.is_function());
    let group = callback.or(Some(node).filter(|it| it.is(&["class_definition", "mod_item"])))?;
    group.field("body").filter(|body| body.is(&["block", "statement_block", "declaration_list"]))
}

fn first_words(call: Node<'_>) -> &str {
    call.callee().map_or("", Node::text)
}

fn title(statement: Node<'_>, attributes: &[Node<'_>]) -> Option<String> {
    let name = declared(statement).function_name();
    let name = match statement.language() {
        Language::Python => name.filter(|name| name.starts_with("test"))?,
        Language::Go => {
            name.filter(|name| regex!(r"^(?:Test|Example|Fuzz)").is_match(name) && *name != "TestMain")?
        }
        Language::Rust => name
            .filter(|_| attributes.iter().any(|it| is_test_attribute(*it) && !it.text().contains("cfg(")))?,
        // A loop that makes tests counts as one.
        _ => {
            // Also under a name of the project's own, such as `itOnLinux` or `brotliit`.
            let runners = regex!(
                r"^(?:\w*(?:it|It|[tT]est|specify)|(?:it|test)[A-Z]\w*)(?:$|\.(?:only|skip|each|for|concurrent|serial|fail|todo|runIf))"
            );
            let is_test = |call: &Node<'_>| {
                let is_other =
                    regex!(r"(?i)(?:emit|wait|init|exit|edit|submit|commit|visit|split|limit|latest)$");
                runners.is_match(first_words(*call))
                    && !is_other.is_match(first_words(*call))
                    && call.arguments().skip(1).any(Node::is_function)
            };
            let call = statement.descendants().find(is_test).filter(|_| bound_by(statement).is_empty())?;
            let text = call.arguments().next().and_then(Node::literal).unwrap_or_default();
            text.split(['%', '$', '\\']).next().unwrap_or_default().trim()
        }
    };
    Some(name.to_owned())
}

impl<'c> Item<'c> {
    pub(super) fn nodes(&self) -> impl Iterator<Item = Node<'c>> + use<'c> {
        self.attributes.clone().into_iter().chain([self.node])
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'c str> + use<'c> {
        self.nodes().flat_map(Node::names)
    }

    pub(super) fn binds(&self) -> Vec<&'c str> {
        bound_by(self.node)
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.nodes().flat_map(Node::words).eq(other.nodes().flat_map(Node::words))
    }

    /// Whether it checks all that `old` does.
    pub(super) fn extends(&self, old: &Item<'_>) -> bool {
        let words = |item: &Item<'_>| Vec::from_iter(item.attributes.iter().map(|it| it.words().concat()));
        words(self) == words(old) && extends(old.node, self.node)
    }

    /// Whether it may bear on tests that do not name it.
    pub(super) fn is_ambient(&self) -> bool {
        let hooks = regex!(
            r"^(?:pytestmark|__test__|init|TestMain|pytest_\w+|(?i:(?:async)?(?:set_?up|tear_?down)\w*))$"
        );
        let binds = self.binds();
        match self.title {
            Some(_) => self.node.descendants().any(|it| regex!(r"^(?:fit|\w+\.only)$").is_match(it.called())),
            None if self.node.is_import() => false,
            None => {
                (binds.is_empty() && !self.node.is(&["impl_item", "type_declaration", "macro_invocation"]))
                    || self.node.bare().field("left").is_some_and(|left| {
                        left.kind().contains("attribute") || left.kind().contains("member")
                    })
                    || binds.iter().any(|name| hooks.is_match(name))
                    || self.node.names().any(|name| name == "autouse")
            }
        }
    }

    /// Whether its runner does the checking.
    pub(super) fn expects_by_itself(&self) -> bool {
        self.attributes.iter().any(|it| it.text().contains("should_panic"))
            || (self.node.language() == Language::Go && self.node.text().contains("// Output:"))
    }
}
