//! Keeps the data folder under its limit.

use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;
use mergegate_gate::Reconciler;
use mergegate_oracles::tidy;
use prometheus_client::metrics::gauge::Gauge;
use tokio::task::spawn_blocking;

/// Measuring the folder reads all of it.
const SWEEPS_BETWEEN_CLEANUPS: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);

pub async fn run(reconciler: &Reconciler, data_dir: &Path, limit: ByteSize, sweep: Duration, gauge: Gauge) {
    loop {
        let (data_dir, reconciler) = (data_dir.to_owned(), reconciler.clone());
        if let Ok(size) = spawn_blocking(move || tidy(&data_dir, limit, |id| reconciler.is_idle(id))).await {
            gauge.set(size.as_u64().cast_signed());
            if size > limit {
                tracing::warn!(%size, %limit, "the data folder is over MERGEGATE_MAX_DATA, and all that is left in it is needed");
            }
        }
        tokio::time::sleep(sweep.saturating_mul(SWEEPS_BETWEEN_CLEANUPS).min(LONGEST_PAUSE)).await;
    }
}
