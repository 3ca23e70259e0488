//! One seed: a storm of changes and faults, and then a calm in which everything must come right.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::sleep;

use crate::simulation::Stage;
use crate::simulation::gate::{Crash, SWEEP_INTERVAL, Step};
use crate::simulation::model::{Bound, Means, State, Verdict};
use crate::simulation::people::People;
use crate::simulation::pool::{Commit, MAIN_TIPS, RELEASE_TIPS};
use crate::simulation::world::{Sim, Tally, Weather, World, pause};

pub struct Ending {
    pub breach: Option<String>,
    pub story: String,
    pub tally: Tally,
}

pub fn play(seed: u64, stage: &Arc<Stage>) -> Ending {
    // Time stands still while the blocking thread works, so git, SQLite and the sandbox take none of it.
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).max_blocking_threads(1).build().unwrap().block_on(async {
        let mut dice = Rng::with_seed(seed);
        let [main, release] = [MAIN_TIPS, RELEASE_TIPS].map(|tips| Commit::named(dice.choice(tips).unwrap()));
        let tips = [("main", main), ("release", release)].into();
        let state = State { tips, pulls: Vec::new(), words: Vec::new(), queue: Vec::new() };
        let sim = Arc::new(Sim::new(seed, Arc::clone(stage), state));
        let log = Log(Arc::clone(&sim));
        let warnings = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_ansi(false);
        let warnings = warnings.without_time().with_target(false).with_writer(move || log.clone());
        let _logging = tracing::subscriber::set_default(warnings.finish());
        sim.tell(format!("main is at {main:?}, and release at {release:?}"));
        sim.lay_out_git(dice.u8(..4) > 0);

        let mut people = People::new(Arc::clone(&sim), dice.fork());
        tokio::select! {
            biased;
            () = Arc::clone(&sim).supervise() => {}
            _ = async { storm(&mut people, &mut dice).await; calm(&mut people).await } => {}
        }
        // The routes lead back to the world.
        let _life = sim.world().life.take();
        let breach = sim.world().referee.breach.take();
        Ending { breach, story: sim.story(), tally: sim.tally() }
    })
}

async fn storm(people: &mut People, dice: &mut Rng) {
    let sim = Arc::clone(&people.sim);
    change_weather(&sim, dice);
    for _ in 0..dice.u8(5..25) {
        let longest = dice.choice([300, 300, 2_000, 2_000, 6_000, 6_000, 20_000, 70_000]).unwrap();
        pause(dice.u64(1..longest)).await;
        if sim.world().referee.breach.is_some() {
            return;
        }
        if sim.world().referee.is_disk_full && dice.bool() {
            if dice.bool() {
                sim.crash();
            }
            free_disk(&sim).await;
        }
        let is_disk_full = sim.world().referee.is_disk_full;
        match dice.u8(..100) {
            0..16 => change_weather(&sim, dice),
            16..18 => sim.crash(),
            18..34 => {
                let at = dice.choice([Step::BeforeCall, Step::AfterRead, Step::AfterWrite, Step::AfterWrite]);
                let skips = dice.u32(..if at == Some(Step::AfterWrite) { 4 } else { 20 });
                sim.world().crash = at.map(|at| Crash { at, skips });
            }
            34..38 if !is_disk_full => {
                let rows = dice.u32(..16);
                sim.tell(format!("the disk has room for {rows} rows"));
                sim.count("full disks");
                sim.world().referee.is_disk_full = true;
                sim.world().referee.is_disturbed = true;
                sim.leave_room_for(Some(rows)).await;
            }
            38..40 => {
                let silence = Duration::from_secs(dice.u64(1..90));
                sim.tell(format!("GitHub asks for {silence:?} of silence"));
                sim.count("rate limits");
                sim.world().silent_until = sim.elapsed() + silence;
            }
            _ => {}
        }
        people.act().await;
    }
    let longest = dice.choice([2_000, 30_000, 30_000, 300_000]).unwrap();
    pause(dice.u64(..longest)).await;
}

/// Most faults are absent most of the time, so that each also strikes by itself.
fn change_weather(sim: &Sim, dice: &mut Rng) {
    let mut chance = |levels: [u8; 2]| if dice.u8(..3) == 0 { dice.choice(levels).unwrap() } else { 0 };
    let weather = Weather {
        lost_webhook: chance([30, 100]),
        late_webhook: chance([30, 100]),
        doubled_webhook: chance([30, 100]),
        failed_call: chance([4, 15]),
        lost_answer: chance([20, 60]),
        slow_call: chance([2, 10]),
        stale_read: chance([20, 100]),
        slow_job: chance([20, 60]),
        lost_job: chance([20, 100]),
    };
    let weather = if dice.u8(..12) == 0 { Weather { failed_call: 100, ..weather } } else { weather };
    sim.tell(format!("{weather:?}"));
    sim.world().weather = weather;
}

async fn free_disk(sim: &Sim) {
    sim.leave_room_for(None).await;
    sim.tell("the disk has room again");
    sim.world().referee.is_disk_full = false;
}

async fn calm(people: &mut People) -> Option<()> {
    let sim = Arc::clone(&people.sim);
    if sim.world().referee.is_disk_full {
        free_disk(&sim).await;
    }
    let silence = sim.world().silent_until.saturating_sub(sim.elapsed());
    sleep(silence).await;
    sim.tell("the faults end");
    sim.world().weather = Weather::default();
    sim.world().crash = None;
    sim.calm.cancel();
    comes_right(&sim).await?;

    let stops = sim.world().referee.stops.clone();
    for all in &stops {
        people.stop_or_resume(*all).await;
    }
    if !stops.is_empty() {
        comes_right(&sim).await?;
    }

    // An approval that is given now leaves the model no doubt.
    let state = sim.world().state.clone();
    let mut held: Vec<_> = state.open_pulls().collect();
    held.retain(|pull| state.verdict(pull, &sim.world().referee.past, Bound::Worst) == Verdict::Hold);
    for pull in &held {
        let means = people.dice.choice([Means::Review, Means::Comment, Means::AdminToken]).unwrap();
        people.decide(pull, "owner", means).await;
    }
    if !held.is_empty() {
        comes_right(&sim).await?;
    }

    (people.dice.u8(..3) == 0).then_some(())?;
    let runs = sim.world().runs.len();
    sim.crash();
    comes_right(&sim).await?;
    // After a full disk, a start may doubt its records.
    let is_restless = sim.world().runs.len() > runs && !sim.tally().contains_key("full disks");
    sim.world().referee.breach =
        is_restless.then(|| "restless: a restart judges a settled head again".into());
    Some(())
}

/// `None` once a promise is broken.
async fn comes_right(sim: &Sim) -> Option<()> {
    sim.world().referee.breach.is_none().then_some(())?;
    sleep(2 * SWEEP_INTERVAL).await;
    sim.tell("two sweeps have passed");
    let World { state, runs, referee, .. } = &mut *sim.world();
    referee.all_is_right(state, runs);
    referee.breach.is_none().then_some(())
}

/// Puts the gate's warnings in the story.
#[derive(Clone)]
struct Log(Arc<Sim>);

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.0.tell(format!("    {}", String::from_utf8_lossy(line).trim()));
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
