//! The real binary judges 500 pull requests in 20 repositories, and is killed at random.
//!
//! Exits with 0 only if every verdict is right, none is stuck, and the gate stays within its bounds.

mod usage;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use mergegate_tests::emulator::{CheckRun, GitHub, NewPull, Repo};
use mergegate_tests::harness::{Gate, Project};

use crate::usage::Usage;

const REPOSITORIES: usize = 20;
const PULLS: usize = 500;
const JOBS: u64 = 4;
const BOUNDS: Usage = Usage { memory_mib: 256, processes: 1 + 8 * JOBS, open_files: 512, disk_mib: 256 };
/// With no new verdict for this long, what is left is stuck.
const PATIENCE: Duration = Duration::from_secs(180);

const POLICY: &str =
    "protected = ['guarded']\n[[oracle]]\nid = 'unit'\nrun = 'sleep 0.3; ! grep -q broken state'";
const FILES: [(&str, &str); 2] = [
    ("state", "fine"),
    (".mergegate/tasks/feature.toml", "title = 'Add the feature'\nverification_cmd = 'test -f feature'\n"),
];

/// A commit's message, a file that it writes, what that starts with, and the right conclusion.
const KINDS: [(&str, &str, &str, &str); 6] = [
    ("Improve", "state", "better", "success"),
    ("Add a file", "new", "", "success"),
    ("Add the feature\n\nTask: feature", "feature", "", "success"),
    ("Break it", "state", "broken", "failure"),
    ("Only claim it\n\nTask: feature", "state", "better", "failure"),
    ("Edit what is guarded", "guarded", "", "action_required"),
];

struct Head {
    repo: Repo,
    commit: String,
    right: &'static str,
    is_superseded: bool,
}

impl Head {
    fn runs(&self) -> Vec<CheckRun> {
        self.repo.check_runs(&self.commit)
    }

    fn is_settled(&self) -> bool {
        let runs = self.runs();
        runs.iter().all(|run| run.status == "completed")
            && (self.is_superseded
                || runs.last().is_some_and(|run| run.conclusion.as_deref() == Some(self.right)))
    }

    fn was_ever_wrong(&self) -> bool {
        let may_show = |state: &str| {
            ["queued", "in_progress", self.right].contains(&state)
                || (self.is_superseded && state == "cancelled")
        };
        !self.runs().iter().flat_map(|run| &run.history).all(|state| may_show(state))
    }
}

/// Opens the pull requests, and force-pushes about one in five.
fn contribute(repos: &[(Repo, Project)], dice: &mut Rng) -> Vec<Head> {
    let mut heads: Vec<Head> = Vec::new();
    for pull in 0..PULLS {
        let ((repo, project), branch) = (&repos[pull % REPOSITORIES], format!("change-{pull}"));
        for push in 0..if dice.u8(..5) == 0 { 2 } else { 1 } {
            let (message, file, content, right) = dice.choice(KINDS).unwrap();
            project.branch(&branch);
            project.commit(message, &[(file, &format!("{content} {pull} {push}"))]);
            let commit = repo.push(&project.root(), "HEAD", &branch);
            match heads.last_mut() {
                Some(earlier) if push > 0 => earlier.is_superseded = true,
                _ => drop(repo.open_pull(NewPull::new(&branch))),
            }
            heads.push(Head { repo: repo.clone(), commit, right, is_superseded: false });
            sleep(Duration::from_millis(dice.u64(..400)));
        }
    }
    heads
}

/// Returns how many heads are stuck.
fn wait_until_settled(heads: &[Head]) -> usize {
    let (mut fewest, mut since) = (usize::MAX, Instant::now());
    loop {
        let unsettled = heads.iter().filter(|head| !head.is_settled()).count();
        if unsettled < fewest {
            (fewest, since) = (unsettled, Instant::now());
        }
        if unsettled == 0 || since.elapsed() > PATIENCE {
            return unsettled;
        }
        sleep(Duration::from_secs(1));
    }
}

fn main() {
    // It creates more checks than github.com allows.
    let github = GitHub::start_enterprise();
    let create = |index| {
        let (repo, project) =
            (github.create_repo(&format!("acme/widget-{index}")), Project::new(POLICY, &FILES));
        repo.push(&project.root(), "main", "main");
        (repo, project)
    };
    let repos: Vec<_> = (0..REPOSITORIES).map(create).collect();
    let gate =
        Gate::start(&github, &[("MERGEGATE_SWEEP_INTERVAL", "30s"), ("MERGEGATE_JOBS", &JOBS.to_string())]);
    let (data_dir, gate) = (gate.data_dir(), Mutex::new(gate));
    let (is_contributing, is_over) = (AtomicBool::new(true), AtomicBool::new(false));
    let started = Instant::now();

    let kill_at_random = || {
        let mut kills = 0;
        while is_contributing.load(Ordering::Relaxed) {
            sleep(Duration::from_millis(fastrand::u64(..15_000)));
            gate.lock().unwrap().restart(&github);
            kills += 1;
        }
        kills
    };
    let measure = || {
        let mut peak = Usage::default();
        while !is_over.load(Ordering::Relaxed) {
            let pid = gate.lock().unwrap().pid();
            peak = peak.max(Usage::of(pid, &data_dir));
            sleep(Duration::from_millis(500));
        }
        peak
    };
    let (heads, kills, calm, stuck, peak) = thread::scope(|scope| {
        let (killer, meter) = (scope.spawn(kill_at_random), scope.spawn(measure));
        let heads = scope.spawn(|| contribute(&repos, &mut Rng::new())).join();
        is_contributing.store(false, Ordering::Relaxed);
        let (kills, calm) = (killer.join(), Instant::now());
        let stuck = heads.as_deref().map_or(0, wait_until_settled);
        is_over.store(true, Ordering::Relaxed);
        (heads.unwrap(), kills.unwrap(), calm.elapsed(), stuck, meter.join().unwrap())
    });
    let last = Usage::of(gate.lock().unwrap().pid(), &data_dir);

    let wrong: Vec<&Head> = heads.iter().filter(|head| head.was_ever_wrong()).collect();
    let runs: usize = heads.iter().map(|head| head.runs().len()).sum();
    println!("{PULLS} pull requests, {} heads, {runs} check runs, {kills} kills", heads.len());
    println!("{:.0?} in all, of which {calm:.0?} after the last kill", started.elapsed());
    println!("wrong: {}, stuck: {stuck}", wrong.len());
    println!("peak:       {peak:?}\nat the end: {last:?}\nbounds:     {BOUNDS:?}");
    for head in wrong.iter().copied().chain(heads.iter().filter(|head| !head.is_settled())).take(5) {
        println!("should be {}: {:#?}", head.right, head.runs());
    }
    assert!(wrong.is_empty() && stuck == 0, "a verdict is wrong or stuck");
    assert_eq!(peak.max(BOUNDS), BOUNDS, "the gate passed a bound");
    assert_eq!(last.processes, 1, "a process outlived its run");
    assert_eq!(github.violations(), Vec::<String>::new());
}
