//! What the facts of a change settle by themselves: an edited exam, and content that no oracle sees.

use super::{Finding, Planner, Severity};
use crate::change::{ChangedPath, EntryKind};
use crate::decisions::HeldItem;
use crate::exam::{TASKS_DIR, in_exam_dir};
use crate::protected::value_of;
use crate::words::count;

impl Planner<'_> {
    pub(super) fn add_guards(&mut self) {
        if let Some(problems) = &self.change.policy_problems {
            let reason = "this change would leave the repository without a valid policy";
            self.add_finding(Finding {
                details: vec![problems.to_string()],
                ..Finding::new("policy", "policy", Severity::Fail, reason)
            });
        }
        let mut items: Vec<HeldItem> =
            self.change.exam_item().filter(|_| !self.is_an_approvers_new_tasks()).into_iter().collect();
        for changed in self.change.unlanded().filter(|changed| !in_exam_dir(&changed.path)) {
            items.extend(self.protected_items(changed));
        }
        self.hold_all("protected", items, true);

        let unseen = self.change.unlanded().filter(|changed| self.is_unseen(changed)).map(|changed| {
            let what = format!(
                "{} `{}`, a submodule or Git LFS file whose content no oracle gets",
                changed.verb(),
                changed.path
            );
            HeldItem::new(what, &("left_out", changed.diff()))
        });
        self.hold_all("left_out", unseen.collect(), false);
    }

    fn is_an_approvers_new_tasks(&self) -> bool {
        let is_new_task = |changed: &ChangedPath| {
            let in_tasks = changed.path.strip_prefix(TASKS_DIR).is_some_and(|rest| rest.starts_with('/'));
            in_tasks && !changed.on_trusted && changed.before.is_none()
        };
        self.change.context.author_is_approver && self.change.unlanded().all(is_new_task)
    }

    fn protected_items(&self, changed: &ChangedPath) -> Vec<HeldItem> {
        let protected = &self.policy.protected;
        let whole_file = || {
            vec![HeldItem::new(
                format!("{} `{}`", changed.verb(), changed.path),
                &("protected", changed.diff()),
            )]
        };
        let is_link = matches!(changed.kind, Some(EntryKind::Link | EntryKind::Submodule));
        let mut patterns = protected.keys.iter().map(|key| &key.files).chain([&protected.paths]);
        if protected.paths.matches(&changed.path)
            || (is_link && patterns.any(|patterns| patterns.reaches_through(&changed.path)))
        {
            return whole_file();
        }
        let keys = protected.keys.iter().filter(|key| key.files.matches(&changed.path));
        let items: Result<Vec<_>, ()> = keys.map(|key| changed_key(changed, &key.key)).collect();
        items.map_or_else(|()| whole_file(), |items| items.into_iter().flatten().collect())
    }

    fn is_unseen(&self, changed: &ChangedPath) -> bool {
        matches!(changed.kind, Some(EntryKind::Submodule | EntryKind::LfsPointer))
            && !self.policy.unchecked.matches(&changed.path)
    }

    fn hold_all(&mut self, rule: &str, items: Vec<HeldItem>, breaches: bool) {
        let reason = match items.as_slice() {
            [] => return,
            [only] => only.what.clone(),
            [first, rest @ ..] => format!("{}, and {} more", first.what, count(rest.len(), "item")),
        };
        self.add_finding(Finding { items, breaches, ..Finding::new(rule, rule, Severity::Hold, reason) });
    }
}

/// `Err` where the file cannot be read, so that nobody can say which keys changed.
fn changed_key(changed: &ChangedPath, key: &str) -> Result<Option<HeldItem>, ()> {
    let contents = changed.contents.as_ref().ok_or(())?;
    let value = |content: &Option<Vec<u8>>| value_of(&changed.path, content.as_deref(), key);
    let (before, after) = (value(&contents.base)?, value(&contents.head)?);
    if before == after || value(&contents.trusted).as_ref() == Ok(&after) {
        return Ok(None);
    }
    let what = match &after {
        Some(after) => format!(
            "sets `{}#{key}` to `{}`",
            changed.path,
            where_it_differs(before.as_deref().unwrap_or_default(), after)
        ),
        None => format!("removes `{}#{key}`", changed.path),
    };
    Ok(Some(HeldItem::new(what, &("protected key", &changed.path, key, before, after))))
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
