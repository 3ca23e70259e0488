//! Copies a file's content out of git, in little memory however large it is.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use flate2::read::ZlibDecoder;
use git2::{Oid, Repository};
use mergegate_core::RepoPath;

use crate::conversion::Sink;
use crate::damage;
use crate::error::{GitError, without_folders};
use crate::folder::Entry;
use crate::listing::Listing;
use crate::program::{Git, TIMEOUT};

/// libgit2 is quicker, but holds a blob whole.
const LARGEST_READ_WHOLE: usize = 8 << 20;
const LARGEST_CONVERTED_WHOLE: usize = 32 << 20;

/// One file of a listing.
pub(crate) struct Blob<'a> {
    repo: &'a Repository,
    listing: &'a Listing,
    path: &'a [u8],
    entry: Entry,
    /// As stored.
    pub(crate) size: usize,
}

impl Listing {
    pub(crate) fn blob<'a>(
        &'a self,
        repo: &'a Repository,
        path: &'a [u8],
        entry: Entry,
    ) -> Result<Blob<'a>, GitError> {
        let size = self.size_of(repo, entry).map_err(|error| GitError::reading(repo, path, error))?;
        Ok(Blob { repo, listing: self, path, entry, size })
    }

    /// Whether the regular file `file` has the bytes that a checkout gives `entry`.
    pub(crate) fn is_on_disk(&self, repo: &Repository, entry: Entry, file: &Path) -> Result<bool, GitError> {
        if !entry.is_converted() {
            return Ok(Oid::hash_file(git2::ObjectType::Blob, file).is_ok_and(|id| id == entry.id));
        }
        let Ok(mut found) = File::open(file).map(BufReader::new) else { return Ok(false) };
        let (name, mut is_equal) = (file.file_name().unwrap_or_default().as_encoded_bytes(), true);
        self.blob(repo, name, entry)?.check_out(&mut Sink(|expected: &[u8]| {
            let mut piece = vec![0; expected.len()];
            is_equal &= found.read_exact(&mut piece).is_ok() && piece == expected;
            Ok(())
        }))?;
        Ok(is_equal && found.fill_buf()?.is_empty())
    }
}

impl<'a> Blob<'a> {
    /// As stored, and all in memory.
    pub(crate) fn content(&self) -> Result<Cow<'a, [u8]>, GitError> {
        self.listing
            .content(self.repo, self.entry)
            .map_err(|error| GitError::reading(self.repo, self.path, error))
    }

    /// Writes the bytes that a fresh clone has.
    pub(crate) fn check_out(&self, output: &mut dyn Write) -> Result<(), GitError> {
        let conversion = self.entry.conversion;
        if !conversion.needs_whole_blob() {
            return conversion.line_ends.write(|output| self.copy(output), output);
        } else if self.size > LARGEST_CONVERTED_WHOLE {
            return Err(GitError::BadTree(format!(
                "`{}` is over 32 MiB, too large for `ident` or `working-tree-encoding`; unset them for it",
                RepoPath::from_git(self.path)
            )));
        }
        let mut stored = Vec::new();
        self.copy(&mut stored)?;
        Ok(output.write_all(&conversion.apply(self.entry.id, &stored)?)?)
    }

    fn copy(&self, output: &mut dyn Write) -> Result<(), GitError> {
        if self.size <= LARGEST_READ_WHOLE || self.listing.made_here.contains_key(&self.entry.id) {
            return Ok(output.write_all(&self.content()?)?);
        }
        self.stream(output).map_err(|error| {
            let is_the_outputs =
                matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
            match !is_the_outputs && damage::suspect(self.repo.path(), &error.to_string()) {
                true => GitError::DamagedMirror,
                false => io::Error::new(error.kind(), without_folders(&error.to_string())).into(),
            }
        })
    }

    fn stream(&self, output: &mut dyn Write) -> io::Result<()> {
        let (id, own) = (self.entry.id, self.repo.path());
        let has_it = |store: &&PathBuf| {
            Repository::open_bare(store).is_ok_and(|store| store.odb().is_ok_and(|odb| odb.exists(id)))
        };
        let git_dir = self.listing.stores.iter().find(has_it).map_or(own, PathBuf::as_path);
        // Both git and libgit2 would map all of a loose object's file.
        if let Some(loose) = loose_file(git_dir, id) {
            let mut object = BufReader::with_capacity(1 << 16, ZlibDecoder::new(loose));
            object.skip_until(0)?;
            if io::copy(&mut object, output)? != self.size as u64 {
                return Err(io::Error::other(format!("the object {id} is cut short")));
            }
            return Ok(());
        }
        let git = Git::on(git_dir)?.in_little_memory();
        git.pipe(&["cat-file", "blob", &id.to_string()], b"", output, TIMEOUT)
    }
}

fn loose_file(git_dir: &Path, id: Oid) -> Option<File> {
    let (objects, hex) = (git_dir.join("objects"), id.to_string());
    let alternates = fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
    let mut folders = ["."].into_iter().chain(alternates.lines()).map(|folder| objects.join(folder));
    folders.find_map(|folder| File::open(folder.join(&hex[..2]).join(&hex[2..])).ok())
}
