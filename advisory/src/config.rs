//! `.mergegate/advisory.toml`.

use std::collections::BTreeSet;
use std::time::Duration;

use mergegate_policy::reader::{Table, Value, decode, read_document};
use mergegate_policy::{Patterns, Problems};

use crate::finding::Severity;

pub const CONFIG_FILE: &str = ".mergegate/advisory.toml";
const MAX_JUDGES: usize = 8;
const TOOL_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Config {
    /// Findings below it stay in the summary.
    pub bar: Severity,
    pub max_comments: usize,
    /// Files that no model reads, besides generated ones.
    pub skip: Patterns,
    pub judges: Vec<Judge>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Judge {
    pub id: String,
    pub kind: JudgeKind,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum JudgeKind {
    Model(String),
    Tool { run: String, timeout: Duration },
}

impl Judge {
    pub fn is_a_model(&self) -> bool {
        matches!(self.kind, JudgeKind::Model(_))
    }
}

impl JudgeKind {
    pub fn tool(run: String) -> Self {
        Self::Tool { run, timeout: TOOL_TIMEOUT }
    }
}

impl Config {
    pub fn of(judges: Vec<Judge>) -> Self {
        Self { bar: Severity::Major, max_comments: 8, skip: Patterns::default(), judges }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Problems> {
        read_document(CONFIG_FILE, &decode(CONFIG_FILE, bytes)?, |table| {
            table.require("version", "version = 1").and_then(|value| value.integer(1, 1));
            let default = Self::of(Vec::new());
            let max_comments = table.get("max_comments").and_then(|value| value.count(0, 50));
            Some(Self {
                bar: table.get("bar").and_then(|value| value.choice(&Severity::NAMED)).unwrap_or(default.bar),
                max_comments: max_comments.map_or(default.max_comments, |most| most as usize),
                skip: table.get("skip").and_then(Value::patterns).unwrap_or_default(),
                judges: table.get("judge").map(read_judges).unwrap_or_default(),
            })
        })
    }
}

fn read_judges(value: Value<'_>) -> Vec<Judge> {
    let sections = value.sections();
    if let Some(extra) = sections.get(MAX_JUDGES) {
        extra.report(format!("there may be at most {MAX_JUDGES} judges"));
    }
    let mut ids = BTreeSet::new();
    let read = |section: Value<'_>| {
        section.table(|table| {
            let id = table.require("id", "id = \"reviewer\"").and_then(|value| {
                let id = value.id()?;
                let is_new = ids.insert(id.clone());
                if is_new { Some(id) } else { value.reject(format!("another judge has the id `{id}`")) }
            });
            let kind = read_kind(table);
            Some(Judge { id: id?, kind: kind? })
        })
    };
    sections.into_iter().filter_map(read).collect()
}

fn read_kind(table: &mut Table<'_>) -> Option<JudgeKind> {
    for key in ["url", "api", "key"] {
        if let Some(value) = table.has(key).then(|| table.get(key)).flatten() {
            let setting = key.to_uppercase();
            value.report(format!(
                "`{key}` is for the operator to set, as MERGEGATE_JUDGE_{setting}; remove it"
            ));
        }
    }
    let (run, timeout) = (table.get("run"), table.get("timeout"));
    let Some(run) = run else {
        if let Some(timeout) = timeout {
            timeout.report("`timeout` needs a `run`; a model's is the operator's MERGEGATE_JUDGE_TIMEOUT");
        }
        let model = table
            .require("model", "model = \"some-model\"` or `run = \"ruff check --output-format sarif\"")?;
        let is_a_name = |name: &String| name.len() <= 200 && name.chars().all(|c| c.is_ascii_graphic());
        let name = Some(model.text()?).filter(is_a_name);
        return name.or_else(|| model.expected("a model's name, with no spaces")).map(JudgeKind::Model);
    };
    if let Some(model) = table.get("model") {
        model.report("a judge has `model` or `run`, not both");
    }
    let timeout = timeout.and_then(Value::timeout).unwrap_or(TOOL_TIMEOUT);
    Some(JudgeKind::Tool { run: run.text()?, timeout })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_version_is_required() {
        assert_eq!(Config::parse(b"version = 1"), Ok(Config::of(Vec::new())));
    }

    #[test]
    fn a_file_from_windows_reads_the_same() {
        let text = "version = 1\nbar = 'nit'\nmax_comments = 0\n[[judge]]\nid = 'a'\nrun = '''\nx\ny'''\n";
        let config = Config::parse(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes()).unwrap();
        let judges = vec![Judge { id: "a".into(), kind: JudgeKind::tool("x\ny".into()) }];
        assert_eq!(config, Config { bar: Severity::Nit, max_comments: 0, ..Config::of(judges) });
    }

    #[test]
    fn each_mistake_is_named() {
        for (text, message) in [
            ("bar = 'high'", "expected \"nit\" or \"minor\" or \"major\" or \"critical\""),
            ("max_coments = 3", "did you mean `max_comments`?"),
            ("[[judge]]\nid = 'a'", "`model` is missing"),
            ("[[judge]]\nid = 'a'\nmodel = 'm'\nrun = 'r'", "not both"),
            ("[[judge]]\nid = 'a'\nmodel = 'm '", "with no spaces"),
            ("[[judge]]\nid = 'a'\nmodel = 'm'\ntimeout = '1m'", "needs a `run`"),
            ("[[judge]]\nid = 'a'\nmodel = 'm'\nurl = 'x'", "MERGEGATE_JUDGE_URL"),
            ("[[judge]]\nid = 'a'\nmodel = 'm'\nrequired = true", "unknown key `required`"),
            ("[[judge]]\nid = 'a'\nmodel = 'm'\n[[judge]]\nid = 'a'\nrun = 'r'", "another judge has the id"),
        ] {
            let problems = Config::parse(format!("version = 1\n{text}").as_bytes()).unwrap_err();
            assert!(matches!(&problems.0[..], [only] if only.message.contains(message)), "{problems}");
        }
    }
}
