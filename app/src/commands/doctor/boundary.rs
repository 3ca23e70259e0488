//! Whether a branch requires the gate, and each way round it.
//!
//! A setting that was read as on is proof. That it is off is proof only if nothing was left unread.

use mergegate_policy::{POLICY_FILE, Policy};

use super::findings::{Finding, Gap, all_of};
use super::policy::TrustedPolicy;
use super::protection::{Protection, RequiredCheck, Source};

const ALWAYS_NEUTRAL: [&str; 2] = ["mergegate advisory", "mergegate shadow"];
/// A check with one of these words in its name is taken for a model's.
const MODEL_WORDS: &[&str] = &[
    "ai",
    "bugbot",
    "claude",
    "coderabbit",
    "coderabbitai",
    "codex",
    "copilot",
    "devin",
    "gemini",
    "gpt",
    "greptile",
    "llm",
    "qodo",
    "sourcery",
];

pub struct Boundary<'a> {
    pub app_id: u64,
    /// The name of the gate's check on this branch.
    pub check: String,
    pub policy: &'a TrustedPolicy,
    pub protection: &'a Protection,
}

impl Boundary<'_> {
    pub fn inspect(&self) -> Vec<Finding> {
        let mut findings = vec![self.policy(), self.required()];
        if self.gating().next().is_some() {
            findings.extend([self.pinned(), self.bypass(), self.force_pushes()]);
        }
        findings.extend(self.other_checks());
        findings.extend([self.bot_approvals(), self.conversations()]);
        match self.policy {
            TrustedPolicy::Valid(policy) => findings.push(self.shadow(policy)),
            TrustedPolicy::Unread(gap) => findings.push(gap.finding("shadow")),
            TrustedPolicy::Missing | TrustedPolicy::Invalid(_) => {}
        }
        findings.push(self.merge_test());
        findings
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.protection.sources.iter()
    }

    /// Each place that requires a check of the gate's name.
    fn gating(&self) -> impl Iterator<Item = (&Source, &RequiredCheck)> {
        self.required_checks().filter(|(_, check)| check.name == self.check)
    }

    fn required_checks(&self) -> impl Iterator<Item = (&Source, &RequiredCheck)> {
        self.sources().flat_map(|source| source.checks.iter().map(move |check| (source, check)))
    }

    fn policy(&self) -> Finding {
        match self.policy {
            TrustedPolicy::Valid(policy) => {
                Finding::fine("policy", format!("version {} is valid", policy.version))
            }
            TrustedPolicy::Missing => Finding::problem(
                "policy",
                format!("there is no {POLICY_FILE}, so every pull request is held"),
                "Run `mergegate init`, and merge what it writes.",
            ),
            TrustedPolicy::Invalid(why) => Finding::problem(
                "policy",
                format!("{POLICY_FILE} is invalid, so every pull request is held: {why}"),
                "Run `mergegate validate` in a clone, and merge the repair.",
            ),
            TrustedPolicy::Unread(gap) => gap.finding("policy"),
        }
    }

    fn required(&self) -> Finding {
        let check = &self.check;
        if let Some((source, _)) = self.gating().next() {
            return Finding::fine("required", format!("{} requires `{check}`", source.name));
        }
        let message = format!("nothing requires `{check}`, so a pull request can merge whatever it says");
        let fix = format!(
            "Require the check `{check}` in a ruleset for this branch, with App {} as its source.",
            self.app_id
        );
        let finding = match self.policy.valid().is_some_and(|policy| policy.shadow) {
            true => Finding::warning("required", message, format!("Leave shadow mode first. {fix}")),
            false => Finding::problem("required", message, fix),
        };
        unless(&self.protection.unread_checks, "required", finding)
    }

    fn pinned(&self) -> Finding {
        let fix = |source: &Source| {
            format!("In {}, choose App {} as the check's source.", source.name, self.app_id)
        };
        let foreign = self
            .gating()
            .find_map(|(source, check)| Some((source, check.app_id.filter(|id| *id != self.app_id)?)));
        if let Some((source, other)) = foreign {
            return Finding::problem(
                "pinned",
                format!("`{}` has to come from another App, {other}", self.check),
                fix(source),
            );
        }
        let is_pinned = self.gating().any(|(_, check)| check.app_id.is_some());
        match self.gating().next().filter(|_| !is_pinned) {
            Some((source, _)) => {
                let message = format!(
                    "any writer or App can satisfy `{}` by posting a status of that name",
                    self.check
                );
                unless(
                    &self.protection.unread_checks,
                    "pinned",
                    Finding::problem("pinned", message, fix(source)),
                )
            }
            None => unless(
                &self.protection.unread_checks,
                "pinned",
                Finding::fine("pinned", "only this App can satisfy it"),
            ),
        }
    }

    /// One source that binds everyone is enough. Where some pin the check, the others do not count.
    fn bypass(&self) -> Finding {
        let is_pinned = self.gating().any(|(_, check)| check.app_id.is_some());
        let binding = || {
            self.gating().filter(|(_, check)| check.app_id.is_some() == is_pinned).map(|(source, _)| source)
        };
        let without_known = || binding().filter(|source| source.bypassers.is_empty());
        if let Some(source) = without_known().find(|source| source.unread_bypassers.is_none()) {
            return Finding::fine("bypass", format!("nobody may bypass {}", source.name));
        }
        if let Some(gap) = without_known().find_map(|source| source.unread_bypassers.as_ref()) {
            return gap.finding("bypass");
        }
        let ways: Vec<String> = binding()
            .map(|source| format!("{} can be bypassed by {}", source.name, source.bypassers.join(", ")))
            .collect();
        let finding = Finding::problem(
            "bypass",
            format!("{}, and so by any agent that holds their token", ways.join("; ")),
            "Empty the ruleset's bypass list; in classic protection, turn on \"Do not allow bypassing the above settings\".",
        );
        unless(&self.protection.unread_checks, "bypass", finding)
    }

    fn force_pushes(&self) -> Finding {
        if let Some(source) = self.sources().find(|source| source.blocks_force_pushes) {
            return Finding::fine("force_pushes", format!("{} blocks them", source.name));
        }
        let message =
            "a writer can force the branch back to an older green commit, and so to its older policy";
        let finding =
            Finding::warning("force_pushes", message, "Turn on \"Block force pushes\" for this branch.");
        unless(&self.protection.unread_settings, "force_pushes", finding)
    }

    fn other_checks(&self) -> Vec<Finding> {
        let others = self.required_checks().filter(|(_, check)| check.name != self.check);
        let mut findings: Vec<Finding> =
            others.map(|(source, check)| self.other_check(source, &check.name)).collect();
        findings.extend(self.sources().filter(|source| !source.tool_rules.is_empty()).map(|source| {
            let message = format!(
                "{} lets other tools block a merge, through {}",
                source.name,
                all_of(&source.tool_rules)
            );
            Finding::warning("other_checks", message, "Keep such a rule only if no model decides its result.")
        }));
        findings.extend(self.protection.unread_checks.as_ref().map(|gap| gap.finding("other_checks")));
        if findings.is_empty() {
            findings.push(Finding::fine("other_checks", "no advisory or bot check is required"));
        }
        findings
    }

    fn other_check(&self, source: &Source, name: &str) -> Finding {
        let requires = format!("{} requires `{name}`", source.name);
        let problem =
            |why: &str, fix: &str| Finding::problem("other_checks", format!("{requires}, {why}"), fix);
        let lower_case = name.to_lowercase();
        if ALWAYS_NEUTRAL.contains(&name) {
            problem(
                "which passes whatever it says, and blocks only by its absence",
                "Remove it from the required checks.",
            )
        } else if name == "mergegate" || name.starts_with("mergegate: ") {
            problem(
                "which is the verdict for another branch",
                &format!("Require `{}` in its place.", self.check),
            )
        } else if lower_case.split(|c: char| !c.is_alphanumeric()).any(|word| MODEL_WORDS.contains(&word)) {
            let fix = "Remove it from the required checks. It is still shown, as advice.";
            problem("which by its name is a review bot's, so a model can block a merge", fix)
        } else {
            let fix = "Keep it only if no model decides its result. Or make it an oracle.";
            Finding::warning(
                "other_checks",
                format!("{requires}, and doctor cannot tell what decides that"),
                fix,
            )
        }
    }

    fn bot_approvals(&self) -> Finding {
        if let Some(source) = self.sources().find(|source| source.code_owner_review) {
            return Finding::fine(
                "bot_approvals",
                format!("{} asks for a code owner's review, which no App can give", source.name),
            );
        }
        let finding = match self.sources().find(|source| source.approvals > 0) {
            Some(source) => Finding::problem(
                "bot_approvals",
                format!("{} takes any writer's approval, which may be a bot's or a model's", source.name),
                "Require review from code owners, with a CODEOWNERS file of people. Or use a `[[rule]]` with `approvals`, which counts no bot.",
            ),
            None => Finding::fine("bot_approvals", "GitHub requires no approval, so a bot's changes nothing"),
        };
        unless(&self.protection.unread_settings, "bot_approvals", finding)
    }

    fn conversations(&self) -> Finding {
        match self.sources().find(|source| source.resolved_threads) {
            Some(source) => Finding::problem(
                "conversations",
                format!(
                    "{} requires resolved conversations, so any bot's inline comment blocks a merge",
                    source.name
                ),
                format!("Turn off \"Require conversation resolution before merging\" in {}.", source.name),
            ),
            None => {
                let finding = Finding::fine("conversations", "an open conversation blocks no merge");
                unless(&self.protection.unread_settings, "conversations", finding)
            }
        }
    }

    fn shadow(&self, policy: &Policy) -> Finding {
        if !policy.shadow {
            Finding::fine("shadow", "the policy is enforced")
        } else if self.gating().next().is_some() {
            Finding::problem(
                "shadow",
                format!("shadow mode never posts the required `{}`, so only a bypass can merge", self.check),
                "Merge a pull request that sets `mode = \"enforce\"`, which does get the check. Or stop requiring it.",
            )
        } else {
            let fix = "When you trust its verdicts, set `mode = \"enforce\"`.";
            let finding = Finding::warning("shadow", "the policy is in shadow mode, and blocks nothing", fix);
            unless(&self.protection.unread_checks, "shadow", finding)
        }
    }

    fn merge_test(&self) -> Finding {
        if let Some(source) = self.sources().find(|source| source.merge_queue || source.up_to_date) {
            let how = if source.merge_queue { "a merge queue" } else { "up-to-date branches" };
            return Finding::fine(
                "merge_test",
                format!("{} requires {how}, so what lands is what was tested", source.name),
            );
        }
        let message = "neither a merge queue nor an up-to-date branch is required, so a head that passed against an older base can land and break this branch";
        let fix = "Turn on \"Require branches to be up to date before merging\", or require a merge queue in a ruleset.";
        let finding =
            match self.policy.valid().is_some_and(|policy| policy.shadow) && self.gating().next().is_none() {
                true => Finding::warning("merge_test", message, fix),
                false => Finding::problem("merge_test", message, fix),
            };
        unless(&self.protection.unread_settings, "merge_test", finding)
    }
}

/// `finding` rests on having seen everything.
fn unless(gap: &Option<Gap>, id: &'static str, finding: Finding) -> Finding {
    gap.as_ref().map_or(finding, |gap| gap.finding(id))
}
