//! GitHub in memory. Each call takes time, can fail before or after it acts, and is a place to crash.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use git2::Repository as GitRepository;
use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_gate::CheckWrite;
use mergegate_gate::github::{
    BodyVersion, CheckKey, Comment, ForcePush, GitHub, GitHubError, MergeGroup, MergedPull, OwnCheck, Pull,
    RepoRef, Repository, Review, Role, Thread, Urgency,
};
use mergegate_git::Remote;
use mergegate_policy::Account;
use tokio_util::sync::CancellationToken;

use crate::simulation::gate::Step;
use crate::simulation::model::{self, AUTHOR, Entry, Means, State, Word};
use crate::simulation::pool::Commit;
use crate::simulation::world::{Run, Sim, World, pause};

pub const FULL_NAME: &str = "acme/widget";
const LONGEST_LAG_MS: u64 = 20_000;

type Answer<T> = Result<T, GitHubError>;

/// The client of one life of the gate.
pub struct Client {
    pub sim: Arc<Sim>,
    pub death: CancellationToken,
}

impl Client {
    async fn step(&self, step: Step) {
        self.sim.crash_if_due(step);
        if self.death.is_cancelled() {
            std::future::pending().await
        }
    }

    /// `act` is also given the state that a read would show.
    async fn call<T>(&self, what: &str, act: impl FnOnce(&mut World, &State) -> T + Send) -> Answer<T> {
        let (sim, mut dice) = (&self.sim, self.sim.dice(what));
        let is_write = matches!(what, "queue_check" | "update_check" | "post_comment");
        let weather = sim.world().weather;
        let fail = |error| {
            sim.world().referee.is_disturbed = true;
            Err(error)
        };
        pause(dice.u64(5..80)).await;
        self.step(Step::BeforeCall).await;
        let silence = sim.world().silent_until.saturating_sub(sim.elapsed());
        if !silence.is_zero() {
            return fail(GitHubError::RateLimited(silence));
        }
        if sim.strikes(&mut dice, weather.failed_call, "failed calls") {
            return fail(GitHubError::Unavailable(format!("{what}: 503")));
        }
        let is_stale = !is_write && sim.strikes(&mut dice, weather.stale_read, "stale reads");
        let lag = Duration::from_millis(if is_stale { dice.u64(..LONGEST_LAG_MS) } else { 0 });
        let answer = {
            let mut world = sim.world();
            let then = sim.elapsed().saturating_sub(lag);
            let shown = world.states.iter().rfind(|(since, _)| *since <= then).unwrap().1.clone();
            act(&mut world, &shown)
        };
        if sim.strikes(&mut dice, weather.slow_call, "slow calls") {
            sim.stall(dice.u64(..25_000)).await;
        }
        pause(dice.u64(5..80)).await;
        self.step(if is_write { Step::AfterWrite } else { Step::AfterRead }).await;
        if is_write && sim.strikes(&mut dice, weather.lost_answer, "writes whose answer was lost") {
            return fail(GitHubError::Unavailable(format!("{what}: 502")));
        }
        Ok(answer)
    }

    async fn words(&self, what: &str, pull: u64, means: &[Means]) -> Answer<Vec<Word>> {
        self.call(what, |world, shown| {
            let mut words = shown.words.clone();
            words.retain(|word| word.pull == pull && means.contains(&word.means));
            world.referee.read_words(&words);
            words
        })
        .await
    }
}

impl model::Pull {
    pub fn body(&self) -> &'static str {
        if self.claims { "Task: feature" } else { "" }
    }
}

impl Entry {
    fn reference(&self) -> String {
        format!("refs/heads/gh-readonly-queue/main/pr-{}", self.pull)
    }
}

impl Word {
    pub fn text(&self) -> String {
        match self.means {
            Means::Waiver => format!("/mergegate waive unit {} it is known", self.head.id()),
            _ => format!("/mergegate approve {}", self.head.id()),
        }
    }
}

#[async_trait]
impl GitHub for Client {
    async fn installations(&self) -> Answer<Vec<u64>> {
        self.call("installations", |_, _| vec![1]).await
    }

    async fn repositories(&self, installation: u64) -> Answer<Vec<RepoRef>> {
        self.call("repositories", |_, _| vec![RepoRef { installation, id: 1, full_name: FULL_NAME.into() }])
            .await
    }

