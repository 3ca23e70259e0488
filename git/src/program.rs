//! Runs the `git` program.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use mergegate_core::plain_text;
use rustix::process::{Pid, Signal, kill_process_group};

/// The first to take settings from the environment, where other users cannot read a token.
const OLDEST_VERSION: [u32; 2] = [2, 31];
/// For a command that may read all of a repository.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(20 * 60);
pub(crate) const QUICK_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_BYTES_KEPT: u64 = 16 << 10;
/// Git sets these for a hook, and they would point at another repository or index.
const REPOSITORY_VARIABLES: [&str; 4] =
    ["GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"];

#[derive(Debug, thiserror::Error)]
#[error("fetching needs git 2.31 or later, and {0}. {remedy}", remedy = Self::REMEDY)]
pub struct GitUnavailable(String);

impl GitUnavailable {
    pub const REMEDY: &str = "Install it (`apt-get install git`)";
}

pub(crate) struct Git {
    command: Command,
    settings: usize,
}

/// How it ended, and the start of its messages.
pub(crate) struct Said {
    pub(crate) succeeded: bool,
    pub(crate) text: String,
}

impl Git {
    fn found() -> io::Result<Self> {
        let program = find_program("git").ok_or_else(|| io::Error::other("`git` is not on PATH"))?;
        Ok(Self { command: Command::new(program), settings: 0 })
    }

    /// In no repository.
    pub(crate) fn new() -> io::Result<Self> {
        let mut git = Self::found()?;
        git.command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).current_dir("/");
        git.command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
        Ok(git)
    }

    /// With none of this machine's git settings.
    pub(crate) fn on(git_dir: &Path) -> io::Result<Self> {
        Ok(Self::new()?.env("GIT_DIR", std::path::absolute(git_dir)?).env("GIT_NO_REPLACE_OBJECTS", "1"))
    }

    /// With the user's own settings, as at their prompt.
    pub(crate) fn in_working_copy(git_dir: &Path, root: &Path) -> io::Result<Self> {
        let mut git = Self::found()?;
        for name in REPOSITORY_VARIABLES {
            git.command.env_remove(name);
        }
        git.command.current_dir(root).env("GIT_DIR", git_dir).env("GIT_WORK_TREE", root);
        git.settings = env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
        Ok(git)
    }

    /// It streams a large blob, and maps only a little of a pack at a time.
    pub(crate) fn in_little_memory(self) -> Self {
        let git = self.set("core.bigFileThreshold", "8m");
        git.set("core.packedGitWindowSize", "8m").set("core.packedGitLimit", "32m")
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(crate) fn set(self, key: &str, value: impl AsRef<OsStr>) -> Self {
        let (index, settings) = (self.settings, self.settings + 1);
        let git = Self { settings, ..self }.env("GIT_CONFIG_COUNT", settings.to_string());
        git.env(&format!("GIT_CONFIG_KEY_{index}"), key).env(&format!("GIT_CONFIG_VALUE_{index}"), value)
    }

    /// For a command that prints little but its messages.
    pub(crate) fn run(mut self, arguments: &[&str], timeout: Duration) -> io::Result<Said> {
        let mut output = Vec::new();
        let said = pipe(self.command.args(arguments), b"", &mut output, timeout)?;
        Ok(Said { text: plain_text(&output) + &said.text, ..said })
    }

    /// What it prints for `input`. `None` if it fails.
    pub(crate) fn answer(mut self, arguments: &[&str], input: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let mut output = Vec::new();
        let said = pipe(self.command.args(arguments), input, &mut output, QUICK_TIMEOUT)?;
        Ok(said.succeeded.then_some(output))
    }

    /// A failure is an error, with git's message.
    pub(crate) fn pipe(
        mut self,
        arguments: &[&str],
        input: &[u8],
        output: &mut dyn Write,
        timeout: Duration,
    ) -> io::Result<()> {
        let said = pipe(self.command.args(arguments), input, output, timeout)?;
        said.succeeded.then_some(()).ok_or_else(|| io::Error::other(said.text.trim().to_owned()))
    }
}

/// A relative folder on `PATH` is passed over, since it could lead into a repository's own files.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/bin".into(), "/bin".into()]);
    folders.map(|folder| folder.join(name)).find(|program| program.is_absolute() && program.is_file())
}

/// Gives a program its input, and copies what it prints to `output`. After `timeout` it is killed.
pub(crate) fn pipe(
    command: &mut Command,
    input: &[u8],
    output: &mut dyn Write,
    timeout: Duration,
) -> io::Result<Said> {
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let group = Pid::from_child(&child);
    // It fails only where the program is gone already.
    let kill = move || kill_process_group(group, Signal::KILL).unwrap_or(());
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let messages = thread::scope(|threads| {
        let talk = || {
            let ((mut stdin, mut stdout), mut stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
            let (running, ended) = mpsc::channel::<()>();
            let watchdog = thread::Builder::new().spawn_scoped(threads, move || {
                (ended.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout)).then(kill)
            })?;
            thread::Builder::new().spawn_scoped(threads, move || stdin.write_all(input))?;
            let messages = thread::Builder::new().spawn_scoped(threads, move || {
                let mut start = Vec::new();
                stderr.by_ref().take(MOST_BYTES_KEPT).read_to_end(&mut start)?;
                io::copy(&mut stderr, &mut io::sink()).map(|_| start)
            })?;
            io::copy(&mut stdout, output)?;
            let messages = messages.join().unwrap_or_else(|_| Ok(Vec::new()));
            drop(running);
            if watchdog.join().is_ok_and(|killed| killed.is_none()) {
                return messages;
            }
            let name = Path::new(command.get_program()).file_name().unwrap_or_default().display();
            let why = format!("{name} took over {}", humantime::format_duration(timeout));
            Err(io::Error::new(io::ErrorKind::TimedOut, why))
        };
        talk().inspect_err(|_| kill())
    });
    Ok(Said { succeeded: child.wait()?.success(), text: plain_text(&messages?) })
}

/// The version of git, if it is one that can fetch for the gate.
pub fn usable_git() -> Result<String, GitUnavailable> {
    let said = Git::new().and_then(|git| git.run(&["version"], QUICK_TIMEOUT));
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
        let git = Git::new().unwrap().set("alias.hang", "!sleep 600");
        let error = git.run(&["hang"], Duration::from_millis(50)).err().unwrap();
        assert_eq!(error.to_string(), "git took over 50ms");
    }
}
