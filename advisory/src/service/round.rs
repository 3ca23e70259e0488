//! One round: wait for a turn, ask the judges, post the review, and fill in the check.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use mergegate_policy::Problems;
use tokio::sync::watch;
use tracing::Instrument;

use crate::finding::Advice;
use crate::forge::{Check, CheckText, ForgeError};
use crate::panel::Panel;
use crate::render::check;
use crate::render::review::{Posted, review};
use crate::snapshot::{Pull, Snapshot};
use crate::store::{Begun, RoundState};
use crate::telemetry;

/// How often a round is taken up, after restarts and failures of GitHub, before it is given up.
const MAX_ATTEMPTS: u32 = 5;
const MAX_PROBLEMS_SHOWN: usize = 10;

pub(super) struct RoundTask {
    pub(super) panel: Arc<Panel>,
    pub(super) latest: watch::Receiver<Arc<Snapshot>>,
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) pull: Pull,
    pub(super) check: Box<dyn Check>,
}

enum Interrupted {
    Superseded,
    /// The round is taken up again on a later snapshot.
    GitHub(ForgeError),
}

impl RoundTask {
    pub(super) async fn run(mut self) {
        let panel = Arc::clone(&self.panel);
        let Ok(_turn) = self.unless_superseded(panel.turns.acquire()).await else {
            return self.show(&check::superseded()).await;
        };
        // Requests and a verdict that came during the wait are served by this round.
        self.snapshot = Arc::clone(&self.latest.borrow());
        // The quota may have run low meanwhile, and that should cost the round none of its attempts.
        if !self.snapshot.forge.has_spare_quota() {
            return;
        }
        let current =
            self.snapshot.pull_at(self.pull.number, self.pull.head).filter(|pull| pull.subject.is_some());
        self.pull = current.unwrap_or(&self.pull).clone();
        let span = telemetry::round(&self.snapshot.repository, &self.pull);
        self.run_round().instrument(span).await;
    }

    async fn unless_superseded<T>(&self, work: impl Future<Output = T>) -> Result<T, Interrupted> {
        let mut latest = self.latest.clone();
        let is_gone = |snapshot: &Arc<Snapshot>| snapshot.pull_at(self.pull.number, self.pull.head).is_none();
        tokio::select! {
            biased;
            () = async { drop(latest.wait_for(is_gone).await) } => Err(Interrupted::Superseded),
            value = work => Ok(value),
        }
    }

    async fn run_round(self) {
        let Pull { number, head, asked, .. } = self.pull.clone();
        let repository = self.snapshot.repository.id;
        let begun = match self.panel.store.begin(repository, number, head, asked).await {
            Ok(begun) => begun,
            Err(error) => {
                self.report("database", &error);
                return self.show(&check::no_database()).await;
            }
        };
        let id = begun.id;
        match self.advise_and_post(begun).await {
            Ok(()) => self.advance(id, RoundState::Done, None).await,
            Err(Interrupted::Superseded) => {
                self.advance(id, RoundState::Superseded, None).await;
                self.show(&check::superseded()).await;
            }
            Err(Interrupted::GitHub(error)) => self.report("github", &error),
        }
    }

    /// The check shows the advice even where GitHub takes no review.
    async fn advise_and_post(&self, begun: Begun) -> Result<(), Interrupted> {
        if begun.attempts > MAX_ATTEMPTS {
            self.report("gave_up", &"the round failed too often");
            let mut advice = begun.advice.unwrap_or_default();
            advice.notes.push(format!(
                "The round was given up after {MAX_ATTEMPTS} attempts. The gate's log has the cause."
            ));
            self.advance(begun.id, RoundState::Judged, Some(&advice)).await;
            self.show(&check::of_advice(&advice)).await;
            return Ok(());
        }
        let advice = match begun.advice {
            Some(advice) => advice,
            None => {
                let posted = self.posted().await.map_err(Interrupted::GitHub)?;
                if posted.answers(self.pull.asked) {
                    self.show(&check::had_its_round()).await;
                    return Ok(());
                }
                let advice = self.unless_superseded(self.advise(&posted)).await?;
                self.advance(begun.id, RoundState::Judged, Some(&advice)).await;
                advice
            }
        };
        let posted = if advice.has_an_answer() { self.post(&advice).await } else { Ok(()) };
        if !matches!(posted, Err(Interrupted::Superseded)) {
            self.show(&check::of_advice(&advice)).await;
        }
        posted
    }

    async fn advise(&self, posted: &Posted) -> Advice {
        let Some(subject) = &self.pull.subject else { return Advice::default() };
        let advice = async {
            match subject.read_config().await? {
                Some(Ok(config)) => self.panel.advise(subject, &config, &posted.fingerprints).await,
                Some(Err(problems)) => Ok(invalid_config(&problems)),
                None => Ok(Advice::default()),
            }
        };
        let advice = advice.await.unwrap_or_else(|error| {
            self.report("git", &error);
            Advice::noting(["The change could not be read. The gate's log has the cause.".to_owned()])
        });
        let (repository, pull) = (&self.snapshot.repository.name, self.pull.number);
        advice.notes.iter().for_each(|note| tracing::warn!(repository, pull, "advice: {note}"));
        for (judge, detail) in
            advice.judges.iter().filter_map(|judge| Some((&judge.id, judge.detail.as_ref()?)))
        {
            tracing::warn!(repository, pull, "advice: `{judge}` was told: {detail}");
        }
        advice
    }

    async fn posted(&self) -> Result<Posted, ForgeError> {
        Ok(Posted::of(&self.snapshot.forge.own_reviews(self.pull.number).await?))
    }

    /// Looks before each try, as GitHub may have acted on one whose answer was lost. A post is never cut short.
    async fn post(&self, advice: &Advice) -> Result<(), Interrupted> {
        let Pull { number, head, target, asked, .. } = &self.pull;
        let mut threads = !self.snapshot.forge.threads_may_block(target).await;
        let mut pauses =
            ExponentialBuilder::new().with_min_delay(Duration::from_secs(2)).with_max_times(2).build();
        loop {
            if self.posted().await.map_err(Interrupted::GitHub)?.answers(*asked) {
                return Ok(());
            }
            self.unless_superseded(async {}).await?;
            let review = review(advice, *head, *asked, threads);
            match self.snapshot.forge.post_review(*number, &review).await {
                Ok(()) => return Ok(()),
                Err(ForgeError::Unprocessable(_)) if !review.comments.is_empty() => threads = false,
                Err(error) => tokio::time::sleep(pauses.next().ok_or(Interrupted::GitHub(error))?).await,
            }
        }
    }

    async fn show(&self, text: &CheckText) {
        if let Err(error) = self.check.update(text).await {
            self.report("github", &error);
        }
    }

    /// A failure here stops nothing: the review itself shows that the round took place.
    async fn advance(&self, round: u64, state: RoundState, advice: Option<&Advice>) {
        if let Err(error) = self.panel.store.advance(round, state, advice).await {
            self.report("database", &error);
        }
    }

    fn report(&self, kind: &'static str, error: &(dyn std::fmt::Display + Sync)) {
        let (repository, pull) = (&self.snapshot.repository.name, self.pull.number);
        tracing::warn!(repository, pull, "advice: {error}");
        telemetry::failure(kind);
    }
}

/// It quotes no line of the file, where someone may have put a key.
fn invalid_config(problems: &Problems) -> Advice {
    telemetry::failure("invalid_config");
    let problems = problems.0.iter().take(MAX_PROBLEMS_SHOWN);
    Advice::noting(
        problems.map(|problem| format!("`{}:{}`: {}", problem.file, problem.line, problem.message)),
    )
}
