//! Asks every judge about one change. `serve`, `review` and `judge grade` all come through here.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures::future::join_all;
use mergegate_core::markdown::one_line;
use mergegate_core::plain_text;
use tokio::sync::Semaphore;
use tokio::task::{block_in_place, spawn_blocking};
use tracing::Instrument;

use crate::budget::Budget;
use crate::change::Change;
use crate::config::{Config, Judge, JudgeKind};
use crate::failure::{Failure, Retry};
use crate::finding::{Advice, Dropped, Finding, JudgeReport, Unread};
use crate::model::reply::Reply;
use crate::model::{Calls, Models};
use crate::prompt::{Prompt, briefing, prompts, rubric};
use crate::settings::Settings;
use crate::store::Store;
use crate::subject::{ReadError, Subject, ToolError};
use crate::triage::{Triage, arrange};
use crate::{telemetry, tool};

/// After this many bad replies, a model is not shown the rest of the change.
const MAX_BAD_REPLIES: usize = 3;

pub struct Panel {
    pub(crate) settings: Settings,
    pub(crate) store: Store,
    /// Rounds wait here in the order that they came, whatever their repository.
    pub(crate) turns: Semaphore,
    pub(crate) models: Models,
}

/// What the judges of one change share.
struct Review<'a> {
    panel: &'a Panel,
    subject: &'a Subject,
    change: Change,
    prompts: Vec<Prompt>,
    budget: Budget<'a>,
}

/// What one judge came to.
#[derive(Default)]
struct Outcome {
    report: JudgeReport,
    findings: Vec<Finding>,
    failures: Vec<Failure>,
    unread: Vec<Unread>,
    dropped: Dropped,
}

impl Panel {
    pub fn new(settings: Settings, store: Store) -> Self {
        Self { turns: Semaphore::new(settings.rounds), models: Models::default(), settings, store }
    }

    /// A judge that fails leaves a note. `posted` holds the fingerprints of findings not to repeat.
    /// Dropping the future stops every judge. It needs a runtime with several threads, and holds up none.
    pub async fn advise<'a>(
        &self,
        subject: &Subject,
        config: &'a Config,
        posted: &BTreeSet<String>,
    ) -> Result<Advice, ReadError> {
        let (owned, skip, part_bytes) = (subject.clone(), config.skip.clone(), self.settings.part_bytes);
        let read = spawn_blocking(move || {
            let (change, tasks) = (owned.change(&skip)?, owned.reader.tasks()?);
            let rubric =
                rubric(tasks.iter().filter_map(|task| task.kind.as_deref()), |path| owned.trusted_file(path));
            let prompts = prompts(&change, &rubric, &briefing(&tasks, &owned.reader.results()), part_bytes);
            Ok::<_, ReadError>((change, prompts))
        });
        let (change, prompts) = read.await??;
        let budget = Budget::new(&self.store, &self.settings);
        let review = Review { panel: self, subject, change, prompts, budget };
        let ask = |judge: &'a Judge| review.ask(judge).instrument(telemetry::judge(&judge.id));

        let mut advice = Advice::default();
        for outcome in join_all(config.judges.iter().map(ask).collect::<Vec<_>>()).await {
            let note = |failure: &Failure| format!("`{}`: {}.", outcome.report.id, failure.why);
            advice.notes.extend(outcome.failures.iter().map(note));
            advice.judges.push(outcome.report);
            advice.findings.extend(outcome.findings);
            advice.unread.extend(outcome.unread);
            advice.dropped.misquoted += outcome.dropped.misquoted;
            advice.dropped.elsewhere += outcome.dropped.elsewhere;
            advice.dropped.excess += outcome.dropped.excess;
        }
        advice.notes.dedup();
        advice.unread.sort();
        advice.unread.dedup();
        Ok(Advice { findings: block_in_place(|| arrange(advice.findings, config, posted)), ..advice })
    }
}

