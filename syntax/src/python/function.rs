//! What a `def` evaluates before anything calls it.

use tree_sitter::Node;

use super::{BODY, dotted_name, is_plain_string};
use crate::tree::{Step, parts, text_of, walk};

/// The nodes of literals, names and types. Whatever is not listed may call something, or bind a name.
const INERT: &str = "function_definition parameters typed_parameter default_parameter typed_default_parameter \
    keyword_separator positional_separator list_splat_pattern dictionary_splat_pattern \
    type generic_type type_parameter union_type member_type subscript identifier attribute \
    string string_start string_content escape_sequence string_end concatenated_string integer float true false none \
    ellipsis unary_operator binary_operator list tuple set dictionary pair parenthesized_expression";

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub decorators: Vec<Decorator>,
    /// Its defaults and annotations call nothing and bind nothing.
    pub has_inert_signature: bool,
}

#[derive(Debug)]
pub struct Decorator {
    /// `None` for anything but a dotted name, or a call of one.
    pub name: Option<String>,
    pub arguments: Vec<Argument>,
}

#[derive(Debug)]
pub struct Argument {
    pub keyword: Option<String>,
    /// A string, or a list or tuple whose items call nothing and bind nothing.
    pub is_literal: bool,
}

impl Function {
    pub(super) fn read(node: Node<'_>, text: &str) -> Option<Self> {
        let definition = node.child_by_field_name("definition").unwrap_or(node);
        if definition.kind() != "function_definition" {
            return None;
        }
        let decorators = parts(node).into_iter().filter(|part| part.kind() == "decorator");
        Some(Self {
            name: text_of(definition.child_by_field_name("name")?, text).to_owned(),
            decorators: decorators.map(|it| Decorator::read(it, text)).collect::<Option<_>>()?,
            has_inert_signature: is_inert(definition),
        })
    }
}

impl Decorator {
    fn read(node: Node<'_>, text: &str) -> Option<Self> {
        let expression = *parts(node).first()?;
        let callee = expression.child_by_field_name("function").unwrap_or(expression);
        let read = |argument: Node<'_>| {
            let keyword =
                argument.child_by_field_name("name").filter(|_| argument.kind() == "keyword_argument");
            let is_literal = |value: Node<'_>| {
                is_plain_string(value) || (matches!(value.kind(), "list" | "tuple") && is_inert(value))
            };
            Argument {
                keyword: keyword.map(|keyword| text_of(keyword, text).to_owned()),
                is_literal: keyword.and(argument.child_by_field_name("value")).is_some_and(is_literal),
            }
        };
        let arguments = expression.child_by_field_name("arguments").map(parts).unwrap_or_default();
        Some(Self { name: dotted_name(callee, text), arguments: arguments.into_iter().map(read).collect() })
    }
}

/// A function's body does not count.
fn is_inert(root: Node<'_>) -> bool {
    let mut is_inert = true;
    walk(root, |Step { node, role, .. }| {
        let counts = role != BODY && node.is_named() && !node.is_extra();
        is_inert &= !counts || INERT.split(' ').any(|kind| kind == node.kind());
        counts && is_inert
    });
    is_inert
}
