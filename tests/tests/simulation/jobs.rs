//! An executor that is slow and loses jobs. What it does report comes from the real sandbox.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytesize::ByteSize;
use mergegate_oracles::{Assignment, Evidence, Executor, LocalExecutor, Memo};
use mergegate_sandbox::{Limits, Sandbox, Secrets};

use crate::simulation::world::{Sim, pause};

/// Runs each job once for all stories.
pub fn real_executor(data_dir: &Path) -> Memo {
    let limits = Limits {
        time: Duration::from_secs(600),
        memory: ByteSize::gib(1),
        processes: 2048,
        disk: ByteSize::gib(1),
        log: ByteSize::kib(64),
    };
    let sandbox = Sandbox::start(data_dir, &[], limits, Secrets::default()).unwrap();
    Memo::new(Arc::new(LocalExecutor::new(sandbox, None, data_dir, 1024)))
}

pub struct Jobs(pub Arc<Sim>);

#[async_trait]
impl Executor for Jobs {
    async fn run(&self, assignment: Assignment) -> Option<Evidence> {
        let (sim, job) = (&self.0, assignment.job.clone());
        let (mut dice, weather) = (sim.dice(job.digest()), sim.world().weather);
        pause(dice.u64(1..300)).await;
        assignment.report_start();
        if sim.strikes(&mut dice, weather.slow_job, "slow jobs") {
            sim.stall(dice.u64(..200_000)).await;
        }
        pause(dice.u64(1..1500)).await;
        if sim.strikes(&mut dice, weather.lost_job, "lost jobs") {
            return None;
        }
        let evidence = sim.stage.executor.run(assignment).await;
        sim.world().referee.job_reported(&job);
        evidence
    }
}
