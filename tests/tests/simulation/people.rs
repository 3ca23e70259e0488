//! What people do to the repository and tell the gate.

use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use mergegate_gate::Clock;
use serde_json::{Value, json};

use crate::simulation::github::FULL_NAME;
use crate::simulation::model::{AUTHOR, Entry, Means, Pull, State, Word};
use crate::simulation::pool::{Commit, HEADS, MAIN_TIPS, RELEASE_TIPS};
use crate::simulation::world::Sim;

const MOST_PULLS: usize = 3;
const LONGEST_QUEUE: usize = 2;

#[derive(Clone, Copy)]
enum Deed {
    Open,
    Push,
    Retarget,
    Close,
    Claim,
    Decide,
    TakeBack,
    MoveMain,
    MoveRelease,
    Enqueue,
    Rerun,
    Stop,
}

/// With their usual weights.
const DEEDS: [(Deed, usize); 12] = [
    (Deed::Open, 3),
    (Deed::Push, 2),
    (Deed::Retarget, 2),
    (Deed::Close, 1),
    (Deed::Claim, 1),
    (Deed::Decide, 5),
    (Deed::TakeBack, 3),
    (Deed::MoveMain, 3),
    (Deed::MoveRelease, 1),
    (Deed::Enqueue, 2),
    (Deed::Rerun, 1),
    (Deed::Stop, 1),
];

pub struct People {
    pub sim: Arc<Sim>,
    pub dice: Rng,
    heads: Vec<Commit>,
    habits: Vec<Deed>,
}

impl People {
    /// Each story has a few heads and a few habits, so that it comes back to the same states by many ways.
    pub fn new(sim: Arc<Sim>, mut dice: Rng) -> Self {
        let heads = (0..dice.usize(2..4)).map(|_| Commit::named(dice.choice(HEADS).unwrap())).collect();
        let mut habits = vec![Deed::Push];
        for (deed, weight) in DEEDS {
            habits.extend(std::iter::repeat_n(deed, weight * dice.choice([0, 1, 1, 3]).unwrap()));
        }
        Self { sim, dice, heads, habits }
    }

    pub async fn act(&mut self) {
        let pulls = self.sim.world().state.pulls.clone();
        let head = *self.dice.choice(&self.heads).unwrap();
        let Some(pull) = self.dice.choice(&pulls) else { return self.open(head) };
        let stop = self.sim.world().referee.stops.first().copied();
        if let Some(all) = stop.filter(|_| self.dice.u8(..4) == 0) {
            return self.stop_or_resume(all).await;
        }
        match self.dice.choice(&self.habits).unwrap() {
            Deed::Open if pulls.len() < MOST_PULLS => self.open(head),
            _ if !pull.is_open => self.edit(pull, "reopened", "is reopened", |pull| pull.is_open = true),
            Deed::Open | Deed::Push => {
                let pushed_at = Some(self.date());
                let push = |pull: &mut Pull| (pull.head, pull.pushed_at) = (head, pushed_at);
                self.edit(pull, "synchronize", &format!("is pushed to {head:?}"), push);
            }
            Deed::Retarget => {
                let target = if pull.target == "main" { "release" } else { "main" };
                self.sim.world().referee.past.retargeted.insert(pull.number);
                self.edit(pull, "edited", &format!("is retargeted to {target}"), |pull| pull.target = target);
            }
            Deed::Close => self.edit(pull, "closed", "is closed", |pull| pull.is_open = false),
            Deed::Claim => {
                let what = if pull.claims { "withdraws its claim" } else { "claims the task" };
                self.edit(pull, "edited", what, |pull| pull.claims = !pull.claims);
            }
            Deed::Decide => {
                let who = self.dice.choice(["owner", "owner", "owner", "deputy", AUTHOR, "reviewer[bot]"]);
                let means = [Means::Review, Means::Review, Means::Comment, Means::AdminToken, Means::Waiver];
                let means = self.dice.choice(means).unwrap();
                self.decide(pull, who.unwrap(), means).await;
            }
            Deed::TakeBack => self.take_back(),
            Deed::MoveMain => self.move_branch("main", MAIN_TIPS),
            Deed::MoveRelease => self.move_branch("release", RELEASE_TIPS),
            Deed::Enqueue => self.change(format!("#{} asks to join the merge queue", pull.number), |state| {
                if state.queue.len() < LONGEST_QUEUE
                    && state.queue.iter().all(|entry| entry.pull != pull.number)
                {
                    state.queue.push(Entry { pull: pull.number, head: pull.head });
                }
            }),
            Deed::Rerun => {
                self.sim.tell(format!("a Re-run is asked for on {:?}", pull.head));
                let payload = json!({ "action": "rerequested", "check_run": { "head_sha": pull.head.id() } });
                self.sim.send_webhook("check_run", payload);
            }
            Deed::Stop => {
                let all = self.dice.bool();
                self.stop_or_resume(all).await;
            }
        }
    }

    fn change(&self, what: String, change: impl FnOnce(&mut State)) {
        self.sim.tell(what);
        let before = self.sim.world().state.clone();
        let mut state = before.clone();
        change(&mut state);
        rebuild_queue(&mut state, &before);
        if state.queue != before.queue {
            let groups: Vec<_> = state.queue.iter().map(|entry| (entry.pull, entry.head)).collect();
            self.sim.tell(format!("  the merge groups are {groups:?}"));
            self.sim.send_webhook("merge_group", json!({ "action": "checks_requested" }));
        }
        let mut world = self.sim.world();
        world.states.push((self.sim.elapsed(), state.clone()));
        world.state = state;
    }

