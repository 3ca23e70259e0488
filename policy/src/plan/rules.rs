//! Applies the policy's `[[rule]]` sections.

use std::collections::BTreeSet;

use super::{Finding, Planner, Severity, Step, TaskStep};
use crate::change::{ChangedPath, diffs};
use crate::decisions::HeldItem;
use crate::rule::Rule;
use mergegate_core::words::{count, some_of};

impl Planner<'_> {
    pub(super) fn add_rules(&mut self) {
        for rule in &self.policy.rules {
            let in_rule = |changed: &&ChangedPath| {
                changed.names().any(|name| {
                    rule.paths.as_ref().is_none_or(|paths| paths.matches(name))
                        && !rule.except_paths.matches(name)
                })
            };
            let paths: Vec<&ChangedPath> = self.change.landing().filter(in_rule).collect();
            if !paths.is_empty() && self.applies_to_author(rule) {
                self.add_finding(self.apply(rule, &paths));
            }
        }
    }

    fn applies_to_author(&mut self, rule: &Rule) -> bool {
        let Some(author) = &self.change.context.author else {
            if rule.authors.is_some() {
                self.plan.notes.push(format!(
                    "Rule `{}` depends on the author, and was left out; name one with `--author`.",
                    rule.id
                ));
            }
            return rule.authors.is_none();
        };
        rule.authors.as_ref().is_none_or(|authors| authors.contains(author))
            && !rule.except_authors.contains(author)
    }

    fn apply(&self, rule: &Rule, paths: &[&ChangedPath]) -> Finding {
        let name = format!("rule.{}", rule.id);
        let with_why =
            |reason: &str| rule.why.as_ref().map_or(reason.to_owned(), |why| format!("{reason}. “{why}”"));
        let breaches = [
            self.lacks_task(rule),
            forbidden(rule, paths),
            self.lacks_change(rule),
            self.too_many_tasks(rule),
        ];
        let breaches: Vec<String> = breaches.into_iter().flatten().collect();
        if !breaches.is_empty() {
            return Finding::new(&rule.id, &name, Severity::Fail, with_why(&breaches.join("; ")));
        }
        let Some(approvals) = rule.approvals else {
            return Finding::new(&rule.id, &name, Severity::Pass, "met");
        };
        let names: Vec<&str> = paths.iter().map(|changed| changed.path.as_str()).collect();
        let what =
            format!("changes {}, which takes {}", some_of(&names), count(approvals as usize, "approval"));
        let item = HeldItem { approvals, ..HeldItem::new(&what, &(&name, diffs(paths.iter().copied()))) };
        Finding { reason: with_why(&what), ..Finding::hold(&rule.id, &name, item) }
    }

    /// A claim that cannot be verified blocks by its own result. One with no command does not count.
    fn lacks_task(&self, rule: &Rule) -> Option<String> {
        let counts = |step: &Step| match step {
            Step::Task(TaskStep::Runnable { task, .. }) => task.verification_cmd.is_some(),
            other => matches!(other, Step::Task(TaskStep::Unverified { .. })),
        };
        let why = "it claims no task that has a `verification_cmd`; add a line `Task: <id>`";
        (rule.require_task && !self.plan.steps.iter().any(counts)).then(|| why.to_owned())
    }

    fn lacks_change(&self, rule: &Rule) -> Option<String> {
        let wanted = rule.require_change.as_ref()?;
        let is_met = self.change.landing().any(|changed| changed.kind.is_some() && changed.is_among(wanted));
        (!is_met).then(|| format!("it must also change {}", some_of(&Vec::from(wanted.clone()))))
    }

    fn too_many_tasks(&self, rule: &Rule) -> Option<String> {
        let most = rule.max_open_tasks? as usize;
        let earlier = self.exam.all_claimed_ids(&self.change.earlier_claims).into_iter();
        let mut seen = BTreeSet::new();
        let open: Vec<&str> = earlier
            .chain(self.plan.claimed())
            .filter(|id| self.exam.tasks.contains_key(*id) && seen.insert(*id))
            .collect();
        let (allowed, beyond) = open.split_at_checked(most)?;
        self.plan.claimed().any(|id| beyond.contains(&id)).then(|| {
            format!("its author may have {} open, and has {} already", count(most, "task"), some_of(allowed))
        })
    }
}

fn forbidden(rule: &Rule, paths: &[&ChangedPath]) -> Option<String> {
    let forbid = rule.forbid.as_ref()?;
    let stray = paths.iter().filter(|changed| changed.kind.is_some() && changed.is_among(forbid));
    let stray: Vec<&str> = stray.map(|changed| changed.path.as_str()).collect();
    (!stray.is_empty()).then(|| format!("it may not add or change {}", some_of(&stray)))
}
