//! Workers, with the real binary on both sides of a real `nats-server`.

mod environments;
mod faults;
mod forgery;
mod reuse;
mod running;
mod settings;

use std::path::{Path, PathBuf};

use mergegate_tests::emulator::{CheckRun, NewPull};
use mergegate_tests::harness::{Project, Scene, wait_for};
use mergegate_tests::nats::{Nats, Process, WORKER_KEY};

/// Lets a test say when a job ends, and how: it waits for the file `go` in its tree, and exits as that says.
const WAITS: &str = "echo waiting; touch waiting; until [ -s go ]; do sleep 0.05; done; exit $(cat go)";
/// Ends at once, and fails if the change brings the file `broken`.
const QUICK: &str = "test ! -e broken";
/// For tests in which a worker has to be found dead.
const IMPATIENT: (&str, &str) = ("MERGEGATE_WORKER_TIMEOUT", "3s");
/// For tests that must not pass by a redelivery.
const PATIENT: (&str, &str) = ("MERGEGATE_WORKER_TIMEOUT", "1h");

fn oracle(id: &str, run: &str) -> String {
    format!("[[oracle]]\nid = '{id}'\nrun = '''{run}'''\n")
}

/// One oracle, which waits if the change brings the file `slow`.
fn slow_on_demand() -> String {
    oracle("unit", &format!("if [ -e slow ]; then {WAITS}; fi; {QUICK}"))
}

struct Farm {
    scene: Scene,
    nats: Nats,
}

impl Farm {
    fn new(policy: &str, gate_env: &[(&str, &str)]) -> Self {
        Self::on(Nats::start(), Project::new(policy, &[]), gate_env)
    }

    fn on(nats: Nats, project: Project, gate_env: &[(&str, &str)]) -> Self {
        let url = nats.url();
        let shared = [
            ("MERGEGATE_NATS_URL", url.as_str()),
            ("MERGEGATE_WORKER_KEY", WORKER_KEY),
            ("MERGEGATE_LOG", "info,mergegate_workers=debug"),
        ];
        Self { scene: Scene::of(project, &[&shared, gate_env].concat()), nats }
    }

    fn worker(&self) -> Process {
        let worker = self.nats.worker(&[]);
        worker.says("ready for jobs");
        worker
    }

    /// Opens a pull request that adds these empty files, and one of its own name. Returns its head.
    fn open(&self, branch: &str, files: &[&str]) -> String {
        let own = format!("{branch}.txt");
        let files: Vec<_> = files.iter().chain([&own.as_str()]).map(|name| (*name, "")).collect();
        self.scene.open(NewPull::new(branch), &files).1
    }

    /// Also asserts that the head has one check run, which was completed by one write.
    #[track_caller]
    fn concludes_once(&self, head: &str, conclusion: &str) -> CheckRun {
        let run = self.scene.concludes(head, 1, conclusion);
        let path = format!("/check-runs/{}", run.id);
        let completions = wait_for("the write", || {
            let requests = self.scene.github.requests().into_iter();
            let writes =
                requests.filter(|write| write.path.ends_with(&path) && write.body["status"] == "completed");
            Some(writes.count()).filter(|count| *count > 0)
        });
        assert_eq!((self.scene.checks(head).len(), completions), (1, 1));
        run
    }

    /// Waits until a job on `head` waits for a worker.
    #[track_caller]
    fn queues(&self, head: &str) {
        self.gate_says(&format!("commit=\"{head}\""));
    }

    #[track_caller]
    fn gate_says(&self, part: &str) {
        wait_for(&format!("{part:?} in the gate's log"), || {
            self.scene.gate.log().contains(part).then_some(())
        });
    }
}

fn jobs_taken(worker: &Process) -> usize {
    worker.log().matches("took a job").count()
}

/// The tree of a job that runs [`WAITS`], as its own processes see it.
struct WaitingJob(PathBuf);

impl WaitingJob {
    #[track_caller]
    fn on(worker: &Process) -> Self {
        let job_of = |pid: u32| Self(PathBuf::from(format!("/proc/{pid}/cwd")));
        wait_for("a job to wait on the worker", || descendants(worker.pid()).map(job_of).find(Self::is_alive))
    }

    fn is_alive(&self) -> bool {
        self.0.join("waiting").exists()
    }

    #[track_caller]
    fn stops(&self) {
        wait_for("the job to stop", || (!self.is_alive()).then_some(()));
    }

    fn exit(&self, code: u8) {
        std::fs::write(self.0.join("go"), code.to_string()).unwrap();
        self.stops();
    }
}

/// Parents come before their children.
fn descendants(pid: u32) -> impl Iterator<Item = u32> {
    let with_parent = |process: std::fs::DirEntry| -> Option<(u32, u32)> {
        let stat = std::fs::read_to_string(process.path().join("stat")).ok()?;
        Some((
            stat.split(' ').next()?.parse().ok()?,
            stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?,
        ))
    };
    let all: Vec<_> = std::fs::read_dir("/proc").unwrap().flatten().filter_map(with_parent).collect();
    let children = move |parents: &Vec<u32>| {
        let children = all.iter().filter(|(_, parent)| parents.contains(parent)).map(|(child, _)| *child);
        Some(Vec::from_iter(children)).filter(|children| !children.is_empty())
    };
    std::iter::successors(Some(vec![pid]), children).skip(1).flatten()
}

/// The files below `dir` that have `text` in them.
fn files_with(text: &str, dir: &Path) -> String {
    let mut grep = std::process::Command::new("grep");
    mergegate_tests::harness::Outcome::of(grep.args(["-rlF", "--", text]).arg(dir)).stdout
}
