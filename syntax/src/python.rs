//! A Python module as what runs when it is imported.

mod function;
mod import;

use tree_sitter::{Node, Tree};

pub use self::function::{Argument, Decorator, Function};
pub use self::import::Import;
use crate::tree::{Step, parse, parts, text_of, walk};

const BODY: (&str, &str) = ("function_definition", "body");

pub struct Module<'a> {
    text: &'a str,
    tree: Tree,
}

/// One at the top level. An import of several names is one statement for each.
#[derive(Debug)]
pub struct Statement {
    pub line: usize,
    pub kind: Kind,
    /// Equal for statements that differ only in comments and spacing.
    pub tokens: String,
    /// At least the names that it binds in the module. `*` stands for any.
    pub binds: Vec<String>,
}

#[derive(Debug)]
pub enum Kind {
    Import(Import),
    /// `if` with this dotted name as its condition, and with nothing but imports.
    ImportsIf(String),
    Function(Function),
    Other,
}

impl<'a> Module<'a> {
    /// `None` for a text that has a syntax error, or that Python could read otherwise than this parser.
    pub fn parse(text: &'a str) -> Option<Self> {
        let tree = is_plain(text).then(|| parse(&tree_sitter_python::LANGUAGE.into(), text))??;
        Some(Self { text, tree })
    }

    /// Comments and docstrings are left out.
    pub fn statements(&self) -> Vec<Statement> {
        let mut statements = Vec::new();
        for node in parts(self.tree.root_node()).into_iter().filter(|node| !is_docstring(*node)) {
            let line = node.start_position().row + 1;
            let imports = Import::read(node, self.text);
            if imports.is_empty() {
                let (kind, tokens, binds) = (self.kind(node), self.tokens(node), self.binds(node));
                statements.push(Statement { line, kind, tokens, binds });
            }
            statements.extend(imports.into_iter().map(|import| Statement {
                line,
                tokens: format!("{import:?}"),
                binds: vec![import.bound().to_owned()],
                kind: Kind::Import(import),
            }));
        }
        statements
    }

    /// Those at any depth, also inside functions.
    pub fn imports(&self) -> Vec<Import> {
        let mut imports = Vec::new();
        walk(self.tree.root_node(), |step| {
            imports.extend(Import::read(step.node, self.text));
            true
        });
        imports
    }

    /// The text without its comments, and with only those bodies of functions that `keeps` asks for.
    pub fn outline(&self, keeps: impl Fn(&str) -> bool) -> String {
        let (mut outline, mut copied) = (String::new(), 0);
        walk(self.tree.root_node(), |Step { node, role, .. }| {
            if node.kind() == "comment" || (role == BODY && !keeps(text_of(node, self.text))) {
                outline.push_str(self.text.get(copied..node.start_byte()).unwrap_or_default());
                copied = node.end_byte();
            }
            role != BODY
        });
        outline + self.text.get(copied..).unwrap_or_default()
    }

    fn kind(&self, node: Node<'_>) -> Kind {
        if let Some(function) = Function::read(node, self.text) {
            return Kind::Function(function);
        }
        let is_import = |node: &Node<'_>| !Import::read(*node, self.text).is_empty();
        match (node.kind(), parts(node).as_slice()) {
            ("if_statement", [condition, block]) if parts(*block).iter().all(is_import) => {
                dotted_name(*condition, self.text).map_or(Kind::Other, Kind::ImportsIf)
            }
            _ => Kind::Other,
        }
    }

    fn tokens(&self, statement: Node<'_>) -> String {
        let mut tokens = String::new();
        walk(statement, |Step { node, depth, .. }| {
            let is_token = node.child_count() == 0 || node.kind() == "string";
            if is_token && !node.is_extra() {
                // The depth tells which block a token is in.
                tokens.push_str(&format!("{depth}:{}\0", text_of(node, self.text).replace("\r\n", "\n")));
            }
            !is_token
        });
        tokens
    }

    fn binds(&self, statement: Node<'_>) -> Vec<String> {
        let mut names = Vec::new();
        walk(statement, |Step { node, role, .. }| {
            let only_reads =
                matches!(role, ("attribute" | "decorator", _) | (_, "function" | "condition" | "parameters"));
            if matches!(node.kind(), "identifier" | "wildcard_import") && !only_reads {
                names.push(text_of(node, self.text).to_owned());
            }
            role != BODY && role.1 != "parameters" && role.1 != "module_name"
        });
        names
    }
}

