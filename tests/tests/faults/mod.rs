//! Webhooks that go astray, a GitHub that fails and a gate that is killed, with the real binary.

mod crashes;
mod deliveries;
mod outages;

use mergegate_tests::emulator::{CheckRun, LoggedRequest};
use mergegate_tests::harness::{Project, Scene, wait_for};

/// The oracle is a script of the change, so that each head can behave in its own way.
const POLICY: &str = "unchecked = ['docs']\n[[oracle]]\nid = 'unit'\nrun = 'sh unit.sh'";
const PASSES: (&str, &str) = ("unit.sh", "true");
/// No two runs print the same.
const FAILS: (&str, &str) = ("unit.sh", "cat /proc/sys/kernel/random/uuid; false");
const QUICK_SWEEP: (&str, &str) = ("MERGEGATE_SWEEP_INTERVAL", "500ms");

fn scene_with(settings: &[(&str, &str)]) -> Scene {
    Scene::of(Project::new(POLICY, &[]), settings)
}

/// What the failing oracle printed, which tells one run of it from another.
fn output(summary: &str) -> &str {
    summary.split_once("```text").unwrap().1
}

fn only_run(scene: &Scene, head: &str) -> CheckRun {
    let mut runs = scene.checks(head);
    assert_eq!(runs.len(), 1, "{runs:#?}");
    runs.remove(0)
}

/// The answered requests that would conclude a check, oldest first.
fn conclusions_sent(scene: &Scene) -> Vec<LoggedRequest> {
    let mut requests = scene.github.requests();
    requests.retain(|request| request.method == "PATCH" && request.body["conclusion"].is_string());
    requests
}

/// A script that runs until the test ends it, with a wait that no other test has.
struct Pause(String);

impl Pause {
    fn new() -> Self {
        Self(format!("9999.{}", uuid::Uuid::new_v4().as_u64_pair().1))
    }

    fn then(&self, script: &str) -> String {
        format!("sleep {} || true\n{script}", self.0)
    }

    fn process(&self) -> Option<String> {
        let is_own = |process: &std::fs::DirEntry| {
            std::fs::read(process.path().join("cmdline"))
                .is_ok_and(|command| command == format!("sleep\0{}\0", self.0).as_bytes())
        };
        std::fs::read_dir("/proc").unwrap().flatten().find(is_own)?.file_name().into_string().ok()
    }

    fn begins(&self) -> String {
        wait_for("the oracle to start", || self.process())
    }

    fn end(&self) {
        let pid = rustix::process::Pid::from_raw(self.begins().parse().unwrap()).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    }
}
