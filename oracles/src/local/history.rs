//! Remembers which inputs have passed and which have failed: to reuse a pass, and to tell when a job is flaky.

mod flaky_tests;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, SystemTime};

use mergegate_core::{CommitId, Digest};
use mergegate_policy::{Command, Job};
use mergegate_sandbox::Ending;
use mergegate_sandbox::folders::{create_private_dir, folders_by_age, remove};
use serde::Serialize;

use crate::archive::Archive;
use crate::evidence::Evidence;
use crate::evidence::signed::EvidenceKey;

const DAY_SECONDS: u64 = 24 * 60 * 60;
const KEY_BYTES: u64 = 32;
const MARKS: Notes = Notes { name: "history", kept_for: Duration::from_secs(14 * DAY_SECONDS) };
const FLAKY_TESTS: Notes = Notes { name: "flaky", kept_for: Duration::from_secs(30 * DAY_SECONDS) };
const PASSES: Notes = Notes { name: "passes", kept_for: Duration::from_secs(DAY_SECONDS) };
/// Until they are copied to the folders of the runs that their evidence serves.
const ARTIFACTS: Notes = Notes { name: "artifacts", kept_for: Duration::from_secs(2 * DAY_SECONDS) };

const PASS: &str = "pass";
const FAIL: &str = "fail";
const WARM_PASS: &str = "warm-pass";
const WARM_FAIL: &str = "warm-fail";
/// Beside `FAIL`, where the run had none of what others start from.
const COLD_FAIL: &str = "cold-fail";

#[derive(Clone, Copy)]
struct Notes {
    name: &'static str,
    kept_for: Duration,
}

/// Two builds can share a version number.
static GATE: LazyLock<Digest> = LazyLock::new(|| {
    let binary = fs::metadata("/proc/self/exe").ok().map(|file| (file.len(), file.modified().ok()));
    Digest::of(&(env!("CARGO_PKG_VERSION"), binary))
});

/// All that a run's result can depend on.
#[derive(Serialize)]
pub(super) struct Inputs<'a> {
    pub(super) repository: &'a str,
    pub(super) tree: &'a str,
    /// With the digest of any sealed bundle.
    pub(super) command: &'a Command,
    pub(super) layer: Option<&'a str>,
    /// The packages of its tools and services, and the content of the outputs that it is given.
    pub(super) given: Digest,
    /// Where the command has a `.git`.
    pub(super) commit: Option<CommitId>,
    /// The branch whose `cache` folders it starts from.
    pub(super) warmed_by: Option<&'a str>,
    pub(super) toolchain: &'a str,
    pub(super) sandboxed: bool,
}

impl Inputs<'_> {
    pub(super) fn key(&self) -> Digest {
        Digest::of(&(self, &*GATE))
    }
}

/// Files in a folder for each day. Losing any of them costs a run, a label or a cold start.
pub(super) struct History {
    data_dir: PathBuf,
    signing: OnceLock<Option<EvidenceKey>>,
}

impl History {
    pub(super) fn new(data_dir: &Path) -> Self {
        Self { data_dir: data_dir.to_owned(), signing: OnceLock::new() }
    }

    fn days(&self, notes: Notes) -> impl Iterator<Item = PathBuf> {
        folders_by_age(&self.data_dir.join(notes.name))
            .into_iter()
            .filter(move |(_, age)| *age < notes.kept_for)
            .map(|(day, _)| day)
    }

    fn write(&self, notes: Notes, day: u64, name: &str, content: &[u8]) {
        let folder = self.data_dir.join(notes.name).join(day.to_string());
        if !folder.is_dir() {
            forget_old_results(&self.data_dir);
        }
        if let Err(error) = create_private_dir(&folder).and_then(|()| fs::write(folder.join(name), content)) {
            tracing::warn!(%error, "could not note a result");
        }
    }

    fn mark(&self, key: &str, mark: &str) {
        self.write(MARKS, today(), &format!("{key}.{mark}"), b"");
    }

    fn has_any(&self, key: &str, marks: &[&str]) -> bool {
        self.days(MARKS).any(|day| marks.iter().any(|mark| day.join(format!("{key}.{mark}")).exists()))
    }

