//! The sandbox, git, the disk, and who can read the secrets.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use bytesize::ByteSize;
use mergegate_core::json::{items, text};
use mergegate_git::{GitUnavailable, usable_git};
use mergegate_sandbox::{Limits, NoCgroup, Sandbox, SandboxUnavailable, Secrets};
use rustix::fs::{Access, access, statvfs};
use rustix::process::geteuid;
use serde_json::Value;

use super::findings::{Checks, Finding, all_of};
use crate::exit::Failure;
use crate::settings::RunSettings;

/// Below either, fetches and the database soon fail.
const LEAST_SPACE: ByteSize = ByteSize::mib(512);
const LEAST_INODES: u64 = 10_000;

pub fn inspect(settings: &RunSettings, secret_files: &[PathBuf]) -> Result<Checks, Failure> {
    let data_dir = std::path::absolute(settings.data_path()?).map_err(Failure::usage)?;
    let limits = settings.limits();
    let git = usable_git().map_or_else(|error| missing(error, GitUnavailable::REMEDY), Finding::fine);
    // Ubuntu lets root start a sandbox where it lets no other user.
    let owner = data_dir.metadata().ok().filter(|folder| geteuid().is_root() && folder.uid() != 0);
    let sandbox = owner.map_or_else(|| sandbox(limits), |folder| sandbox_as(folder.uid(), folder.gid()));
    let mut checks = vec![("sandbox", sandbox), ("git", git)];
    checks.extend([("user", user(&data_dir, limits)), ("disk", disk(&data_dir, limits.disk))]);
    checks.extend(secrets(secret_files).map(|finding| ("secrets", finding)));
    Ok(checks)
}

/// Tried in a folder of its own: in the data folder, another user's leftovers could lock the gate out.
fn sandbox(limits: Limits) -> Finding {
    let start =
        |folder: tempfile::TempDir| Sandbox::start(folder.path(), &[], limits, Secrets::default()).map(drop);
    match tempfile::tempdir().map(start) {
        Ok(Ok(())) => Finding::fine("bubblewrap ran a command"),
        Ok(Err(error)) => missing(error, SandboxUnavailable::REMEDY),
        Err(error) => Finding::unread(
            format!("there is no folder to try it in: {error}"),
            "Set TMPDIR to a folder that this user can write.",
        ),
    }
}

/// Asks this very program, run as that user. With no settings, it calls nobody.
fn sandbox_as(user: u32, group: u32) -> Finding {
    let mut doctor = Command::new("/proc/self/exe");
    doctor
        .args(["doctor", "--json", "--data-dir", "/"])
        .env_clear()
        .envs(env::var_os("PATH").map(|path| ("PATH", path)));
    let answer = doctor.uid(user).gid(group).current_dir("/").output().map_err(|error| error.to_string());
    let answer =
        answer.and_then(|it| serde_json::from_slice::<Value>(&it.stdout).map_err(|error| error.to_string()));
    match answer.as_ref().map(|answer| items(&answer["findings"]).find(|found| found["id"] == "sandbox")) {
        Ok(Some(found)) if found["state"] == "fine" => {
            Finding::fine(format!("bubblewrap ran a command as user {user}"))
        }
        Ok(Some(found)) => {
            Finding::problem(format!("as user {user}, {}", text(&found["message"])), text(&found["fix"]))
        }
        other => Finding::unread(
            format!(
                "it could not be tried as user {user}: {}",
                other.err().map_or("no answer", String::as_str)
            ),
            format!("Run doctor as that user: sudo -u '#{user}' mergegate doctor …"),
        ),
    }
}

/// The error ends with its remedy, which a finding shows apart.
fn missing(error: impl ToString, remedy: &str) -> Finding {
    Finding::problem(error.to_string().trim_end_matches(&format!(". {remedy}")), format!("{remedy}."))
}

fn user(data_dir: &Path, limits: Limits) -> Finding {
    if let Err(error) = limits.confirm_enforceable() {
        return missing(error, NoCgroup::REMEDY);
    }
    let user = geteuid();
    match data_dir.metadata().map(|folder| folder.uid()) {
        Ok(owner) if owner != user.as_raw() => Finding::warning(
            format!("the data folder belongs to user {owner}, so the gate may see this machine differently"),
            format!("Run doctor as that user: sudo -u '#{owner}' mergegate doctor …"),
        ),
        _ if user.is_root() => Finding::fine("this is root, and the limit on processes holds"),
        _ => Finding::fine(format!("user {} is not root", user.as_raw())),
    }
}

fn disk(data_dir: &Path, one_job: ByteSize) -> Finding {
    const ELSEWHERE: &str = "Set `data_dir` to a folder that the gate's user can write.";
    // `serve` creates what is missing.
    let folder = data_dir.ancestors().find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(data_dir);
    if !folder.is_dir() {
        return Finding::problem(format!("{} is not a folder", folder.display()), ELSEWHERE);
    }
    if let Err(error) = access(folder, Access::WRITE_OK | Access::EXEC_OK) {
        return Finding::problem(format!("{} cannot be written: {error}", folder.display()), ELSEWHERE);
    }
    let disk = match statvfs(folder) {
        Ok(disk) => disk,
        Err(error) => return Finding::unread(format!("{}: {error}", folder.display()), ELSEWHERE),
    };
    let free = ByteSize(disk.f_bavail.saturating_mul(disk.f_frsize));
    let message = format!("{free} is free for {}", data_dir.display());
    let make_room = "Make room there, or set `data_dir` to a folder on a larger disk.";
    if free < LEAST_SPACE {
        Finding::problem(format!("only {message}"), make_room)
    // Some file systems count no inodes.
    } else if disk.f_files > 0 && disk.f_favail < LEAST_INODES {
        Finding::problem(format!("{message}, but only {} more files fit", disk.f_favail), make_room)
    } else if free < one_job {
        let fix = "Lower `max_disk`, or make room, so that one job cannot fill the disk.";
        Finding::warning(format!("{message}, and one job may use {one_job}"), fix)
    } else {
        Finding::fine(message)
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
        (Some(names), _) => Some(Finding::problem(format!("{names} is open to every user"), fix)),
        (_, Some(names)) => Some(Finding::warning(format!("{names} is open to its group"), fix)),
        _ => open_to(0o600).map(|names| Finding::fine(format!("only the owner can read {names}"))),
    }
}
