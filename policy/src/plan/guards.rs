//! What the facts of a change settle by themselves: an edit to `.mergegate/` or a protected path, and content that no oracle sees.

use std::collections::BTreeSet;

use mergegate_core::text::decode;
use mergegate_core::words::count;
use mergegate_core::{Cause, EntryKind, RuleId, Status, file_name, in_config_dir};
use mergegate_reports::pytest;

use super::{Finding, Planner, Step};
use crate::change::{ChangedPath, Narrowed};
use crate::decisions::HeldItem;
use crate::job_id::JobId;
use crate::oracle::Oracle;
use crate::patterns::Patterns;
use crate::protected::{HOOKS, value_of};
use crate::task::TASKS_DIR;
use crate::workflow;

impl Planner<'_> {
    pub(super) fn add_guards(&mut self) {
        if let Some(problems) = &self.change.policy_problems {
            self.add_finding(Finding {
                details: vec![problems.to_string()],
                ..Finding::new("policy", RuleId::POLICY, Status::Fail, Cause::BreaksPolicy)
            });
        }
        let mut items: Vec<HeldItem> =
            self.change.config_item().filter(|_| !self.is_an_approvers_new_tasks()).into_iter().collect();
        for changed in self.change.unlanded().filter(|changed| !in_config_dir(&changed.path)) {
            items.extend(self.protected_items(changed));
        }
        let held: BTreeSet<&str> = (self.change.unlanded())
            .filter(|changed| !self.change.carried.is_empty() && !self.protected_items(changed).is_empty())
            .map(|changed| changed.path.as_str())
            .collect();
        for carried in self.change.carried.iter().filter(|carried| !held.contains(carried.path.as_str())) {
            let merged = |item: HeldItem| HeldItem { cause: Cause::OnceMerged(item.cause.into()), ..item };
            items.extend(self.protected_items(carried).into_iter().map(merged));
        }
        self.hold_all(RuleId::PROTECTED, items, true);

        let unseen = self.change.unlanded().filter(|changed| self.is_unseen(changed)).map(|changed| {
            HeldItem::new(Cause::LeftOut(changed.edit(), changed.path.clone()), &("left_out", changed.diff()))
        });
        self.hold_all(RuleId::LEFT_OUT, unseen.collect(), false);
    }

    fn is_an_approvers_new_tasks(&self) -> bool {
        let is_new_task = |changed: &ChangedPath| {
            let in_tasks = changed.path.strip_prefix(TASKS_DIR).is_some_and(|rest| rest.starts_with('/'));
            in_tasks && !changed.on_trusted && changed.before.is_none()
        };
        self.change.context.author_is_approver
            && !self.change.brings_changes_tests
            && self.change.unlanded().all(is_new_task)
    }

    fn protected_items(&self, changed: &ChangedPath) -> Vec<HeldItem> {
        let protected = &self.policy.protected;
        let whole_file = || {
            vec![HeldItem::new(
                Cause::ProtectedPath(changed.edit(), changed.path.clone()),
                &("protected", changed.diff()),
            )]
        };
        let is_link = matches!(changed.kind, Some(EntryKind::Link | EntryKind::Submodule));
        let mut patterns = protected
            .keys
            .iter()
            .map(|keys| &keys.files)
            .chain(&protected.paths)
            .chain([&protected.workflows]);
        let stands_in = |patterns: &Patterns| patterns.reaches_through(&changed.path);
        if protected.paths.iter().any(|paths| changed.is_among(paths))
            || changed.names().any(in_config_dir)
            || (is_link && patterns.any(stands_in))
        {
            return whole_file();
        }
        let mut parts = Vec::new();
        for name in changed.names() {
            let keys =
                protected.keys.iter().filter(|keys| keys.files.matches(name)).flat_map(|keys| &keys.keys);
            parts
                .extend(keys.collect::<BTreeSet<_>>().into_iter().map(|key| changed_key(changed, name, key)));
        }
        if changed.is_among(&protected.workflows) {
            parts.push(changed_workflow(changed));
        }
        if changed.names().any(pytest::lists_packages) && !self.compares_plugins() {
            parts.push(added_plugins(changed));
        }
        let items: Result<Vec<_>, ()> = parts.into_iter().collect();
        items.map_or_else(|()| whole_file(), |items| items.into_iter().flatten().collect())
    }

    /// Whether a run on the base will show which plugins `setup` really adds, whatever their names.
    fn compares_plugins(&self) -> bool {
        let is_compared = |oracle: &Oracle| {
            self.plan.job(&JobId::Baseline(oracle.id.clone())).is_some()
                && self
                    .plan
                    .steps
                    .iter()
                    .any(|step| matches!(step, Step::BaseTests(step) if step.oracle == oracle.id))
        };
        let mut installing = self.policy.surroundings.environments.values().filter(|it| it.setup.is_some());
        installing.all(|it| {
            self.policy.oracles.iter().any(|oracle| oracle.environment == it.name && is_compared(oracle))
        })
    }

    fn is_unseen(&self, changed: &ChangedPath) -> bool {
        matches!(changed.kind, Some(EntryKind::Submodule | EntryKind::LfsPointer))
            && !changed.names().all(|name| self.policy.unchecked.matches(name))
    }

    fn hold_all(&mut self, rule: RuleId, items: Vec<HeldItem>, breaches: bool) {
        let [first, rest @ ..] = items.as_slice() else { return };
        let remark =
            if rest.is_empty() { String::new() } else { format!(", and {} more", count(rest.len(), "item")) };
        let finding = Finding::hold(&rule, rule.clone(), first.clone());
        self.add_finding(Finding { remark, items, breaches, ..finding });
    }
}

