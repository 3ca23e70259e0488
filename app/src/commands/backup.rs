//! `mergegate backup`: a copy of all that cannot be fetched or run again, also while `serve` runs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use mergegate_gate::{Store, StoreError, copy_database};
use mergegate_sandbox::folders::create_private_dir;

use crate::exit::Failure;
use crate::settings::RunSettings;
use crate::terminal::{show, warn};

/// With a process id after it, the extension of a folder that is not whole yet.
const PARTIAL: &str = "partial-";

#[derive(clap::Args)]
pub struct Args {
    /// A folder that does not exist yet. To restore, start `serve` with a copy of it as the data folder, and run `resume --all`
    #[arg(value_name = "DIR")]
    to: PathBuf,
    #[command(flatten)]
    settings: RunSettings,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let data_dir = args.settings.data_path()?;
    if !data_dir.join("gate.sqlite").is_file() {
        return Err(Failure::usage(format!(
            "`serve` has never run in {}; set MERGEGATE_DATA_DIR to its data folder",
            data_dir.display()
        )));
    } else if args.to.symlink_metadata().is_ok() {
        return Err(Failure::usage(format!("{} is there already; name a new folder", args.to.display())));
    }
    let parent = args.to.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    remove_abandoned(parent);
    // It gets its name only when it is whole.
    let partial = args.to.with_added_extension(format!("{PARTIAL}{}", std::process::id()));
    let written = claim(&partial).map_err(StoreError::from).and_then(|folder| {
        write(&data_dir, &partial)?;
        folder.sync_all()?;
        fs::rename(&partial, &args.to)?;
        Ok(fs::File::open(parent)?.sync_all()?)
    });
    if let Err(error) = written {
        let _ = fs::remove_dir_all(&partial);
        return Err(Failure::error(format!("could not back up to {}: {error}", args.to.display())));
    }
    show(format_args!("Backed up to {}.", args.to.display()));
    Ok(())
}

/// Makes the folder and locks it. The lock ends with this process, however that ends.
fn claim(partial: &Path) -> io::Result<fs::File> {
    create_private_dir(partial)?;
    let folder = fs::File::open(partial)?;
    // Where a folder cannot be locked, as on NFS, no other backup can lock it either, and so none removes it.
    match folder.try_lock() {
        Err(error @ fs::TryLockError::WouldBlock) => Err(error.into()),
        _ => Ok(folder),
    }
}

/// Removes what killed backups have left in `parent`, whatever they were to be named.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir())
            && is_partial_backup(&path)
            && let Ok(folder) = fs::File::open(&path)
            && folder.try_lock().is_ok()
            && let Err(error) = fs::remove_dir_all(&path)
        {
            warn(format_args!("cannot remove {}, which a killed backup left: {error}", path.display()));
        }
    }
}

/// By its name and by what it holds, since the folder beside it may be anybody's.
fn is_partial_backup(folder: &Path) -> bool {
    let process = folder.extension().and_then(|extension| extension.to_str()?.strip_prefix(PARTIAL));
    let is_copied = |entry: io::Result<fs::DirEntry>| {
        let name = entry.ok().and_then(|entry| entry.file_name().into_string().ok()).unwrap_or_default();
        let name = name.strip_suffix("-journal").unwrap_or(&name);
        matches!(name, "gate.sqlite" | "advisory.sqlite" | "sealed")
    };
    process.is_some_and(|id| id.parse::<u32>().is_ok())
        && fs::read_dir(folder).is_ok_and(|mut entries| entries.all(is_copied))
}

fn write(data_dir: &Path, to: &Path) -> Result<(), StoreError> {
    Store::back_up(data_dir, to)?;
    // It holds the day's budget, and which findings were posted.
    let advice = data_dir.join("advisory.sqlite");
    if let Some(Err(error)) = advice.exists().then(|| copy_database(&advice, &to.join("advisory.sqlite"))) {
        warn(format_args!("the advice is left out: {error}"));
    }
    Ok(copy_folder(&data_dir.join("sealed"), &to.join("sealed"))?)
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    let entries = match fs::read_dir(from) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    create_private_dir(to)?;
    for entry in entries {
        let entry = entry?;
        // A name with a dot in front is a bundle that is still being written.
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        let copy = to.join(entry.file_name());
        match entry.file_type()?.is_dir() {
            true => copy_folder(&entry.path(), &copy)?,
            false => fs::copy(entry.path(), &copy).and_then(|_| fs::File::open(&copy)?.sync_all())?,
        }
    }
    fs::File::open(to)?.sync_all()
}