    async fn repository(&self, _: &RepoRef) -> Answer<Repository> {
        {
            let World { referee, runs, .. } = &mut *self.sim.world();
            referee.read_begins(runs, self.sim.elapsed());
        }
        self.sim.count("reads");
        self.call("repository", |_, _| Repository {
            full_name: FULL_NAME.into(),
            private: true,
            default_branch: "main".into(),
            clone_url: self.sim.dir.path().join("remote.git").display().to_string(),
        })
        .await
    }

    async fn open_pulls(&self, _: &RepoRef) -> Answer<Vec<Pull>> {
        let render = |pull: &model::Pull| Pull {
            number: pull.number,
            head: pull.head.id(),
            target: pull.target.into(),
            from_fork: false,
            title: String::new(),
            body: pull.body().into(),
            author: Account::named(AUTHOR),
            assignees: Vec::new(),
            draft: false,
            updated_at: pull.updated_at.to_string(),
        };
        self.call("open_pulls", |world, shown| {
            world.referee.read_pulls(&shown.pulls);
            shown.open_pulls().map(render).collect()
        })
        .await
    }

    async fn is_queued(&self, _: &RepoRef, asked: &MergeGroup) -> Answer<bool> {
        // Here, two pull requests with one head get the same group.
        let is_it = |entry: &&Entry| entry.pull == asked.pull && entry.head.id() == asked.head;
        let answer = self.call("is_queued", |_, shown| shown.queue.iter().any(|entry| is_it(&entry))).await;
        if !matches!(answer, Ok(false)) {
            self.sim.world().referee.keep_entry(is_it);
        }
        answer
    }

    async fn new_name(&self, _: u64, _: &str) -> Answer<Option<String>> {
        self.call("new_name", |_, _| None).await
    }

    fn take_turn(&self, _: &RepoRef, _: Urgency) -> Answer<()> {
        Ok(())
    }

    async fn merge_groups(&self, _: &RepoRef) -> Answer<Vec<MergeGroup>> {
        let render = |entry: &Entry| MergeGroup {
            head: entry.head.id(),
            reference: entry.reference(),
            target: "main".into(),
            pull: entry.pull,
        };
        self.call("merge_groups", |world, shown| {
            world.referee.read_queue(&shown.queue);
            shown.queue.iter().rev().map(render).collect()
        })
        .await
    }

    async fn branch_tip(&self, _: &RepoRef, branch: &str) -> Answer<Option<CommitId>> {
        self.call("branch_tip", |world, shown| {
            let (branch, tip) = shown.tips.get_key_value(branch)?;
            world.referee.read_tip(branch, *tip);
            Some(tip.id())
        })
        .await
    }

    /// The remote has what the refs lead to now, so a commit that was pushed away may be gone.
    async fn git_remote(&self, _: &RepoRef, clone_url: &str) -> Answer<Remote> {
        self.sim.count("fetches");
        self.call("git_remote", |world, _| {
            let remote = GitRepository::open_bare(clone_url).unwrap();
            let tips = world.state.tips.iter().map(|(name, tip)| (format!("refs/heads/{name}"), *tip));
            let pulls =
                world.state.pulls.iter().map(|pull| (format!("refs/pull/{}/head", pull.number), pull.head));
            let groups = world.state.queue.iter().map(|entry| (entry.reference(), entry.head));
            for (name, commit) in tips.chain(pulls).chain(groups) {
                remote.reference(&name, commit.id().parse().unwrap(), true, "").unwrap();
            }
            Remote { url: clone_url.into(), user: "gate".into(), password: "a-token".into() }
        })
        .await
    }

    async fn reviews(&self, _: &RepoRef, pull: u64) -> Answer<Vec<Review>> {
        let words = self.words("reviews", pull, &[Means::Review]).await?;
        let head = self.sim.world().state.pulls[pull as usize - 1].head;
        let render = |word: Word| Review {
            id: word.id,
            author: Account::named(word.who),
            commit: Some(if word.follows_the_head() { head } else { word.head }.id()),
            submitted_at: word.at,
            approves: !word.is_taken_back,
            body: String::new(),
        };
        Ok(words.into_iter().map(render).collect())
    }

    async fn last_force_push(&self, _: &RepoRef, pull: u64) -> Answer<Option<ForcePush>> {
        self.call("last_force_push", |world, _| {
            let pull = &world.state.pulls[pull as usize - 1];
            pull.pushed_at.map(|at| ForcePush { at, to: Some(pull.head.id()) })
        })
        .await
    }

