//! Runs a job's command as often as it asks for, and gathers the evidence of each run.

use std::path::Path;

use mergegate_policy::{Answer, Command, Report, digest};

use super::{JobRun, leftovers};
use crate::bundle::Bundle;
use crate::evidence::{Ending, Evidence};
use crate::folders;
use crate::git::{GitError, Listing};
use crate::log::plain_text;
use crate::report::{self, Tests};
use crate::sandbox::{Launch, Ran, Workspace};
use crate::signs::Signs;

/// All that stays the same from one run of a command to the next.
struct Inputs<'a> {
    command: &'a Command,
    files: Listing,
    layer: Option<&'a Path>,
    bundle: Option<Bundle>,
}

impl JobRun<'_> {
    pub(super) fn run_command(&self, command: &Command, layer: Option<&Path>) -> Result<Evidence, GitError> {
        let mut files = Listing::assemble(&self.repo, &self.assignment.job.tree)?;
        let bundles_dir = self.assignment.source.bundles_dir.as_deref();
        let bundle = match command.sealed.as_ref().map(|digest| Bundle::load(bundles_dir, digest)).transpose()
        {
            Ok(bundle) => bundle,
            Err(why) => return Ok(self.evidence(Ran::silent(Ending::NotRun(why)))),
        };
        let fingerprint = digest(&(
            &self.assignment.source.identity,
            files.digest(),
            command,
            layer,
            self.machine.sandbox.isolates(),
        ));
        for (path, content, executable) in bundle.iter().flat_map(|bundle| &bundle.files) {
            files.put_content(path.as_bytes(), content.clone(), *executable)?;
        }
        let inputs = Inputs { command, files, layer, bundle };

        let (mut passes, mut failures) = (0, 0);
        loop {
            let mut evidence = self.run_once(&inputs)?;
            let passed = evidence.passed();
            *(if passed { &mut passes } else { &mut failures }) += 1;
            evidence.runs = passes + failures;
            if evidence.ran() {
                evidence.flaky = self.machine.history.contradicts(&fingerprint, passed);
            }
            if !evidence.ran() || passes >= command.repeat || failures > command.retries {
                evidence.flaky |= evidence.ran() && passes > 0 && failures > 0;
                return Ok(evidence);
            }
        }
    }

    fn run_once(&self, inputs: &Inputs<'_>) -> Result<Evidence, GitError> {
        let evidence = self.run_in_fresh_tree(inputs);
        Ok(match inputs.bundle {
            None => evidence?,
            Some(_) => withhold(
                evidence.unwrap_or_else(|_| self.evidence(Ran::silent(Ending::NotRun(String::new())))),
            ),
        })
    }

    fn run_in_fresh_tree(&self, inputs: &Inputs<'_>) -> Result<Evidence, GitError> {
        let Inputs { command, files, layer, bundle } = inputs;
        let workspace = self.check_out(files, |_| true)?;
        // Without a sandbox a tree has no fixed path, so no layer can move: each run has its own `setup`.
        if let Some(spec) = self.assignment.job.layer.as_ref().filter(|_| !self.machine.sandbox.isolates()) {
            let setup = self.run_setup(spec, &workspace)?;
            if setup.ending != Ending::Exited(0) {
                return Ok(self.evidence(Ran {
                    ending: Ending::NotRun("`setup` failed in its folder".into()),
                    ..setup
                }));
            }
        }
        if matches!(command.report, Some(Report::Junit(_))) {
            folders::remove_listed(&workspace.tree(), |path| command.reports_to(&path.to_string_lossy()))?;
        }
        let before = command.clean.then(|| leftovers::untracked(&workspace.tree(), files));

        let key = bundle.as_ref().and_then(|bundle| bundle.key.as_ref());
        let keeps_all_output = key.is_some() || command.report == Some(Report::Libtest);
        let launch = Launch::new(command, &workspace, &self.assignment.cancel);
        let log = if bundle.is_some() { launch.log } else { self.assignment.log.clone() };
        let launch = Launch { layer: *layer, keeps_all_output, log, ..launch };
        let mut ran = self.machine.sandbox.run(&launch)?;
        let output = ran.all_output.take();

        let mut evidence = self.evidence(ran);
        if let Ending::Exited(code) = evidence.ending {
            evidence.signs = Signs::read(&command.run, code, &evidence.log.plain);
            evidence.tests = command
                .report
                .as_ref()
                .map(|report| self.read_report(report, &workspace, output.as_deref(), files));
            evidence.grade = key.map(|key| {
                (
                    key.threshold,
                    output.as_deref().and_then(Answer::find).map(|answer| answer.score(&key.items)),
                )
            });
            if let Some(before) = before {
                folders::open_up(&workspace.tree());
                let found = leftovers::find(&self.repo, &workspace.tree(), files, *layer)?.into_iter();
                evidence.leftovers =
                    found.filter(|path| !command.reports_to(path) && !before.contains(path)).collect();
            }
        }
        Ok(evidence)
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
fn withhold(mut evidence: Evidence) -> Evidence {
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
