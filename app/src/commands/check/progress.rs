//! Live progress on standard error. Where that is no terminal, it only tells of waits and of the first failure.

use std::collections::HashMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use mergegate_core::one_line;
use mergegate_oracles::Event;
use mergegate_policy::JobId;
use mergegate_sandbox::LiveLog;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::render::verdict;
use crate::terminal::tell;

const LAST_LINE_EVERY: Duration = Duration::from_secs(1);

pub struct Progress {
    lines: MultiProgress,
    total: ProgressBar,
    running: Mutex<HashMap<JobId, (ProgressBar, AbortOnDropHandle<()>)>>,
}

impl Progress {
    pub fn new(jobs: usize) -> Self {
        let lines = MultiProgress::new();
        let total =
            lines.add(styled(ProgressBar::new(jobs as u64), "{bar:24.cyan/dim} {pos} of {len} jobs done"));
        Self { lines, total, running: Mutex::default() }
    }

    pub fn show(&self, event: Event<'_>) {
        let mut running = self.running.lock();
        match event {
            Event::Started(job, log) => {
                let line = styled(
                    ProgressBar::new_spinner(),
                    "{spinner:.cyan} {prefix} {elapsed:.dim} {wide_msg:.dim}",
                );
                let line = self.lines.insert_before(&self.total, line.with_prefix(job.to_string()));
                line.enable_steady_tick(Duration::from_millis(100));
                self.total.tick();
                let explaining = tokio::spawn(explain(self.lines.clone(), line.clone(), log.clone()));
                running.insert(job.clone(), (line, AbortOnDropHandle::new(explaining)));
            }
            Event::Failed(result) => self.lines.suspend(|| tell(verdict::first_failure(result))),
            Event::Finished(job) => {
                running.remove(job);
                self.total.inc(1);
                // A result can call for runs that no plan had.
                self.total.set_length(
                    self.total.length().unwrap_or(0).max(self.total.position() + running.len() as u64),
                );
            }
        }
    }
}

/// Says what the job waits for, and on a terminal shows the last line of its output.
async fn explain(lines: MultiProgress, line: ProgressBar, log: LiveLog) {
    let mut delays = log.delays();
    loop {
        tokio::select! {
            Ok(()) = delays.changed() => lines.suspend(|| tell(&*delays.borrow_and_update())),
            () = tokio::time::sleep(LAST_LINE_EVERY), if !lines.is_hidden() => {
                line.set_message(one_line(&log.last_line()));
            }
            else => return,
        }
    }
}

fn styled(line: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is a valid constant");
    line.with_style(style).with_finish(ProgressFinish::AndClear)
}
