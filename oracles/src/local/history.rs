//! Remembers which inputs have passed and which have failed: to reuse a pass, and to tell when a job is flaky.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, SystemTime};

use mergegate_policy::{Command, Job, digest};
use serde::Serialize;

use crate::evidence::{Evidence, EvidenceKey};
use crate::folders::{create_private_dir, folders_by_age, remove};

const DAY_SECONDS: u64 = 24 * 60 * 60;
const KEPT_FOR: Duration = Duration::from_secs(14 * DAY_SECONDS);
const MARKS: &str = "history";
const PASSES: &str = "passes";

/// Two builds can share a version number.
static GATE: LazyLock<String> = LazyLock::new(|| {
    let binary = fs::metadata("/proc/self/exe").ok().map(|file| (file.len(), file.modified().ok()));
    digest(&(env!("CARGO_PKG_VERSION"), binary))
});

/// All that a run's result can depend on.
#[derive(Serialize)]
pub(super) struct Inputs<'a> {
    pub(super) repository: &'a str,
    pub(super) tree: &'a str,
    /// With the digest of any sealed bundle.
    pub(super) command: &'a Command,
    pub(super) layer: Option<&'a str>,
    /// Where the command has a `.git`.
    pub(super) commit: Option<&'a str>,
    /// The branch whose `cache` folders it starts from.
    pub(super) warmed_by: Option<&'a str>,
    pub(super) toolchain: &'a str,
    pub(super) sandboxed: bool,
}

impl Inputs<'_> {
    pub(super) fn key(&self) -> String {
        digest(&(self, &*GATE))
    }
}

/// Files in a folder for each day. Losing any of them costs a run or a label, and harms no verdict.
pub(super) struct History {
    data_dir: PathBuf,
    signing: OnceLock<Option<EvidenceKey>>,
}

impl History {
    pub(super) fn new(data_dir: &Path) -> Self {
        Self { data_dir: data_dir.to_owned(), signing: OnceLock::new() }
    }

    fn days(&self, kind: &str) -> impl Iterator<Item = PathBuf> {
        folders_by_age(&self.data_dir.join(kind))
            .into_iter()
            .filter(|(_, age)| *age < KEPT_FOR)
            .map(|(day, _)| day)
    }

    fn write_today(&self, kind: &str, name: &str, content: &[u8]) {
        let day = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / DAY_SECONDS;
        let today = self.data_dir.join(kind).join(day.to_string());
        if !today.is_dir() {
            forget_old_results(&self.data_dir);
        }
        if let Err(error) = create_private_dir(&today).and_then(|()| fs::write(today.join(name), content)) {
            tracing::warn!(%error, "could not note a result");
        }
    }

    fn has_had(&self, key: &str, passed: bool) -> bool {
        self.days(MARKS).any(|day| day.join(mark(key, passed)).exists())
    }

    /// Notes the result. Returns whether the same inputs have had the other one.
    pub(super) fn contradicts(&self, key: &str, passed: bool) -> bool {
        if !passed {
            // Most days have none.
            self.days(PASSES).for_each(|day| drop(fs::remove_file(day.join(key))));
        }
        self.write_today(MARKS, &mark(key, passed), b"");
        self.has_had(key, !passed)
    }

    pub(super) fn keep_pass(&self, key: &str, evidence: &Evidence) {
        if let Some(signing) = self.signing() {
            self.write_today(PASSES, key, &evidence.sign_as(signing, &[PASSES, key]));
        }
    }

    /// None is given for inputs that have also failed.
    pub(super) fn pass(&self, key: &str, job: &Job) -> Option<Evidence> {
        let signed = self.days(PASSES).find_map(|day| fs::read(day.join(key)).ok())?;
        let mut evidence = Evidence::verify_as(self.signing()?, &[PASSES, key], job, &signed).ok()?;
        evidence.reused = true;
        (evidence.passed() && !self.has_had(key, false)).then_some(evidence)
    }

    fn signing(&self) -> Option<&EvidenceKey> {
        let path = self.data_dir.join("passes.key");
        let create = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.data_dir)?;
            (0..2).try_for_each(|_| file.write_all(uuid::Uuid::new_v4().as_bytes()))?;
            file.as_file().sync_all()?;
            // Another process may have got there first, and then its key holds.
            let _ = file.persist_noclobber(&path);
            Ok(())
        };
        let read = || fs::read(&path).or_else(|_| create().and_then(|()| fs::read(&path))).ok();
        self.signing
            .get_or_init(|| {
                read().filter(|secret| secret.len() >= 32).map(|secret| EvidenceKey::new(&secret))
            })
            .as_ref()
    }
}

fn mark(key: &str, passed: bool) -> String {
    format!("{key}.{}", if passed { "pass" } else { "fail" })
}

pub(crate) fn forget_old_results(data_dir: &Path) {
    let days = [MARKS, PASSES].into_iter().flat_map(|kind| folders_by_age(&data_dir.join(kind)));
    days.filter(|(_, age)| *age >= KEPT_FOR).for_each(|(day, _)| remove(&day));
}
