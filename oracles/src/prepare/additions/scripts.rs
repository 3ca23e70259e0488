//! `package.json#scripts`: the scripts that exist, and each new one that something would run.

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::markdown::one_line;
use mergegate_core::text::decode_exactly;
use mergegate_core::{Cause, RepoPath, ScriptEdit, Trigger};
use mergegate_policy::Contents;
use serde_json::Value;

use super::{Trees, Unknown, callers, is_listed};

/// What npm, pnpm, Yarn or Bun runs for a command of its own. Each has its `pre` and `post` too.
const LIFECYCLE: &str = "install uninstall prepare prepublishOnly publish pack version shrinkwrap dependencies \
    test start stop restart env pnpm:devPreinstall";
const MOST_NEW_SCRIPTS: usize = 100;
const LONGEST_SHOWN: usize = 160;

type Scripts = BTreeMap<String, String>;

/// `None` if the edit is free.
pub(super) fn judge(
    trees: &Trees<'_>,
    path: &RepoPath,
    contents: &Contents,
) -> Result<Option<Cause>, Unknown> {
    // With no `scripts` at all there is no single script to name.
    let head = read(&contents.head)?.filter(|scripts| !scripts.is_empty()).ok_or(Unknown::Unreadable)?;
    let (base, trusted) =
        (read(&contents.base)?.unwrap_or_default(), read(&contents.trusted)?.unwrap_or_default());
    let names: BTreeSet<&String> = base.keys().chain(head.keys()).collect();
    let is_edited = |name: &&String| ![&base, &trusted].iter().any(|side| side.get(*name) == head.get(*name));
    let exists = |name: &str| base.contains_key(name) || trusted.contains_key(name);
    let (old, new): (Vec<&String>, Vec<&String>) =
        names.into_iter().filter(is_edited).partition(|name| exists(name));
    if new.len() > MOST_NEW_SCRIPTS {
        return Err(Unknown::Unreadable);
    }

    let sought = new.iter().flat_map(|name| [name.as_str()].into_iter().chain(hooked(name)));
    let callers = callers::find(trees, sought.collect())?;
    let trigger = |name: &str| {
        let runs = |main: &&str| {
            is_listed(LIFECYCLE, main)
                || exists(main)
                || head.contains_key(*main)
                || callers.contains_key(main)
        };
        if is_listed(LIFECYCLE, name) {
            Some(Trigger::Lifecycle)
        } else if let Some(main) = hooked(name).filter(runs) {
            Some(Trigger::HookOf(main.to_owned()))
        } else {
            let is_new_package = contents.base.is_none() && contents.trusted.is_none();
            callers
                .get(name)
                .cloned()
                .map(Trigger::CalledBy)
                .or(is_new_package.then_some(Trigger::NewPackage))
        }
    };
    let shown = |name: &String| {
        let script = format!("{}:{}", Value::from(name.as_str()), Value::from(head.get(name)?.as_str()));
        Some(one_line(&script, LONGEST_SHOWN))
    };
    let mut edits = Vec::new();
    for name in old {
        let (before, after) = (base.get(name).or(trusted.get(name)), head.get(name));
        let same = before
            .zip(after)
            .map_or(0, |(a, b)| a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count());
        edits.push(match after {
            // From just before the first difference, which the cut would otherwise hide.
            Some(after) if same > LONGEST_SHOWN / 2 => {
                let rest: String = after.chars().skip(same - LONGEST_SHOWN / 4).collect();
                ScriptEdit::Set(one_line(&format!("\"{name}\":\"…{rest}\""), LONGEST_SHOWN))
            }
            _ => shown(name)
                .map_or_else(|| ScriptEdit::Removed(one_line(name, LONGEST_SHOWN)), ScriptEdit::Set),
        });
    }
    edits.extend(new.iter().filter_map(|name| Some(ScriptEdit::Added(shown(name)?, trigger(name)?))));
    Ok((!edits.is_empty()).then(|| Cause::ScriptsEdited(path.clone(), edits)))
}

/// The script before or after which one of this name would run.
fn hooked(name: &str) -> Option<&str> {
    name.strip_prefix("pre").or(name.strip_prefix("post")).filter(|main| !main.is_empty())
}

/// `None` with no file, or no such key.
fn read(content: &Option<Vec<u8>>) -> Result<Option<Scripts>, Unknown> {
    let Some(content) = content else { return Ok(None) };
    let text = decode_exactly(content).ok_or(Unknown::Unreadable)?;
    let mut package: Value = serde_json::from_str(&text).map_err(|_| Unknown::Unreadable)?;
    let scripts = package.get_mut("scripts").map(Value::take);
    scripts.map(serde_json::from_value).transpose().map_err(|_| Unknown::Unreadable)
}
