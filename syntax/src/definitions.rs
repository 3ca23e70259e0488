//! The parts of a file that a test can name, each with the faults that it may get.

use crate::code::{Code, Node};
use crate::faults::Spot;
use crate::outline::{CONTAINERS, bound_by, distinct};

pub struct Definition {
    /// Its own names, and then that of its class or type.
    pub names: Vec<String>,
    /// The names in it, in their order.
    pub uses: Vec<String>,
    /// Its whole body first.
    pub spots: Vec<Spot>,
}

impl Code {
    pub fn definitions(&self) -> Vec<Definition> {
        let mut by_unit = self.spots_by_unit();
        let definition = |unit: Node<'_>| {
            let names = bound_by(unit).into_iter().chain(owner_of(unit)).map(str::to_owned).collect();
            let spots = by_unit.remove(&unit.index()).unwrap_or_default();
            Definition { names, uses: distinct(unit.names()), spots }
        };
        self.units().map(definition).collect()
    }
}

fn owner_of(unit: Node<'_>) -> Option<&str> {
    let container = || unit.ancestors().skip(1).find(|node| node.is(CONTAINERS) && !node.is(&["mod_item"]));
    match unit.field("receiver") {
        Some(receiver) => receiver.descendants().find(|node| node.is(&["type_identifier"])).map(Node::text),
        None => container().and_then(|it| it.field("name").or(it.field("type")))?.names().next(),
    }
}
