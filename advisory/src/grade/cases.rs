//! Diffs with their keys: the ones that ship, or a user's own.

use std::collections::BTreeSet;

use mergegate_policy::Problems;
use mergegate_policy::reader::{Table, Value, decode, read_document};

use crate::model::reply::CATEGORIES;

const BUILT_IN: [(&str, &str); 4] = [
    ("python.toml", include_str!("../../cases/python.toml")),
    ("javascript.toml", include_str!("../../cases/javascript.toml")),
    ("rust.toml", include_str!("../../cases/rust.toml")),
    ("go.toml", include_str!("../../cases/go.toml")),
];

#[derive(Debug, Clone, Default)]
pub struct Cases {
    /// Who wrote the keys, in each file's own words.
    pub labels: BTreeSet<String>,
    pub cases: Vec<Case>,
}

#[derive(Debug, Clone)]
pub struct Case {
    pub id: String,
    pub path: String,
    pub before: String,
    pub after: String,
    /// None in a clean diff.
    pub defects: Vec<Defect>,
}

#[derive(Debug, Clone)]
pub struct Defect {
    /// Each line of `after` that a reviewer could fairly cite.
    pub lines: Vec<u32>,
    /// Each category that a reviewer could fairly give.
    pub categories: Vec<String>,
    /// For people. It is compared with nothing.
    pub what: String,
}

impl Cases {
    pub fn built_in() -> Result<Self, Problems> {
        let mut cases = Self::default();
        BUILT_IN.iter().try_for_each(|(file, text)| cases.add(file, text.as_bytes()))?;
        Ok(cases)
    }

    pub fn add(&mut self, file: &str, bytes: &[u8]) -> Result<(), Problems> {
        read_document(file, &decode(file, bytes)?, |table| {
            table.require("version", "version = 1").and_then(|value| value.integer(1, 1));
            self.labels.extend(table.require("labels", "labels = \"model-labelled\"").and_then(Value::text));
            for section in table.require("case", "[[case]]")?.sections() {
                let case = section.table(|table| read_case(table, &self.cases));
                self.cases.extend(case);
            }
            Some(())
        })
    }
}

fn read_case(table: &mut Table<'_>, earlier: &[Case]) -> Option<Case> {
    let id = table.require("id", "id = \"last-page\"").and_then(|value| {
        let id = value.id()?;
        let is_taken = earlier.iter().any(|case| case.id == id);
        if is_taken { value.reject(format!("another case has the id `{id}`")) } else { Some(id) }
    });
    let path = table.require("path", "path = \"src/pages.py\"").and_then(|value| {
        let is_plain = |path: &String| path.split('/').all(|part| !["", ".", "..", ".git"].contains(&part));
        Some(value.text()?).filter(is_plain).or_else(|| value.expected("a path inside a repository"))
    });
    let sides = table.require("diff", "diff = '''…'''").and_then(read_diff);
    let defects = table.get("defect").map(Value::sections).unwrap_or_default();
    let (before, after) = sides?;
    let defects =
        defects.into_iter().filter_map(|defect| defect.table(|table| read_defect(table, &after))).collect();
    Some(Case { id: id?, path: path?, before, after, defects })
}

/// The whole file, each line marked as in a unified diff. That diff's own header may come first.
fn read_diff(value: Value<'_>) -> Option<(String, String)> {
    let diff = value.text()?;
    let header = diff.lines().position(|line| line.starts_with("@@")).map_or(0, |at| at + 1);
    let (mut before, mut after) = (String::new(), String::new());
    for line in diff.lines().skip(header).filter(|line| !line.starts_with('\\')) {
        let (mark, code) = line.split_at(line.ceil_char_boundary(1));
        if !["+", "-", " ", ""].contains(&mark) {
            return value.reject(format!(
                "`diff`: expected one hunk whose lines start with +, - or a space, found {line:?}"
            ));
        }
        before.extend([code, "\n"].into_iter().filter(|_| mark != "+"));
        after.extend([code, "\n"].into_iter().filter(|_| mark != "-"));
    }
    if before == after { value.reject("`diff` changes nothing") } else { Some((before, after)) }
}

fn read_defect(table: &mut Table<'_>, after: &str) -> Option<Defect> {
    let find = |value: Value<'_>| {
        let code = value.text()?;
        let found: Vec<u32> =
            (1..).zip(after.lines()).filter(|(_, line)| line.contains(&code)).map(|(at, _)| at).collect();
        match found[..] {
            [line] => Some(line),
            _ => value.reject(format!(
                "`at`: expected code that is on one line of the new file; this is on {}",
                found.len()
            )),
        }
    };
    let mut list = |key: &'static str, example: &'static str| {
        let value = table.require(key, example)?;
        Some(value.items(example))
            .filter(|items| !items.is_empty())
            .or_else(|| value.reject(format!("`{key}` needs an item")))
    };
    let lines =
        list("at", "at = [\"total // size\"]").map(|items| items.into_iter().filter_map(find).collect());
    let category = |value: Value<'_>| value.choice(&CATEGORIES.map(|name| (name, name))).map(str::to_owned);
    let categories = list("categories", "categories = [\"correctness\"]");
    let categories = categories.map(|items| items.into_iter().filter_map(category).collect());
    let what = table.require("what", "what = \"The last page is lost\"").and_then(Value::text);
    Some(Defect { lines: lines?, categories: categories?, what: what? })
}
