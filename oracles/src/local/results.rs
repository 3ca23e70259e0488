//! Asks a runner for its report, and reads what the run says of its tests.

mod coverage_file;
mod junit_files;
mod plugins;

use std::path::{Path, PathBuf};
use std::{fs, io};

use mergegate_core::text::decode;
use mergegate_core::{Digest, RepoPath, plain_text};
use mergegate_git::Listing;
use mergegate_policy::{Answer, AnswerKey, Command, Report};
use mergegate_reports::{Invocation, Output, Quarantine, Run, Runner, Tests, locate};
use mergegate_sandbox::{Ending, Workspace, folders};

pub(super) use self::junit_files::MAX_REPORT_BYTES;
use self::junit_files::ReportError;
use super::JobRun;
use crate::evidence::{BadReport, Evidence};

/// Below the home, for the files that runners are given.
const HINTS: &str = ".mergegate";
/// For all the files in which a run's tests have failed.
const MAX_QUOTED_BYTES: usize = 16 << 20;

impl JobRun<'_> {
    pub(super) fn home_as_seen(&self, workspace: &Workspace) -> PathBuf {
        Path::new(&self.machine.sandbox.tree_as_seen(workspace)).with_file_name("home")
    }

    /// The command as the sandbox gets it.
    pub(super) fn with_hints(&self, command: &Command, workspace: &Workspace) -> io::Result<Command> {
        let home = self.home_as_seen(workspace);
        let (mut hinted, folder) = (command.clone(), &home.join(HINTS).display().to_string());
        let Command { run, env, quarantine, .. } = &mut hinted;
        let lifts_threshold = command.lifts_threshold;
        let mut invocation = Invocation { run, env, quarantine, lifts_threshold, folder, files: Vec::new() };
        match command.report {
            Some(Report::Output { runner, .. }) => runner.prepare_output(&mut invocation),
            Some(Report::Junit(_)) => Runner::prepare_junit(&mut invocation),
            None if lifts_threshold => Runner::prepare_junit(&mut invocation),
            None => {}
        }
        for (path, text) in invocation.files {
            let file = workspace.home().join(HINTS).join(path);
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(file, text)?;
        }
        Ok(hinted)
    }

    /// `installed` is the folder to which `setup` wrote.
    pub(super) fn read_results(
        &self,
        evidence: &mut Evidence,
        output: Option<&str>,
        workspace: &Workspace,
        installed: &Path,
        files: &Listing,
        key: Option<&AnswerKey>,
    ) {
        let (Some(command), Ending::Exited(code)) = (&self.assignment.job.command, evidence.ending.clone())
        else {
            return;
        };
        let tests = command.report.as_ref().map(|report| match report {
            Report::Output { runner, .. } => {
                let Output { tests, log } = runner.read_output(output.ok_or(ReportError::OutputTooLarge)?);
                if let Some(log) = log.map(|log| self.showable(&log)) {
                    let limit =
                        usize::try_from(self.machine.sandbox.limits().log.as_u64()).unwrap_or(usize::MAX);
                    evidence.log = log[log.ceil_char_boundary(log.len().saturating_sub(limit))..].into();
                }
                Ok(tests?)
            }
            Report::Junit(pattern) => {
                folders::open_up(&workspace.tree());
                evidence.plugins = plugins::installed_in(installed, &workspace.home().join(HINTS));
                junit_files::read(&workspace.tree(), pattern)
            }
        });
        if let Some(path) = command.coverage.as_ref().filter(|_| code == 0) {
            match coverage_file::read(&workspace.tree(), path) {
                Ok(coverage) => evidence.coverage = Some(coverage),
                Err(why) => {
                    evidence.notes.push(format!("The `coverage` file `{path}` {why}, so it saves no run."))
                }
            }
        }
        let run = Run { command: &command.run, code, log: &evidence.log.plain };
        evidence.tests = tests.map(|tests| match tests {
            Ok(mut tests) => {
                Runner::join_reruns(&mut tests, &run);
                Ok(self.for_the_record(tests, command, files))
            }
            Err(error) => Err(BadReport(self.showable(&error.to_string()))),
        });
        evidence.signs = Runner::signs(&run);
        evidence.grade = key
            .map(|key| (key.threshold, output.and_then(Answer::find).map(|answer| answer.score(&key.items))));
    }

    fn for_the_record(&self, tests: Tests, command: &Command, files: &Listing) -> Tests {
        let mut tests = tests.rewritten(|id| self.showable_id(id), |message| self.showable(message));
        let quarantine = Quarantine::new(&command.quarantine);
        tests.by_id.iter_mut().for_each(|(id, test)| test.is_quarantined = quarantine.lists(id));
        let mut budget = MAX_QUOTED_BYTES;
        let mut read = |path: &RepoPath| {
            budget = budget.checked_sub(files.size_of(&self.repo, files.get(path.as_bytes())?).ok()?)?;
            files.file(&self.repo, path.as_bytes()).ok()?.map(|bytes| decode(&bytes).into_owned())
        };
        locate(&mut tests, files.named().map(|(path, _)| path), |path| read(path).unwrap_or_default());
        tests
    }

    fn showable(&self, text: &str) -> String {
        self.machine.sandbox.mask(&plain_text(text.as_bytes()))
    }

    /// Ids are compared, so two that differ must not be cleaned into one.
    fn showable_id(&self, id: &str) -> String {
        let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
        let shown = self.showable(&id.chars().map(escape).collect::<String>());
        if shown == id { shown } else { format!("{shown} #{}", &Digest::of(&id)[..8]) }
    }
}

/// Drops all text of a sealed run before it leaves the executor, so that nothing later can show any.
pub(super) fn withhold(mut evidence: Evidence) -> Evidence {
    evidence.log = "The output of a sealed check is not kept.\n".into();
    evidence.plugins.clear();
    evidence.service_logs.clear();
    if let Ending::Unready(why) = &mut evidence.ending {
        *why = "the sealed check could not get what it needs".into();
    }
    evidence.tests = evidence.tests.take().map(|tests| {
        let mut tests = tests
            .map_err(|_| BadReport("the sealed check left no readable report".into()))?
            .rewritten(|_| "hidden".into(), |_| "hidden".into());
        tests.by_id.values_mut().for_each(|test| (test.place, test.file, test.trail) = Default::default());
        Ok(tests)
    });
    if !evidence.ran() {
        evidence.ending = Ending::NotRun("the sealed check could not be started".into());
    }
    evidence
}
