//! `mergegate init`: writes a commented policy that fits the repository.

mod cargo;
mod go;
mod node;
mod project;
mod python;
mod render;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use mergegate_oracles::git::LocalRepo;
use mergegate_policy::{EXAM_DIR, POLICY_FILE};

use self::project::Project;
use crate::exit::Failure;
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

const JUNIT_REPORT: &str = "/junit.xml";

/// What one ecosystem adds to the policy.
#[derive(Default)]
struct Recipe {
    /// Also the id of its oracle, where there are several.
    name: &'static str,
    setup: Vec<String>,
    /// `None` where installing needs the project's sources.
    inputs: Option<Vec<String>>,
    run: String,
    report: Option<&'static str>,
    tests: Vec<String>,
    protected: Vec<String>,
    /// Ids and commands of oracles that are written commented out, since they may not pass yet.
    suggestions: Vec<(&'static str, &'static str)>,
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| (*item).to_owned()).collect()
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let repo = LocalRepo::discover(&args.repo)?;
    let project = Project { root: repo.root(), files: repo.files()?.into_iter().collect() };
    let path = project.root.join(POLICY_FILE);
    if fs::symlink_metadata(&path).is_ok() && !args.force {
        return Err(Failure::usage(format!("{POLICY_FILE} exists already; add --force to replace it")));
    }
    let detectors = [cargo::recipe, python::recipe, node::recipe, go::recipe];
    let recipes: Vec<Recipe> = detectors.iter().filter_map(|detect| detect(&project)).collect();
    let written = fs::create_dir_all(project.root.join(EXAM_DIR))
        .and_then(|()| fs::write(&path, render::policy(&project, &recipes)));
    written.map_err(|error| Failure::error(format!("cannot write {}: {error}", path.display())))?;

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
    Ok(ExitCode::SUCCESS)
}