    async fn co_authors(&self, _: &RepoRef, _: u64) -> Answer<Vec<Account>> {
        self.call("co_authors", |_, _| Vec::new()).await
    }

    async fn body_versions(&self, _: &RepoRef, pull: u64) -> Answer<Vec<BodyVersion>> {
        self.call("body_versions", |world, _| {
            let states =
                world.states.iter().rev().filter_map(|(_, state)| state.pulls.get(pull as usize - 1));
            states
                .map(|pull| BodyVersion { text: Some(pull.body().into()), is_by_another_bot: false })
                .collect()
        })
        .await
    }

    async fn comments(&self, _: &RepoRef, thread: Thread) -> Answer<Vec<Comment>> {
        let (Thread::Pull(pull) | Thread::Issue(pull)) = thread;
        let comment = |id, who, body| Comment {
            id,
            author: Account::named(who),
            body,
            edited: false,
            through_an_app: false,
        };
        let words = self.words("comments", pull, &[Means::Comment, Means::Waiver]).await?;
        let standing = words.iter().filter(|word| !word.is_taken_back);
        let world = self.sim.world();
        let own = world.comments.iter().filter(|(on, _)| *on == pull);
        let own = own.map(|(_, body)| comment(0, "mergegate[bot]", body.clone()));
        Ok(standing.map(|word| comment(word.id, word.who, word.text())).chain(own).collect())
    }

    async fn post_comment(&self, _: &RepoRef, thread: Thread, body: &str) -> Answer<()> {
        let (Thread::Pull(pull) | Thread::Issue(pull)) = thread;
        self.call("post_comment", |world, _| {
            if world.comments.contains(&(pull, body.into())) {
                world.referee.breach.get_or_insert(format!("doubled: a comment (on #{pull})"));
            }
            world.comments.push((pull, body.into()));
        })
        .await
    }

    async fn role(&self, _: &RepoRef, _: &str) -> Answer<Role> {
        self.call("role", |_, _| Role::Write).await
    }

    async fn merged_pulls(&self, _: &RepoRef, _: Timestamp) -> Answer<Vec<MergedPull>> {
        self.call("merged_pulls", |_, _| Vec::new()).await
    }

    async fn merged_pull(&self, _: &RepoRef, _: u64) -> Answer<Option<MergedPull>> {
        self.call("merged_pull", |_, _| None).await
    }

    async fn find_own_check(&self, _: &RepoRef, _: &CheckKey, external_id: &str) -> Answer<Option<OwnCheck>> {
        self.call("find_own_check", |world, _| {
            let id = world.runs.iter().rposition(|run| run.external_id == external_id)?;
            Some(OwnCheck { id: id as u64, completed: world.runs[id].conclusion.is_some() })
        })
        .await
    }

    async fn queue_check(
        &self,
        _: &RepoRef,
        key: &CheckKey,
        external_id: &str,
        _: Option<&str>,
    ) -> Answer<u64> {
        self.call("queue_check", |world, _| {
            let (id, head) = (world.runs.len(), Commit::with_id(&key.head));
            self.sim.tell(format!("    run {id}: `{}` on {head:?} is queued", key.name));
            world.runs.push(Run {
                head,
                name: key.name.clone(),
                external_id: external_id.into(),
                conclusion: None,
                title: "Queued".into(),
                written_at: self.sim.elapsed(),
            });
            id as u64
        })
        .await
    }

    async fn update_check(&self, _: &RepoRef, id: u64, write: &CheckWrite) -> Answer<()> {
        let body = write.to_json();
        self.call("update_check", |world, _| {
            let run = &mut world.runs[id as usize];
            run.title = body["output"]["title"].as_str().unwrap().into();
            // A completed run cannot be reopened.
            let Some(conclusion) = body["conclusion"].as_str() else { return };
            self.sim.tell(format!(
                "    run {id}: `{}` on {:?} is {conclusion}: {}",
                run.name, run.head, run.title
            ));
            self.sim.count(if conclusion == "success" { "successes" } else { "other conclusions" });
            if conclusion == "success" && world.state.queue.iter().any(|entry| entry.head == run.head) {
                self.sim.count("successes of merge groups");
            }
            (run.conclusion, run.written_at) = (Some(conclusion.into()), self.sim.elapsed());
            world.referee.concluded(run, body["output"]["summary"].as_str().unwrap());
        })
        .await
    }
}
