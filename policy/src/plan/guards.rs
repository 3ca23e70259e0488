//! What the facts of a change settle by themselves: an edited exam, and content that no oracle sees.

use super::{Finding, Planner, Severity, Step};
use crate::change::{ChangedPath, EntryKind};
use crate::exam::in_exam_dir;
use crate::words::some_of;

impl Planner<'_> {
    pub(super) fn add_guards(&mut self) {
        if let Some(problems) = &self.change.policy_problems {
            let reason = "this change would leave the repository without a valid policy".to_owned();
            self.add_finding("policy", Severity::Fail, reason, vec![problems.to_string()]);
        }
        self.hold_paths("protected", Self::is_protected, "changes what judges it");
        self.hold_paths(
            "left_out",
            Self::is_unseen,
            "changes a submodule or Git LFS file, whose content no oracle gets",
        );
    }

    fn is_protected(&self, changed: &ChangedPath) -> bool {
        let stands_for_a_folder = matches!(changed.kind, Some(EntryKind::Link | EntryKind::Submodule));
        in_exam_dir(&changed.path)
            || self.policy.protected.matches(&changed.path)
            || (stands_for_a_folder && self.policy.protected.reaches_through(&changed.path))
    }

    fn is_unseen(&self, changed: &ChangedPath) -> bool {
        matches!(changed.kind, Some(EntryKind::Submodule | EntryKind::LfsPointer))
            && !self.policy.unchecked.matches(&changed.path)
    }

    fn hold_paths(&mut self, rule: &str, applies: fn(&Self, &ChangedPath) -> bool, why: &str) {
        let held = self
            .change
            .paths
            .iter()
            .filter(|changed| applies(self, changed) && !self.change.has_landed(&changed.path));
        let held: Vec<String> = held.map(|changed| changed.path.clone()).collect();
        if held.is_empty() {
            return;
        }
        let reason = format!("{why}: {}", some_of(&held));
        if self.change.approved {
            self.plan.notes.push(format!("Taken as approved: it {reason}."));
        } else {
            self.add_finding(rule, Severity::Hold, reason, if held.len() > 3 { held } else { Vec::new() });
        }
    }

    fn add_finding(&mut self, rule: &str, severity: Severity, reason: String, details: Vec<String>) {
        self.plan.steps.push(Step::Finding(Finding {
            id: rule.into(),
            rule: rule.into(),
            severity,
            reason,
            details,
        }));
    }
}
