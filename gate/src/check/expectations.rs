//! For each failing test of the base, what it expected beside what the change expects.

use mergegate_core::markdown::{block, code, fit, inline};
use mergegate_core::words::some_of;
use mergegate_oracles::{Expectation, FailedTest, Record, ResultRecord};

const MAX_BYTES: usize = 20_000;

pub(super) fn section(record: &Record) -> Option<String> {
    let all = record.results.iter().flat_map(ResultRecord::expectations);
    let parts = all.map(|(expectation, tests)| one(expectation, &tests));
    Some(fit(parts, MAX_BYTES, "\n", "More changed expectations are left out.\n"))
        .filter(|text| !text.is_empty())
}

fn one(expectation: &Expectation, tests: &[&FailedTest]) -> String {
    let ids: Vec<&str> = tests.iter().map(|test| test.id.as_str()).collect();
    // A Markdown table has no room for a code block. The blank lines make each cell Markdown again.
    let [old, new] = expectation.sides().map(|(heading, text)| {
        format!(
            "<td valign=\"top\">\n\n{}\n\n{}\n</td>",
            inline(&heading.replace('`', "'")),
            block("text", text)
        )
    });
    let mut text = format!(
        "{}: {}\n\n<table><tr>{old}{new}</tr></table>\n",
        inline(&some_of(&ids)),
        expectation.pairing
    );
    if let Some(assertion) = &expectation.assertion {
        text.push_str(&format!(
            "\nIt fails at {}:\n\n{}",
            code(&assertion.place()),
            block("text", &assertion.text)
        ));
    }
    text.extend(tests.first().map(|test| format!("\nOn this code:\n\n{}", block("text", &test.gist()))));
    text
}