    /// Notes the result. Returns whether the same inputs have had the other one.
    pub(super) fn contradicts(&self, key: &str, passed: bool) -> bool {
        self.note(key, passed, [PASS, FAIL])
    }

    /// The same among the runs that started warm.
    pub(super) fn contradicts_warm(&self, key: &str, passed: bool) -> bool {
        self.note(key, passed, [WARM_PASS, WARM_FAIL])
    }

    fn note(&self, key: &str, passed: bool, [pass, fail]: [&str; 2]) -> bool {
        if !passed {
            // Most days have none.
            self.days(PASSES).for_each(|day| drop(fs::remove_file(day.join(key))));
        }
        self.mark(key, if passed { pass } else { fail });
        self.has_any(key, &[if passed { fail } else { pass }])
    }

    pub(super) fn note_cold_failure(&self, key: &str) {
        self.mark(key, COLD_FAIL);
    }

    pub(super) fn has_failed_cold(&self, key: &str) -> bool {
        self.has_any(key, &[COLD_FAIL])
    }

    /// Moves its archive out of memory.
    pub(super) fn store_artifacts(&self, mut evidence: Evidence) -> Evidence {
        if let Some(Archive::InMemory(bytes)) = &evidence.artifacts {
            let (day, name) = (today(), uuid::Uuid::new_v4().to_string());
            let path = self.data_dir.join(ARTIFACTS.name).join(day.to_string()).join(&name);
            self.write(ARTIFACTS, day, &name, bytes);
            if fs::metadata(&path).is_ok_and(|file| file.len() == bytes.len() as u64) {
                evidence.artifacts = Some(Archive::OnDisk(path));
            }
        }
        evidence
    }

    /// Under the day on which its run began.
    pub(super) fn keep_pass(&self, key: &str, evidence: &Evidence) {
        if let Some(signing) = self.signing() {
            let signed = evidence.sign_as(signing, &[PASSES.name, key]);
            self.write(PASSES, day_of(evidence.duration), &pass_name(key, evidence.job()), &signed);
        }
    }

    /// For a job that is meant to fail. Only a limit may be the machine's doing.
    pub(super) fn keep_any_result(&self, key: &str, evidence: &Evidence) {
        if matches!(evidence.ending, Ending::Exited(_)) {
            self.keep_pass(key, evidence);
        }
    }

    /// Only today's, since a test can depend on the date. None is given for inputs that have also failed.
    pub(super) fn pass(&self, key: &str, job: &Job) -> Option<Evidence> {
        let today = self.days(PASSES).find(|day| day.ends_with(today().to_string()))?;
        let signed = fs::read(today.join(pass_name(key, job))).ok()?;
        let mut evidence = Evidence::verify_as(self.signing()?, &[PASSES.name, key], job, &signed).ok()?;
        evidence.reused = true;
        let stands = job.is_meant_to_fail() || (evidence.passed() && !self.has_any(key, &[FAIL, WARM_FAIL]));
        stands.then_some(evidence)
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
        let read = || {
            if fs::metadata(&path).is_ok_and(|file| file.len() < KEY_BYTES) {
                fs::remove_file(&path).ok()?;
            }
            fs::read(&path).or_else(|_| create().and_then(|()| fs::read(&path))).ok()
        };
        self.signing.get_or_init(|| read().map(|secret| EvidenceKey::new(&secret))).as_ref()
    }
}

/// A run that is to repeat another needs a pass of its own.
fn pass_name(key: &str, job: &Job) -> String {
    match job.id.round() {
        round if job.is_meant_to_fail() => format!("{key}.any-{round}"),
        0 => key.to_owned(),
        round => format!("{key}.{round}"),
    }
}

/// In UTC, as in the sandbox.
pub(crate) fn today() -> u64 {
    day_of(Duration::ZERO)
}

fn day_of(ago: Duration) -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(ago).as_secs() / DAY_SECONDS
}

pub(crate) fn forget_old_results(data_dir: &Path) {
    for notes in [MARKS, FLAKY_TESTS, PASSES, ARTIFACTS] {
        let days = folders_by_age(&data_dir.join(notes.name)).into_iter();
        days.filter(|(_, age)| *age >= notes.kept_for).for_each(|(day, _)| remove(&day));
    }
}
