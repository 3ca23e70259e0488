//! Holds requests, replies and webhooks to GitHub's OpenAPI description.

use serde_json::{Value, json};

use super::http::{Body, Reply, Request};
use super::schema::{self, Schema, UndeclaredKeys, described, elements, resolve};

/// One method on one path.
pub struct Operation(&'static Value);

#[derive(Default)]
pub struct RequestCheck {
    pub violations: Vec<String>,
    /// GitHub overlooks stray parameters and keys, but refuses a body that breaks its schema.
    pub refusal: Option<Reply>,
}

impl Operation {
    pub fn find(method: &str, template: &str) -> Self {
        let operation = &described(&format!("paths{template}"))[method.to_lowercase()];
        assert!(operation.is_object(), "GitHub has no {method} {template}");
        Self(operation)
    }

    pub fn check_request(&self, request: &Request) -> RequestCheck {
        let mut check = self.check_body(request);
        for (name, text) in request.query_pairs() {
            let mut parameters = elements(&self.0["parameters"]).map(resolve);
            let Some(parameter) = parameters.find(|found| found["in"] == "query" && found["name"] == name)
            else {
                check.violations.push(format!("query parameter {name} is not declared"));
                continue;
            };
            let schema = resolve(&parameter["schema"]);
            let value = match text.parse::<i64>() {
                Ok(number) if schema["type"] == "integer" => json!(number),
                _ => json!(text),
            };
            for mismatch in schema::mismatches(schema, &value, UndeclaredKeys::Report) {
                check.violations.push(format!("query parameter {name}={text} {}", mismatch.message));
            }
        }
        check
    }

    fn check_body(&self, request: &Request) -> RequestCheck {
        let declared = resolve(&self.0["requestBody"]);
        let only =
            |violation: &str, refusal| RequestCheck { violations: vec![violation.to_owned()], refusal };
        if request.body.is_empty() && declared["required"] != true {
            return RequestCheck::default();
        }
        if declared.is_null() {
            return only("the operation takes no request body", None);
        }
        if request.json.is_null() && request.body.trim_ascii() != b"null" {
            return only("the request body is not JSON", Some(Reply::error(400, "Problems parsing JSON")));
        }
        self.check_json(&request.json)
    }

    pub fn check_json(&self, body: &Value) -> RequestCheck {
        let mismatches =
            schema::mismatches(json_schema(&self.0["requestBody"]), body, UndeclaredKeys::Report);
        let fatal = mismatches.iter().find(|mismatch| !mismatch.is_undeclared_key);
        RequestCheck {
            refusal: fatal.map(|fatal| Reply::error(422, format!("Invalid request {}", fatal.message))),
            violations: mismatches.iter().map(|found| format!("request body {}", found.message)).collect(),
        }
    }

    /// Fills in the reply's boilerplate and returns its violations.
    pub fn complete_reply(&self, reply: &mut Reply) -> Vec<String> {
        let status = reply.status;
        let Body::Json(body) = &mut reply.body else { return vec!["the reply is not JSON".to_owned()] };
        let schema = match self.0["responses"].get(status.to_string()) {
            Some(response) => json_schema(response),
            // Most operations leave out the redirects and errors that any of them can give.
            None if status >= 300 => described("components/schemas/basic-error"),
            None => return vec![format!("reply status {status} is not declared")],
        };
        complete_and_check(schema, body, &format!("reply {status}"))
    }
}

/// Fills in the payload's boilerplate and returns its violations.
pub fn complete_webhook(event: &str, payload: &mut Value) -> Vec<String> {
    let name = match payload["action"].as_str() {
        Some(action) => format!("{event}-{action}"),
        None => event.to_owned(),
    };
    let body = &described(&format!("x-webhooks/{}", name.replace('_', "-")))["post"]["requestBody"];
    assert!(body.is_object(), "GitHub has no webhook {name}");
    complete_and_check(json_schema(body), payload, &format!("webhook {name}"))
}

fn json_schema(message: &'static Value) -> Schema {
    &resolve(message)["content"]["application/json"]["schema"]
}

fn complete_and_check(schema: Schema, value: &mut Value, subject: &str) -> Vec<String> {
    schema::complete(schema, value);
    let mismatches = schema::mismatches(schema, value, UndeclaredKeys::Allow);
    mismatches.iter().map(|mismatch| format!("{subject} {}", mismatch.message)).collect()
}
