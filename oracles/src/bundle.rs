//! A sealed bundle: files, or an answer key, that a task's author never sees.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mergegate_policy::{AnswerKey, sha256};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::folders::create_private_dir;
use crate::git::is_safe_path;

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

/// Its contents have no accessor outside this crate.
pub struct Bundle {
    /// Laid over the tree: path, content, and whether it is executable.
    pub(crate) files: Vec<(String, Vec<u8>, bool)>,
    /// Never enters the sandbox.
    pub(crate) key: Option<AnswerKey>,
}

impl Bundle {
    /// The stored form of the files below `folder`. Equal folders give equal bytes.
    pub fn pack(folder: &Path) -> Result<Vec<u8>, String> {
        let mut files = BTreeMap::new();
        let mut size = 0;
        for entry in
            WalkDir::new(folder).min_depth(1).into_iter().filter_entry(|entry| entry.file_name() != ".git")
        {
            let entry = entry.map_err(|error| error.to_string())?;
            let metadata = entry.metadata().map_err(|error| error.to_string())?;
            let name = entry.path().strip_prefix(folder).ok().and_then(Path::to_str);
            size += metadata.len();
            match name.filter(|_| metadata.is_file()) {
                _ if metadata.is_dir() => {}
                _ if size > MAX_BUNDLE_BYTES as u64 => return Err(too_large()),
                Some(name) => {
                    let content = fs::read(entry.path()).map_err(|error| format!("{name}: {error}"))?;
                    let executable = metadata.permissions().mode() & 0o100 != 0;
                    files.insert(
                        name.to_owned(),
                        StoredFile { base64: BASE64_STANDARD.encode(content), executable },
                    );
                }
                None => {
                    return Err(format!(
                        "{} is not a regular file with a UTF-8 name",
                        entry.path().display()
                    ));
                }
            }
        }
        let bytes = serde_json::to_vec(&Stored { format: 1, files }).map_err(|error| error.to_string())?;
        Self::unpack(&bytes).map(|_| bytes)
    }

    fn unpack(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > MAX_BUNDLE_BYTES {
            return Err(too_large());
        }
        let stored = serde_json::from_slice(bytes).ok().filter(|stored: &Stored| stored.format == 1);
        let mut bundle = Self { files: Vec::new(), key: None };
        for (path, file) in stored.ok_or("this is not a bundle of format 1")?.files {
            let content = BASE64_STANDARD.decode(file.base64).map_err(|error| format!("{path}: {error}"))?;
            match path.as_str() {
                SALT_FILE => {}
                KEY_FILE => {
                    bundle.key = Some(AnswerKey::parse(&content).map_err(|why| format!("{KEY_FILE}: {why}"))?)
                }
                _ if is_safe_path(&path) => bundle.files.push((path, content, file.executable)),
                _ => return Err(format!("the path {path:?} would leave the tree")),
            }
        }
        if bundle.files.is_empty() && bundle.key.is_none() {
            Err("the bundle has no files".into())
        } else {
            Ok(bundle)
        }
    }

    /// Checks the bytes and keeps them in `bundles_dir`. The outer error is the disk's. Returns the digest.
    pub fn store(bundles_dir: &Path, bytes: &[u8]) -> io::Result<Result<String, String>> {
        if let Err(why) = Self::unpack(bytes) {
            return Ok(Err(why));
        }
        create_private_dir(bundles_dir)?;
        let digest = Self::digest(bytes);
        let mut file = tempfile::NamedTempFile::new_in(bundles_dir)?;
        file.write_all(bytes)?;
        file.persist(path_of(bundles_dir, &digest))?.sync_all()?;
        fs::File::open(bundles_dir)?.sync_all()?;
        Ok(Ok(digest))
    }

    pub fn digest(bytes: &[u8]) -> String {
        format!("sha256:{}", sha256(bytes))
    }

    /// The error tells nothing of what is inside.
    pub(crate) fn load(bundles_dir: Option<&Path>, digest: &str) -> Result<Self, String> {
        let bytes = bundles_dir.and_then(|dir| fs::read(path_of(dir, digest)).ok());
        let bytes = bytes.ok_or("its sealed bundle is not on this gate; store it with `mergegate seal`")?;
        let intact = (Self::digest(&bytes) == digest).then(|| Self::unpack(&bytes).ok()).flatten();
        intact.ok_or_else(|| "its sealed bundle was altered; store it again with `mergegate seal`".into())
    }
}

fn path_of(bundles_dir: &Path, digest: &str) -> PathBuf {
    bundles_dir.join(digest.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
}

fn too_large() -> String {
    "the bundle is over the limit of 32 MiB, which holds about 24 MiB of files".into()
}