/// Python also ends a line at a lone CR, counts indentation anew after a form feed or a lone backslash, and
/// decodes the file as its first lines say. In bytes, this parser skips the character after `\u`. With any of these,
/// a comment, a string or a body could hide a statement.
fn is_plain(text: &str) -> bool {
    let names_another_encoding = |line: &str| {
        let mut named = line.split("coding").skip(1).filter_map(|rest| rest.strip_prefix([':', '=']));
        named.any(|name| !["utf-8", "utf8"].iter().any(|it| name.trim_start().to_lowercase().starts_with(it)))
    };
    let skips_an_end = |rest: &str| {
        rest.strip_prefix(['N', 'u', 'U'])
            .is_some_and(|next| !next.starts_with(|c: char| c.is_alphanumeric() || c == '{'))
    };
    !text.split('\\').skip(1).any(skips_an_end)
        && !text.lines().take(2).any(|line| line.contains('#') && names_another_encoding(line))
        && !text
            .lines()
            .any(|line| line.trim() == "\\" || line.contains(|c: char| c.is_control() && c != '\t'))
}

fn is_docstring(statement: Node<'_>) -> bool {
    statement.kind() == "expression_statement"
        && matches!(parts(statement).as_slice(), [string] if is_plain_string(*string))
}

fn is_plain_string(node: Node<'_>) -> bool {
    node.kind() == "string" && parts(node).iter().all(|part| part.kind() != "interpolation")
}

/// `a.b.c`, for an expression that is no more than that.
fn dotted_name(node: Node<'_>, text: &str) -> Option<String> {
    let name = text_of(node, text);
    let is_dotted = matches!(node.kind(), "identifier" | "attribute")
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.'));
    is_dotted.then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statements(text: &str) -> Vec<Statement> {
        Module::parse(text).unwrap().statements()
    }

    fn tokens(text: &str) -> Vec<String> {
        statements(text).into_iter().map(|statement| statement.tokens).collect()
    }

    #[test]
    fn comments_and_spacing_do_not_count_and_blocks_do() {
        let plain = tokens("from a import b\nfrom a import c\ndef f():\n if x:\n  y('s')\n z()\n");
        let loose =
            "'Doc'\r\nfrom a import (b,\r\n c)\r\n\r\ndef f( ):  # why\r\n\tif x:\r\n\t\ty('s')\r\n\tz()\r\n";
        assert_eq!(tokens(loose), plain);
        assert_ne!(tokens("from a import b, c\ndef f():\n if x:\n  y('s')\n  z()\n"), plain);
        assert_ne!(tokens("x = 'a\\n b'"), tokens("x = 'a\\n c'"));
        assert_eq!(tokens("f'{exit()}'").len(), 1);
    }

    #[test]
    fn a_text_that_python_may_read_otherwise_is_refused() {
        for text in [
            "def f(:",
            "# a\rexit()",
            "# coding: utf-7\n# +AAo-exit()",
            "def f():\n  a\n  \x0cexit()",
            r"b'\u'; exit() #'",
        ] {
            assert!(Module::parse(text).is_none(), "{text:?}");
        }
        assert!(Module::parse("# -*- coding: UTF-8 -*-\n").is_some());
    }

    #[test]
    fn a_statement_binds_more_than_it_reads() {
        let binds = |text: &str| statements(text).into_iter().flat_map(|it| it.binds).collect::<Vec<_>>();
        assert_eq!(binds("import a.b, c as d\nfrom e import *"), ["a", "d", "*"]);
        assert_eq!(binds("@fixture\n@pytest.mark.slow()\ndef f(x):\n  y = 1"), ["f"]);
        assert_eq!(binds("if old:\n  fixture = partial(pytest.fixture)"), ["fixture"]);
    }

    #[test]
    fn an_outline_keeps_signatures() {
        let module = Module::parse("def f(a):\n  b\n# c\ndef g():\n  keep\n").unwrap();
        let outline = module.outline(|body| body == "keep");
        assert_eq!(outline.split_whitespace().collect::<Vec<_>>(), ["def", "f(a):", "def", "g():", "keep"]);
    }

    #[test]
    fn a_huge_module_name_is_not_copied_for_each_import() {
        let text = format!("from {} import a, b", "m".repeat(1000));
        assert!(matches!(statements(&text)[..], [Statement { kind: Kind::Other, .. }]));
    }

    #[test]
    fn deep_nesting_is_read_without_recursion() {
        let text = format!("@f(a={}{})\ndef g(): pass", "[".repeat(50_000), "]".repeat(50_000));
        assert_eq!(statements(&text).len(), 1);
    }
}
