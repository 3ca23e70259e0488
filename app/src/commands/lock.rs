//! `mergegate lock`: solves the working copy's tools, and writes the very packages down.

use std::fs;
use std::path::{Path, PathBuf};

use mergegate_core::words::{count, some_of};
use mergegate_core::{PLATFORM, Solution, package_name};
use mergegate_policy::{LOCK_FILE, Lock, POLICY_FILE, Policy, Toolset};
use tokio_util::sync::CancellationToken;

use crate::exit::{self, Failure, OrFail};
use crate::local::{Local, LocalArgs, working_files};
use crate::terminal::{show, tell};

#[derive(clap::Args)]
pub struct Args {
    /// Solve all tools anew, also those that the lock file has
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    local: LocalArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let cancel = CancellationToken::new();
    let _stop_when_left = cancel.clone().drop_guard();
    exit::unless_interrupted(args.local.with_local(move |local| lock(local, args.update, &cancel))).await
}

fn lock(local: &Local, update: bool, cancel: &CancellationToken) -> Result<(), Failure> {
    let root = local.repo.root();
    let toolsets = toolsets(&root)?;
    // One that is not valid is written anew.
    let old = working_files::lock(&root).and_then(Result::ok).unwrap_or_default();
    let (executor, mut new) = (local.executor()?, Vec::<Solution>::new());
    for toolset in &toolsets {
        if new.iter().any(|solution| solution.specs == toolset.specs) {
            continue;
        }
        let mut solutions = old.solutions(toolset);
        solutions.retain(|solution| !update || solution.platform != PLATFORM);
        if solutions.iter().all(|solution| solution.platform != PLATFORM) {
            tell(format_args!("Solving {}", some_of(&toolset.specs)));
            let solved = executor.solve_anew(toolset, cancel);
            solutions.push(solved.map_err(|why| {
                if why.is_unsolvable() { Failure::usage(why) } else { Failure::error(why) }
            })?);
        }
        solutions.sort_by(|one, other| one.platform.cmp(&other.platform));
        solutions.iter().for_each(|solution| show(describe(toolset, solution)));
        new.extend(solutions);
    }
    let new = Lock(new);
    write(root.join(LOCK_FILE), &new.to_string())?;
    show(match new == old {
        true => format!("{LOCK_FILE} is up to date."),
        false => format!("Wrote {LOCK_FILE}. Commit it."),
    });
    Ok(())
}

fn toolsets(root: &Path) -> Result<Vec<Toolset>, Failure> {
    if !root.join(POLICY_FILE).exists() {
        return Err(Failure::usage(format!("there is no {POLICY_FILE}.\nTo write one, run: mergegate init")));
    }
    let policy = working_files::read(root, POLICY_FILE)
        .and_then(|bytes| Policy::parse(&bytes))
        .map_err(Failure::usage)?;
    let toolsets = working_files::toolsets(root, &policy)
        .into_iter()
        .collect::<Result<Vec<_>, _>>()
        .map_err(Failure::usage)?;
    if toolsets.is_empty() {
        return Err(Failure::usage(
            "the policy has no `tools`, and no service with `use`, so there is nothing to lock",
        ));
    }
    Ok(toolsets)
}

fn describe(toolset: &Toolset, solution: &Solution) -> String {
    let named = solution.specs.iter().filter_map(|spec| solution.package(package_name(spec)));
    let named: Vec<String> = named.map(|package| format!("{} {}", package.name, package.version)).collect();
    let all = count(solution.packages.len(), "package");
    format!("{}: {} ({all} for {})", toolset.key, named.join(", "), solution.platform)
}

/// Whole or not at all, and never through a link.
fn write(path: PathBuf, text: &str) -> Result<(), Failure> {
    let draft = path.with_extension(format!("{}.new", std::process::id()));
    fs::write(&draft, text)
        .and_then(|()| fs::rename(&draft, &path))
        .or_usage(format!("cannot write {LOCK_FILE}"))
}
