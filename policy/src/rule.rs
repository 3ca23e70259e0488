//! A `[[rule]]` of the policy: conditions on author and paths, and effects.

use crate::patterns::Patterns;
use crate::people::Logins;
use crate::reader::{Table, Value};

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rule {
    pub id: String,
    pub why: Option<String>,
    pub authors: Option<Logins>,
    pub except_authors: Logins,
    pub paths: Option<Patterns>,
    pub except_paths: Patterns,
    pub require_task: bool,
    pub require_proof: bool,
    pub approvals: Option<u32>,
    pub forbid: Option<Patterns>,
    pub require_change: Option<Patterns>,
    pub max_open_tasks: Option<u32>,
}

pub(crate) fn read_rules(value: Value<'_>) -> Vec<Rule> {
    let mut rules: Vec<Rule> = Vec::new();
    for section in value.sections() {
        let Some(rule) = section.table(read_rule) else { continue };
        if rules.iter().any(|earlier| earlier.id == rule.id) {
            section.report(format!("another rule already has the id `{}`", rule.id));
        }
        rules.push(rule);
    }
    rules
}

fn read_rule(table: &mut Table<'_>) -> Option<Rule> {
    const EFFECTS: &[&str] =
        &["require_task", "require_proof", "approvals", "forbid", "require_change", "max_open_tasks"];
    let id = table.require("id", "id = \"agents-name-a-task\"");
    let rule = Rule {
        why: table.get("why").and_then(Value::text),
        authors: table.get("authors").map(Logins::read_authors),
        except_authors: table.get("except_authors").map(Logins::read_accounts).unwrap_or_default(),
        paths: table.get("paths").and_then(Value::selecting_patterns),
        except_paths: table.get("except_paths").and_then(Value::patterns).unwrap_or_default(),
        require_task: table.get("require_task").and_then(Value::boolean).unwrap_or_default(),
        require_proof: table.get("require_proof").and_then(Value::boolean).unwrap_or_default(),
        approvals: table.get("approvals").and_then(|value| value.count(1, 20)),
        forbid: table.get("forbid").and_then(Value::selecting_patterns),
        require_change: table.get("require_change").and_then(Value::selecting_patterns),
        max_open_tasks: table.get("max_open_tasks").and_then(|value| value.count(1, 10_000)),
        id: id?.id()?,
    };
    if !EFFECTS.iter().any(|effect| table.has(effect)) {
        id?.report(format!("the rule has no effect; expected one of: {}", EFFECTS.join(", ")));
    }
    Some(rule)
}