impl Review<'_> {
    async fn ask(&self, judge: &Judge) -> Outcome {
        let started = Instant::now();
        let mask = &*self.panel.settings.mask;
        let triage = Triage { judge: &judge.id, change: &self.change, mask };
        let mut outcome = match &judge.kind {
            JudgeKind::Model(model) => self.ask_model(model, &triage).await,
            JudgeKind::Tool { run, timeout } => self.run_tool(run, *timeout, &triage).await,
        };
        let detail = outcome.failures.iter().find_map(|failure| failure.detail.as_ref());
        outcome.report = JudgeReport {
            id: judge.id.clone(),
            findings: outcome.findings.len(),
            duration_ms: started.elapsed().as_millis() as u64,
            detail: detail.map(|detail| one_line(&mask(&plain_text(detail)), 500)),
            ..outcome.report
        };
        outcome.failures.iter().for_each(|failure| telemetry::failure(failure.kind));
        if outcome.report.answered {
            telemetry::answer(&outcome.report, &outcome.findings);
        }
        outcome
    }

    async fn ask_model(&self, model: &str, triage: &Triage<'_>) -> Outcome {
        let Panel { models, settings, .. } = self.panel;
        let mut calls = Calls { models, settings, budget: &self.budget, model, tokens: 0 };
        let mut outcome = Outcome::default();
        let (mut found, mut confidences, mut missed) = (Vec::new(), Vec::new(), Vec::new());
        let mut unasked = self.prompts.iter();
        for prompt in unasked.by_ref() {
            match calls.ask::<Reply>(prompt).await {
                Ok(reply) => {
                    outcome.report.answered = true;
                    found.extend(reply.findings);
                    confidences.extend(reply.confidence);
                }
                Err(failure) => {
                    let may_go_on = failure.retry == Retry::WithAnotherPrompt;
                    missed.extend(&prompt.paths);
                    outcome.failures.push(failure);
                    if !may_go_on || outcome.failures.len() == MAX_BAD_REPLIES {
                        break;
                    }
                }
            }
        }
        missed.extend(unasked.flat_map(|prompt| &prompt.paths));
        let skipped =
            triage.change.files.iter().filter_map(|file| Some((&file.path, file.unread?.to_owned())));
        let missed = missed.into_iter().map(|path| (path, format!("no answer from `{}`", triage.judge)));
        // Where it read nothing, its note says all.
        let unread = skipped.chain(missed.filter(|_| outcome.report.answered));
        outcome.unread = unread.map(|(path, why)| Unread { path: path.clone(), why }).collect();
        outcome.findings = block_in_place(|| triage.model_findings(found, &mut outcome.dropped));
        outcome.report.confidence = confidences.into_iter().reduce(f64::min);
        (outcome.report.model, outcome.report.tokens) = (Some(model.to_owned()), calls.tokens);
        outcome
    }

    async fn run_tool(&self, run: &str, timeout: Duration, triage: &Triage<'_>) -> Outcome {
        let report = async {
            let could_not_run =
                |why: &str| Failure::new("tool_failed", "it could not be run").with_detail(why);
            let output = self.subject.tools.run(run, timeout).await.map_err(|error| match error {
                ToolError::NotRun(cause) => could_not_run(&cause),
                ToolError::Stopped(why) => Failure::new("tool_failed", format!("it {why}")),
            })?;
            let last_line = output.stderr.trim().lines().last().unwrap_or_default().to_owned();
            let code = output.exit_code;
            let read = spawn_blocking(move || tool::read_report(&output.stdout, &output.root));
            // Linters exit with 1 when they find something, so the code matters only where there is no report.
            read.await.map_err(|error| could_not_run(&error.to_string()))?.map_err(|failure| {
                let why = match code {
                    0 => return failure,
                    127 => "its command was not found; install it in the policy's `setup`".to_owned(),
                    _ => format!("{}, and exited with {code}", failure.why),
                };
                Failure::new("tool_failed", why).with_detail(last_line)
            })
        };
        let mut outcome = Outcome::default();
        match report.await {
            Ok(report) => {
                outcome.report.answered = report.has_a_scan();
                outcome.failures = report.gaps(triage.change);
                outcome.findings =
                    block_in_place(|| triage.diagnostics(report.diagnostics, &mut outcome.dropped));
            }
            Err(failure) => outcome.failures.push(failure),
        }
        outcome
    }
}
