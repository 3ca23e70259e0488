//! Reads what a run says of its tests, from its report and its output.

mod hints;
mod plugins;

use std::io;
use std::path::Path;

use mergegate_policy::{Answer, AnswerKey, Command, Report, digest};

use super::JobRun;
use crate::evidence::{Ending, Evidence};
use crate::folders;
use crate::git::Listing;
use crate::log::plain_text;
use crate::report::{self, Quarantine, Tests};
use crate::sandbox::Workspace;
use crate::signs::Signs;

/// Whether the command's report is what it prints.
pub(super) fn is_in_output(command: &Command) -> bool {
    matches!(command.report, Some(Report::Libtest | Report::GoTest { .. }))
}

impl JobRun<'_> {
    /// The command as the sandbox gets it.
    pub(super) fn as_run(&self, command: &Command, workspace: &Workspace) -> io::Result<Command> {
        let home_as_seen = Path::new(&self.machine.sandbox.tree_as_seen(workspace)).with_file_name("home");
        hints::with_hints(command, &workspace.home(), &home_as_seen)
    }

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
        let whole_output = output.ok_or("its output is over the limit of 64 MiB for a report".to_owned());
        let tests = command.report.as_ref().map(|report| match report {
            Report::Libtest => report::read_libtest(whole_output?),
            Report::GoTest { .. } => {
                let (tests, log) = report::read_gotest(whole_output?);
                let limit = usize::try_from(self.machine.sandbox.limits().log.as_u64()).unwrap_or(usize::MAX);
                let log = self.showable(&log);
                evidence.log = log[log.ceil_char_boundary(log.len().saturating_sub(limit))..].into();
                tests
            }
            Report::Junit(pattern) => {
                folders::open_up(&workspace.tree());
                report::read_junit(&workspace.tree(), pattern)
            }
        });
        evidence.tests = tests.map(|tests| self.for_the_record(tests, command, files));
        evidence.signs = Signs::read(&command.run, code, &evidence.log.plain);
        if matches!(command.report, Some(Report::Junit(_))) {
            let layer = self.assignment.job.layer.as_ref().and_then(|spec| self.built_layer(spec).ok()?);
            let installed = layer.as_ref().map_or(workspace.root(), |(layer, _)| layer.path());
            evidence.signs.plugins = plugins::installed_in(installed);
        }
        evidence.grade = key
            .map(|key| (key.threshold, output.and_then(Answer::find).map(|answer| answer.score(&key.items))));
    }

    fn for_the_record(
        &self,
        tests: Result<Tests, String>,
        command: &Command,
        files: &Listing,
    ) -> Result<Tests, String> {
        let mut tests = tests
            .map_err(|why| self.showable(&why))?
            .rewritten(|id| self.showable_id(id), |message| self.showable(message));
        let quarantine = Quarantine::new(&command.quarantine);
        tests.by_id.iter_mut().for_each(|(id, test)| test.is_quarantined = quarantine.lists(id));
        report::locate_failures(&mut tests, files);
        Ok(tests)
    }

    fn showable(&self, text: &str) -> String {
        self.machine.sandbox.mask(&plain_text(text.as_bytes()))
    }

    /// Ids are compared, so two that differ must not be cleaned into one.
    fn showable_id(&self, id: &str) -> String {
        let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
        let shown = self.showable(&id.chars().map(escape).collect::<String>());
        if shown == id { shown } else { format!("{shown} #{}", &digest(&id)[..8]) }
    }
}

/// Drops all text of a sealed run before it leaves the executor, so that nothing later can show any.
pub(super) fn withhold(mut evidence: Evidence) -> Evidence {
    evidence.log = "The output of a sealed check is not kept.\n".into();
    evidence.signs.plugins.clear();
    evidence.tests = evidence.tests.take().map(|tests| {
        let mut tests = tests
            .map_err(|_| "the sealed check left no readable report".to_owned())?
            .rewritten(|_| "hidden".into(), |_| "hidden".into());
        tests.by_id.values_mut().for_each(|test| test.place = None);
        Ok(tests)
    });
    if !evidence.ran() {
        evidence.ending = Ending::NotRun("the sealed check could not be started".into());
    }
    evidence
}
