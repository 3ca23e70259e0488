//! Drives the real `mergegate` binary, as a user would. Everything here panics when a step goes wrong.

mod gate;
mod project;
mod scene;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, fs};

pub use gate::{ADMIN_TOKEN, Gate};
pub use project::{Outcome, Project};
use reqwest::blocking::Client;
use reqwest::redirect::Policy;
pub use scene::{FALSE_CLAIM, Scene, UNIT_FAILS, has_ended_as};

/// Only a hang gets near this. No test asserts how fast something is.
const PATIENCE: Duration = Duration::from_secs(240);

/// Cargo does not build another package's binary for a test, so this makes sure that it is current.
static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(named) = env::var_os("BINARY_UNDER_TEST") {
        return named.into();
    }
    let own = env::current_exe().unwrap();
    let found =
        own.ancestors().skip(1).take(2).map(|dir| dir.join("mergegate")).find(|binary| binary.is_file());
    let binary = found.expect("mergegate is not built: run scripts/test");
    let changed = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let sources = fs::read_to_string(binary.with_extension("d")).unwrap_or_default();
    let newer =
        sources.split_whitespace().skip(1).find(|source| changed(Path::new(source)) > changed(&binary));
    assert!(newer.is_none(), "mergegate is older than {newer:?}: run scripts/test");
    binary
});

/// The binary, with none of the caller's own mergegate settings.
pub fn mergegate() -> Command {
    let mut command = Command::new(&*BINARY);
    let is_a_setting =
        |name: &str| ["MERGEGATE_", "OTEL_", "TRACEPARENT"].iter().any(|start| name.starts_with(start));
    for (name, _) in env::vars_os().filter(|(name, _)| is_a_setting(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command.env("NO_COLOR", "1");
    command
}

/// `PATH` with `first` in front, and with the binary on it.
pub fn path_with(first: &Path) -> OsString {
    let path = env::var_os("PATH").unwrap();
    let folders =
        [first.to_owned(), BINARY.parent().unwrap().to_owned()].into_iter().chain(env::split_paths(&path));
    env::join_paths(folders).unwrap()
}

/// A path below the folder that `scripts/fixtures` fills.
pub fn fixture(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("target/fixtures").join(path);
    assert!(path.exists(), "{} is missing: run scripts/test", path.display());
    path
}

/// For servers on loopback. It follows no redirect, and does not spend time on loading certificates.
pub fn http_client() -> Client {
    let client = Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none());
    client.timeout(PATIENCE).build().unwrap()
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}
