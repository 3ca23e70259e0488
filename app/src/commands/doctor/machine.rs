//! The sandbox, git, the disk, and who can read the secrets.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use mergegate_git::{GitUnavailable, usable_git};
use mergegate_sandbox::{Limits, NoCgroup, Sandbox, SandboxUnavailable, Secrets};
use rustix::fs::{Access, access, statvfs};
use rustix::process::geteuid;

use super::findings::{Finding, all_of};
use crate::exit::Failure;
use crate::settings::RunSettings;

/// Below either, fetches and the database soon fail.
const LEAST_SPACE: ByteSize = ByteSize::mib(512);
const LEAST_INODES: u64 = 10_000;

pub fn inspect(settings: &RunSettings, secret_files: &[PathBuf]) -> Result<Vec<Finding>, Failure> {
    let data_dir = std::path::absolute(settings.data_path()?).map_err(Failure::usage)?;
    let limits = settings.limits();
    let findings = [sandbox(limits), git(), user(&data_dir, limits), disk(&data_dir, limits.disk)];
    Ok(findings.into_iter().chain(secrets(secret_files)).collect())
}

/// Tried in a folder of its own: in the data folder, another user's leftovers could lock the gate out.
fn sandbox(limits: Limits) -> Finding {
    let folder = match tempfile::tempdir() {
        Ok(folder) => folder,
        Err(error) => {
            let fix = "Set TMPDIR to a folder that this user can write.";
            return Finding::unread("sandbox", format!("there is no folder to try it in: {error}"), fix);
        }
    };
    match Sandbox::start(folder.path(), &[], limits, Secrets::default()) {
        Ok(_) => Finding::fine("sandbox", "bubblewrap ran a command"),
        Err(error) => missing("sandbox", error, SandboxUnavailable::REMEDY),
    }
}

fn git() -> Finding {
    usable_git().map_or_else(
        |error| missing("git", error, GitUnavailable::REMEDY),
        |version| Finding::fine("git", version),
    )
}

/// The error ends with its remedy, which a finding shows apart.
fn missing(check: &'static str, error: impl ToString, remedy: &str) -> Finding {
    Finding::problem(check, error.to_string().trim_end_matches(&format!(". {remedy}")), format!("{remedy}."))
}

fn user(data_dir: &Path, limits: Limits) -> Finding {
    if let Err(error) = limits.confirm_enforceable() {
        return missing("user", error, NoCgroup::REMEDY);
    }
    let user = geteuid();
    match data_dir.metadata().map(|folder| folder.uid()) {
        Ok(owner) if owner != user.as_raw() => Finding::warning(
            "user",
            format!("the data folder belongs to user {owner}, so the gate may see this machine differently"),
            format!("Run doctor as that user: sudo -u '#{owner}' mergegate doctor …"),
        ),
        _ if user.is_root() => Finding::fine("user", "this is root, and the limit on processes holds"),
        _ => Finding::fine("user", format!("user {} is not root", user.as_raw())),
    }
}

fn disk(data_dir: &Path, one_job: ByteSize) -> Finding {
    const ELSEWHERE: &str = "Set `data_dir` to a folder that the gate's user can write.";
    // `serve` creates what is missing.
    let folder = data_dir.ancestors().find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(data_dir);
    if !folder.is_dir() {
        return Finding::problem("disk", format!("{} is not a folder", folder.display()), ELSEWHERE);
    }
    if let Err(error) = access(folder, Access::WRITE_OK | Access::EXEC_OK) {
        return Finding::problem(
            "disk",
            format!("{} cannot be written: {error}", folder.display()),
            ELSEWHERE,
        );
    }
    let disk = match statvfs(folder) {
        Ok(disk) => disk,
        Err(error) => return Finding::unread("disk", format!("{}: {error}", folder.display()), ELSEWHERE),
    };
    let free = ByteSize(disk.f_bavail.saturating_mul(disk.f_frsize));
    let message = format!("{free} is free for {}", data_dir.display());
    let make_room = "Make room there, or set `data_dir` to a folder on a larger disk.";
    if free < LEAST_SPACE {
        Finding::problem("disk", format!("only {message}"), make_room)
    // Some file systems count no inodes.
    } else if disk.f_files > 0 && disk.f_favail < LEAST_INODES {
        Finding::problem("disk", format!("{message}, but only {} more files fit", disk.f_favail), make_room)
    } else if free < one_job {
        let fix = "Lower `max_disk`, or make room, so that one job cannot fill the disk.";
        Finding::warning("disk", format!("{message}, and one job may use {one_job}"), fix)
    } else {
        Finding::fine("disk", message)
    }
}

/// A file that is missing is the finding of whatever needs it.
fn secrets(files: &[PathBuf]) -> Option<Finding> {
    let modes: Vec<(&PathBuf, u32)> =
        files.iter().filter_map(|file| Some((file, file.metadata().ok()?.mode()))).collect();
    let open_to = |bits: u32| {
        let open = modes.iter().filter(|(_, mode)| mode & bits != 0);
        Some(all_of(open.map(|(file, _)| file.display()))).filter(|names| !names.is_empty())
    };
    let fix = "Run `chmod 600` on it. If others may have read it, replace its secrets.";
    match (open_to(0o006), open_to(0o060)) {
        (Some(names), _) => Some(Finding::problem("secrets", format!("{names} is open to every user"), fix)),
        (_, Some(names)) => Some(Finding::warning("secrets", format!("{names} is open to its group"), fix)),
        _ => open_to(0o600).map(|names| Finding::fine("secrets", format!("only the owner can read {names}"))),
    }
}
