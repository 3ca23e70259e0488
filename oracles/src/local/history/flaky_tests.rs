//! Remembers which tests have both passed and failed on the same inputs, on the trusted tip.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use mergegate_core::Digest;
use mergegate_reports::Outcome;
use serde::{Deserialize, Serialize};

use super::{FLAKY_TESTS, History, MARKS, today};
use crate::evidence::Evidence;

/// Of all runs on one day and the same inputs. Each test is the start of its digest.
#[derive(Default, Serialize, Deserialize)]
struct Seen {
    passed: BTreeSet<String>,
    failed: BTreeSet<String>,
}

impl History {
    /// Learns from a trusted run, and marks the tests that are known to be flaky. `key` names the run's inputs.
    pub(in crate::local) fn note_tests(&self, repository: &str, key: &Digest, evidence: &mut Evidence) {
        let (oracle, is_trusted) = (evidence.job().id.oracle().map(str::to_owned), evidence.job().is_trusted);
        let (Some(oracle), Some(Ok(tests))) = (oracle, &mut evidence.tests) else { return };
        let name_of = |id: &str| Digest::of(&(repository, &oracle, id))[..24].to_owned();
        let file = format!("{key}.tests");
        if is_trusted {
            let mut seen = Seen::default();
            for bytes in self.days(MARKS).filter_map(|day| fs::read(day.join(&file)).ok()) {
                let earlier: Seen = serde_json::from_slice(&bytes).unwrap_or_default();
                seen.passed.extend(earlier.passed);
                seen.failed.extend(earlier.failed);
            }
            let ran =
                tests.by_id.iter_mut().filter(|(_, it)| it.outcome != Outcome::Skipped && !it.is_stand_in);
            for (id, test) in ran {
                let (name, Seen { passed, failed }) = (name_of(id), &mut seen);
                let (same, other) =
                    if test.outcome == Outcome::Passed { (passed, failed) } else { (failed, passed) };
                if test.flaky || other.contains(&name) {
                    test.is_known_flaky = true;
                    self.write(FLAKY_TESTS, today(), &name, b"");
                }
                same.insert(name);
            }
            self.write(MARKS, today(), &file, &serde_json::to_vec(&seen).unwrap_or_default());
        }
        let mut days: Option<Vec<PathBuf>> = None;
        for (id, test) in tests.by_id.iter_mut().filter(|(_, test)| test.outcome == Outcome::Failed) {
            let (name, days) = (name_of(id), days.get_or_insert_with(|| self.days(FLAKY_TESTS).collect()));
            test.is_known_flaky |= days.iter().any(|day| day.join(&name).exists());
        }
    }
}
