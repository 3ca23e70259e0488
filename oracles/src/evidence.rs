use std::time::Duration;

use mergegate_policy::Job;

/// What happened when a job ran. Only this crate's executor can make one.
///
/// ```compile_fail
/// let _: mergegate_oracles::Evidence = serde_json::from_str("{}").unwrap();
/// ```
#[derive(Debug, Clone)]
pub struct Evidence {
    job: String,
    pub(crate) ending: Ending,
    pub(crate) duration: Duration,
    pub(crate) log: String,
    pub(crate) notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Ending {
    Exited(i32),
    /// The gate stopped it for passing a limit. The text completes "it …".
    Stopped(String),
    /// It could not be run, through no fault of the command.
    NotRun(String),
}

impl Evidence {
    pub(crate) fn new(job: &Job, ending: Ending) -> Self {
        Self { job: job.digest(), ending, duration: Duration::ZERO, log: String::new(), notes: Vec::new() }
    }

    pub(crate) fn is_of(&self, job: &Job) -> bool {
        self.job == job.digest()
    }

    pub(crate) fn passed(&self) -> bool {
        self.ending == Ending::Exited(0)
    }
}
