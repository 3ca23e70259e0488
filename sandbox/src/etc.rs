//! The sandbox's `/etc`. It is a kept copy, since one mount for each of its parts would nearly double a start.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use mergegate_core::Digest;
use tokio_util::sync::CancellationToken;
use walkdir::{DirEntry, WalkDir};

use crate::folders::entries_of;
use crate::store::{BOOT, Kept, Kind};

pub const ETC_COPIES: Kind = Kind {
    folder: "etc",
    kept_for: |_| Duration::from_hours(3 * 24),
    is_small: true,
    outlives_a_power_cut: false,
};

/// The rest of `/etc` is where operators keep keys.
const SHOWN: &[&str] = &[
    "alternatives",
    "ca-certificates",
    "debian_version",
    "fonts",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "perl",
    "pki/ca-trust",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/certs",
    "ssl/openssl.cnf",
    "terminfo",
];
const SHOWN_PREFIXES: &[&str] = &["java", "python", "php"];

const OWN_FILES: &[(&str, &str)] = &[
    (
        "passwd",
        "root:x:0:0::/root:/bin/sh\nsandbox:x:1000:1000::/sandbox/home:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    ),
    ("group", "root:x:0:\nsandbox:x:1000:\nnogroup:x:65534:\n"),
    ("hosts", "127.0.0.1 localhost sandbox\n::1 localhost ip6-localhost ip6-loopback\n"),
    // Without it, glibc reads only a name's first line in `hosts`.
    ("host.conf", "multi on\n"),
    // A program that tries one address alone gets 127.0.0.1, where most servers listen.
    ("gai.conf", "precedence ::ffff:0:0/96 100\n"),
    ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n"),
];

pub(crate) struct Etc {
    kept: Kept,
    /// The host's parts, by their paths below its `/etc`.
    parts: Vec<PathBuf>,
}

impl Etc {
    /// A copy of what `host` has now, without the `hidden` paths.
    pub(crate) fn of(host: &Path, hidden: &[PathBuf], data_dir: &Path) -> io::Result<Self> {
        let names = entries_of(host).map(|entry| entry.file_name());
        let versioned = names.filter(|name| {
            SHOWN_PREFIXES.iter().any(|prefix| name.as_bytes().starts_with(prefix.as_bytes()))
        });
        let parts = SHOWN.iter().map(PathBuf::from).chain(versioned.map(PathBuf::from));
        let parts: Vec<_> =
            parts.filter_map(|part| Some((fs::canonicalize(host.join(&part)).ok()?, part))).collect();
        let entries: Vec<_> = parts.iter().flat_map(|(real, part)| entries(real, part, hidden)).collect();

        // A link cannot change without its folder.
        let states = entries.iter().filter(|(entry, _)| !entry.path_is_symlink()).filter_map(|(entry, _)| {
            let file = entry.metadata().ok()?;
            Some((entry.path().to_string_lossy(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
        });
        let name = Digest::of(&(states.collect::<Vec<_>>(), entries.len(), OWN_FILES, &*BOOT));
        let kept = ETC_COPIES.within(data_dir).open_or_build(&name, &CancellationToken::new(), |folder| {
            entries.iter().try_for_each(|(entry, path)| copy(entry, &folder.join("etc").join(path)))?;
            fs::create_dir_all(folder.join("etc"))?;
            OWN_FILES.iter().try_for_each(|(name, content)| fs::write(folder.join("etc").join(name), content))
        })?;
        Ok(Self { kept, parts: parts.into_iter().map(|(_, part)| part).collect() })
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.kept.path().join("etc")
    }

    /// Whether it is as it was copied.
    pub(crate) fn is_whole(&self) -> bool {
        self.kept.is_whole()
    }

    /// For an `/etc` that also holds other things.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Path> {
        self.parts.iter().map(PathBuf::as_path).chain(OWN_FILES.iter().map(|(name, _)| Path::new(name)))
    }
}

/// All that is at `real` and can be read, each with its path below `/etc`.
fn entries(real: &Path, part: &Path, hidden: &[PathBuf]) -> impl Iterator<Item = (DirEntry, PathBuf)> {
    let is_shown =
        |entry: &DirEntry| !hidden.iter().any(|hidden| hidden.as_os_str() == entry.path().as_os_str());
    WalkDir::new(real).into_iter().filter_entry(is_shown).flatten().filter_map(move |entry| {
        let path =
            if entry.depth() == 0 { part.into() } else { part.join(entry.path().strip_prefix(real).ok()?) };
        Some((entry, path))
    })
}

fn copy(entry: &DirEntry, to: &Path) -> io::Result<()> {
    if entry.depth() == 0 {
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
    }
    match entry.file_type() {
        kind if kind.is_dir() => fs::create_dir(to),
        kind if kind.is_symlink() => symlink(fs::read_link(entry.path())?, to),
        // No sandbox could have read it either.
        kind if !kind.is_file() || fs::File::open(entry.path()).is_err() => Ok(()),
        _ => fs::copy(entry.path(), to).map(drop),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_host_and_holds_no_key() {
        let [host, data] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let host = host.path().canonicalize().unwrap();
        fs::create_dir_all(host.join("ssl/certs")).unwrap();
        for name in ["shadow", "ssl/certs/root.pem", "ssl/certs/key.pem"] {
            fs::write(host.join(name), "old").unwrap();
        }
        symlink("root.pem", host.join("ssl/certs/alias")).unwrap();
        let copy = || Etc::of(&host, &[host.join("ssl/certs/key.pem")], data.path()).unwrap().path();

        let first = copy();
        assert_eq!(fs::read_to_string(first.join("ssl/certs/alias")).unwrap(), "old");
        assert!(!first.join("shadow").exists() && !first.join("ssl/certs/key.pem").exists());
        assert_eq!(copy(), first);

        fs::write(host.join("ssl/certs/root.pem"), "newer").unwrap();
        assert_eq!(fs::read_to_string(copy().join("ssl/certs/alias")).unwrap(), "newer");
    }
}
