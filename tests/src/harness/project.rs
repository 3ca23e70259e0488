//! A real git repository, and `mergegate` run inside it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::mergegate;

pub struct Project {
    dir: PathBuf,
    /// None if other tests share the repository.
    _cleanup: Option<TempDir>,
    env: Vec<(String, OsString)>,
}

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// A repository with no commit, on `main`.
    pub fn empty() -> Self {
        Self::temporary().with_repository()
    }

    /// A new working tree of the repository in `dir`, which the first test to ask for it has `fill` make.
    /// All its working trees share their `setup` layers.
    pub fn shared(dir: &Path, fill: impl FnOnce(Self) -> Self) -> Self {
        fs::create_dir_all(dir).unwrap();
        let lock = File::create(dir.join("lock")).unwrap();
        lock.lock().unwrap();
        let mut shared = Self { dir: dir.to_owned(), _cleanup: None, env: Vec::new() };
        if !shared.root().exists() {
            shared = fill(shared.with_repository());
        }
        let mut own = Self::temporary();
        own.set_env("MERGEGATE_DATA_DIR", shared.data_dir());
        let branch = uuid::Uuid::new_v4().to_string();
        shared.git(&["worktree", "add", "-b", &branch, own.root().to_str().unwrap(), "main"]);
        own
    }

    fn temporary() -> Self {
        let dir = TempDir::new().unwrap();
        Self { dir: dir.path().to_owned(), _cleanup: Some(dir), env: Vec::new() }
    }

    fn with_repository(self) -> Self {
        fs::create_dir(self.root()).unwrap();
        self.git(&["init", "--initial-branch", "main"]);
        self
    }

    /// The policy and the files as the first commit of `main`, with the branch `change` checked out.
    pub fn new(policy: &str, files: &[(&str, &str)]) -> Self {
        let project = Self::empty();
        project.write(&[(".mergegate/policy.toml", &format!("version = 1\n{policy}\n"))]);
        project.commit("Start", files);
        project.branch("change");
        project
    }

    /// A copy of `folder` as the first commit of `main`.
    pub fn copy_of(folder: &Path) -> Self {
        let project = Self::empty();
        assert!(
            Command::new("cp")
                .arg("-R")
                .arg(folder.join("."))
                .arg(project.root())
                .status()
                .unwrap()
                .success()
        );
        project.commit("Import", &[]);
        project
    }

    /// Puts the current branch and its files back to `main`.
    pub fn reset(&self) {
        self.git(&["reset", "--hard", "main"]);
        self.git(&["clean", "-d", "--force"]);
    }

    pub fn root(&self) -> PathBuf {
        self.beside("repo")
    }

    pub fn data_dir(&self) -> PathBuf {
        self.beside("data")
    }

    /// A path outside the repository that goes away with it.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Sets a variable for every later run of `mergegate`.
    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.to_owned(), value.into()));
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        git.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        git.args(["-c", "user.name=contributor", "-c", "user.email=contributor@example.invalid"]);
        let outcome =
            Outcome::of(git.args(["-c", "maintenance.auto=false"]).args(arguments).current_dir(self.root()));
        outcome.exits(0).stdout.trim().to_owned()
    }

    /// A file that starts with `#!/` is made executable. A path may lead out of the repository.
    pub fn write(&self, files: &[(&str, &str)]) {
        for (name, content) in files {
            let path = self.root().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, content).unwrap();
            if content.starts_with("#!/") {
                fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
            }
        }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root().join(name)).unwrap()
    }

    #[track_caller]
    pub fn replace(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        super::assert_has(&text, old);
        self.write(&[(name, &text.replace(old, new))]);
    }

    /// Commits the files, and whatever else has changed. Returns the commit.
    pub fn commit(&self, message: &str, files: &[(&str, &str)]) -> String {
        self.write(files);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Starts the branch afresh from `main`.
    pub fn branch(&self, name: &str) {
        self.git(&["checkout", "-B", name, "main"]);
    }

    /// Commits to `main`, and returns to the branch that was checked out.
    pub fn land(&self, files: &[(&str, &str)]) -> String {
        let before = self.git(&["branch", "--show-current"]);
        self.git(&["checkout", "main"]);
        let commit = self.commit("Land", files);
        self.git(&["checkout", &before]);
        commit
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = mergegate();
        command
            .args(arguments)
            .current_dir(self.root())
            .env("MERGEGATE_DATA_DIR", self.data_dir())
            .envs(self.env.clone());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// `mergegate check --json`.
    pub fn check(&self, arguments: &[&str]) -> Outcome {
        self.run(&[&["check", "--json"], arguments].concat())
    }

    /// The stored log of a job of the latest `check`.
    pub fn log(&self, name: &str) -> String {
        fs::read_to_string(self.latest_run().join(name)).unwrap()
    }

    pub fn latest_run(&self) -> PathBuf {
        let runs = fs::read_dir(self.data_dir().join("local-runs")).unwrap().map(Result::unwrap);
        runs.max_by_key(|run| run.metadata().unwrap().modified().unwrap()).unwrap().path()
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout.replace("\\n", "\n"), self.stderr);
        self
    }

    /// Asserts the verdict, both in the JSON and in the exit code.
    #[track_caller]
    pub fn is(self, verdict: &str) -> Self {
        let code = ["pass", "fail", "", "hold", "error"].iter().position(|word| *word == verdict).unwrap();
        let outcome = self.exits(code as i32);
        assert_eq!(outcome.json()["verdict"], verdict);
        outcome
    }

    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        super::assert_has(&format!("{}{}", self.stdout, self.stderr), part);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn result(&self, rule: &str) -> Value {
        let found =
            self.json()["results"].as_array().unwrap().iter().find(|result| result["rule"] == rule).cloned();
        found.unwrap_or_else(|| panic!("no result has the rule {rule}: {}", self.stdout))
    }

    /// The outcome of the one claimed task.
    pub fn task_outcome(&self) -> Value {
        self.json()["tasks"][0]["outcome"].clone()
    }
}
