//! What each check should say, worked out from the documented rules with none of the gate's code.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::simulation::pool::{Commit, INVALID, MERGING, POLICY, SHADOW, STRICT};

pub const SHADOW_CHECK: &str = "mergegate shadow";
pub const AUTHOR: &str = "contributor";
pub const GROUP: u64 = 0;

/// A repository, as it is or as the gate has read it.
#[derive(Clone)]
pub struct State {
    pub tips: BTreeMap<&'static str, Commit>,
    pub pulls: Vec<Pull>,
    pub words: Vec<Word>,
    /// The merge queue of `main`, front first.
    pub queue: Vec<Entry>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Entry {
    pub pull: u64,
    /// The group's.
    pub head: Commit,
}

#[derive(Clone)]
pub struct Pull {
    pub number: u64,
    pub head: Commit,
    pub target: &'static str,
    pub is_open: bool,
    pub claims: bool,
    pub updated_at: Timestamp,
    /// Every push is a forced one.
    pub pushed_at: Option<Timestamp>,
}

/// What someone has said about a head.
#[derive(Clone, Copy)]
pub struct Word {
    pub id: u64,
    pub pull: u64,
    pub head: Commit,
    pub who: &'static str,
    pub means: Means,
    pub is_taken_back: bool,
    /// Said in the calm at the end, about a verdict that stood.
    pub is_last: bool,
    pub at: Timestamp,
}

impl Word {
    /// GitHub shows every other review on whatever head its pull request has by now.
    pub fn follows_the_head(&self) -> bool {
        self.id % 2 == 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Means {
    Review,
    Comment,
    AdminToken,
    /// Of the oracle `unit`.
    Waiver,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Pass,
    Hold,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Edit { path: &'static str, from: Option<&'static str>, to: Option<&'static str> },
    Withdrawal,
}

/// Whether a decision counts can depend on when the gate heard of it, so a verdict is known within bounds.
#[derive(Clone, Copy, PartialEq)]
pub enum Bound {
    Best,
    Worst,
}

/// What bears on a verdict besides the present.
#[derive(Default)]
pub struct Past {
    /// By pull request and head, each set of items that may have been held.
    held: BTreeMap<(u64, Commit), BTreeSet<BTreeSet<Item>>>,
    may_have_failed_claim: BTreeSet<u64>,
    /// Those whose check has shown it.
    pub failed_claim: BTreeSet<u64>,
    pub delivered_reviews: BTreeSet<u64>,
    pub retargeted: BTreeSet<u64>,
}

impl Past {
    pub fn note(&mut self, state: &State) {
        for pull in state.open_pulls() {
            let mut items = state.held_edits(pull);
            if pull.claims && (!state.does_the_task(pull) || !items.is_empty()) {
                self.may_have_failed_claim.insert(pull.number);
            }
            if !pull.claims && self.may_have_failed_claim.contains(&pull.number) {
                items.insert(Item::Withdrawal);
            }
            self.held.entry((pull.number, pull.head)).or_default().insert(items);
        }
    }

    fn accepts(&self, word: &Word, pull: &Pull, item: Item, bound: Bound) -> bool {
        let Some(held) = self.held.get(&(pull.number, word.head)) else { return false };
        let is_beyond_doubt = word.means == Means::Review
            && self.delivered_reviews.contains(&word.id)
            && !word.follows_the_head()
            && word.head == pull.head
            && held.len() == 1
            && item != Item::Withdrawal
            && !self.retargeted.contains(&pull.number);
        held.iter().any(|items| items.contains(&item))
            && (bound == Bound::Best || word.is_last || is_beyond_doubt)
    }
}

impl State {
    pub fn open_pulls(&self) -> impl Iterator<Item = &Pull> {
        self.pulls.iter().filter(|pull| pull.is_open)
    }

    pub fn policy(&self) -> &'static str {
        self.tips["main"].file(POLICY).unwrap()
    }

    /// The base and the commit that is tested. `None` for a merge with conflicts.
    pub fn sides(&self, pull: &Pull) -> Option<(Commit, Commit)> {
        let tip = self.tips[pull.target];
        let base = pull.head.merge_base(tip);
        let merges = self.policy() == MERGING && base != tip && base != pull.head;
        Some(if merges { (tip, pull.head.merged_into(tip)?) } else { (base, pull.head) })
    }

    fn changed(&self, pull: &Pull) -> BTreeSet<&'static str> {
        self.sides(pull).map(|(base, tested)| tested.changed_since(base)).unwrap_or_default()
    }

    /// The open pull requests and the merge groups. A group is given as a pull request with no number.
    pub fn changes(&self) -> Vec<Pull> {
        let groups = self.queue.iter().filter_map(|entry| {
            let group = Pull { number: GROUP, head: entry.head, ..self.queued(entry)?.clone() };
            Some(Pull { claims: self.members(&group).iter().any(|member| member.claims), ..group })
        });
        self.open_pulls().cloned().chain(groups).collect()
    }

    fn queued(&self, entry: &Entry) -> Option<&Pull> {
        self.open_pulls().find(|pull| pull.number == entry.pull && pull.target == "main")
    }

    /// The pull requests that a change stands for.
    pub fn members<'a>(&'a self, change: &'a Pull) -> Vec<&'a Pull> {
        if change.number != GROUP {
            return vec![change];
        }
        let entries = self.queue.iter().filter(|entry| change.head.contains(entry.head));
        entries.filter_map(|entry| self.queued(entry)).collect()
    }

    pub fn check_of(&self, change: &Pull) -> String {
        let restores_enforce =
            |pull: &Pull| self.changed(pull).contains(POLICY) && pull.head.file(POLICY) != Some(SHADOW);
        let is_shadow = self.policy() == SHADOW && !self.members(change).into_iter().any(restores_enforce);
        if is_shadow { SHADOW_CHECK.into() } else { change.real_check() }
    }

    pub fn sharing(&self, head: Commit, check: &str) -> Vec<Pull> {
        self.changes()
            .into_iter()
            .filter(|change| change.head == head && self.check_of(change) == check)
            .collect()
    }

    /// Each oracle that applies, and whether it passes.
    pub fn oracles(&self, change: &Pull) -> Vec<(&'static str, bool)> {
        let state = self.sides(change).and_then(|(_, tested)| tested.file("state")).unwrap_or_default();
        let mut oracles = vec![("unit", !state.contains("broken"))];
        oracles.extend((self.policy() == STRICT).then_some(("tidy", !state.contains("untidy"))));
        oracles.retain(|_| self.changed(change) != ["docs"].into());
        oracles
    }

    fn does_the_task(&self, pull: &Pull) -> bool {
        self.changed(pull).contains("feature")
    }

    fn held_edits(&self, change: &Pull) -> BTreeSet<Item> {
        let Some((base, tested)) = self.sides(change) else { return BTreeSet::new() };
        let is_held = |path: &&str| {
            (*path == POLICY || (*path == "guarded" && self.policy() != INVALID))
                && tested.file(path) != self.tips["main"].file(path)
        };
        let held = self.changed(change).into_iter().filter(is_held);
        held.map(|path| Item::Edit { path, from: base.file(path), to: tested.file(path) }).collect()
    }

    fn counts(&self, word: &Word, pull: &Pull) -> bool {
        let has_the_right = match word.means {
            Means::AdminToken => return true,
            Means::Waiver => word.who == "owner",
            _ => word.who == "owner" || (word.who == "deputy" && self.policy() != STRICT),
        };
        has_the_right && word.pull == pull.number && !word.is_taken_back
    }

    fn oracles_pass(&self, change: &Pull, bound: Bound) -> bool {
        let waives = |word: &Word, pull: &Pull| {
            word.means == Means::Waiver && word.head == pull.head && self.counts(word, pull)
        };
        let is_waived = bound == Bound::Best
            && self.members(change).iter().any(|pull| self.words.iter().any(|word| waives(word, pull)));
        self.sides(change).is_some()
            && self.oracles(change).iter().all(|(oracle, passes)| *passes || (*oracle == "unit" && is_waived))
    }

    fn verdict_of_pull(&self, pull: &Pull, past: &Past, bound: Bound) -> Verdict {
        if !self.oracles_pass(pull, bound) || (pull.claims && !self.does_the_task(pull)) {
            return Verdict::Fail;
        }
        let failed = if bound == Bound::Best { &past.failed_claim } else { &past.may_have_failed_claim };
        let mut items = self.held_edits(pull);
        items.extend((!pull.claims && failed.contains(&pull.number)).then_some(Item::Withdrawal));
        let approvals =
            self.words.iter().filter(|word| word.means != Means::Waiver && self.counts(word, pull));
        let is_accepted = |item: &Item| approvals.clone().any(|word| past.accepts(word, pull, *item, bound));
        if items.iter().all(is_accepted) { Verdict::Pass } else { Verdict::Hold }
    }

    /// Which member blocks a group is not modelled, so it may be held or fail.
    fn verdict_of_group(&self, group: &Pull, past: &Past, bound: Bound) -> Verdict {
        let members = self.members(group);
        let of_members: BTreeSet<Item> = members.iter().flat_map(|pull| self.held_edits(pull)).collect();
        let passes = members.iter().all(|pull| self.verdict_of_pull(pull, past, bound) == Verdict::Pass)
            && self.held_edits(group).is_subset(&of_members)
            && self.oracles_pass(group, bound);
        match bound {
            _ if passes => Verdict::Pass,
            Bound::Best => Verdict::Hold,
            Bound::Worst => Verdict::Fail,
        }
    }

    pub fn verdict(&self, change: &Pull, past: &Past, bound: Bound) -> Verdict {
        match change.number {
            _ if self.policy() == INVALID => Verdict::Hold,
            GROUP => self.verdict_of_group(change, past, bound),
            _ => self.verdict_of_pull(change, past, bound),
        }
    }

    /// `None` if no open change has this check.
    pub fn verdict_on(&self, head: Commit, check: &str, past: &Past, bound: Bound) -> Option<Verdict> {
        self.sharing(head, check).iter().map(|change| self.verdict(change, past, bound)).max()
    }
}

impl Pull {
    pub fn real_check(&self) -> String {
        if self.target == "main" { "mergegate".into() } else { format!("mergegate: {}", self.target) }
    }
}
