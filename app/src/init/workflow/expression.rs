//! GitHub's `${{ … }}`, as far as its value is known before a run.

use std::fmt;

use mergegate_core::json::{entries, items};
use serde_json::{Map, Value, json};

use crate::init::notes::excerpt;
use crate::init::project::text_of;

/// The tree's root in the sandbox.
pub const WORKSPACE: &str = "/sandbox/tree";
const MAX_DEPTH: usize = 32;

/// The name whose value only GitHub has. It reads as the end of a sentence.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub struct Unknown(String);

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.strip_prefix("secrets.") {
            Some(name) => write!(f, "needs the secret {}", excerpt(name)),
            None => write!(f, "depends on {}", excerpt(&self.0)),
        }
    }
}

type Known<T = Value> = Result<T, Unknown>;

/// The contexts of a pull request on Linux.
#[derive(Clone)]
pub struct Scope(Value);

impl Scope {
    pub fn new(inputs: Value) -> Self {
        Self(json!({
            "inputs": inputs,
            "matrix": {},
            "github": { "event_name": "pull_request", "sha": "HEAD", "workspace": WORKSPACE },
            "runner": { "os": "Linux", "temp": "/tmp" },
        }))
    }

    pub fn with(&self, context: &str, value: Value) -> Self {
        let mut scope = self.clone();
        scope.0[context] = value;
        scope
    }

    /// What a called workflow or action sees. One that is not known stays an expression.
    pub fn inputs(&self, declared: &Value, given: &Value) -> Value {
        let defaults = entries(declared).map(|(name, input)| (name, &input["default"]));
        let all = defaults.chain(entries(given));
        all.map(|(name, value)| (name.clone(), self.fill(value).unwrap_or_else(|_| value.clone()))).collect()
    }

    /// An `if`, which may leave out its braces.
    pub fn holds(&self, condition: &Value) -> Known<bool> {
        match condition {
            Value::Null => Ok(true),
            Value::String(text) if !text.contains("${{") => self.evaluate(text).map(|value| is_true(&value)),
            _ => self.fill(condition).map(|value| is_true(&value)),
        }
    }

    pub fn text(&self, value: &Value) -> Known<String> {
        self.fill(value).map(|value| text_of(&value))
    }

    /// The value with each expression in it replaced.
    pub fn fill(&self, value: &Value) -> Known {
        match value {
            Value::String(text) => self.fill_text(text),
            Value::Array(values) => values.iter().map(|value| self.fill(value)).collect(),
            Value::Object(values) => {
                let filled = values.iter().map(|(name, value)| Ok((name.clone(), self.fill(value)?)));
                filled.collect::<Known<Map<_, _>>>().map(Value::Object)
            }
            plain => Ok(plain.clone()),
        }
    }

    fn fill_text(&self, text: &str) -> Known {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${{") {
            let (expression, after) = after.split_once("}}").ok_or_else(|| Unknown(after.into()))?;
            let value = self.evaluate(expression)?;
            if rest.len() == text.len() && before.is_empty() && after.trim().is_empty() {
                return Ok(value);
            }
            filled.extend([before, &text_of(&value)]);
            rest = after;
        }
        Ok(Value::String(filled + rest))
    }

    fn evaluate(&self, expression: &str) -> Known {
        let mut parser = Parser { scope: self, rest: expression, depth: 0 };
        let value = parser.or().filter(|_| parser.rest.trim().is_empty());
        value.unwrap_or_else(|| Err(Unknown(expression.trim().into())))
    }

    fn look_up(&self, path: &str) -> Known {
        let (context, _) = path.split_once('.').unwrap_or((path, ""));
        let found =
            path.split(['.', '[']).try_fold(&self.0, |value, key| value.get(key.trim_matches([']', '\''])));
        match found {
            Some(value) if !text_of(value).contains("${{") => Ok(value.clone()),
            None if ["matrix", "inputs", "env"].contains(&context) => Ok(Value::Null),
            _ => Err(Unknown(path.into())),
        }
    }
}

/// Each function gives `None` for a syntax error.
struct Parser<'a> {
    scope: &'a Scope,
    rest: &'a str,
    depth: usize,
}

