//! Runs the `git` program on a mirror, with none of this machine's git settings.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::log::plain_text;
use crate::sandbox::find_on_path;

/// The first to take settings from the environment, where other users cannot read a token.
const OLDEST_VERSION: [u32; 2] = [2, 31];
const VERSION_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_BYTES_KEPT: u64 = 16 << 10;

#[derive(Debug, thiserror::Error)]
#[error("fetching needs git 2.31 or later, and {0}. Install it (`apt-get install git`)")]
pub struct GitUnavailable(String);

pub(super) struct Git {
    command: Command,
    settings: usize,
}

/// How it ended, and the start of all that it printed.
pub(super) struct Said {
    pub(super) succeeded: bool,
    pub(super) text: String,
}

impl Git {
    fn new() -> io::Result<Self> {
        let program = find_on_path("git").ok_or_else(|| io::Error::other("`git` is not on PATH"))?;
        let mut command = Command::new(program);
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).current_dir("/");
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
        Ok(Self { command, settings: 0 })
    }

    pub(super) fn on(git_dir: &Path) -> io::Result<Self> {
        let mut git = Self::new()?;
        git.env("GIT_DIR", std::path::absolute(git_dir)?);
        Ok(git)
    }

    pub(super) fn env(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.command.env(name, value);
    }

    pub(super) fn set(&mut self, key: &str, value: impl AsRef<OsStr>) {
        self.env(&format!("GIT_CONFIG_KEY_{}", self.settings), key);
        self.env(&format!("GIT_CONFIG_VALUE_{}", self.settings), value);
        self.settings += 1;
        self.env("GIT_CONFIG_COUNT", self.settings.to_string());
    }

    pub(super) fn run(mut self, arguments: &[&str], timeout: Duration) -> io::Result<Said> {
        let (mut output, writer) = io::pipe()?;
        self.command.args(arguments).process_group(0);
        let mut git = self.command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        // It holds the pipe's writing ends, which must close for an end of file to come.
        drop(self);
        let (sender, printed) = mpsc::channel();
        let reader = thread::Builder::new().spawn(move || {
            let mut start = Vec::new();
            let read = output.by_ref().take(MOST_BYTES_KEPT).read_to_end(&mut start);
            sender.send(read.and_then(|_| io::copy(&mut output, &mut io::sink())).map(|_| start))
        });
        let too_long = || io::Error::other(format!("git took over {}", humantime::format_duration(timeout)));
        let printed = reader.and_then(|_| printed.recv_timeout(timeout).map_err(|_| too_long())?);
        if printed.is_err() {
            // It fails only where git is gone already.
            let _ = kill_process_group(Pid::from_child(&git), Signal::KILL);
        }
        Ok(Said { succeeded: git.wait()?.success(), text: plain_text(&printed?) })
    }
}

/// The version of git, if it is one that can fetch for the gate.
pub fn usable_git() -> Result<String, GitUnavailable> {
    let said = Git::new().and_then(|git| git.run(&["version"], VERSION_TIMEOUT));
    let text = said.map_err(|error| GitUnavailable(error.to_string()))?.text;
    let version = text.lines().next().unwrap_or_default().to_owned();
    if is_recent(&version) { Ok(version) } else { Err(GitUnavailable(format!("this one says `{version}`"))) }
}

fn is_recent(version: &str) -> bool {
    let numbers =
        version.trim_start_matches("git version ").split('.').map_while(|part| part.parse::<u32>().ok());
    numbers.ge(OLDEST_VERSION)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        for (version, recent) in [("2.31.0", true), ("2.100.1.rc0", true), ("3.0.0", true), ("2.9.5", false)]
        {
            assert_eq!(is_recent(&format!("git version {version}")), recent, "{version}");
        }
        assert!(!is_recent("command not found"));
    }

    #[test]
    fn one_that_hangs_is_stopped() {
        let mut git = Git::new().unwrap();
        git.set("alias.hang", "!sleep 600");
        let error = git.run(&["hang"], Duration::from_millis(50)).err().unwrap();
        assert_eq!(error.to_string(), "git took over 50ms");
    }
}
