//! For each failing test of the base, what it expected beside what the change expects.

use maud::{Markup, html};
use mergegate_core::words::some_of;
use mergegate_core::{RuleId, one_line, plain_text};
use mergegate_oracles::{Record, ResultRecord};

use crate::parts::prose;

pub fn of_rule(record: &Record, rule: &RuleId) -> Markup {
    let results = record.results.iter().filter(|result| result.rule == *rule);
    html! {
        @for (expectation, tests) in results.flat_map(ResultRecord::expectations) {
            div.expectation {
                p {
                    strong { (prose(&some_of(&Vec::from_iter(tests.iter().map(|test| &test.id))))) }
                    " " span.muted { (expectation.pairing) }
                }
                @for ((heading, text), side) in expectation.sides().into_iter().zip(["old", "new"]) {
                    (figure(side, &heading, text))
                }
                @if let Some(assertion) = &expectation.assertion {
                    (figure("wide", &format!("It fails at {}", assertion.place()), &assertion.text))
                }
                @if let Some(test) = tests.first() { (figure("wide", "On this code", &test.gist())) }
            }
        }
    }
}

fn figure(class: &str, caption: &str, text: &str) -> Markup {
    html! { figure.(class) { figcaption { (one_line(caption)) } pre { (plain_text(text)) } } }
}
