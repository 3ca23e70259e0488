//! `mergegate seal`: stores a bundle on the gate, and writes only its digest in the task.

use std::fs;
use std::path::{Path, PathBuf};

use mergegate_git::LocalRepo;
use mergegate_oracles::{Bundle, SALT_FILE};
use mergegate_policy::{Task, is_id};
use reqwest::Method;
use toml_edit::DocumentMut;

use crate::admin::AdminArgs;
use crate::exit::{Failure, OrFail};
use crate::terminal::show;

#[derive(clap::Args)]
pub struct Args {
    /// The id of the task
    task: String,
    /// A folder outside the repository: files to lay over the tree, a key.json, or both
    #[arg(value_name = "FOLDER")]
    bundle: PathBuf,
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    #[command(flatten)]
    gate: AdminArgs,
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let root = LocalRepo::discover(&args.repo)?.root();
    let file = Task::file(&args.task);
    let text = fs::read_to_string(root.join(&file)).ok().filter(|_| is_id(&args.task));
    let text = text
        .ok_or_else(|| Failure::usage(format!("there is no {file}; write it with `mergegate task new`")))?;
    Task::parse(&args.task, text.as_bytes()).map_err(Failure::usage)?;

    let bytes = pack(&args.bundle, &root)?;
    let mut task: DocumentMut = text.parse().map_err(Failure::usage)?;
    task["sealed"] = toml_edit::value(Bundle::digest(&bytes));
    Task::parse(&args.task, task.to_string().as_bytes()).map_err(Failure::usage)?;

    let repository = args.gate.repository(&root)?;
    args.gate
        .call(Method::POST, "bundles", |request| request.query(&[("repository", &repository)]).body(bytes))
        .await?;
    fs::write(root.join(&file), task.to_string()).or_error(format!("cannot write {file}"))?;
    show(format_args!(
        "The gate has the bundle, and {file} has its digest. Commit that file, and keep the folder private."
    ));
    Ok(())
}

/// The salt stays in the folder, so that sealing it again gives the same digest.
fn pack(folder: &Path, root: &Path) -> Result<Vec<u8>, Failure> {
    let refused = |why: &dyn std::fmt::Display| Failure::usage(format!("{}: {why}", folder.display()));
    let folder = folder.canonicalize().map_err(|error| refused(&error))?;
    if root.canonicalize().is_ok_and(|root| folder.starts_with(&root) || root.starts_with(&folder)) {
        return Err(refused(
            &"keep the bundle apart from the repository, where an agent could read it or commit it",
        ));
    }
    if !folder.join(SALT_FILE).exists() {
        fs::write(folder.join(SALT_FILE), format!("{}\n", uuid::Uuid::new_v4()))
            .map_err(|error| refused(&error))?;
    }
    Bundle::pack(&folder).map_err(|why| refused(&why))
}
