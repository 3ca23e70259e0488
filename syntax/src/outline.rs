//! A file as its units: each named function, and each statement outside one.

use std::collections::BTreeSet;

use crate::code::{Code, Node, Purpose};

/// What holds definitions, and is none itself.
pub(crate) const CONTAINERS: &[&str] = &[
    "class_definition",
    "class_declaration",
    "abstract_class_declaration",
    "impl_item",
    "trait_item",
    "mod_item",
];

impl Code {
    pub(crate) fn units(&self) -> impl Iterator<Item = Node<'_>> {
        let nodes = self.root().descendants().skip(1);
        nodes.filter(|node| node.purpose() <= Purpose::Arid && !node.is_leaf() && unit_of(*node) == *node)
    }
}

/// The innermost named function around it, or else its statement in the file or in a class.
pub(crate) fn unit_of(node: Node<'_>) -> Node<'_> {
    let is_member = |node: &Node<'_>| {
        let parent = node.parent();
        parent.index() == 0 || (parent.role() == "body" && parent.parent().is(CONTAINERS))
    };
    let function = node.ancestors().find(|node| node.function_name().is_some());
    function.or_else(|| node.ancestors().find(is_member)).unwrap_or(node)
}

/// What `export` or a decorator stands before.
pub(crate) fn declared(node: Node<'_>) -> Node<'_> {
    node.field("definition").or_else(|| node.field("declaration")).unwrap_or(node.bare())
}

/// The names that a statement defines. For an import, those that it may.
pub(crate) fn bound_by(statement: Node<'_>) -> Vec<&str> {
    let node = declared(statement);
    if node.is_import() {
        return node.names().collect();
    } else if let Some(name) = node.function_name() {
        return vec![name];
    }
    let target = |node| ["name", "left", "pattern"].into_iter().find_map(|field| Node::field(node, field));
    let is_list = node.kind().ends_with("_declaration") && target(node).is_none();
    let parts = node.parts().flat_map(|part| {
        [part].into_iter().chain(part.parts().filter(move |_| part.kind().ends_with("_list")))
    });
    let targets: Vec<Node<'_>> = match is_list {
        true => parts.filter_map(target).collect(),
        false if node.kind().contains("assignment") || !node.kind().ends_with("statement") => {
            target(node).into_iter().collect()
        }
        false => Vec::new(),
    };
    targets.into_iter().flat_map(Node::names).collect()
}

pub(crate) fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    names.into_iter().filter(|name| seen.insert(*name)).map(str::to_owned).collect()
}
