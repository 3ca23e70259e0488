//! The bare repository behind each emulated one.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use super::state::DEFAULT_BRANCH;

/// `git`, cut off from the environment and from the user's and the system's configuration.
pub fn command() -> Command {
    let mut git = Command::new("git");
    git.env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .args(["-c", "user.name=GitHub", "-c", "user.email=noreply@github.invalid"])
        // Housekeeping could prune commits that no ref reaches, which GitHub keeps.
        .args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]);
    git
}

fn stdout_of(git: &mut Command) -> String {
    let output = git.output().expect("run git");
    assert!(output.status.success(), "{git:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

#[derive(Clone, Default)]
pub struct BareRepo {
    pub dir: PathBuf,
}

impl BareRepo {
    pub fn init(dir: PathBuf) -> Self {
        stdout_of(command().args(["init", "--bare", "--template=", "-b", DEFAULT_BRANCH]).arg(&dir));
        Self { dir }
    }

    fn git(&self, arguments: &[&str]) -> Command {
        let mut git = command();
        git.arg("--git-dir").arg(&self.dir).args(arguments);
        git
    }

    /// What a command that must succeed prints, trimmed.
    pub fn run(&self, arguments: &[&str]) -> String {
        stdout_of(&mut self.git(arguments))
    }

    fn attempt(&self, arguments: &[&str]) -> Output {
        self.git(arguments).output().expect("run git")
    }

    /// Copies a commit and its history in, with no ref to reach them, and returns its SHA.
    pub fn import(&self, from: &Path, rev: &str) -> String {
        let commit = format!("{rev}^{{commit}}");
        let sha = stdout_of(command().arg("-C").arg(from).args(["rev-parse", "--verify", &commit]));
        stdout_of(self.git(&["fetch", "--no-tags", "--no-write-fetch-head", "--"]).arg(from).arg(&sha));
        sha
    }

    pub fn set_ref(&self, name: &str, sha: &str) {
        self.run(&["update-ref", name, sha]);
    }

    pub fn delete_ref(&self, name: &str) {
        self.run(&["update-ref", "-d", name]);
    }

    /// Whether `sha` is the full name of a stored commit, reachable or not.
    pub fn has_commit(&self, sha: &str) -> bool {
        sha.len() == 40
            && sha.bytes().all(|digit| digit.is_ascii_hexdigit())
            && self.attempt(&["cat-file", "-t", sha]).stdout == b"commit\n"
    }

    pub fn file(&self, commit: &str, path: &str) -> Option<Vec<u8>> {
        let output = self.attempt(&["cat-file", "blob", &format!("{commit}:{path}")]);
        output.status.success().then_some(output.stdout)
    }

    pub fn is_ancestor(&self, ancestor: &str, descendant: &str) -> bool {
        self.attempt(&["merge-base", "--is-ancestor", ancestor, descendant]).status.success()
    }

    /// The tree that merging the two commits gives, or `None` if they conflict.
    pub fn merged_tree(&self, base: &str, head: &str) -> Option<String> {
        self.merge_tree(&[base, head])
    }

    /// Copies a commit onto another, with its author and message. `None` if they conflict.
    pub fn cherry_pick(&self, commit: &str, onto: &str) -> Option<String> {
        let tree = self.merge_tree(&[&format!("--merge-base={commit}^"), onto, commit])?;
        let original = self.run(&["show", "--no-patch", "--format=%an%x00%ae%x00%aI%x00%B", commit]);
        let fields: Vec<_> = original.splitn(4, '\0').collect();
        let author = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"].into_iter().zip(&fields);
        Some(stdout_of(self.git(&["commit-tree", &tree, "-p", onto, "-m", fields[3]]).envs(author)))
    }

    fn merge_tree(&self, arguments: &[&str]) -> Option<String> {
        let output = self.attempt(&[&["merge-tree", "--write-tree"], arguments].concat());
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    pub fn commit(&self, tree: &str, parents: &[&str], message: &str) -> String {
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        stdout_of(self.git(&["commit-tree", tree, "-m", message]).args(parents))
    }
}
