//! Finds the operator's micromamba, or fetches the pinned one.

use std::fs::{self, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use mergegate_core::{Digest, PLATFORM};
use mergegate_sandbox::InstallSite;

const RELEASE: &str = "2.9.0-0";
const RELEASES: &str = "https://github.com/mamba-org/micromamba-releases/releases/download";
const HASHES: [(&str, &str); 2] = [
    ("linux-64", "366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3"),
    ("linux-aarch64", "9f93b974adcb4d166996af969b6cd371287d1a3e52733704727884d9b74cb7a7"),
];
const MAX_BYTES: u64 = 64 << 20;
const FETCH_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const ASK_TIMEOUT: Duration = Duration::from_secs(60);
const REMEDY: &str = "put micromamba on the gate's PATH, or name it in MERGEGATE_MICROMAMBA";

/// `setting` is the operator's: a path, or a URL.
pub(crate) fn find(setting: Option<&str>, site: &InstallSite<'_>) -> io::Result<PathBuf> {
    let on_path = || {
        let folders =
            env::split_paths(&env::var_os("PATH")?).filter(|it| it.is_absolute()).collect::<Vec<_>>();
        folders.iter().map(|folder| folder.join("micromamba")).find(|program| program.is_file())
    };
    match setting {
        Some(url) if url.contains("://") => pinned(url, site),
        Some(path) => fs::canonicalize(path)
            .ok()
            .filter(|path| path.is_file())
            .ok_or_else(|| io::Error::other("MERGEGATE_MICROMAMBA names no file")),
        None => {
            on_path().map_or_else(|| pinned(&format!("{RELEASES}/{RELEASE}/micromamba-{PLATFORM}"), site), Ok)
        }
    }
}

fn pinned(url: &str, site: &InstallSite<'_>) -> io::Result<PathBuf> {
    let hash = HASHES.iter().find(|(platform, _)| *platform == PLATFORM).map(|(_, hash)| *hash);
    let hash =
        hash.ok_or_else(|| io::Error::other(format!("no micromamba is pinned for {PLATFORM}; {REMEDY}")))?;
    let is_pinned = |bytes: &[u8]| *Digest::of_bytes(bytes) == *hash;
    let path = site.data_dir.join("micromamba");
    if fs::read(&path).is_ok_and(|bytes| is_pinned(&bytes)) {
        return Ok(path);
    }
    site.log.explain_delay(format!("fetching micromamba {RELEASE}"));
    // The caller's thread may belong to a runtime, in which a blocking client cannot be made.
    let fetched = thread::scope(|scope| scope.spawn(|| fetch(url)).join());
    let bytes = fetched.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    let bytes = bytes
        .map_err(|why| io::Error::other(format!("micromamba could not be fetched ({why}); {REMEDY}")))?;
    if !is_pinned(&bytes) {
        return Err(io::Error::other(format!(
            "the micromamba that was fetched does not have the SHA-256 of {RELEASE}; {REMEDY}"
        )));
    }
    let mut file = tempfile::NamedTempFile::new_in(site.data_dir)?;
    file.write_all(&bytes)?;
    file.as_file().set_permissions(Permissions::from_mode(0o755))?;
    file.into_temp_path().persist(&path)?;
    Ok(path)
}

fn fetch(url: &str) -> io::Result<Vec<u8>> {
    let get = || {
        reqwest::blocking::Client::builder()
            .timeout(FETCH_TIMEOUT)
            .build()?
            .get(url)
            .send()?
            .error_for_status()
    };
    let mut bytes = Vec::new();
    // The URL may hold a password.
    get().map_err(|error| io::Error::other(error.without_url()))?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Runs it outside the sandbox, where it sees the operator's settings. Returns its standard output.
pub(crate) fn ask(program: &Path, arguments: &[&str], site: &InstallSite<'_>) -> io::Result<Vec<u8>> {
    let (mut stdout, started) = (tempfile::tempfile_in(site.data_dir)?, Instant::now());
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(stdout.try_clone()?)
        .stderr(Stdio::null());
    let mut child =
        command.spawn().map_err(|error| io::Error::other(format!("micromamba cannot be run: {error}")))?;
    while child.try_wait()?.is_none() {
        if started.elapsed() > ASK_TIMEOUT {
            child.kill()?;
        }
        thread::sleep(Duration::from_millis(5));
    }
    let mut bytes = Vec::new();
    stdout.rewind().and_then(|()| stdout.read_to_end(&mut bytes)).map(|_| bytes)
}
