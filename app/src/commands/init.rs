//! `mergegate init`: writes a commented policy that fits the repository.

use std::fs;
use std::path::PathBuf;

use mergegate_core::CONFIG_DIR;
use mergegate_git::LocalRepo;
use mergegate_policy::POLICY_FILE;

use crate::exit::{Failure, OrFail};
use crate::init::{self, Project};
use crate::terminal::{show, warn};

#[derive(clap::Args)]
pub struct Args {
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// Replace an existing policy
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let repo = LocalRepo::discover(&args.repo)?;
    let project =
        Project { root: repo.root(), files: repo.files()?.iter().map(ToString::to_string).collect() };
    let path = project.root.join(POLICY_FILE);
    if fs::symlink_metadata(&path).is_ok() && !args.force {
        return Err(Failure::usage(format!("{POLICY_FILE} exists already; add --force to replace it")));
    }
    let recipes = init::recipes(&project);
    let written = fs::create_dir_all(project.root.join(CONFIG_DIR))
        .and_then(|()| fs::write(&path, init::policy(&project, &recipes)));
    written.or_error(format!("cannot write {}", path.display()))?;

    if recipes.is_empty() {
        warn("found no cargo, pytest, npm or go project with tests at the top of this repository");
        show(format_args!(
            "Wrote {POLICY_FILE}. Its oracle fails until you put your own test command in it."
        ));
    } else {
        let names: Vec<&str> = recipes.iter().map(|recipe| recipe.name).collect();
        show(format_args!("Wrote {POLICY_FILE} for {}.", names.join(" and ")));
    }
    show("\nTry it:   mergegate check --as-approved\nThen commit it, and land it on the default branch.");
    Ok(())
}
