//! `mergegate serve`, pointed at an emulator.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use tempfile::TempDir;

use super::{assert_lacks, http_client, mergegate, wait_for};
use crate::emulator::GitHub;

pub const ADMIN_TOKEN: &str = "the-admin-token-of-this-gate";

pub struct Gate {
    command: Command,
    process: Option<Child>,
    url: String,
    dir: TempDir,
}

impl Gate {
    /// The sweep is slow unless `env` says otherwise, so that it cannot stand in for a webhook.
    pub fn start(github: &GitHub, env: &[(&str, &str)]) -> Self {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("key.pem"), github.private_key_pem()).unwrap();
        let mut command = mergegate();
        command.arg("serve").envs([
            ("MERGEGATE_APP_ID", github.app_id().to_string().as_str()),
            ("MERGEGATE_WEBHOOK_SECRET", &github.webhook_secret()),
            ("MERGEGATE_GITHUB_API_URL", &github.api_url()),
            ("MERGEGATE_LISTEN", "127.0.0.1:0"),
            ("MERGEGATE_SWEEP_INTERVAL", "1h"),
            ("MERGEGATE_ADMIN_TOKEN", ADMIN_TOKEN),
            ("MERGEGATE_JOBS", "4"),
            ("no_proxy", "127.0.0.1"),
        ]);
        command.env("MERGEGATE_PRIVATE_KEY_FILE", dir.path().join("key.pem"));
        command.env("MERGEGATE_DATA_DIR", dir.path().join("data")).envs(env.iter().copied());
        let mut gate = Self { command, process: None, url: String::new(), dir };
        gate.restart(github);
        gate
    }

    /// Starts it again on the same data folder.
    pub fn restart(&mut self, github: &GitHub) {
        self.kill();
        let log = self.dir.path().join("log");
        let process = self.process.insert(self.command.stderr(File::create(&log).unwrap()).spawn().unwrap());
        self.url = wait_for("the gate to listen", || {
            let log = fs::read_to_string(&log).unwrap();
            assert!(process.try_wait().unwrap().is_none(), "the gate ended: {log}");
            Some(log.split_once("listening on ")?.1.split_once(['\n', '"'])?.0.to_owned())
        });
        github.set_webhook_url(&format!("{}/webhook", self.url));
    }

    /// Starts it again, and returns what it says as it refuses to.
    #[track_caller]
    pub fn refuses_to_start(&mut self) -> String {
        self.kill();
        let log = self.dir.path().join("log");
        let process = self.process.insert(self.command.stderr(File::create(&log).unwrap()).spawn().unwrap());
        let status = wait_for("the gate to end", || {
            assert_lacks(&fs::read_to_string(&log).unwrap(), "listening on");
            process.try_wait().unwrap()
        });
        self.process = None;
        assert_eq!(status.code(), Some(4));
        self.log()
    }

    /// For the next restart.
    pub fn set_env(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.command.env(name, value);
    }

    /// From the next restart on, `program` starts the gate: it gets `arguments`, and then the gate's own.
    pub fn wrap(&mut self, program: &str, arguments: &[&str]) {
        let mut wrapper = Command::new(program);
        wrapper.args(arguments).arg(self.command.get_program()).args(self.command.get_args());
        for (name, value) in self.command.get_envs() {
            match value {
                Some(value) => wrapper.env(name, value),
                None => wrapper.env_remove(name),
            };
        }
        self.command = wrapper;
    }

    /// Asks it to stop, as a service manager does.
    pub fn terminate(&mut self) -> ExitStatus {
        assert!(Command::new("sh").args(["-c", &format!("kill {}", self.pid())]).status().unwrap().success());
        self.process.take().unwrap().wait().unwrap()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    pub fn key_file(&self) -> PathBuf {
        self.dir.path().join("key.pem")
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        http_client().request(method, format!("{}{path}", self.url))
    }

    /// The published runs of a head, newest first.
    pub fn runs(&self, head: &str) -> Vec<serde_json::Value> {
        let reply =
            self.request(Method::GET, &format!("/api/runs?head={head}")).bearer_auth(ADMIN_TOKEN).send();
        reply.unwrap().json::<serde_json::Value>().unwrap()["runs"].as_array().unwrap().clone()
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("The gate's log:\n{}", self.log());
        }
    }
}
