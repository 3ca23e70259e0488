//! Follows one run from outside, for its spans and its live page. It can change nothing in the run.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mergegate_core::{CommitId, RuleId, Status};
use mergegate_policy::JobId;
use mergegate_sandbox::LiveLog;
use parking_lot::Mutex;
use tracing::field::Empty;
use tracing::{Span, info_span};

use crate::record::Record;
use crate::run_folder::About;
use crate::schedule::Event;

#[derive(Debug, Clone)]
pub struct Watched {
    pub id: String,
    pub head: CommitId,
    /// Its page, if it has one.
    pub url: Option<String>,
    pub about: About,
}

#[derive(Debug, Clone)]
pub struct JobProgress {
    pub job: JobId,
    /// The name that its log will have in the run's folder.
    pub log_name: String,
    pub log: LiveLog,
    pub started_at: Timestamp,
    pub finished: bool,
}

pub struct Watch {
    run: Watched,
    root: Span,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    verifying: BTreeMap<RuleId, Span>,
    jobs: Vec<(JobProgress, Span)>,
    claims: Vec<String>,
    concluded: bool,
}

impl Watch {
    /// The run's span ends when this is dropped.
    pub fn new(run: Watched) -> Self {
        let about = &run.about;
        let root = info_span!(
            target: "spans",
            parent: None,
            "run",
            otel.name = format!("RUN {}", about.check),
            otel.kind = "server",
            otel.status_code = Empty,
            "error.type" = Empty,
            cicd.pipeline.name = about.check,
            cicd.pipeline.action.name = "RUN",
            cicd.pipeline.run.id = run.id,
            cicd.pipeline.run.url.full = run.url,
            cicd.pipeline.result = Empty,
            vcs.repository.url.full = about.repository_url,
            "vcs.ref.head.revision" = run.head.as_str(),
            "vcs.ref.base.name" = about.target,
            "vcs.ref.base.revision" = Empty,
            vcs.change.id = about.pull.map(|number| number.to_string()),
            vcs.change.title = about.title,
            mergegate.author = about.author,
            mergegate.caller = Empty,
            mergegate.repository = about.repository,
            mergegate.repository.id = about.repository_id.map(u64::cast_signed),
            mergegate.traceparent = Empty,
            mergegate.verdict = Empty,
            mergegate.rule = Empty,
            mergegate.policy.version = Empty,
            gate_eligible = true,
        );
        Self { run, root, state: Mutex::default() }
    }

    pub fn run(&self) -> &Watched {
        &self.run
    }

    pub fn span(&self) -> &Span {
        &self.root
    }

    /// A span for a step around the jobs, such as `fetch`, `plan` or `publish`.
    pub fn step(&self, name: &str) -> Span {
        info_span!(target: "spans", parent: &self.root, "step", otel.name = name, otel.status_code = Empty)
    }

    pub fn link_to(&self, traceparent: &str) {
        self.root.record("mergegate.traceparent", traceparent);
    }

    /// Names the agent that has asked for the run, by an id that its own spans have.
    pub fn called_by(&self, id: &str) {
        self.root.record("mergegate.caller", id);
    }

    pub fn set_claims(&self, tasks: Vec<String>) {
        self.state.lock().claims = tasks;
    }

    /// The ids of the claimed tasks, once it is planned.
    pub fn claims(&self) -> Vec<String> {
        self.state.lock().claims.clone()
    }

    /// Those that have started, in that order.
    pub fn jobs(&self) -> Vec<JobProgress> {
        self.state.lock().jobs.iter().map(|(job, _)| job.clone()).collect()
    }

    pub fn observe(&self, event: Event<'_>) {
        let mut state = self.state.lock();
        match event {
            Event::Started(job, log) => {
                let rule = job.rule();
                let verify = state.verifying.entry(rule.clone()).or_insert_with(|| self.verify_span(&rule));
                let span =
                    info_span!(target: "spans", parent: &*verify, "job", otel.name = format!("run {job}"));
                let (job, log_name, log) = (job.clone(), job.log_name(), log.clone());
                state.jobs.retain(|(earlier, _)| earlier.job != job);
                let progress =
                    JobProgress { job, log_name, log, started_at: Timestamp::now(), finished: false };
                state.jobs.push((progress, span));
            }
            Event::Finished(job) => {
                for (progress, span) in state.jobs.iter_mut().filter(|(progress, _)| progress.job == *job) {
                    (progress.finished, *span) = (true, Span::none());
                }
                // A span's end is when it was last left, though it stays open for its result.
                state.verifying.get(&job.rule()).inspect(|verify| verify.in_scope(|| ()));
            }
            Event::Failed(_) => {}
        }
    }

    pub fn conclude(&self, record: &Record) {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.concluded, true) {
            return;
        }
        for result in record.results.iter().filter(|result| result.status != Status::NotApplicable) {
            let span = state.verifying.remove(&result.rule).unwrap_or_else(|| self.verify_span(&result.rule));
            record_status(&span, "cicd.pipeline.task.run.result", result.status, &result.rule);
            span.record("mergegate.status", result.status.to_string());
            span.record("mergegate.policy.version", &record.policy);
            span.record("mergegate.reused", result.reused);
            span.record("mergegate.flaky", result.flaky);
            let task = record.tasks.iter().find(|task| result.rule == RuleId::task(&task.id));
            span.record("mergegate.task.outcome", task.map(|task| task.outcome.to_string()));
        }
        let rule = record.deciding().next().map(|result| &*result.rule);
        record_status(&self.root, "cicd.pipeline.result", record.verdict, rule.unwrap_or_default());
        self.root.record("mergegate.verdict", record.verdict.to_string());
        self.root.record("mergegate.rule", rule);
        self.root.record("mergegate.policy.version", &record.policy);
        self.root.record("vcs.ref.base.revision", record.base.as_deref());
    }

    fn verify_span(&self, rule: &str) -> Span {
        info_span!(
            target: "spans",
            parent: &self.root,
            "verify",
            otel.name = format!("verify {rule}"),
            otel.status_code = Empty,
            "error.type" = Empty,
            cicd.pipeline.task.name = rule,
            cicd.pipeline.task.run.id = format!("{}/{rule}", self.run.id),
            cicd.pipeline.task.run.url.full = self.run.url,
            cicd.pipeline.task.run.result = Empty,
            "vcs.ref.head.revision" = self.run.head.as_str(),
            mergegate.rule = rule,
            mergegate.status = Empty,
            mergegate.policy.version = Empty,
            mergegate.reused = Empty,
            mergegate.flaky = Empty,
            mergegate.task.outcome = Empty,
            gate_eligible = true,
        )
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let state = self.state.lock();
        for unfinished in state.verifying.values() {
            unfinished.record("cicd.pipeline.task.run.result", "cancellation");
        }
        if !state.concluded {
            self.root.record("cicd.pipeline.result", "cancellation");
        }
    }
}

fn record_status(span: &Span, field: &str, status: Status, rule: &str) {
    let result = match status {
        Status::Pass => "success",
        Status::Fail | Status::Hold => "failure",
        Status::Error => "error",
        Status::NotApplicable => "skip",
    };
    span.record(field, result);
    if status.blocks() {
        span.record("otel.status_code", "error");
        span.record("error.type", rule);
    }
}