    /// GitHub's dates have whole seconds.
    fn date(&self) -> Timestamp {
        Timestamp::from_second(self.sim.now().as_second()).unwrap()
    }

    fn open(&mut self, head: Commit) {
        let number = self.sim.world().state.pulls.len() as u64 + 1;
        let target = if self.dice.u8(..4) == 0 { "release" } else { "main" };
        let claims = self.dice.u8(..10) == 0;
        let pull =
            Pull { number, head, target, is_open: true, claims, updated_at: self.date(), pushed_at: None };
        let payload = pull_event("opened", &pull);
        let what = format!("#{number} is opened at {head:?}, into {target}, with the body {:?}", pull.body());
        self.change(what, |state| state.pulls.push(pull));
        self.sim.send_webhook("pull_request", payload);
    }

    fn edit(&self, before: &Pull, action: &str, what: &str, edit: impl FnOnce(&mut Pull)) {
        let mut pull = Pull { updated_at: self.date(), ..before.clone() };
        edit(&mut pull);
        let mut payload = pull_event(action, &pull);
        if pull.claims != before.claims {
            payload["changes"] = json!({ "body": { "from": before.body() } });
        }
        self.change(format!("#{} {what}", pull.number), |state| {
            state.pulls[before.number as usize - 1] = pull
        });
        self.sim.send_webhook("pull_request", payload);
    }

    fn move_branch(&mut self, branch: &'static str, tips: &[&str]) {
        let tip = Commit::named(self.dice.choice(tips).unwrap());
        self.change(format!("{branch} moves to {tip:?}"), |state| state.tips.extend([(branch, tip)]));
        self.sim.send_webhook("push", json!({ "ref": format!("refs/heads/{branch}") }));
    }

    pub async fn decide(&self, pull: &Pull, who: &'static str, means: Means) {
        let (id, is_last) = (self.sim.world().state.words.len() as u64 + 1, self.sim.calm.is_cancelled());
        let word = Word {
            id,
            pull: pull.number,
            head: pull.head,
            who,
            means,
            is_taken_back: false,
            is_last,
            at: self.date(),
        };
        let what = format!("{who} accepts {:?} on #{}: {means:?} {id}", pull.head, pull.number);
        if means != Means::AdminToken {
            self.change(what, |state| {
                state.words.push(word);
                state.pulls[pull.number as usize - 1].updated_at = self.date();
            });
            self.announce(&word, "submitted", "created");
        } else if self.sim.order("approve", json!({ "repository": FULL_NAME, "head": pull.head.id() })).await
        {
            self.sim.world().referee.read_words(&[word]);
            self.change(what, |state| state.words.push(word));
        }
    }

    /// Dismisses all of one person's reviews, or deletes a comment. The pull request's date stays.
    fn take_back(&mut self) {
        let mut standing = self.sim.world().state.words.clone();
        standing.retain(|word| !word.is_taken_back && word.means != Means::AdminToken);
        let Some(word) = self.dice.choice(standing) else { return };
        let is_same = |other: &&mut Word| {
            (other.pull, other.who, other.means) == (word.pull, word.who, word.means)
                && (word.means == Means::Review || other.id == word.id)
        };
        self.change(format!("{:?} {} is taken back", word.means, word.id), |state| {
            state.words.iter_mut().filter(is_same).for_each(|word| word.is_taken_back = true);
        });
        self.announce(&word, "dismissed", "deleted");
    }

    fn announce(&self, word: &Word, of_review: &str, of_comment: &str) {
        let (number, comment) = (word.pull, json!({ "id": word.id, "body": word.text() }));
        if word.means == Means::Review {
            let review = json!({ "id": word.id, "commit_id": word.head.id() });
            let payload =
                json!({ "action": of_review, "review": review, "pull_request": { "number": number } });
            self.sim.send_webhook("pull_request_review", payload);
        } else {
            let issue = json!({ "number": number, "pull_request": {} });
            let payload = json!({ "action": of_comment, "issue": issue, "comment": comment });
            self.sim.send_webhook("issue_comment", payload);
        }
    }

    pub async fn stop_or_resume(&self, all: bool) {
        let route = if self.sim.world().referee.stops.contains(&all) { "resume" } else { "stop" };
        let scope = if all { json!({ "all": true }) } else { json!({ "repository": FULL_NAME }) };
        if self.sim.order(route, scope.clone()).await {
            self.sim.tell(format!("{route} {scope}"));
            self.sim.world().referee.toggle_stop(all);
        }
    }
}

/// A pull request leaves the queue when it moves, closes or conflicts, and the rest are merged anew.
fn rebuild_queue(state: &mut State, before: &State) {
    let mut ahead = state.tips["main"];
    state.queue.retain_mut(|entry| {
        let index = entry.pull as usize - 1;
        let pull = &state.pulls[index];
        let stays = pull.is_open && pull.target == "main" && pull.head == before.pulls[index].head;
        let merged = pull.head.merged_into(ahead).filter(|_| stays && !ahead.contains(pull.head));
        merged.inspect(|merged| (entry.head, ahead) = (*merged, *merged)).is_some()
    });
}

fn pull_event(action: &str, pull: &Pull) -> Value {
    let author = json!({ "login": AUTHOR, "type": "User" });
    let pull_request = json!({
        "number": pull.number,
        "state": if pull.is_open { "open" } else { "closed" },
        "head": { "sha": pull.head.id() },
        "body": pull.body(),
        "user": author,
        "updated_at": pull.updated_at,
    });
    json!({ "action": action, "pull_request": pull_request, "sender": author })
}
