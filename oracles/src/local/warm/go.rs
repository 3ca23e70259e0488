//! Keeps the results of tests out of Go's build cache. Go would replay the pass of a test that builds and starts a
//! program itself, whatever has become of that program.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use walkdir::WalkDir;

/// Within the home folder.
pub(super) const USUAL_CACHE: &str = ".cache/go-build";

/// In every cache below `built`. Go makes one with a README, and with a folder for each first byte of a digest.
pub(super) fn expire_all_tests(built: &Path) -> io::Result<()> {
    let readmes = WalkDir::new(built).into_iter().flatten().filter(|entry| entry.file_name() == "README");
    for readme in readmes {
        let is_cache = |folder: &&Path| ["00", "ff"].iter().all(|name| folder.join(name).is_dir());
        readme.path().parent().filter(is_cache).map(expire_tests).transpose()?;
    }
    Ok(())
}

/// As `go clean -testcache` does, but for good.
pub(super) fn expire_tests(cache: &Path) -> io::Result<()> {
    let path = cache.join("testexpire.txt");
    // The run may have left a link there.
    let _ = fs::remove_file(&path);
    writeln!(File::create_new(path)?, "{}", i64::MAX)
}
