use std::collections::BTreeMap;
use std::fmt::Display;

use mergegate_core::{Cause, CommitId, RuleId, Status};
use mergegate_git::GitError;
use mergegate_policy::{Decisions, HeldItem, JobId};
use mergegate_sandbox::Log;

use crate::archive::{self, Archive};
use crate::evidence::Evidence;
use crate::record::{Expectation, HeldRecord, Record, ResultRecord};

const SCHEMA: u32 = 1;

/// The right to publish the required check for one head. It is never stored or deserialized, and
/// only [`evaluate`](crate::evaluate) can make one that passes.
/// Anyone can block, but a record does not turn back into a verdict, and a verdict cannot be edited.
#[derive(Debug)]
#[must_use]
pub struct Verdict {
    record: Record,
    files: Files,
}

/// What goes into the run's folder, by file name.
#[derive(Debug, Clone, Default)]
pub struct Files {
    pub(crate) logs: BTreeMap<String, Log>,
    pub(crate) archives: BTreeMap<String, Archive>,
}

impl Files {
    pub(crate) fn of(evidence: &BTreeMap<JobId, Evidence>) -> Self {
        let mut files = Self::default();
        for (job, evidence) in evidence {
            files.logs.insert(job.log_name(), evidence.log.clone());
            for (service, log) in &evidence.service_logs {
                files.logs.insert(format!("{}+{service}.log", job.file_stem()), log.clone());
            }
            files.archives.extend(evidence.artifacts.clone().map(|archive| (artifacts_name(job), archive)));
        }
        files
    }
}

pub(crate) fn artifacts_name(job: &JobId) -> String {
    job.file_stem() + archive::EXTENSION
}

impl Verdict {
    /// A fact about `head` could not be established.
    pub fn error(head: CommitId, rule: RuleId, why: impl Display) -> Self {
        Self::blocked(head, rule, Status::Error, &Cause::FactUnknown(why.to_string()))
    }

    /// A conflict is the author's to mend. Anything else is a fact that git cannot establish.
    pub fn of_git_error(head: CommitId, error: &GitError) -> Self {
        match error {
            GitError::Conflict(_) => {
                Self::blocked(head, RuleId::MERGE, Status::Fail, &Cause::Conflict(error.to_string()))
            }
            _ => Self::error(head, RuleId::GIT, error),
        }
    }

    /// What a member's verdict on its own head means for a merge group. It never passes.
    pub fn blocking_group(&self, head: CommitId, pull: u64) -> Self {
        let mut record = Record { head, held: Vec::new(), ..self.record.clone() };
        record.results.retain(|result| result.status.blocks());
        for result in &mut record.results {
            result.reason = format!("on the head of pull request {pull}: {}", result.reason);
        }
        Self::of(record, self.files.clone())
    }

    /// `head` cannot be judged until a person acts, perhaps by accepting `item`.
    pub fn hold(
        head: CommitId,
        rule: RuleId,
        cause: &Cause,
        details: &[String],
        item: Option<&HeldItem>,
    ) -> Self {
        let mut record = Record::empty(head);
        record.held.extend(item.map(|item| HeldRecord::new(item, &rule, &Decisions::default())));
        record
            .results
            .push(ResultRecord::new(&rule, rule.clone(), Status::Hold, cause).with_details(details));
        Self::of(record, Files::default())
    }

    fn blocked(head: CommitId, rule: RuleId, status: Status, cause: &Cause) -> Self {
        let results = vec![ResultRecord::new(&rule, rule.clone(), status, cause)];
        Self::of(Record { results, ..Record::empty(head) }, Files::default())
    }

    /// The verdict is the worst of the record's results.
    pub(crate) fn of(mut record: Record, files: Files) -> Self {
        let worst = record.results.iter().map(|result| result.status).max();
        record.verdict = worst.map_or(Status::Error, |worst| worst.max(Status::Pass));
        record.name_lifters();
        Self { record, files }
    }

    pub fn status(&self) -> Status {
        self.record.verdict
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    /// One for each of the first failures of that result. It changes no status.
    pub(crate) fn show_expectations(&mut self, result: usize, expectations: Vec<Option<Expectation>>) {
        let failures =
            self.record.results.get_mut(result).into_iter().flat_map(|result| &mut result.failures);
        failures.zip(expectations).for_each(|(test, expectation)| test.expectation = expectation);
    }

    pub(crate) fn files(&self) -> &Files {
        &self.files
    }
}

impl Record {
    pub(crate) fn empty(head: CommitId) -> Self {
        Self {
            schema: SCHEMA,
            verdict: Status::Error,
            head,
            base: None,
            policy: None,
            results: Vec::new(),
            tasks: Vec::new(),
            held: Vec::new(),
            notes: Vec::new(),
            proofs: Vec::new(),
            partial: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde::Serialize;
    use serde::de::DeserializeOwned;
    use static_assertions::assert_not_impl_any;

    use super::*;

    assert_not_impl_any!(Verdict: Serialize, DeserializeOwned, Default, Clone, From<Record>, From<Status>);
    assert_not_impl_any!(Evidence: Serialize, DeserializeOwned, Default);

    #[test]
    fn wall_2_public_constructors_only_block() {
        assert_eq!(Verdict::error(CommitId::NONE, RuleId::GIT, "why").status(), Status::Error);
        assert_eq!(
            Verdict::hold(CommitId::NONE, RuleId::POLICY, &Cause::BreaksPolicy, &[], None).status(),
            Status::Hold
        );
        assert_eq!(
            Verdict::of_git_error(CommitId::NONE, &GitError::Conflict(Vec::new())).status(),
            Status::Fail
        );
        let pass = Verdict::blocked(CommitId::NONE, RuleId::oracle("unit"), Status::Pass, &Cause::Passed);
        assert_eq!(pass.blocking_group(CommitId::NONE, 1).status(), Status::Error);
        assert_eq!(Verdict::of(Record::empty(CommitId::NONE), Files::default()).status(), Status::Error);
    }
}
