//! Whether a branch requires the gate, and each way round it.
//!
//! A setting that was read as on is proof. That it is off is proof only if nothing was left unread.

use mergegate_policy::{POLICY_FILE, Policy};

use super::findings::{Checks, Finding, all_of};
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
    pub fn inspect(&self) -> Checks {
        let mut checks = vec![("policy", self.policy()), ("required", self.required())];
        if let Some((source, _)) = self.gating().next() {
            checks.extend([("pinned", self.pinned(source)), ("bypass", self.bypass())]);
            checks.push(("force_pushes", self.force_pushes()));
        }
        checks.extend(self.other_checks().into_iter().map(|finding| ("other_checks", finding)));
        checks.extend([("bot_approvals", self.bot_approvals()), ("conversations", self.conversations())]);
        match self.policy {
            TrustedPolicy::Valid(policy) => checks.push(("shadow", self.shadow(policy))),
            TrustedPolicy::Unread(gap) => checks.push(("shadow", gap.clone())),
            TrustedPolicy::Missing | TrustedPolicy::Invalid(_) => {}
        }
        checks.push(("merge_test", self.merge_test()));
        checks
    }

    /// `finding` rests on having seen every required check.
    fn unless_checks_unread(&self, finding: Finding) -> Finding {
        self.protection.unread_checks.clone().unwrap_or(finding)
    }

    fn unless_settings_unread(&self, finding: Finding) -> Finding {
        self.protection.unread_settings.clone().unwrap_or(finding)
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
            TrustedPolicy::Valid(policy) => Finding::fine(format!("version {} is valid", policy.version)),
            TrustedPolicy::Missing => Finding::problem(
                format!("there is no {POLICY_FILE}, so every pull request is held"),
                "Run `mergegate init`, and merge what it writes.",
            ),
            TrustedPolicy::Invalid(why) => Finding::problem(
                format!("{POLICY_FILE} is invalid, so every pull request is held: {why}"),
                "Run `mergegate validate` in a clone, and merge the repair.",
            ),
            TrustedPolicy::Unread(gap) => gap.clone(),
        }
    }

    fn required(&self) -> Finding {
        let check = &self.check;
        if let Some((source, _)) = self.gating().next() {
            return Finding::fine(format!("{} requires `{check}`", source.name));
        }
        if self.protection.needs_upgrade {
            return Finding::problem(
                "a private repository on GitHub's Free plan cannot require a check, so a pull request can merge whatever it says",
                "Make the repository public, or move its owner to GitHub Pro or Team.",
            );
        }
        let message = format!("nothing requires `{check}`, so a pull request can merge whatever it says");
        let fix = format!(
            "Require the check `{check}` in a ruleset for this branch, with App {} as its source.",
            self.app_id
        );
        self.unless_checks_unread(match self.policy.valid().is_some_and(|policy| policy.shadow) {
            true => Finding::warning(message, format!("Leave shadow mode first. {fix}")),
            false => Finding::problem(message, fix),
        })
    }

    /// `first` is one of the sources that require the gate's check.
    fn pinned(&self, first: &Source) -> Finding {
        let Self { check, app_id, .. } = self;
        let fix = |source: &Source| format!("In {}, choose App {app_id} as the check's source.", source.name);
        let pins = || self.gating().filter_map(|(source, check)| Some((source, check.app_id?)));
        if let Some((source, other)) = pins().find(|(_, id)| id != app_id) {
            return Finding::problem(format!("`{check}` has to come from another App, {other}"), fix(source));
        }
        let unpinned = format!("any writer or App can satisfy `{check}` by posting a status of that name");
        self.unless_checks_unread(match pins().next() {
            Some(_) => Finding::fine("only this App can satisfy it"),
            None => Finding::problem(unpinned, fix(first)),
        })
    }

    /// One source that binds everyone is enough. Where some pin the check, the others do not count.
    fn bypass(&self) -> Finding {
        let is_pinned = self.gating().any(|(_, check)| check.app_id.is_some());
        let binding = || {
            self.gating().filter(|(_, check)| check.app_id.is_some() == is_pinned).map(|(source, _)| source)
        };
        let without_known = || binding().filter(|source| source.bypassers.is_empty());
        if let Some(source) = without_known().find(|source| source.unread_bypassers.is_none()) {
            return Finding::fine(format!("nobody may bypass {}", source.name));
        }
        if let Some(gap) = without_known().find_map(|source| source.unread_bypassers.as_ref()) {
            return gap.clone();
        }
        let ways: Vec<String> = binding()
            .map(|source| format!("{} can be bypassed by {}", source.name, source.bypassers.join(", ")))
            .collect();
        let finding = Finding::problem(
            format!("{}, and so by any agent that holds their token", ways.join("; ")),
            "Empty the ruleset's bypass list; in classic protection, turn on \"Do not allow bypassing the above settings\".",
        );
        self.unless_checks_unread(finding)
    }

    fn force_pushes(&self) -> Finding {
        if let Some(source) = self.sources().find(|source| source.blocks_force_pushes) {
            return Finding::fine(format!("{} blocks them", source.name));
        }
        let message =
            "a writer can force the branch back to an older green commit, and so to its older policy";
        let finding = Finding::warning(message, "Turn on \"Block force pushes\" for this branch.");
        self.unless_settings_unread(finding)
    }

    fn other_checks(&self) -> Vec<Finding> {
        let others = self.required_checks().filter(|(_, check)| check.name != self.check);
        let mut findings: Vec<Finding> =
            others.map(|(source, check)| self.other_check(source, &check.name)).collect();
        findings.extend(self.sources().filter(|source| !source.tool_rules.is_empty()).map(|source| {
            let rules = all_of(&source.tool_rules);
            let message = format!("{} lets other tools block a merge, through {rules}", source.name);
            Finding::warning(message, "Keep such a rule only if no model decides its result.")
        }));
        findings.extend(self.protection.unread_checks.clone());
        if findings.is_empty() {
            findings.push(Finding::fine("no advisory or bot check is required"));
        }
        findings
    }

    fn other_check(&self, source: &Source, name: &str) -> Finding {
        let message = |why: &str| format!("{} requires `{name}`, {why}", source.name);
        let lower = name.to_lowercase();
        if ALWAYS_NEUTRAL.contains(&name) {
            let why = "which passes whatever it says, and blocks only by its absence";
            Finding::problem(message(why), "Remove it from the required checks.")
        } else if name == "mergegate" || name.starts_with("mergegate: ") {
            let fix = format!("Require `{}` in its place.", self.check);
            Finding::problem(message("which is the verdict for another branch"), fix)
        } else if lower.split(|c: char| !c.is_alphanumeric()).any(|word| MODEL_WORDS.contains(&word)) {
            let why = "which by its name is a review bot's, so a model can block a merge";
            Finding::problem(
                message(why),
                "Remove it from the required checks. It is still shown, as advice.",
            )
        } else {
            let fix = "Keep it only if no model decides its result. Or make it an oracle.";
            Finding::warning(message("and doctor cannot tell what decides that"), fix)
        }
    }

    fn bot_approvals(&self) -> Finding {
        if let Some(Source { name, .. }) = self.sources().find(|source| source.code_owner_review) {
            return Finding::fine(format!("{name} asks for a code owner's review, which no App can give"));
        }
        let finding = match self.sources().find(|source| source.approvals > 0) {
            Some(source) => Finding::problem(
                format!("{} takes any writer's approval, which may be a bot's or a model's", source.name),
                "Require review from code owners, with a CODEOWNERS file of people. Or use a `[[rule]]` with `approvals`, which counts no bot.",
            ),
            None => Finding::fine("GitHub requires no approval, so a bot's changes nothing"),
        };
        self.unless_settings_unread(finding)
    }

    fn conversations(&self) -> Finding {
        match self.sources().find(|source| source.resolved_threads) {
            Some(Source { name, .. }) => Finding::problem(
                format!("{name} requires resolved conversations, so any bot's inline comment blocks a merge"),
                format!("Turn off \"Require conversation resolution before merging\" in {name}."),
            ),
            None => self.unless_settings_unread(Finding::fine("an open conversation blocks no merge")),
        }
    }

    fn shadow(&self, policy: &Policy) -> Finding {
        if !policy.shadow {
            Finding::fine("the policy is enforced")
        } else if self.gating().next().is_some() {
            Finding::problem(
                format!("shadow mode never posts the required `{}`, so only a bypass can merge", self.check),
                "Merge a pull request that sets `mode = \"enforce\"`, which does get the check. Or stop requiring it.",
            )
        } else {
            let fix = "When you trust its verdicts, set `mode = \"enforce\"`.";
            let finding = Finding::warning("the policy is in shadow mode, and blocks nothing", fix);
            self.unless_checks_unread(finding)
        }
    }

    fn merge_test(&self) -> Finding {
        if let Some(source) = self.sources().find(|source| source.merge_queue || source.up_to_date) {
            let how = if source.merge_queue { "a merge queue" } else { "up-to-date branches" };
            let name = &source.name;
            return Finding::fine(format!("{name} requires {how}, so what lands is what was tested"));
        }
        let message = "neither a merge queue nor an up-to-date branch is required, so a head that passed against an older base can land and break this branch";
        let fix = "Turn on \"Require branches to be up to date before merging\", or require a merge queue in a ruleset.";
        let is_shadow = self.policy.valid().is_some_and(|policy| policy.shadow);
        self.unless_settings_unread(match is_shadow && self.gating().next().is_none() {
            true => Finding::warning(message, fix),
            false => Finding::problem(message, fix),
        })
    }
}
