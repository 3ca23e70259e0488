//! Reads what a run says of its tests, from its report and its output.

use mergegate_policy::{Answer, AnswerKey, Command, Report};

use super::JobRun;
use crate::evidence::{Ending, Evidence};
use crate::folders;
use crate::git::Listing;
use crate::log::plain_text;
use crate::report::{self, Tests};
use crate::sandbox::Workspace;
use crate::signs::Signs;

/// Whether the command's report is what it prints.
pub(super) fn is_in_output(command: &Command) -> bool {
    command.report == Some(Report::Libtest)
}

/// The command as the sandbox gets it.
pub(super) fn as_run(command: &Command) -> Command {
    command.clone()
}

impl JobRun<'_> {
    pub(super) fn read_results(
        &self,
        evidence: &mut Evidence,
        code: i32,
        output: Option<&str>,
        workspace: &Workspace,
        files: &Listing,
        key: Option<&AnswerKey>,
    ) {
        let Some(command) = &self.assignment.job.command else { return };
        evidence.signs = Signs::read(&command.run, code, &evidence.log.plain);
        evidence.tests =
            command.report.as_ref().map(|report| self.read_report(report, workspace, output, files));
        evidence.grade = key
            .map(|key| (key.threshold, output.and_then(Answer::find).map(|answer| answer.score(&key.items))));
    }

    fn read_report(
        &self,
        report: &Report,
        workspace: &Workspace,
        output: Option<&str>,
        files: &Listing,
    ) -> Result<Tests, String> {
        let tests = match report {
            Report::Libtest => {
                report::read_libtest(output.ok_or("its output is over the limit of 64 MiB for a report")?)
            }
            Report::Junit(pattern) => {
                folders::open_up(&workspace.tree());
                report::read_junit(&workspace.tree(), pattern)
            }
        };
        let showable = |text: &str| self.machine.sandbox.mask(&plain_text(text.as_bytes()));
        let mut tests = tests.map_err(|why| showable(&why))?.rewritten(showable);
        report::locate_failures(&mut tests, files);
        Ok(tests)
    }
}

/// Drops all text of a sealed run before it leaves the executor, so that nothing later can show any.
pub(super) fn withhold(mut evidence: Evidence) -> Evidence {
    evidence.log = "The output of a sealed check is not kept.\n".into();
    evidence.tests = evidence.tests.take().map(|tests| {
        let mut tests = tests
            .map_err(|_| "the sealed check left no readable report".to_owned())?
            .rewritten(|_| "hidden".into());
        tests.by_id.values_mut().for_each(|test| test.place = None);
        Ok(tests)
    });
    if !evidence.ran() {
        evidence.ending = Ending::NotRun("the sealed check could not be started".into());
    }
    evidence
}
