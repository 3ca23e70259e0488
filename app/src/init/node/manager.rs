//! npm, pnpm, Yarn and Bun.

use mergegate_core::shell::quote_if_needed;
use mergegate_core::words::owned;

use super::package::Package;
use crate::init::command::{Call, Env, env, line};
use crate::init::recipe::Hints;

/// The options before a script's name whose value is a folder, a package or something else.
pub const FOLDER_OPTIONS: &[&str] = &["--prefix", "--dir", "-C", "--cwd"];
pub const FILTER_OPTIONS: &[&str] = &["--filter", "-F", "--workspace"];
const OTHER_OPTIONS: &[&str] =
    &["--loglevel", "--workspace-concurrency", "--registry", "--reporter", "--omit"];

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    Npm,
    Pnpm,
    /// Version 1.
    Yarn,
    /// Yarn from version 2.
    Berry,
    Bun,
}

impl Manager {
    const ALL: [Self; 4] = [Self::Npm, Self::Pnpm, Self::Yarn, Self::Bun];

    pub fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn | Self::Berry => "yarn",
            Self::Bun => "bun",
        }
    }

    fn lock_files(self) -> &'static [&'static str] {
        match self {
            Self::Npm => &["package-lock.json", "npm-shrinkwrap.json"],
            Self::Pnpm => &["pnpm-lock.yaml"],
            Self::Yarn | Self::Berry => &["yarn.lock"],
            Self::Bun => &["bun.lock", "bun.lockb"],
        }
    }

    fn lock_file(self, package: &Package<'_>) -> Option<&'static str> {
        self.lock_files().iter().copied().find(|file| package.folder.has(file))
    }

    pub fn called_by(call: &Call) -> Option<Self> {
        Self::ALL.into_iter().find(|manager| manager.name() == call.program())
    }

    /// The one that `package.json` declares, or else that the workflow installs with, or else by the lock file.
    pub fn of(package: &Package<'_>, hints: &Hints) -> Self {
        let (folder, manifest) = (&package.folder, &package.manifest);
        let declared =
            manifest["packageManager"].as_str().or(manifest["devEngines"]["packageManager"]["name"].as_str());
        let (name, version) =
            declared.map_or(("", ""), |declared| declared.split_once('@').unwrap_or((declared, "")));
        let locked: Vec<Self> =
            Self::ALL.into_iter().filter(|manager| manager.lock_file(package).is_some()).collect();
        let said = (Self::ALL.into_iter().find(|manager| manager.name() == name))
            .or_else(|| hints.installs.iter().find_map(Self::called_by))
            .or_else(|| folder.has("pnpm-workspace.yaml").then_some(Self::Pnpm))
            .or_else(|| {
                Self::ALL[1..].iter().copied().find(|manager| {
                    locked.contains(manager) && manifest["engines"][manager.name()].is_string()
                })
            });
        let chosen = said.or(locked.first().copied()).unwrap_or(Self::Npm);
        for file in
            locked.iter().filter(|other| **other != chosen).filter_map(|other| other.lock_file(package))
        {
            let why =
                if said.is_some() { "the project uses" } else { "with no `packageManager`, `init` chose" };
            folder.notes().leave_out(format!("{}: {why} {}", folder.locate(file), chosen.name()));
        }
        let is_berry = if version.is_empty() {
            folder.text("yarn.lock").contains("__metadata:")
        } else {
            !version.starts_with("1.")
        };
        if chosen == Self::Yarn && is_berry { Self::Berry } else { chosen }
    }

    /// Installs it from npm's registry, which unlike conda-forge has each version, for any Node.
    pub fn bootstrap(self, package: &Package<'_>) -> Option<String> {
        let declared = package.manifest["packageManager"]
            .as_str()
            .is_some_and(|declared| declared.starts_with(&format!("{}@", self.name())));
        let name = if self == Self::Berry { "@yarnpkg/cli-dist" } else { self.name() };
        let lock = || {
            package.folder.text("pnpm-lock.yaml").lines().next().unwrap_or_default().replace(['\'', '"'], "")
        };
        let version = match self {
            Self::Npm => return None,
            _ if declared => r#""$(node -p 'require("./package.json").packageManager.split(/[@+]/)[1]')""#,
            Self::Pnpm if lock().starts_with("lockfileVersion: 5") => "7",
            Self::Pnpm if lock().starts_with("lockfileVersion: 6") => "8",
            Self::Pnpm => "10",
            Self::Berry => "4",
            Self::Yarn | Self::Bun => "1",
        };
        if !declared {
            let title = package.folder.title();
            package
                .folder
                .notes()
                .assume(format!("{} {version}, since {title} has no `packageManager`", self.name()));
        }
        Some(format!("npm install --global --prefix ~/.local {name}@{version}"))
    }

    /// pnpm would take the tree's new file times for a reason to install again.
    pub fn env(self) -> Env {
        env(if self == Self::Pnpm { &[("pnpm_config_verify_deps_before_run", "false")] } else { &[] })
    }

    pub fn install(self, package: &Package<'_>, hints: &Hints) -> String {
        let command = match (self, self.lock_file(package).is_some()) {
            (Self::Npm, true) => "ci",
            (Self::Berry, true) => "install --immutable",
            (Self::Berry, false) => "install --no-immutable",
            (_, true) => "install --frozen-lockfile",
            (_, false) => "install",
        };
        let call = hints.installs.iter().find(|call| call.program() == self.name());
        let flags = call.map(|call| {
            call.picked(&["--legacy-peer-deps", "--force", "--ignore-scripts", "--ignore-engines"], &[])
        });
        line(&format!("{} {command}", self.name()), &flags.unwrap_or_default())
    }

    /// `None` where it copies a package of the tree.
    pub fn inputs(self, package: &Package<'_>, members: &[Package<'_>]) -> Option<Vec<String>> {
        let folder = &package.folder;
        let manifests: String =
            members.iter().chain([package]).map(|package| package.folder.text("package.json")).collect();
        let settings = folder.text(".npmrc") + &folder.text("pnpm-workspace.yaml");
        let has_local = manifests.contains("\"file:");
        let copies = ["install-links", "inject-workspace-packages", "injectWorkspacePackages"]
            .iter()
            .any(|key| settings.contains(key));
        if copies || manifests.contains("\"injected\"") || (has_local && self != Self::Npm) {
            return None;
        }
        let is_alone = members.is_empty()
            && !has_local
            && !manifests.contains("\"link:")
            && package.manifest["workspaces"].is_null();
        let own: &[&str] = match self {
            Self::Npm => &[],
            Self::Pnpm => &["pnpm-workspace.yaml", ".pnpmfile.*"],
            Self::Yarn | Self::Berry => &[".yarnrc*", ".yarn/"],
            Self::Bun => &["bunfig.toml"],
        };
        let mut inputs = vec![if is_alone { folder.pattern("package.json") } else { "package.json".into() }];
        inputs.extend(
            [self.lock_files(), &[".npmrc"], own].concat().iter().map(|pattern| folder.anchored(pattern)),
        );
        inputs.extend(
            folder.files().any(|file| file.starts_with("patches/")).then(|| folder.anchored("patches/")),
        );
        inputs.extend(owned(if manifests.contains(".tgz\"") { &["*.tgz"] } else { &[] }));
        Some(inputs)
    }

    /// `arguments` are as written, and go to the script.
    pub fn run(self, script: &str, arguments: &[String]) -> String {
        // `pnpm test` takes the arguments for its own, and `bun test` is a runner.
        let command = if script == "test" && !matches!(self, Self::Pnpm | Self::Bun) {
            script.to_owned()
        } else {
            format!("run {}", quote_if_needed(script))
        };
        self.with_arguments(&format!("{} {command}", self.name()), arguments)
    }

    /// In each member that has the script, also one that is added later. `None` if it cannot.
    pub fn run_everywhere(self, script: &str, arguments: &[String]) -> Option<String> {
        let command = match self {
            Self::Npm => format!("npm run {} --workspaces --if-present", quote_if_needed(script)),
            Self::Pnpm => format!("pnpm --recursive run {}", quote_if_needed(script)),
            Self::Yarn | Self::Berry | Self::Bun => return None,
        };
        Some(self.with_arguments(&command, arguments))
    }

    pub fn with_arguments(self, command: &str, arguments: &[String]) -> String {
        line(
            &format!("{command}{}", if self == Self::Npm && !arguments.is_empty() { " --" } else { "" }),
            arguments,
        )
    }
}

/// Where the words of a manager's call are that are neither options nor their values, up to a `--`.
pub fn operands(call: &Call) -> Vec<usize> {
    let takes_value = |word: &str| {
        [FOLDER_OPTIONS, FILTER_OPTIONS, OTHER_OPTIONS].concat().contains(&word)
            || (word == "-w" && call.program() == "npm")
    };
    let own = (1..call.words.len()).take_while(|at| call.word(*at) != "--");
    own.filter(|at| !call.word(*at).starts_with('-') && !takes_value(call.word(at - 1))).collect()
}

/// For an install, the packages that it names.
pub fn installed_by(call: &Call) -> Option<Vec<&str>> {
    let manager = Manager::called_by(call)?;
    let words: Vec<&str> = operands(call).into_iter().map(|at| call.word(at)).collect();
    match words.split_first() {
        Some((command, named)) => {
            ["install", "i", "ci", "add", "clean-install"].contains(command).then(|| named.to_vec())
        }
        None => (manager == Manager::Yarn).then(Vec::new),
    }
}
