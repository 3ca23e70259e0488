//! What a workflow's statement is for.

use mergegate_core::file_name;

use crate::init::command::{Call, statements};
use crate::init::ecosystem::{self, Purpose};
use crate::init::project::{Folder, Project};
use crate::init::tool::Language;
use crate::init::workflow::Step;

const ONLY_SHOWS: &[&str] = &[
    ":",
    "[",
    "cat",
    "df",
    "echo",
    "env",
    "exit",
    "free",
    "head",
    "ls",
    "nproc",
    "pg_isready",
    "printenv",
    "printf",
    "pwd",
    "set",
    "sleep",
    "tail",
    "tee",
    "test",
    "true",
    "uname",
    "which",
];
const NEEDS_ROOT: &[&str] = &["sudo", "apt", "apt-get", "brew", "snap", "systemctl"];
const NEEDS_DOCKER: &[&str] = &["docker", "docker-compose", "podman"];
const NEEDS_NETWORK: &[&str] =
    &["codecov", "conda", "coveralls", "curl", "gh", "pre-commit", "twine", "wget"];
const CHECKERS: &[&str] = &[
    "biome",
    "black",
    "clippy",
    "codespell",
    "eslint",
    "flake8",
    "fmt",
    "format",
    "gofmt",
    "golangci-lint",
    "isort",
    "lint",
    "mypy",
    "prettier",
    "pylint",
    "pyright",
    "ruff",
    "shellcheck",
    "staticcheck",
    "typecheck",
    "vet",
];

#[derive(Clone, Copy)]
pub struct Role {
    pub purpose: Purpose,
    /// Whose tools it needs, if any's.
    pub language: Option<&'static Language>,
}

impl Role {
    pub fn of(project: &Project, step: &Step) -> Self {
        let (folder, text) = (project.folder(&step.dir), &step.statement.text);
        let roles = step.statement.calls.iter().map(|call| Self::of_call(&folder, call));
        let mut role = roles.max_by_key(|role| role.purpose).unwrap_or(Self::plain(Purpose::Needless));
        let names = |variable: &str| {
            text.contains(&format!("${variable}")) || text.contains(&format!("${{{variable}"))
        };
        if text.contains("GITHUB_STEP_SUMMARY") && role.purpose == Purpose::Prepares {
            role.purpose = Purpose::Needless;
        } else if role.purpose != Purpose::Needless && (names("GITHUB_") || names("RUNNER_")) {
            role.purpose = Purpose::Impossible("uses a variable of GitHub's runner");
        } else if role.purpose == Purpose::Prepares && text.contains(" dist/*") {
            role.purpose = Purpose::Impossible("needs a package that was built before");
        } else if role.purpose == Purpose::Tests
            && !step.statement.first().is_some_and(|call| Self::of_call(&folder, call).is_test())
        {
            role.purpose = Purpose::TestsSomehow;
        }
        role
    }

    pub fn of_call(folder: &Folder<'_>, call: &Call) -> Self {
        let own = Self::of_program(folder, call);
        let is_unknown = matches!(own.purpose, Purpose::Prepares | Purpose::TestsSomehow);
        let is_script = |word: &&String| {
            word.ends_with(".sh")
                || folder
                    .text(word)
                    .lines()
                    .next()
                    .is_some_and(|line| line.starts_with("#!") && line.contains("sh"))
        };
        let Some(script) = call.words.iter().take(4).filter(|_| is_unknown).find(is_script) else {
            return own;
        };
        // A shell script of the repository is what its most telling command is.
        let statements = statements(&folder.text(script));
        let calls = statements.iter().flat_map(|statement| &statement.calls);
        let purposes = calls.map(|call| match Self::of_program(folder, call).purpose {
            Purpose::Prepares if call.has("install") => Purpose::Installs,
            purpose => purpose,
        });
        let purpose = match purposes.max().unwrap_or(own.purpose) {
            Purpose::Tests => Purpose::TestsSomehow,
            Purpose::Installs | Purpose::Impossible(_)
                if file_name(script).contains("test") && own.is_test() =>
            {
                own.purpose
            }
            Purpose::Installs => Purpose::Impossible("installs in a script, which `setup` does not call"),
            Purpose::Needless | Purpose::Prepares => own.purpose,
            purpose => purpose,
        };
        Self { purpose, ..own }
    }

    fn of_program(folder: &Folder<'_>, call: &Call) -> Self {
        let shows_version =
            call.words.len() == 2 && ["--version", "-V", "-version", "version"].contains(&call.word(1));
        let stops_containers = NEEDS_DOCKER.contains(&call.program())
            && call.position(&["down", "stop", "logs", "ps"]).is_some();
        if shows_version || stops_containers || ONLY_SHOWS.contains(&call.word(0)) {
            let writes = call.is_redirected && ["echo", "printf", "cat"].contains(&call.program());
            return Self::plain(if writes { Purpose::Prepares } else { Purpose::Needless });
        }
        if let Some(why) = obstacle(call) {
            return Self::plain(Purpose::Impossible(why));
        }
        let known = ecosystem::ALL.iter().find_map(|ecosystem| {
            Some(Self { purpose: (ecosystem.purpose)(folder, call)?, language: Some(ecosystem.language) })
        });
        known.unwrap_or_else(|| {
            let owner = ecosystem::ALL.iter().find(|ecosystem| ecosystem.programs.contains(&call.program()));
            Self { purpose: purpose_by_name(call), language: owner.map(|ecosystem| ecosystem.language) }
        })
    }

    fn plain(purpose: Purpose) -> Self {
        Self { purpose, language: None }
    }

    pub fn is_test(self) -> bool {
        matches!(self.purpose, Purpose::Tests | Purpose::TestsSomehow)
    }

    pub fn suits(self, language: &Language) -> bool {
        self.language.is_none_or(|own| own == language)
    }
}

fn obstacle(call: &Call) -> Option<&'static str> {
    let program = call.program();
    let fetches = program == "git" && ["clone", "fetch", "pull", "push", "submodule"].contains(&call.word(1));
    if NEEDS_DOCKER.contains(&program) {
        Some("needs Docker")
    } else if NEEDS_ROOT.contains(&program) {
        Some("needs root; `tools` can name what it installs")
    } else {
        (fetches || NEEDS_NETWORK.contains(&program) || (call.has("pre-commit") && call.has("run")))
            .then_some("needs the network")
    }
}

/// For a command that no ecosystem knows, such as `make test` or `./scripts/lint.sh`.
fn purpose_by_name(call: &Call) -> Purpose {
    let runs_task = ["make", "just", "task", "sh", "bash", "python", "python3", "node", "hatch"]
        .contains(&call.program());
    let named = call.words.iter().take(if runs_task { 3 } else { 1 }).map(|word| file_name(word));
    let parts: Vec<&str> = named.flat_map(|name| name.split(['-', '_', '.', ':'])).collect();
    let has = |names: &[&str]| parts.iter().any(|part| names.contains(part));
    if has(CHECKERS) || call.words.iter().take(4).any(|word| CHECKERS.contains(&word.as_str())) {
        Purpose::Checks
    } else if has(&["setup", "prepare", "init", "create", "install"]) {
        Purpose::Prepares
    } else if has(&["test", "tests", "runtests", "ctest", "check"]) {
        Purpose::TestsSomehow
    } else {
        Purpose::Prepares
    }
}
