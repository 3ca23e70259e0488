//! Merging a pull request, under the rules of its base.

use serde_json::{Value, json};

use super::model::{Branch, Merge, Pull, now};
use super::rulesets::Ruleset;
use super::state::RepoState;

const NOT_MERGEABLE: &str = "Pull Request is not mergeable";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

impl MergeMethod {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Merge => "merge",
            Self::Squash => "squash",
            Self::Rebase => "rebase",
        }
    }

    pub(super) fn named(name: &Value) -> Self {
        let name = name.as_str().unwrap_or_default();
        let found =
            [Self::Squash, Self::Rebase].into_iter().find(|method| name.eq_ignore_ascii_case(method.name()));
        found.unwrap_or(Self::Merge)
    }
}

pub struct Merger<'a> {
    pub login: &'a str,
    /// Whether they tick the box that skips every rule that they may skip.
    pub bypass: bool,
}

impl RepoState {
    /// Returns the base's new tip, or GitHub's refusal.
    pub fn merge(&mut self, number: u64, merger: &Merger, method: MergeMethod) -> Result<String, String> {
        let pull = self.pull(number);
        if !pull.issue.open {
            return Err(NOT_MERGEABLE.to_owned());
        }
        if pull.draft {
            return Err("Pull Request is still a draft".to_owned());
        }
        self.obstacle(pull, merger).map_or(Ok(()), Err)?;
        let sha =
            self.merged_commit(pull, &self.tip(&Branch::own(&pull.base)), method).ok_or(NOT_MERGEABLE)?;
        self.land(number, &sha, merger.login);
        Ok(sha)
    }

    fn obstacle(&self, pull: &Pull, merger: &Merger) -> Option<String> {
        let branch = pull.stack.as_ref().map_or(&pull.base, |stack| &stack.base);
        let bypass = merger.bypass && self.has_role(merger.login, "admin");
        let classic = self.protection.get(branch).filter(|rules| rules.enforce_admins || !bypass);
        classic.and_then(|rules| rules.obstacle(self, pull)).or_else(|| {
            let mut binding = self
                .rulesets_on(branch)
                .map(Ruleset::rules)
                .filter(|rules| !(bypass && rules.lists_admin(merger.login)));
            let reason = binding.find_map(|rules| rules.obstacle(self, pull))?;
            Some(format!("Repository rule violations found\n\n{reason}\n\n"))
        })
    }

    /// Writes the commits that put the pull request on top of `onto`. `None` if they conflict.
    pub fn merged_commit(&self, pull: &Pull, onto: &str, method: MergeMethod) -> Option<String> {
        let (git, head, number, title) = (&self.git, &pull.head_sha, pull.issue.number, &pull.issue.title);
        let tree = git.merged_tree(onto, head)?;
        let range = format!("{onto}..{head}");
        match method {
            MergeMethod::Merge => {
                let message = format!("Merge pull request #{number} from {}\n\n{title}", pull.head.name);
                Some(git.commit(&tree, &[onto, head], &message))
            }
            MergeMethod::Squash => {
                let messages = git.run(&["log", "--reverse", "--no-merges", "--format=* %B", &range]);
                Some(git.commit(&tree, &[onto], &format!("{title} (#{number})\n\n{messages}")))
            }
            MergeMethod::Rebase => {
                let commits = git.run(&["rev-list", "--reverse", "--topo-order", "--no-merges", &range]);
                commits.lines().try_fold(onto.to_owned(), |tip, commit| git.cherry_pick(commit, &tip))
            }
        }
    }

    /// Moves the base to `sha` and closes the pull request as merged.
    pub fn land(&mut self, number: u64, sha: &str, login: &str) {
        self.push_as(&Branch::own(&self.pull(number).base), sha, login);
        self.change_pull(number, json!({ "action": "closed" }), |pull| {
            pull.issue.open = false;
            pull.merge = Some(Merge { sha: sha.to_owned(), by: login.to_owned(), at: now() });
        });
    }
}
