//! For each failing test of the base, what it expected beside what the change expects.

use console::{Alignment, measure_text_width, pad_str, style};
use mergegate_core::words::some_of;
use mergegate_core::{one_line, plain_text};
use mergegate_oracles::{Expectation, FailedTest, ResultRecord};

/// Sides that need more than this stand one above the other.
const WIDTH: usize = 110;

pub fn render(result: &ResultRecord) -> impl Iterator<Item = String> {
    result.expectations().into_iter().map(|(expectation, tests)| one(expectation, &tests))
}

fn one(expectation: &Expectation, tests: &[&FailedTest]) -> String {
    let ids: Vec<&str> = tests.iter().map(|test| test.id.as_str()).collect();
    let mut lines = vec![format!("{}: {}", style(one_line(&some_of(&ids))).bold(), expectation.pairing)];
    lines.extend(sides(expectation));
    let indented = |heading: String, text: &str| {
        let text = plain_text(text);
        Vec::from_iter(
            [format!("  {heading}")].into_iter().chain(text.lines().map(|line| format!("    {line}"))),
        )
    };
    if let Some(assertion) = &expectation.assertion {
        lines.extend(indented(format!("It fails at {}:", one_line(&assertion.place())), &assertion.text));
    }
    lines.extend(tests.iter().take(1).flat_map(|test| indented("On this code:".into(), &test.gist())));
    lines.join("\n")
}

fn sides(expectation: &Expectation) -> Vec<String> {
    let [old, new] = expectation.sides();
    let column = |(heading, text): &(String, &str), other: &str, mark: char| {
        let marked = |line: &str| {
            let is_shared = other.lines().any(|other| other == line);
            format!("{} {}", if is_shared { ' ' } else { mark }, one_line(line))
        };
        Vec::from_iter([one_line(heading)].into_iter().chain(text.lines().map(marked)))
    };
    let (old, new) = (column(&old, new.1, '-'), column(&new, old.1, '+'));
    let [left, right] =
        [&old, &new].map(|lines| lines.iter().map(|line| measure_text_width(line)).max().unwrap_or(0));
    if left + right + 5 > WIDTH {
        let old = old.iter().map(|line| format!("  {}", style(line).red()));
        return old.chain(new.iter().map(|line| format!("  {}", style(line).green()))).collect();
    }
    let row = |at: usize| {
        let [old, new] = [&old, &new].map(|lines| lines.get(at).map_or("", String::as_str));
        let row =
            format!("  {} │ {}", style(pad_str(old, left, Alignment::Left, None)).red(), style(new).green());
        row.trim_end().to_owned()
    };
    (0..old.len().max(new.len())).map(row).collect()
}
