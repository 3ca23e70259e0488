//! The real reconciler, store, git and routes in random stories, on simulated time.
//!
//! `SEEDS=7` or `SEEDS=0..10000` picks the stories, and `THREADS` says how many are played at once.
//! With `KEEP_GOING` set, a failure does not end the run.

mod gate;
mod github;
mod jobs;
mod model;
mod people;
mod pool;
mod referee;
mod story;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::{env, panic, thread};

use mergegate_oracles::Memo;
use tempfile::TempDir;

use crate::simulation::world::Tally;

/// Fewer stories than this need not meet everything in [`MET`].
const USUAL_SEEDS: u64 = 200;
const MET: [&str; 17] = [
    "successes",
    "successes of merge groups",
    "other conclusions",
    "fetches",
    "lost webhooks",
    "late webhooks",
    "doubled webhooks",
    "failed calls",
    "slow calls",
    "stale reads",
    "writes whose answer was lost",
    "rate limits",
    "slow jobs",
    "lost jobs",
    "full disks",
    "crashes",
    "crashes between a write and its answer",
];

static PANICS: AtomicU32 = AtomicU32::new(0);

/// What all stories share.
pub struct Stage {
    executor: Memo,
    dir: TempDir,
}

impl Stage {
    fn new() -> Self {
        let dir = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        pool::build(&dir.path().join("pool.git"));
        Self { executor: jobs::real_executor(dir.path()), dir }
    }
}

fn seeds() -> Range<u64> {
    let Ok(seeds) = env::var("SEEDS") else { return 0..USUAL_SEEDS };
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or a range such as 0..200");
    match seeds.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&seeds)..number(&seeds) + 1,
    }
}

#[test]
fn no_check_is_wrongly_green_or_stuck() {
    // The gate survives a panic in one of its tasks, which would hide it.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        PANICS.fetch_add(1, Ordering::Relaxed);
        report(panic);
    }));
    let (stage, seeds) = (Arc::new(Stage::new()), seeds());
    let threads =
        env::var("THREADS").map_or(thread::available_parallelism().unwrap(), |n| n.parse().unwrap());
    let (unplayed, tally) = (Mutex::new(seeds.clone()), Mutex::new(Tally::new()));
    let breaches = Mutex::new(BTreeMap::new());
    let keeps_going = env::var_os("KEEP_GOING").is_some();
    let next_seed =
        || unplayed.lock().unwrap().next().filter(|_| keeps_going || breaches.lock().unwrap().is_empty());
    let play = || {
        while let Some(seed) = next_seed() {
            let ending = story::play(seed, &stage);
            for (what, times) in ending.tally {
                *tally.lock().unwrap().entry(what).or_default() += times;
            }
            if seed % 500 == 499 {
                println!("seed {seed} is played");
            }
            if let Some(breach) = ending.breach {
                println!("seed {seed} fails: {breach}");
                breaches.lock().unwrap().insert(seed, (breach, ending.story));
            } else if seeds.end - seeds.start == 1 {
                println!("{}", ending.story);
            }
        }
    };
    thread::scope(|scope| (0..threads.get()).for_each(|_| drop(scope.spawn(play))));

    let tally = tally.into_inner().unwrap();
    tally.iter().for_each(|(what, times)| println!("{times:9} {what}"));
    if let Some((seed, (breach, story))) = breaches.into_inner().unwrap().pop_first() {
        panic!("{story}\n\nseed {seed}: {breach}\nTo play it again: scripts/simulate {seed}");
    }
    assert_eq!(PANICS.load(Ordering::Relaxed), 0, "a task of the gate panicked");
    if seeds.end - seeds.start >= USUAL_SEEDS {
        MET.iter().for_each(|what| assert!(tally.contains_key(what), "no story has any {what}"));
    }
}
