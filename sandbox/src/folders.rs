//! Folders that sandboxed commands have written to. Nothing here follows a link that it finds in one.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::WalkDir;

/// Why a run counts for nothing when its [`Scratch`] folder is gone.
pub const VANISHED: &str =
    "its folder was removed while it ran; see that nothing else cleans up the gate's data folder";

/// Creates a folder, and its parents, for this user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created
        .map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display())))
}

/// For a text that people may read who should not learn where the gate keeps its files.
pub fn without_data_dir(text: &str, data_dir: &Path) -> String {
    text.replace(&*data_dir.to_string_lossy(), "<data folder>")
}

/// A folder that is removed when dropped, or by the next start if this process dies first.
pub struct Scratch {
    path: PathBuf,
    _in_use: File,
}

impl Scratch {
    pub fn new(data_dir: &Path) -> io::Result<Self> {
        let parent = data_dir.join("scratch");
        create_private_dir(&parent)?;
        let path = tempfile::Builder::new().prefix("run-").tempdir_in(parent)?.keep();
        let in_use = File::open(&path)?;
        in_use.lock()?;
        Ok(Self { path, _in_use: in_use })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn remove_abandoned(data_dir: &Path) {
        // A younger folder may be about to get its lock.
        const YOUNGEST: Duration = Duration::from_secs(60);
        for (path, age) in folders_by_age(&data_dir.join("scratch")) {
            if age > YOUNGEST && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
                remove(&path);
            }
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

/// Those that can be read.
pub(crate) fn entries_of(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// The folders in `parent`, with the time since each changed, newest first.
pub fn folders_by_age(parent: &Path) -> Vec<(PathBuf, Duration)> {
    let with_age = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok().filter(fs::Metadata::is_dir)?;
        Some((entry.path(), metadata.modified().ok()?.elapsed().unwrap_or_default()))
    };
    let mut folders: Vec<_> = entries_of(parent).filter_map(with_age).collect();
    folders.sort_by_key(|(_, age)| *age);
    folders
}

pub fn remove(path: &Path) {
    if let Some(error) = remove_tree(path).err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
        tracing::warn!(path = %path.display(), %error, "could not remove a folder");
    }
}

/// `remove_dir_all` needs an open file and a stack frame for each level, and a job chooses the depth.
fn remove_tree(root: &Path) -> io::Result<()> {
    /// A folder whose path below the root is longer moves up to the root first.
    const LONGEST_PATH: usize = 512;
    if !root.symlink_metadata()?.is_dir() {
        return fs::remove_file(root);
    }
    let unlock = |folder: &Path| fs::set_permissions(folder, Permissions::from_mode(0o700));
    unlock(root)?;
    let mut pending = vec![(root.to_owned(), false)];
    while let Some((folder, is_emptied)) = pending.pop() {
        if is_emptied {
            fs::remove_dir(folder)?;
            continue;
        }
        let entries = fs::read_dir(&folder)?;
        pending.push((folder, true));
        for entry in entries {
            let entry = entry?;
            let mut path = entry.path();
            if !entry.file_type()?.is_dir() {
                fs::remove_file(path)?;
                continue;
            }
            unlock(&path)?;
            if path.as_os_str().len() > root.as_os_str().len() + LONGEST_PATH {
                let nearer = root.join(uuid::Uuid::new_v4().to_string());
                fs::rename(std::mem::replace(&mut path, nearer), &path)?;
            }
            pending.push((path, false));
        }
    }
    Ok(())
}

/// Gives the owner full access to every folder: Go and overlayfs leave read-only ones.
pub fn open_up(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        // A folder that stays closed shows up as an error of whatever comes next.
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o755));
        let folders = entries_of(&folder).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        pending.extend(folders.map(|entry| entry.path()));
    }
}

/// Removes the files, and the folders left empty, whose path below `root` is `listed`.
pub fn remove_listed(root: &Path, listed: impl Fn(&Path) -> bool) -> io::Result<()> {
    for entry in WalkDir::new(root).min_depth(1).contents_first(true) {
        let entry = entry?;
        if !entry.path().strip_prefix(root).is_ok_and(&listed) {
            continue;
        }
        let remove = if entry.file_type().is_dir() { fs::remove_dir } else { fs::remove_file };
        match remove(entry.path()) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {}
            removed => removed?,
        }
    }
    Ok(())
}

/// Does what an overlay does: adds `lower`'s files to `upper` wherever `upper` has nothing.
pub(crate) fn copy_beneath(lower: &Path, upper: &Path, leave_out: impl Fn(&Path) -> bool) -> io::Result<()> {
    let mut entries = WalkDir::new(lower).min_depth(1).into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let path = entry.path().strip_prefix(lower).map_err(io::Error::other)?;
        let target = upper.join(path);
        let kind = entry.file_type();
        match fs::symlink_metadata(&target) {
            Ok(existing) if kind.is_dir() && !existing.is_dir() => entries.skip_current_dir(),
            Ok(_) => {}
            Err(_) if kind.is_dir() => fs::create_dir(&target)?,
            Err(_) if leave_out(path) => {}
            Err(_) if kind.is_symlink() => symlink(fs::read_link(entry.path())?, &target)?,
            Err(_) if kind.is_file() => {
                fs::copy(entry.path(), &target)?;
                // Build tools compare times: the layer must stay older than the tree.
                File::open(&target)?.set_modified(entry.metadata()?.modified()?)?;
            }
            Err(_) => {}
        }
    }
    Ok(())
}

pub fn disk_usage(root: &Path) -> u64 {
    let entries = WalkDir::new(root).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    entries.map(|metadata| share_of_disk(&metadata)).sum()
}

/// The names of one file share its bytes.
pub(crate) fn share_of_disk(file: &fs::Metadata) -> u64 {
    file.blocks() * 512 / if file.is_dir() { 1 } else { file.nlink().max(1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_not_followed() {
        let [lower, upper, outside] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        fs::create_dir(lower.path().join("src")).unwrap();
        fs::write(lower.path().join("src/planted"), "").unwrap();
        fs::write(outside.path().join("kept"), "").unwrap();
        symlink(outside.path(), upper.path().join("src")).unwrap();

        copy_beneath(lower.path(), upper.path(), |_| false).unwrap();
        remove_listed(upper.path(), |path| path == Path::new("src/kept")).unwrap();

        let names: Vec<_> =
            fs::read_dir(outside.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(names, ["kept"]);
    }
}
