//! Further runs of a job, which only the results of earlier ones call for.

use std::collections::BTreeSet;
use std::time::Duration;

use mergegate_core::{Digest, RepoPath, Splice};

use crate::job::{Build, Command, Fills, Job};
use crate::job_id::{JobId, Rerun};
use crate::select::Select;

impl Job {
    fn rerun(&self, kind: Rerun, edit: impl FnOnce(&mut Command)) -> Self {
        let mut job =
            Self { id: JobId::Rerun(self.id.clone().into(), kind), plain_run: None, ..self.clone() };
        job.warmth.iter_mut().for_each(|warmth| warmth.fills = Fills::Never);
        job.command.as_mut().map(edit);
        job
    }

    pub fn again(&self, round: u32) -> Self {
        self.rerun(Rerun::Whole(round), |_| {})
    }

    /// Only its tests' outcomes mean anything. `None` where `select` cannot take these files.
    pub fn selecting(&self, select: &Select, files: &BTreeSet<&RepoPath>, round: u32) -> Option<Self> {
        let run = select.run(files, self.command.as_ref()?.dir.as_deref())?;
        Some(self.rerun(Rerun::Selected(round, Digest::of(&run)), |command| {
            (command.run, command.lifts_threshold, command.repeat) = (run, true, 1);
            (command.clean, command.outputs, command.artifacts) = (false, None, None);
            command.coverage = None;
        }))
    }

    pub fn expecting(&self, failures: &[String]) -> Self {
        self.rerun(Rerun::Expecting(Digest::of(&failures)), |command| {
            command.quarantine.extend_from_slice(failures)
        })
    }

    /// Only its tests' outcomes mean anything. It gets its own builds, and its layer is that of the plain tree.
    pub fn planting(&self, edits: &[Splice], timeout: Duration, round: u32) -> Self {
        let mut job = self.rerun(Rerun::Planted(round, Digest::of(&edits)), |command| {
            (command.timeout, command.lifts_threshold) = (command.timeout.min(timeout), true);
            (command.repeat, command.retries, command.clean) = (1, 0, false);
            (command.outputs, command.artifacts, command.coverage) = (None, None, None);
        });
        (job.tree.planted, job.is_trusted) = (edits.to_vec(), false);
        for Build { job: build, .. } in &mut job.builds {
            (build.tree.planted, build.is_trusted) = (edits.to_vec(), false);
            build.command.iter_mut().for_each(|command| (command.repeat, command.clean) = (1, false));
        }
        job
    }

    /// Whether a failure is an answer like any other: it may be reused, and is no news of any test.
    pub fn is_meant_to_fail(&self) -> bool {
        let first = if let JobId::Rerun(first, _) = &self.id { first } else { &self.id };
        !self.tree.planted.is_empty() || matches!(first, JobId::TestsOnBase(_))
    }

    pub fn without_threshold(&self) -> Self {
        self.rerun(Rerun::WithoutThreshold, |command| command.lifts_threshold = true)
    }
}
