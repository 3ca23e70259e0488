use tree_sitter::Node;

use crate::tree::{parts, text_of};

/// Each imported name gets a copy.
const MAX_MODULE_BYTES: usize = 256;

/// `import module`, or `from module import name`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Import {
    /// A relative one starts with its dots.
    pub module: String,
    /// It may be `*`.
    pub name: Option<String>,
    pub alias: Option<String>,
}

impl Import {
    /// The name that the importing module gets.
    pub fn bound(&self) -> &str {
        self.alias.as_deref().or(self.name.as_deref()).unwrap_or(self.package())
    }

    /// The first part of `module`, which is empty for a relative one.
    pub fn package(&self) -> &str {
        self.module.split('.').next().unwrap_or_default()
    }

    /// Empty for a node that is no import.
    pub(super) fn read(node: Node<'_>, text: &str) -> Vec<Self> {
        let spelled =
            |node: Node<'_>| text_of(node, text).replace(|c: char| c.is_whitespace() || c == '\\', "");
        let (from, skipped) = match node.kind() {
            "import_statement" => (None, 0),
            "import_from_statement" => (node.child_by_field_name("module_name").map(spelled), 1),
            "future_import_statement" => (Some("__future__".to_owned()), 0),
            _ => return Vec::new(),
        };
        if from.as_ref().is_some_and(|module| module.len() > MAX_MODULE_BYTES) {
            return Vec::new();
        }
        let read = |item: Node<'_>| {
            let name = spelled(item.child_by_field_name("name").unwrap_or(item));
            let alias = item.child_by_field_name("alias").map(spelled);
            match from.clone() {
                Some(module) => Self { module, name: Some(name), alias },
                None => Self { module: name, name: None, alias },
            }
        };
        parts(node).into_iter().skip(skipped).map(read).collect()
    }
}
