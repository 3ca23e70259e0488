//! A function that returns a constant of its type at once.

use mergegate_core::Language;
use regex::regex;

use super::{Kind, Spot};
use crate::code::{Node, Purpose};

pub(super) fn of(function: Node<'_>) -> Vec<Spot> {
    let (Some(name), Some(body)) = (function.function_name(), function.field("body")) else {
        return Vec::new();
    };
    let is_block = body.is(&["block", "statement_block"]);
    let Some(first) = (if is_block { body.statements().next() } else { Some(body) }) else {
        return Vec::new();
    };
    let spot = |value: &str| {
        let leave = format!("return {value}");
        let leave = leave.trim_end();
        let statement = match function.language() {
            _ if !is_block => value.to_owned(),
            Language::Python => leave.to_owned(),
            Language::Rust => format!("if true {{ {leave}; }}"),
            Language::Go => format!("if true {{ {leave} }}"),
            _ => format!("if (true) {leave};"),
        };
        let what = if value.is_empty() {
            format!("`{name}` does nothing")
        } else {
            format!("`{name}` always returns `{value}`")
        };
        let mut spot = Spot::new(Kind::Body, first, statement, what);
        if is_block {
            spot.text.push_str(&separator(function, first));
            (spot.bytes.end, spot.last_line) = (spot.bytes.start, *function.lines().end());
        }
        spot
    };
    // A stub does that already.
    let is_news = |value: &&String| {
        let done = first.text().trim_start_matches("return").trim_end_matches(';').trim().replace('\'', "\"");
        done != **value && !(value.is_empty() && matches!(&*done, "pass" | "..."))
    };
    constants(function, is_block).iter().filter(is_news).map(|value| spot(value)).collect()
}

/// What goes between a new statement and `first`.
fn separator(function: Node<'_>, first: Node<'_>) -> String {
    let before = &function.text()[..first.bytes().start - function.bytes().start];
    match before.rsplit_once('\n').filter(|(_, indent)| indent.trim().is_empty()) {
        Some((_, indent)) => format!("\n{indent}"),
        None => "; ".into(),
    }
}

fn constants(function: Node<'_>, is_block: bool) -> Vec<String> {
    let stated = function.field("return_type").map(|it| it.text().trim_start_matches([':', ' ']));
    let values: &[&str] = match function.language() {
        Language::Go => return of_go(function),
        Language::Rust => of_rust(stated.unwrap_or("()")),
        language => {
            let python = language == Language::Python;
            match stated.or_else(|| type_of_results(function, is_block)) {
                None | Some("None" | "void") => &[""],
                Some("bool") if python => &["False", "True"],
                Some("bool" | "boolean") => &["false", "true"],
                Some("str" | "string") => &["\"\"", "\"x\""],
                Some("int" | "float" | "number") => &["0", "1"],
                Some(list) if list.starts_with("list") || list.ends_with("[]") => &["[]"],
                Some(_) if python => &["None"],
                Some(_) => &["undefined"],
            }
        }
    };
    values.iter().map(|value| (*value).to_owned()).collect()
}

/// By what it returns first. `None` if that is nothing.
fn type_of_results(function: Node<'_>, is_block: bool) -> Option<&'static str> {
    let is_own = |node: &Node<'_>| node.ancestors().find(|it| it.is_function()) == Some(function);
    let returns = function
        .descendants()
        .filter(|node| node.is(&["return_statement"]) && node.purpose() < Purpose::Test);
    let result = match is_block {
        true => returns.filter(is_own).find_map(|node| node.parts().next())?,
        false => function.field("body")?,
    };
    let compares =
        result.field("operator").is_some_and(|it| regex!(r"^(?:[<>]=?|[=!]==?|!)$").is_match(it.text()));
    Some(match result.bare() {
        it if it.is_boolean() || compares || it.is(&["comparison_operator", "not_operator"]) => "bool",
        it if it.is_string() => "str",
        it if it.is_number() => "int",
        it if it.is(&["list", "list_comprehension", "array"]) => "list",
        _ => "",
    })
}

fn of_rust(result: &str) -> &'static [&'static str] {
    let plain = regex!(r"^(?:\w+::)*(?:&(?:'\w+ )?)?").replace(result, "");
    match plain.split('<').next().unwrap_or_default() {
        "()" => &[""],
        "bool" => &["false", "true"],
        "String" => &["String::new()", "String::from(\"x\")"],
        "str" => &["\"\"", "\"x\""],
        "f32" | "f64" => &["0.0", "1.0"],
        "Option" => &["None"],
        "Vec" => &["Vec::new()"],
        "Ordering" => &["core::cmp::Ordering::Equal"],
        "Result" if regex!(r"^Result(?:$|<\(\))").is_match(&plain) => &["Ok(())"],
        "Result" if regex!(r"^Result<(?:bool|String|Vec|Option|[iuf](?:[0-9]+|size))\b").is_match(&plain) => {
            &["Ok(Default::default())"]
        }
        name if regex!(r"^[iu](?:[0-9]+|size)$").is_match(name) => &["0", "1"],
        _ => &[],
    }
}

/// Each result's zero. Then the same with another value last, where that is the only result or an error.
fn of_go(function: Node<'_>) -> Vec<String> {
    let types: Vec<&str> = match function.field("result") {
        Some(list) if list.is(&["parameter_list"]) => {
            let count = |it: Node<'_>| it.parts().filter(|part| part.role() == "name").count().max(1);
            list.parts().flat_map(|it| vec![it.field("type").map_or("", Node::text); count(it)]).collect()
        }
        result => result.map(Node::text).into_iter().collect(),
    };
    let values = |name: &str| match name {
        "bool" => ("false".to_owned(), Some("true")),
        "string" => ("\"\"".to_owned(), Some("\"x\"")),
        _ if regex!(r"^(?:u?int|float)[0-9]*$").is_match(name) => ("0".to_owned(), Some("1")),
        // It needs no import.
        "error" => ("nil".to_owned(), Some("struct{ error }{}")),
        _ if regex!(r"^(?:\*|\[\]|map\[)").is_match(name) => ("nil".to_owned(), None),
        _ => (format!("*new({name})"), None),
    };
    let mut results = Vec::from_iter(types.iter().map(|name| values(name).0));
    let mut constants = vec![results.join(", ")];
    if let [last] | [.., last @ "error"] = types[..]
        && let Some(other) = values(last).1
    {
        results.splice(types.len() - 1.., [other.to_owned()]);
        constants.push(results.join(", "));
    }
    constants
}
