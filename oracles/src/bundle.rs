//! A sealed bundle: files, or an answer key, that a task's author never sees.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mergegate_core::{Digest, RepoPath};
use mergegate_git::is_safe_path;
use mergegate_policy::{AnswerKey, KeyError};
use mergegate_sandbox::folders::create_private_dir;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

/// The largest bundle, as stored.
pub const MAX_BUNDLE_BYTES: usize = 32 << 20;
/// A file of random bytes. Without it, a short key could be guessed from the public digest.
pub const SALT_FILE: &str = ".salt";
const KEY_FILE: &str = "key.json";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: u32,
    files: BTreeMap<String, StoredFile>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredFile {
    base64: String,
    executable: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("the bundle is over the limit of 32 MiB, which holds about 24 MiB of files")]
    TooLarge,
    #[error("the bundle has no files")]
    Empty,
    #[error("this is not a bundle of format 1")]
    Format,
    #[error("{} is not a regular file with a UTF-8 name", .0.display())]
    NotAFile(PathBuf),
    #[error("the path {0:?} would leave the tree")]
    UnsafePath(String),
    #[error("{KEY_FILE}: {0}")]
    Key(#[from] KeyError),
    #[error("its sealed bundle is not on this gate; store it with `mergegate seal`")]
    NotStored,
    #[error("its sealed bundle was altered; store it again with `mergegate seal`")]
    Altered,
    /// The one kind that is not the bundle's own fault.
    #[error("{0}")]
    Io(#[from] io::Error),
}

/// Its contents have no accessor outside this crate.
pub struct Bundle {
    /// Laid over the tree: path, content, and whether it is executable.
    pub(crate) files: Vec<(RepoPath, Vec<u8>, bool)>,
    /// Never enters the sandbox.
    pub(crate) key: Option<AnswerKey>,
}

impl Bundle {
    /// The stored form of the files below `folder`. Equal folders give equal bytes.
    pub fn pack(folder: &Path) -> Result<Vec<u8>, BundleError> {
        let (mut files, mut size) = (BTreeMap::new(), 0);
        for entry in
            WalkDir::new(folder).min_depth(1).into_iter().filter_entry(|entry| entry.file_name() != ".git")
        {
            let entry = entry.map_err(io::Error::from)?;
            let metadata = entry.metadata().map_err(io::Error::from)?;
            let name = entry.path().strip_prefix(folder).ok().and_then(Path::to_str);
            size += metadata.len();
            match name.filter(|_| metadata.is_file()) {
                _ if metadata.is_dir() => {}
                _ if size > MAX_BUNDLE_BYTES as u64 => return Err(BundleError::TooLarge),
                Some(name) => {
                    let content = fs::read(entry.path())
                        .map_err(|error| io::Error::other(format!("{name}: {error}")))?;
                    let executable = metadata.permissions().mode() & 0o100 != 0;
                    let base64 = BASE64_STANDARD.encode(content);
                    files.insert(name.to_owned(), StoredFile { base64, executable });
                }
                None => return Err(BundleError::NotAFile(entry.into_path())),
            }
        }
        let bytes = serde_json::to_vec(&Stored { format: 1, files }).map_err(io::Error::from)?;
        Self::unpack(&bytes).map(|_| bytes)
    }

    fn unpack(bytes: &[u8]) -> Result<Self, BundleError> {
        if bytes.len() > MAX_BUNDLE_BYTES {
            return Err(BundleError::TooLarge);
        }
        let stored = serde_json::from_slice(bytes).ok().filter(|stored: &Stored| stored.format == 1);
        let mut bundle = Self { files: Vec::new(), key: None };
        for (path, file) in stored.ok_or(BundleError::Format)?.files {
            let content = BASE64_STANDARD.decode(file.base64).map_err(|_| BundleError::Format)?;
            match path.as_str() {
                SALT_FILE => {}
                KEY_FILE => bundle.key = Some(AnswerKey::parse(&content)?),
                _ if is_safe_path(&path) => bundle.files.push((path.into(), content, file.executable)),
                _ => return Err(BundleError::UnsafePath(path)),
            }
        }
        if bundle.files.is_empty() && bundle.key.is_none() { Err(BundleError::Empty) } else { Ok(bundle) }
    }

    /// Checks the bytes and keeps them in `bundles_dir`. Returns the digest.
    pub fn store(bundles_dir: &Path, bytes: &[u8]) -> Result<String, BundleError> {
        Self::unpack(bytes)?;
        create_private_dir(bundles_dir)?;
        let digest = Self::digest(bytes);
        let mut file = tempfile::NamedTempFile::new_in(bundles_dir)?;
        file.write_all(bytes)?;
        file.persist(path_of(bundles_dir, &digest)).map_err(io::Error::from)?.sync_all()?;
        fs::File::open(bundles_dir)?.sync_all()?;
        Ok(digest)
    }

    /// As a task's `sealed` has it.
    pub fn digest(bytes: &[u8]) -> String {
        format!("sha256:{}", Digest::of_bytes(bytes))
    }

    /// The error tells nothing of what is inside.
    pub(crate) fn load(bundles_dir: Option<&Path>, digest: &str) -> Result<Self, BundleError> {
        let bytes =
            bundles_dir.and_then(|dir| fs::read(path_of(dir, digest)).ok()).ok_or(BundleError::NotStored)?;
        let intact = Some(bytes).filter(|bytes| Self::digest(bytes) == digest);
        intact.and_then(|bytes| Self::unpack(&bytes).ok()).ok_or(BundleError::Altered)
    }
}

fn path_of(bundles_dir: &Path, digest: &str) -> PathBuf {
    bundles_dir.join(digest.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
}
