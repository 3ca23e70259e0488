//! The files that a run keeps for people, as one archive.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Before compression. An archive travels with its evidence, also from a worker.
const MAX_BYTES: u64 = 50 << 20;
/// What tar adds for each file, at most, but for a very long name.
const BYTES_PER_ENTRY: u64 = 1024;
pub(crate) const EXTENSION: &str = ".tar.gz";

/// A `.tar.gz`. Evidence lives for as long as its pull request, so a new one is soon moved to a file.
#[derive(Debug, Clone)]
pub(crate) enum Archive {
    InMemory(Vec<u8>),
    OnDisk(PathBuf),
}

impl Archive {
    /// Packs the files at `paths` below `tree`, and links as links. Also returns those that it left out.
    pub(crate) fn pack(tree: &Path, paths: Vec<PathBuf>) -> io::Result<(Option<Self>, Vec<PathBuf>)> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        archive.follow_symlinks(false);
        archive.mode(tar::HeaderMode::Deterministic);
        let (mut room, mut left_out) = (MAX_BYTES, Vec::new());
        for path in paths {
            let source = tree.join(&path);
            let is_readable = source.is_symlink() || fs::File::open(&source).is_ok();
            match room.checked_sub(source.symlink_metadata()?.len() + BYTES_PER_ENTRY).filter(|_| is_readable)
            {
                Some(rest) => room = archive.append_path_with_name(source, path).map(|()| rest)?,
                None => left_out.push(path),
            }
        }
        let bytes = archive.into_inner()?.finish()?;
        Ok(((room < MAX_BYTES).then_some(Self::InMemory(bytes)), left_out))
    }

    pub(crate) fn bytes(&self) -> io::Result<Cow<'_, [u8]>> {
        match self {
            Self::InMemory(bytes) => Ok(bytes.into()),
            Self::OnDisk(path) => fs::read(path).map(Cow::Owned),
        }
    }
}

impl Serialize for Archive {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // One whose file is gone reads back as none, and must not cost the rest of its evidence.
        self.bytes().ok().map(|bytes| BASE64_STANDARD.encode(bytes)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Archive {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map(Self::InMemory)
            .map_err(de::Error::custom)
    }
}
