//! Parses one query, with arguments, variables and inline fragments. Its strings may hold no spaces.

use std::iter::Peekable;

use serde_json::{Value, json};

pub struct Field {
    pub name: String,
    /// The type of the fragment that it is in.
    pub on: Option<String>,
    pub arguments: Value,
    pub fields: Vec<Field>,
}

struct Parser<'a, Tokens: Iterator<Item = &'a str>> {
    tokens: Peekable<Tokens>,
    variables: &'a Value,
}

pub fn parse(text: &str, variables: &Value) -> Result<Vec<Field>, String> {
    let mut spaced = text.replace(',', " ");
    for mark in ["{", "}", "(", ")", "[", "]", ":"] {
        spaced = spaced.replace(mark, &format!(" {mark} "));
    }
    let tokens = spaced.split_whitespace().skip_while(|token| *token != "{").peekable();
    Parser { tokens, variables }.selection()
}

impl<'a, Tokens: Iterator<Item = &'a str>> Parser<'a, Tokens> {
    fn next(&mut self) -> Result<&'a str, String> {
        self.tokens.next().ok_or_else(|| "the query ends too soon".into())
    }

    fn takes(&mut self, token: &str) -> bool {
        self.tokens.next_if(|next| *next == token).is_some()
    }

    /// Empty if none begins here.
    fn selection(&mut self) -> Result<Vec<Field>, String> {
        let mut fields = Vec::new();
        let is_open = self.takes("{");
        while is_open && !self.takes("}") {
            if self.takes("...") && self.takes("on") {
                let on = Some(self.next()?.to_owned());
                fields.extend(self.selection()?.into_iter().map(|field| Field { on: on.clone(), ..field }));
            } else {
                let name = self.next()?.to_owned();
                fields.push(Field {
                    name,
                    on: None,
                    arguments: self.arguments()?,
                    fields: self.selection()?,
                });
            }
        }
        Ok(fields)
    }

    fn arguments(&mut self) -> Result<Value, String> {
        let mut arguments = json!({});
        let is_open = self.takes("(");
        while is_open && !self.takes(")") {
            let name = self.next()?;
            if !self.takes(":") {
                return Err(format!("the argument `{name}` has no value"));
            }
            arguments[name] = self.value()?;
        }
        Ok(arguments)
    }

    fn value(&mut self) -> Result<Value, String> {
        let token = self.next()?;
        if token == "[" {
            let mut items = Vec::new();
            while !self.takes("]") {
                items.push(self.value()?);
            }
            return Ok(items.into());
        }
        Ok(match token.strip_prefix('$') {
            Some(name) => self.variables[name].clone(),
            None => serde_json::from_str(token).unwrap_or_else(|_| token.into()),
        })
    }
}
