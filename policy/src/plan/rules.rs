//! Applies the policy's `[[rule]]` sections.

use std::collections::BTreeSet;

use mergegate_core::words::owned;
use mergegate_core::{Cause, RuleId, Status};

use super::{Finding, GuardKind, Planner, Step, TaskStep};
use crate::change::{ChangedPath, diffs, paths_of};
use crate::decisions::HeldItem;
use crate::people::Logins;
use crate::rule::Rule;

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
                let finding = self.apply(rule, &paths);
                let is_own_row = finding.status != Status::Pass;
                if is_own_row || !rule.require_proof {
                    self.add_finding(finding);
                }
                if rule.require_proof {
                    let paths = paths_of(paths).into_iter().collect();
                    self.add_guard(GuardKind::Proof {
                        rule: rule.id.clone(),
                        is_own_row,
                        paths,
                        remark: why(rule),
                    });
                }
            }
        }
    }

    fn applies_to_author(&mut self, rule: &Rule) -> bool {
        let by_trailer =
            self.change.has_agent_trailer && rule.authors.as_ref().is_some_and(Logins::has_agents);
        let Some(author) = &self.change.context.author else {
            if rule.authors.is_some() && !by_trailer {
                self.plan.notes.push(format!(
                    "Rule `{}` depends on the author, and was left out; name one with `--author`.",
                    rule.id
                ));
            }
            return rule.authors.is_none() || by_trailer;
        };
        rule.authors.as_ref().is_none_or(|authors| by_trailer || authors.contains(author))
            && !rule.except_authors.contains(author)
    }

    fn apply(&self, rule: &Rule, paths: &[&ChangedPath]) -> Finding {
        let name = RuleId::rule(&rule.id);
        let why = why(rule);
        let breaches = [
            self.lacks_task(rule),
            forbidden(rule, paths),
            self.lacks_change(rule),
            self.too_many_tasks(rule),
        ];
        let mut breaches = breaches.into_iter().flatten();
        if let Some(first) = breaches.next() {
            let remark = breaches.map(|breach| format!("; {breach}")).chain([why]).collect();
            return Finding { remark, ..Finding::new(&rule.id, name, Status::Fail, first) };
        }
        let Some(approvals) = rule.approvals else {
            return Finding::new(&rule.id, name, Status::Pass, Cause::RuleMet);
        };
        let cause = Cause::NeedsApprovals { paths: paths_of(paths.iter().copied()), approvals };
        let item = HeldItem { approvals, ..HeldItem::new(cause, &(&name, diffs(paths.iter().copied()))) };
        Finding { remark: why, ..Finding::hold(&rule.id, name, item) }
    }

    /// A claim that cannot be verified blocks by its own result. One with no command does not count.
    fn lacks_task(&self, rule: &Rule) -> Option<Cause> {
        let counts = |step: &Step| match step {
            Step::Task(TaskStep::Runnable { task, .. }) => task.verification_cmd.is_some(),
            other => matches!(other, Step::Task(TaskStep::Unverified { .. })),
        };
        (rule.require_task && !self.plan.steps.iter().any(counts)).then_some(Cause::LacksTask)
    }

    fn lacks_change(&self, rule: &Rule) -> Option<Cause> {
        let wanted = rule.require_change.as_ref()?;
        let is_met = self.change.landing().any(|changed| changed.kind.is_some() && changed.is_among(wanted));
        (!is_met).then(|| Cause::LacksChange(wanted.clone().into()))
    }

    fn too_many_tasks(&self, rule: &Rule) -> Option<Cause> {
        let most = rule.max_open_tasks? as usize;
        let earlier = self.config.all_claimed_ids(&self.change.earlier_claims).into_iter();
        let mut seen = BTreeSet::new();
        let open: Vec<&str> = earlier
            .chain(self.plan.claimed())
            .filter(|id| self.config.tasks.contains_key(*id) && seen.insert(*id))
            .collect();
        let (allowed, beyond) = open.split_at_checked(most)?;
        self.plan.claimed().any(|id| beyond.contains(&id)).then(|| Cause::TooManyTasks(owned(allowed)))
    }
}

fn why(rule: &Rule) -> String {
    rule.why.as_ref().map_or(String::new(), |why| format!(". “{why}”"))
}

fn forbidden(rule: &Rule, paths: &[&ChangedPath]) -> Option<Cause> {
    let forbid = rule.forbid.as_ref()?;
    let stray = paths.iter().filter(|changed| changed.kind.is_some() && changed.is_among(forbid));
    let stray = paths_of(stray.copied());
    (!stray.is_empty()).then_some(Cause::Forbidden(stray))
}