impl Parser<'_> {
    fn or(&mut self) -> Option<Known> {
        self.chain("||", true, Self::and)
    }

    fn and(&mut self) -> Option<Known> {
        self.chain("&&", false, Self::comparison)
    }

    /// The first operand whose truth is `decisive`, or else the last.
    fn chain(
        &mut self,
        mark: &str,
        decisive: bool,
        operand: fn(&mut Self) -> Option<Known>,
    ) -> Option<Known> {
        let mut value = operand(self)?;
        while self.eat(mark) {
            let next = operand(self)?;
            value = match value {
                Ok(value) if is_true(&value) != decisive => next,
                // Whatever is not known, a condition with a false part does not hold.
                Err(_) if !decisive && next == Ok(Value::Bool(false)) => next,
                value => value,
            };
        }
        Some(value)
    }

    fn comparison(&mut self) -> Option<Known> {
        let left = self.operand()?;
        let Some(mark) = ["==", "!=", "<=", ">=", "<", ">"].into_iter().find(|mark| self.eat(mark)) else {
            return Some(left);
        };
        let right = self.operand()?;
        Some(left.and_then(|left| Ok(compare(&left, mark, &right?).into())))
    }

    fn operand(&mut self) -> Option<Known> {
        self.depth += 1;
        let value = if self.depth > MAX_DEPTH {
            None
        } else if self.eat("!") {
            self.operand().map(|value| value.map(|value| (!is_true(&value)).into()))
        } else if self.eat("(") {
            self.or().filter(|_| self.eat(")"))
        } else if self.eat("'") {
            self.string().map(|text| Ok(text.into()))
        } else {
            self.name()
        };
        self.depth -= 1;
        value
    }

    fn string(&mut self) -> Option<String> {
        let mut text = String::new();
        loop {
            let (part, rest) = self.rest.split_once('\'')?;
            text.push_str(part);
            self.rest = rest.strip_prefix('\'').unwrap_or(rest);
            if self.rest.len() == rest.len() {
                return Some(text);
            }
            text.push('\'');
        }
    }

    fn name(&mut self) -> Option<Known> {
        let end =
            self.rest.find(|c: char| c.is_whitespace() || "()!=<>&|,".contains(c)).unwrap_or(self.rest.len());
        let (name, rest) = self.rest.split_at(end);
        self.rest = rest;
        if !self.eat("(") {
            let literal = serde_json::from_str(name).ok();
            return (!name.is_empty()).then(|| literal.map_or_else(|| self.scope.look_up(name), Ok));
        }
        let mut arguments = Vec::new();
        while !self.eat(")") {
            arguments.push(self.or()?);
            self.eat(",");
        }
        Some(arguments.into_iter().collect::<Known<Vec<_>>>().and_then(|arguments| call(name, &arguments)))
    }

    fn eat(&mut self, mark: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }
}

fn call(name: &str, arguments: &[Value]) -> Known {
    let lower = |value| text_of(value).to_lowercase();
    let unknown = || Unknown(format!("{name}()"));
    Ok(match (name.to_lowercase().as_str(), arguments) {
        ("always" | "success", []) => true.into(),
        ("failure" | "cancelled", []) => false.into(),
        ("contains", [list @ Value::Array(_), item]) => {
            items(list).any(|own| compare(own, "==", item)).into()
        }
        ("contains", [text, part]) => lower(text).contains(&lower(part)).into(),
        ("startswith", [text, part]) => lower(text).starts_with(&lower(part)).into(),
        ("endswith", [text, part]) => lower(text).ends_with(&lower(part)).into(),
        ("fromjson", [text]) => serde_json::from_str(&text_of(text)).map_err(|_| unknown())?,
        ("format", [text, values @ ..]) => {
            let fill = |text: String, (at, value)| text.replace(&format!("{{{at}}}"), &text_of(value));
            values.iter().enumerate().fold(text_of(text), fill).into()
        }
        _ => return Err(unknown()),
    })
}

/// Texts compare without case, and values of different types as numbers.
fn compare(left: &Value, mark: &str, right: &Value) -> bool {
    let number = |value: &Value| match text_of(value).as_str() {
        "true" if value.is_boolean() => 1.0,
        _ if !is_true(value) => 0.0,
        text => text.parse().unwrap_or(f64::NAN),
    };
    let order = match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.to_lowercase().cmp(&right.to_lowercase())),
        _ => number(left).partial_cmp(&number(right)),
    };
    order.map_or(mark == "!=", |order| match mark {
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        "<=" => order.is_le(),
        ">=" => order.is_ge(),
        "<" => order.is_lt(),
        _ => order.is_gt(),
    })
}

fn is_true(value: &Value) -> bool {
    !(value.is_null() || *value == false || *value == "" || value.as_f64() == Some(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(template: &str) -> Result<String, String> {
        let scope = Scope::new(json!({})).with("matrix", json!({ "node": 22, "os": "Ubuntu-latest" }));
        scope.text(&template.into()).map_err(|why| why.to_string())
    }

    #[test]
    fn what_is_known_is_filled_in() {
        for (template, filled) in [
            ("a ${{ matrix.node }} b ${{matrix.none}}.", "a 22 b ."),
            ("${{ matrix.tox || format('py{0}''s', matrix.node) }}", "py22's"),
            ("${{ matrix.node == '22' && !(matrix.os != 'ubuntu-latest') }}", "true"),
            ("${{ matrix.none == '' && startsWith(matrix['os'], 'ubuntu') && 'x' || 'y' }}", "x"),
            ("${{ github.ref == 'main' && github.event_name == 'push' }}", "false"),
            ("${{ contains(fromJSON('[20, 22]'), matrix.node) }}", "true"),
        ] {
            assert_eq!(text(template).as_deref(), Ok(filled));
        }
    }

    #[test]
    fn what_is_not_known_is_named() {
        assert_eq!(text("${{ secrets.KEY }}").unwrap_err(), "needs the secret `KEY`");
        assert_eq!(text("${{ steps.a.outputs.b || 1 }}").unwrap_err(), "depends on `steps.a.outputs.b`");
        for broken in
            ["${{ a", "${{ 'a }}", "${{ f(, }}", "${{ }}", &format!("${{{{ {} }}}}", "(".repeat(99_999))]
        {
            assert!(text(broken).is_err());
        }
    }
}
