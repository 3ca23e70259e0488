//! All that is outside the gate in one story, and the time and chance that it runs on.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;
use jiff::Timestamp;
use mergegate_gate::Clock;
use tempfile::TempDir;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::simulation::Stage;
use crate::simulation::gate::{Crash, Life};
use crate::simulation::model::State;
use crate::simulation::pool::Commit;
use crate::simulation::referee::Referee;

const EPOCH: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub struct Sim {
    pub seed: u64,
    pub stage: Arc<Stage>,
    pub dir: TempDir,
    /// Cancelled when the faults end.
    pub calm: CancellationToken,
    started: Instant,
    world: Mutex<World>,
    story: Mutex<Vec<String>>,
    tally: Mutex<Tally>,
}

/// How often each thing of note happened.
pub type Tally = BTreeMap<&'static str, u64>;

pub struct World {
    pub state: State,
    /// Each state and its start, oldest first, for GitHub to lag behind by.
    pub states: Vec<(Duration, State)>,
    /// A run's id is its index.
    pub runs: Vec<Run>,
    /// The gate's own, with their pull requests.
    pub comments: Vec<(u64, String)>,
    pub weather: Weather,
    pub silent_until: Duration,
    pub crash: Option<Crash>,
    pub life: Option<Life>,
    pub referee: Referee,
}

pub struct Run {
    pub head: Commit,
    pub name: String,
    pub external_id: String,
    pub conclusion: Option<String>,
    pub title: String,
    pub written_at: Duration,
}

/// The chance of each fault, in percent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    pub lost_webhook: u8,
    pub late_webhook: u8,
    pub doubled_webhook: u8,
    pub failed_call: u8,
    pub lost_answer: u8,
    pub slow_call: u8,
    pub stale_read: u8,
    pub slow_job: u8,
    pub lost_job: u8,
}

impl Sim {
    pub fn new(seed: u64, stage: Arc<Stage>, state: State) -> Self {
        let world = World {
            states: vec![(Duration::ZERO, state.clone())],
            referee: Referee::new(&state),
            state,
            runs: Vec::new(),
            comments: Vec::new(),
            weather: Weather::default(),
            silent_until: Duration::ZERO,
            crash: None,
            life: None,
        };
        Self {
            seed,
            dir: TempDir::new_in(stage.dir.path()).unwrap(),
            stage,
            calm: CancellationToken::new(),
            started: Instant::now(),
            world: Mutex::new(world),
            story: Mutex::default(),
            tally: Mutex::default(),
        }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Chance that depends on the seed, the time and the purpose, and not on which task asks first.
    pub fn dice(&self, purpose: impl Hash) -> Rng {
        let mut hasher = DefaultHasher::new();
        (self.seed, self.elapsed(), purpose).hash(&mut hasher);
        Rng::with_seed(hasher.finish())
    }

    pub fn tell(&self, what: impl AsRef<str>) {
        self.story.lock().unwrap().push(format!("{:9.3}  {}", self.elapsed().as_secs_f64(), what.as_ref()));
    }

    pub fn story(&self) -> String {
        self.story.lock().unwrap().join("\n")
    }

    pub fn count(&self, what: &'static str) {
        *self.tally.lock().unwrap().entry(what).or_default() += 1;
    }

    pub fn tally(&self) -> Tally {
        self.tally.lock().unwrap().clone()
    }

    pub fn strikes(&self, dice: &mut Rng, percent: u8, fault: &'static str) -> bool {
        let strikes = dice.u8(..100) < percent;
        if strikes {
            self.count(fault);
        }
        strikes
    }

    /// A delay that is a fault, and so ends with the others.
    pub async fn stall(&self, milliseconds: u64) {
        self.calm.run_until_cancelled(pause(milliseconds)).await;
    }
}

pub async fn pause(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

#[async_trait]
impl Clock for Sim {
    fn now(&self) -> Timestamp {
        EPOCH + self.elapsed()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// The run that GitHub counts.
pub fn newest<'a>(runs: &'a [Run], head: Commit, name: &str) -> Option<&'a Run> {
    runs.iter().rfind(|run| run.head == head && run.name == name)
}

impl Run {
    pub fn is(&self, conclusion: &str) -> bool {
        self.conclusion.as_deref() == Some(conclusion)
    }
}