fn changed_workflow(changed: &ChangedPath) -> Result<Option<HeldItem>, ()> {
    let contents = changed.contents.as_ref().ok_or(())?;
    let place = workflow::edit(contents.base.as_ref().ok_or(())?, contents.head.as_ref().ok_or(())?)?;
    let cause = place.map(|place| Cause::WorkflowEdited { path: changed.path.clone(), place });
    Ok(cause.map(|cause| HeldItem::new(cause, &("protected", changed.diff()))))
}

fn added_plugins(changed: &ChangedPath) -> Result<Option<HeldItem>, ()> {
    let contents = changed.contents.as_ref().ok_or(())?;
    let plugins =
        |side: &Option<Vec<u8>>| pytest::listed_plugins(&decode(side.as_deref().unwrap_or_default()));
    let known = &plugins(&contents.base) | &plugins(&contents.trusted);
    let added = Vec::from_iter(&plugins(&contents.head) - &known);
    let cause = Cause::PluginListed(changed.path.clone(), added.clone());
    Ok((!added.is_empty()).then(|| HeldItem::new(cause, &("plugins", &changed.path, &added))))
}

/// `Err` where the file cannot be read, so that nobody can say which keys changed. `name` tells its format.
fn changed_key(changed: &ChangedPath, name: &str, key: &str) -> Result<Option<HeldItem>, ()> {
    let is_narrow = matches!((file_name(name), key), ("package.json", "scripts") | ("conftest.py", HOOKS));
    let narrowed = match changed.narrowed.as_ref().filter(|_| is_narrow) {
        Some(Narrowed::Free) => return Ok(None),
        Some(Narrowed::Held(cause)) => Some(cause.clone()),
        None => None,
    };
    if key == HOOKS && name.split('/').any(|part| part.ends_with("conftest.py")) {
        // Stored approvals are bound to the identity of the whole file's edit.
        return Ok(Some(HeldItem::new(narrowed.ok_or(())?, &("protected", changed.diff()))));
    }
    let contents = changed.contents.as_ref().ok_or(())?;
    let value = |content: &Option<Vec<u8>>| value_of(name, content.as_deref(), key);
    let (before, after) = (value(&contents.base)?, value(&contents.head)?);
    if before == after || value(&contents.trusted).as_ref() == Ok(&after) {
        return Ok(None);
    }
    let (path, key) = (changed.path.clone(), key.to_owned());
    let identity = ("protected key", path.clone(), key.clone(), &before, &after);
    let cause = match &after {
        Some(after) => {
            let value = where_it_differs(before.as_deref().unwrap_or_default(), after);
            Cause::ProtectedKeySet { path, key, value }
        }
        None => Cause::ProtectedKeyRemoved { path, key },
    };
    Ok(Some(HeldItem::new(narrowed.unwrap_or(cause), &identity)))
}

/// A long value is shown from just before its first difference.
fn where_it_differs(before: &str, after: &str) -> String {
    const SHOWN: usize = 160;
    let length = after.chars().count();
    let same = before.chars().zip(after.chars()).take_while(|(old, new)| old == new).count();
    let start = same.saturating_sub(40).min(length.saturating_sub(SHOWN));
    let part: String = after.chars().skip(start).take(SHOWN).collect();
    let dots = |cut: bool| if cut { "…" } else { "" };
    format!("{}{part}{}", dots(start > 0), dots(start + SHOWN < length))
}
