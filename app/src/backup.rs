//! `mergegate backup`: a copy of all that cannot be fetched or run again, also while `serve` runs.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use mergegate_gate::{Store, copy_database};
use mergegate_oracles::create_private_dir;

use crate::exit::Failure;
use crate::settings::RunSettings;
use crate::terminal::{show, warn};

#[derive(clap::Args)]
pub struct Args {
    /// A folder that does not exist yet. To restore, start `serve` with a copy of it as the data folder
    #[arg(value_name = "DIR")]
    to: PathBuf,
    #[command(flatten)]
    settings: RunSettings,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let data_dir = args.settings.data_path()?;
    if !data_dir.join("gate.sqlite").is_file() {
        return Err(Failure::usage(format!(
            "`serve` has never run in {}; set MERGEGATE_DATA_DIR to its data folder",
            data_dir.display()
        )));
    } else if args.to.symlink_metadata().is_ok() {
        return Err(Failure::usage(format!("{} is there already; name a new folder", args.to.display())));
    }
    // It gets its name only when it is whole.
    let partial = args.to.with_added_extension(format!("partial-{}", std::process::id()));
    let written = write(&data_dir, &partial).and_then(|()| Ok(fs::rename(&partial, &args.to)?));
    if let Err(error) = written {
        let _ = fs::remove_dir_all(&partial);
        return Err(Failure::error(format!("could not back up to {}: {error}", args.to.display())));
    }
    show(format_args!("Backed up to {}.", args.to.display()));
    Ok(ExitCode::SUCCESS)
}

fn write(data_dir: &Path, to: &Path) -> Result<(), mergegate_gate::StoreError> {
    create_private_dir(to)?;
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
    // A name with a dot in front is a bundle that is still being written.
    for entry in entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let copy = to.join(entry.file_name());
        match entry.file_type()?.is_dir() {
            true => copy_folder(&entry.path(), &copy)?,
            false => fs::copy(entry.path(), &copy).and_then(|_| fs::File::open(&copy)?.sync_all())?,
        }
    }
    Ok(())
}
