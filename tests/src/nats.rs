//! A real `nats-server` on a free loopback port, and `mergegate worker` processes that use it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::harness::{Outcome, mergegate, wait_for};

pub const WORKER_KEY: &str = "the-key-that-this-gate-shares-with-its-workers";
pub const NATS_PASSWORD: &str = "the-password-of-this-nats-server";

/// A process with a folder and a log of its own. It is killed when dropped.
pub struct Process {
    child: Child,
    dir: TempDir,
}

impl Process {
    fn start(command: &mut Command, dir: TempDir) -> Self {
        Self { child: spawn(command, dir.path()), dir }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir().join("log")).unwrap()
    }

    /// Waits until the log has `part`, and returns the log.
    #[track_caller]
    pub fn says(&self, part: &str) -> String {
        wait_for(&format!("{part:?} in the log"), || Some(self.log()).filter(|log| log.contains(part)))
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub fn signal(&self, name: &str) {
        signal(self.pid(), name);
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_for("the process to end", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("The log of process {}:\n{}", self.pid(), self.log());
        }
    }
}

fn spawn(command: &mut Command, dir: &Path) -> Child {
    let spawned = command.stdin(Stdio::null()).stderr(File::create(dir.join("log")).unwrap()).spawn();
    spawned.unwrap_or_else(|error| panic!("{:?}: {error}; run scripts/test", command.get_program()))
}

pub fn signal(pid: u32, name: &str) {
    Outcome::of(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")])).exits(0);
}

pub struct Nats {
    pub process: Process,
    port: u16,
}

impl Nats {
    /// With JetStream, and with a password.
    pub fn start() -> Self {
        let dir = TempDir::new().unwrap();
        let process = Process::start(&mut server(dir.path(), "-1"), dir);
        let log = process.says("Server is ready");
        let port = log.split_once("client connections on 127.0.0.1:").unwrap().1.lines().next().unwrap();
        Self { port: port.parse().unwrap(), process }
    }

    /// Kills it if need be, and starts it again on the same port and the same store.
    pub fn restart(&mut self) {
        self.process.kill();
        let dir = self.process.dir().to_owned();
        self.process.child = spawn(&mut server(&dir, &self.port.to_string()), &dir);
        self.process.says("Server is ready");
    }

    /// Where JetStream keeps its files.
    pub fn store(&self) -> PathBuf {
        self.process.dir().join("jetstream")
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("nats://mergegate:{NATS_PASSWORD}@{}", self.address())
    }

    /// Starts a worker with one slot, unless `env` says otherwise. Once a gate runs, it says "ready for jobs".
    pub fn worker(&self, env: &[(&str, &str)]) -> Process {
        let dir = TempDir::new().unwrap();
        let mut command = mergegate();
        command.arg("worker").env("MERGEGATE_DATA_DIR", dir.path().join("data")).envs([
            ("MERGEGATE_NATS_URL", self.url().as_str()),
            ("MERGEGATE_WORKER_KEY", WORKER_KEY),
            ("MERGEGATE_JOBS", "1"),
            ("no_proxy", "127.0.0.1"),
        ]);
        Process::start(command.envs(env.iter().copied()), dir)
    }
}

fn server(dir: &Path, port: &str) -> Command {
    // Debian's folder is not on an ordinary user's PATH.
    let program = Some("/usr/sbin/nats-server").filter(|debian| Path::new(debian).exists());
    let mut command = Command::new(program.unwrap_or("nats-server"));
    command.args(["--addr", "127.0.0.1", "--port", port, "--user", "mergegate", "--pass", NATS_PASSWORD]);
    command.args(["--jetstream", "--store_dir"]).arg(dir);
    command
}
