//! The commands that fill `.venv` with the project's own tool.

use std::collections::BTreeSet;

use mergegate_core::json::{entries, items};
use mergegate_core::shell::quote_if_needed;
use mergegate_core::words::owned;

use super::is_package;
use super::local::{LocalPackages, local_path};
use super::wanted::Wanted;
use crate::init::command::{Env, env, line, quote_path};
use crate::init::project::Folder;
use crate::init::recipe::Hints;
use crate::init::tool::Tool;

pub const ACTIVATE: &str = ". .venv/bin/activate";
const NEW_VENV: &str = "python3 -m venv .venv";
const PIP: &str = "pip install --quiet";

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    Uv,
    Poetry,
    Pdm,
    Pip,
}

impl Manager {
    const WITH_LOCK: [Self; 3] = [Self::Uv, Self::Poetry, Self::Pdm];

    fn name(self) -> &'static str {
        match self {
            Self::Uv => "uv",
            Self::Poetry => "poetry",
            Self::Pdm => "pdm",
            Self::Pip => "pip",
        }
    }

    fn lock_file(self) -> String {
        format!("{}.lock", self.name())
    }

    /// The one that the workflow calls, or else that the manifest declares, or else whose lock file there is.
    pub fn of(folder: &Folder<'_>, hints: &Hints) -> Self {
        let manifest = folder.data("pyproject.toml");
        let (tools, uv) = (&manifest["tool"], &manifest["tool"]["uv"]);
        let has_path = |source: &serde_json::Value| {
            items(source).chain([source]).any(|source| source["path"].is_string())
        };
        let is_called = |manager: &Self| {
            hints.calls().any(|call| {
                call.program() == manager.name() && ["install", "sync", "run"].contains(&call.word(1))
            })
        };
        // pip would not listen to these.
        let is_needed = |manager: &Self| match manager {
            Self::Uv => {
                uv["workspace"].is_object() || entries(&uv["sources"]).any(|(_, source)| has_path(source))
            }
            Self::Poetry => {
                tools["poetry"]["dependencies"].is_object() || tools["poetry"]["group"].is_object()
            }
            _ => false,
        };
        let is_locked = |manager: &Self| folder.has(&manager.lock_file());
        let is_declared = |manager: &Self| tools[manager.name()].is_object();
        let rank = |manager: &Self| {
            (
                is_called(manager),
                is_needed(manager),
                is_locked(manager) && is_declared(manager),
                is_locked(manager),
            )
        };
        let best = Self::WITH_LOCK.into_iter().rev().max_by_key(rank);
        let chosen =
            best.filter(|best| manifest.is_object() && rank(best) != Default::default()).unwrap_or(Self::Pip);
        for other in Self::WITH_LOCK.into_iter().filter(|other| *other != chosen && is_locked(other)) {
            folder.notes().leave_out(format!(
                "{}: the project is installed with {}",
                folder.locate(&other.lock_file()),
                chosen.name()
            ));
        }
        chosen
    }

    pub fn tool(self) -> Option<Tool> {
        (self != Self::Pip).then(|| Tool::named(self.name()))
    }

    pub fn env(self) -> Env {
        let uv = [
            ("UV_COMPILE_BYTECODE", "1"),
            ("UV_PYTHON", "python3"),
            ("UV_PYTHON_DOWNLOADS", "never"),
            ("UV_NO_SYNC", "1"),
        ];
        env(if self == Self::Uv { &uv } else { &[] })
    }

    pub fn inputs(self, folder: &Folder<'_>) -> Vec<String> {
        let files = [self.lock_file(), format!("{}.toml", self.name())];
        files.iter().filter(|_| self != Self::Pip).map(|file| folder.pattern(file)).collect()
    }

    /// `--locked`, unless the workflow lets uv do otherwise.
    fn uv_lock_flag(folder: &Folder<'_>, hints: &Hints) -> &'static str {
        let calls: Vec<_> =
            hints.calls().filter(|call| call.program() == "uv" && call.word(1) != "pip").collect();
        let given = |flag| calls.iter().any(|call| call.has(flag));
        match folder.has("uv.lock") {
            true if calls.is_empty() || given("--locked") => " --locked",
            true if given("--frozen") => " --frozen",
            _ => "",
        }
    }

    /// With `--frozen`, an old lock file could take a new member from a registry.
    pub fn protected(self, folder: &Folder<'_>, hints: &Hints) -> Vec<String> {
        let is_frozen = self == Self::Uv && Self::uv_lock_flag(folder, hints) == " --frozen";
        if is_frozen {
            owned(&["pyproject.toml#tool.uv.workspace", "pyproject.toml#tool.uv.sources"])
        } else {
            Vec::new()
        }
    }

    pub fn install(
        self,
        folder: &Folder<'_>,
        hints: &Hints,
        wanted: &Wanted,
        local: &LocalPackages,
    ) -> Vec<String> {
        let each = |option: &str, names: &BTreeSet<String>| -> Vec<String> {
            names.iter().map(|name| format!("{option} {}", quote_if_needed(name))).collect()
        };
        let flags = |group: &str, extra: &str| {
            [each(group, &wanted.groups), each(extra, &wanted.extras), Vec::from_iter(wanted.all.clone())]
                .concat()
        };
        let rest = requirements(folder, wanted, local);
        let mut lines = owned(&[NEW_VENV, ACTIVATE]);
        let (pip, last) = match self {
            Self::Uv => {
                let groups = if wanted.has_only_groups { " --no-default-groups" } else { "" };
                let sync = format!("uv sync{} --all-packages{groups}", Self::uv_lock_flag(folder, hints));
                lines = vec![line(&sync, &flags("--group", "--extra"))];
                ("uv pip install --quiet --python .venv", rest)
            }
            Self::Poetry => {
                lines.push(line("poetry install --no-interaction", &flags("--with", "--extras")));
                (PIP, rest)
            }
            Self::Pdm => {
                lines.push(line("pdm install --frozen-lockfile", &flags("--group", "--group")));
                (PIP, rest)
            }
            Self::Pip => {
                let extras = Vec::from_iter(wanted.extras.clone()).join(",");
                let own =
                    quote_if_needed(&if extras.is_empty() { ".".into() } else { format!(".[{extras}]") });
                let own = Vec::from_iter(
                    (is_package(folder) && !local.copied.contains(&folder.path)).then(|| format!("-e {own}")),
                );
                lines.extend((!wanted.groups.is_empty()).then(|| format!("{PIP} 'pip>=25.1'")));
                (PIP, [own, each("--group", &wanted.groups), rest].concat())
            }
        };
        // With hashes in a file, pip takes nothing beside it.
        let hashed = wanted.files.iter().filter(|file| has_hashes(folder, file));
        lines.extend(hashed.map(|file| format!("{pip} -r {}", quote_if_needed(file))));
        lines.extend((!last.is_empty()).then(|| line(pip, &last)));
        lines
    }
}

fn has_hashes(folder: &Folder<'_>, file: &str) -> bool {
    folder.text(file).contains("--hash=")
}

/// What no manifest installs, as pip's arguments. A package of the tree is linked, never copied or looked up.
fn requirements(folder: &Folder<'_>, wanted: &Wanted, local: &LocalPackages) -> Vec<String> {
    let by_name = local.by_name.iter().map(|path| {
        // pip refuses a package that one requirement wants editable, and another does not.
        let flag = if local.copied.contains(path) { "" } else { "-e " };
        format!("{flag}{}", quote_path(&folder.way_to(path)))
    });
    let files = wanted
        .files
        .iter()
        .filter(|file| !has_hashes(folder, file))
        .map(|file| format!("-r {}", quote_if_needed(file)));
    let constraints = wanted.constraints.iter().map(|file| format!("-c {}", quote_if_needed(file)));
    let packages = wanted.packages.iter().map(|package| {
        let flag = if local_path(folder, package).is_some() { "-e " } else { "" };
        format!("{flag}{}", quote_if_needed(package))
    });
    by_name.chain(files).chain(constraints).chain(packages).collect()
}
