//! When one run counts as a pass.

use mergegate_core::{Cause, Status};
use mergegate_policy::Report;
use mergegate_reports::{Outcome, Runner, Sign};
use mergegate_sandbox::Ending;

use super::{BadOutputs, BadReport, Evidence};

impl Evidence {
    pub(crate) fn passed(&self) -> bool {
        self.why_not_passed().is_none()
    }

    pub(crate) fn why_not_passed(&self) -> Option<Cause> {
        let code = match &self.ending {
            Ending::Exited(code) => *code,
            Ending::Stopped(limit) => return Some(Cause::OverLimit(limit.to_string())),
            Ending::Unready(why) => return Some(Cause::Unready(why.clone())),
            Ending::NotRun(why) => return Some(Cause::CouldNotRun(why.clone())),
        };
        let failed = self.failures();
        let report = self.job.command.as_ref().and_then(|command| command.report.as_ref());
        let needs_a_test = !matches!(report, None | Some(Report::Output { is_implied: true, .. }));
        Some(match (&self.tests, self.grade) {
            // Not even an exit code, which could carry hidden data out.
            _ if self.is_sealed() && (code != 0 || !failed.is_empty()) => Cause::SealedCheckFailed,
            _ if !failed.is_empty() => Cause::TestsFailed(failed),
            _ if self.shows(Sign::FailedToCompile) => Cause::DoesNotCompile,
            (Some(Err(BadReport(why))), _) => Cause::BadReport { code, why: why.clone() },
            _ if self.shows(Sign::MissedThreshold) => Cause::LowCoverage,
            _ if code != 0 && !self.has_excused_exit() => Cause::ExitCode(code),
            _ if self.has_excused_exit() && self.shows(Sign::StoppedEarly) => Cause::StoppedEarly,
            _ if needs_a_test && self.deciding(Outcome::Passed).is_empty() => Cause::NoTestPassed,
            (_, Some((_, None))) => Cause::NoAnswer,
            (_, Some((threshold, Some(score)))) if score.score < threshold => Cause::LowScore(threshold),
            _ if !self.leftovers.is_empty() => Cause::NotClean(self.leftovers.clone()),
            _ => match self.bad_outputs.as_ref()? {
                BadOutputs::Missing => Cause::NoOutputs,
                BadOutputs::Tracked(paths) => Cause::StaleOutputs(paths.clone()),
            },
        })
    }

    /// Whether its exit code is put down to quarantined tests, which the runner was not told to expect.
    pub(crate) fn has_excused_exit(&self) -> bool {
        let failed = || self.readable_tests().into_iter().flat_map(|tests| tests.with(Outcome::Failed));
        let is_their_count =
            |code| self.shows(Sign::CountsFailures) && usize::try_from(code) == Ok(failed().count());
        matches!(self.ending, Ending::Exited(code) if Runner::is_failure_code(code) || is_their_count(code))
            && failed().any(|(_, test)| test.is_quarantined && !test.was_expected)
    }

    /// The status of a command that has to pass.
    pub(crate) fn status(&self) -> (Status, Cause) {
        let Some(cause) = self.why_not_passed() else {
            let passed = self.readable_tests().map(|tests| tests.with(Outcome::Passed).count());
            return (Status::Pass, passed.map_or(Cause::Passed, Cause::TestsPassed));
        };
        (if self.ran() { Status::Fail } else { Status::Error }, cause)
    }
}
