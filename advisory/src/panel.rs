//! Asks every judge about one change. `serve`, `review` and `judge grade` all come through here.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures::future::join_all;
use mergegate_core::markdown::one_line;
use mergegate_core::plain_text;
use tokio::task::{block_in_place, spawn_blocking};
use tracing::Instrument;

use crate::budget::Budget;
use crate::change::Change;
use crate::config::{Config, Judge, JudgeKind};
use crate::failure::Failure;
use crate::finding::{Advice, Dropped, Finding, JudgeReport, Unread};
use crate::model::Models;
use crate::prompt::rubric::rubric;
use crate::prompt::{Prompt, briefing, prompts};
use crate::settings::Settings;
use crate::store::Store;
use crate::subject::{ReadError, Subject, ToolError};
use crate::triage::{Sieve, arrange};
use crate::{telemetry, tool};

/// After this many bad replies, a model is not shown the rest of the change.
const MAX_MISSES: usize = 3;

pub struct Panel {
    pub(crate) settings: Settings,
    pub(crate) store: Store,
    models: Models,
}

/// What one judge came to.
#[derive(Default)]
struct Heard {
    report: JudgeReport,
    findings: Vec<Finding>,
    failures: Vec<Failure>,
    unread: Vec<Unread>,
    dropped: Dropped,
}

impl Panel {
    pub fn new(settings: Settings, store: Store) -> Self {
        Self { models: Models::new(settings.clone()), settings, store }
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
        let hear = |judge: &'a Judge| {
            self.hear(judge, subject, &change, &prompts, &budget).instrument(telemetry::judge(&judge.id))
        };

        let mut advice = Advice::default();
        for heard in join_all(config.judges.iter().map(hear).collect::<Vec<_>>()).await {
            let note = |failure: &Failure| format!("`{}`: {}.", heard.report.id, failure.why);
            advice.notes.extend(heard.failures.iter().map(note));
            advice.judges.push(heard.report);
            advice.findings.extend(heard.findings);
            advice.unread.extend(heard.unread);
            advice.dropped.misquoted += heard.dropped.misquoted;
            advice.dropped.elsewhere += heard.dropped.elsewhere;
            advice.dropped.excess += heard.dropped.excess;
        }
        advice.notes.dedup();
        advice.unread.sort();
        advice.unread.dedup();
        Ok(Advice { findings: block_in_place(|| arrange(advice.findings, config, posted)), ..advice })
    }

    async fn hear(
        &self,
        judge: &Judge,
        subject: &Subject,
        change: &Change,
        prompts: &[Prompt],
        budget: &Budget<'_>,
    ) -> Heard {
        let started = Instant::now();
        let sieve = Sieve { judge: &judge.id, change, mask: &*self.settings.mask };
        let mut heard = match &judge.kind {
            JudgeKind::Model(model) => self.ask_model(model, prompts, &sieve, budget).await,
            JudgeKind::Tool { run, timeout } => self.run_tool(run, *timeout, subject, &sieve).await,
        };
        let detail = heard.failures.iter().find_map(|failure| failure.detail.as_ref());
        heard.report = JudgeReport {
            id: judge.id.clone(),
            findings: heard.findings.len(),
            duration_ms: started.elapsed().as_millis() as u64,
            detail: detail.map(|detail| one_line(&(self.settings.mask)(&plain_text(detail.as_bytes())), 500)),
            ..heard.report
        };
        heard.failures.iter().for_each(|failure| telemetry::failure(failure.kind));
        if heard.report.answered {
            telemetry::answer(&heard.report, &heard.findings);
        }
        heard
    }

    async fn ask_model(
        &self,
        model: &str,
        prompts: &[Prompt],
        sieve: &Sieve<'_>,
        budget: &Budget<'_>,
    ) -> Heard {
        let mut heard = Heard::default();
        let (mut remarks, mut confidences, mut missed) = (Vec::new(), Vec::new(), Vec::new());
        let mut goes_on = true;
        for prompt in prompts {
            if goes_on {
                match self.models.ask(model, prompt, budget, &mut heard.report.tokens).await {
                    Ok(reply) => {
                        heard.report.answered = true;
                        remarks.extend(reply.findings);
                        confidences.extend(reply.confidence);
                        continue;
                    }
                    Err(miss) => {
                        goes_on = miss.other_prompts_may_work() && heard.failures.len() + 1 < MAX_MISSES;
                        heard.failures.push(miss.failure);
                    }
                }
            }
            missed.extend(&prompt.paths);
        }
        let skipped =
            sieve.change.files.iter().filter_map(|file| Some((&file.path, file.unread?.to_owned())));
        let missed = missed.into_iter().map(|path| (path, format!("no answer from `{}`", sieve.judge)));
        // Where it read nothing, its note says all.
        let unread = skipped.chain(missed.filter(|_| heard.report.answered));
        heard.unread = unread.map(|(path, why)| Unread { path: path.clone(), why }).collect();
        heard.findings = block_in_place(|| sieve.remarks(remarks, &mut heard.dropped));
        heard.report.confidence = confidences.into_iter().reduce(f64::min);
        heard.report.model = Some(model.to_owned());
        heard
    }

    async fn run_tool(&self, run: &str, timeout: Duration, subject: &Subject, sieve: &Sieve<'_>) -> Heard {
        let report = async {
            let could_not_run =
                |why: &str| Failure::new("tool_failed", "it could not be run").with_detail(why);
            let output = subject.tools.run(run, timeout).await.map_err(|error| match error {
                ToolError::NotRun(cause) => could_not_run(&cause),
                ToolError::Stopped(why) => Failure::new("tool_failed", format!("it {why}")),
            })?;
            let last_words = output.stderr.trim().lines().last().unwrap_or_default().to_owned();
            let code = output.exit_code;
            let read = spawn_blocking(move || tool::read_report(&output.stdout, &output.root));
            // Linters exit with 1 when they find something, so the code matters only where there is no report.
            read.await.map_err(|error| could_not_run(&error.to_string()))?.map_err(|failure| match code {
                0 => failure,
                127 => Failure::new(
                    "tool_failed",
                    "its command was not found; install it in the policy's `setup`",
                )
                .with_detail(last_words),
                _ => Failure::new("tool_failed", format!("{}, and exited with {code}", failure.why))
                    .with_detail(last_words),
            })
        };
        let mut heard = Heard::default();
        match report.await {
            Ok(report) => {
                heard.report.answered = report.has_a_scan();
                heard.failures = report.gaps(sieve.change);
                heard.findings = block_in_place(|| sieve.diagnostics(report.diagnostics, &mut heard.dropped));
            }
            Err(failure) => heard.failures.push(failure),
        }
        heard
    }
}
