//! Tells a toolchain's programs, and what they need, from the other files that lie beside them.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::folders::entries_of;

/// What programs load from their own folder.
const LIBRARY_ENDINGS: &[&str] = &[".so", ".jar", "m2.conf"];
const LIBRARY_FOLDERS: &[&str] = &["lib", "lib64", "libexec", "node_modules", "_internal"];
/// The further folders that one program needs beside it.
const FOLDERS_OF: &[(&str, &[&str])] =
    &[("dotnet", &["host", "packs", "sdk", "sdk-manifests", "shared"]), ("flutter", &["cache", "internal"])];
/// What toolchains read from the top of their installation.
const INSTALLATION_FILES: &[&str] = &["VERSION", "go.env", "release", "version"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It is on `PATH`, or a link there leads into it.
    Programs,
    /// It lies around such a folder.
    Installation,
}

/// The entries of a folder, as a sandbox gets them.
pub(crate) struct Listed {
    pub(crate) folder: PathBuf,
    pub(crate) shown: Vec<PathBuf>,
    pub(crate) withheld: Vec<PathBuf>,
}

impl Listed {
    pub(crate) fn of(folder: &Path, role: Role) -> Self {
        let entries = entries_of(folder).map(|entry| entry.path());
        let (shown, withheld) = entries.partition(|path| is_shown(path, role));
        Self { folder: folder.into(), shown, withheld }
    }
}

fn is_shown(path: &Path, role: Role) -> bool {
    let Ok(entry) = fs::symlink_metadata(path) else { return false };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if entry.is_symlink() {
        // It leads only to what is shown anyway.
        true
    } else if entry.is_dir() {
        let is_needed_by = |(program, folders): &(&str, &[&str])| {
            folders.contains(&&*name) && path.with_file_name(program).is_file()
        };
        let is_part_of_a_program = || name.ends_with(".d") && is_program(&path.with_extension(""));
        match role {
            Role::Programs => {
                LIBRARY_FOLDERS.contains(&&*name)
                    || is_part_of_a_program()
                    || FOLDERS_OF.iter().any(is_needed_by)
            }
            Role::Installation => !name.starts_with('.'),
        }
    } else {
        let is_library = LIBRARY_ENDINGS.iter().any(|end| name.ends_with(end))
            || (name.contains(".so.") && is_program(path));
        let is_executable = entry.permissions().mode() & 0o111 != 0;
        entry.is_file()
            && (is_library
                || (role == Role::Installation && INSTALLATION_FILES.contains(&&*name))
                || (is_executable && is_program(path)))
    }
}

/// On some file systems every file is marked executable.
fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read(&mut start)).is_ok()
        && (start.starts_with(b"#!") || start == *b"\x7fELF")
}
