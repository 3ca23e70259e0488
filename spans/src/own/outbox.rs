//! A bounded queue in front of a thread, so that whoever ends a span never waits for its destination.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use opentelemetry_sdk::trace::SpanData;
use parking_lot::{Condvar, Mutex, MutexGuard};

const CAPACITY: usize = 2048;
const FULL_BATCH: usize = 512;
const IDLE_CALL: Duration = Duration::from_secs(60);
const QUIET_AFTER_WARNING: Duration = Duration::from_secs(60);

pub type Warn = fn(&str);

#[derive(Debug, Default)]
pub(super) struct Outbox {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct Queue {
    spans: Vec<SpanData>,
    overflowed: bool,
    closing: bool,
    ended: bool,
}

impl Outbox {
    /// `deliver` also gets an empty batch at the start and when idle. A batch gathers for `linger`.
    pub fn start<E: Error>(
        self: &Arc<Self>,
        linger: Duration,
        warn: Warn,
        mut deliver: impl FnMut(Vec<SpanData>) -> Result<(), E> + Send + 'static,
    ) {
        let worker = Arc::clone(self);
        let work = move || {
            let mut warned: Option<Instant> = None;
            let mut next = Some((Vec::new(), false));
            while let Some((batch, overflowed)) = next {
                let failure = deliver(batch).err().map(|error| error.to_string());
                let why =
                    failure.as_deref().or(overflowed.then_some("they end faster than they can be delivered"));
                if let Some(why) = why.filter(|_| warned.is_none_or(|at| at.elapsed() > QUIET_AFTER_WARNING))
                {
                    warn(&format!("spans are being dropped: {why}"));
                    warned = Some(Instant::now());
                }
                // An exit does not wait for a second try at a destination that has just failed.
                let gives_up = failure.is_some() && worker.queue.lock().closing;
                next = if gives_up { None } else { worker.next_batch(linger) };
            }
            worker.update(|queue| queue.ended = true);
        };
        if let Err(error) = std::thread::Builder::new().name("spans".into()).spawn(work) {
            warn(&format!("spans are being dropped: cannot start a thread: {error}"));
            self.update(|queue| queue.ended = true);
        }
    }

    pub fn push(&self, span: SpanData) {
        self.update(|queue| match queue.spans.len() {
            CAPACITY.. => queue.overflowed = true,
            _ => queue.spans.push(span),
        });
    }

    pub fn close(&self) {
        self.update(|queue| queue.closing = true);
    }

    /// Whether the thread ended in time.
    pub fn wait(&self, patience: Duration) -> bool {
        self.until(patience, |queue| queue.ended).ended
    }

    /// With whether spans were dropped before it. `None` once it is closed and empty.
    fn next_batch(&self, linger: Duration) -> Option<(Vec<SpanData>, bool)> {
        drop(self.until(IDLE_CALL, |queue| queue.closing || !queue.spans.is_empty()));
        let mut queue = self.until(linger, |queue| queue.closing || queue.spans.len() >= FULL_BATCH);
        let is_done = queue.closing && queue.spans.is_empty();
        (!is_done).then(|| (std::mem::take(&mut queue.spans), std::mem::take(&mut queue.overflowed)))
    }

    fn update(&self, change: impl FnOnce(&mut Queue)) {
        change(&mut self.queue.lock());
        self.changed.notify_all();
    }

    fn until(&self, patience: Duration, ready: impl Fn(&Queue) -> bool) -> MutexGuard<'_, Queue> {
        let mut queue = self.queue.lock();
        self.changed.wait_while_for(&mut queue, |queue| !ready(queue), patience);
        queue
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use opentelemetry::trace::{SpanContext, SpanId, SpanKind, Status};

    use super::*;

    static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

    #[test]
    fn a_stuck_destination_costs_spans_and_one_warning_but_no_wait() {
        let span = SpanData {
            span_context: SpanContext::NONE,
            parent_span_id: SpanId::INVALID,
            parent_span_is_remote: false,
            span_kind: SpanKind::Internal,
            name: "span".into(),
            start_time: std::time::UNIX_EPOCH,
            end_time: std::time::UNIX_EPOCH,
            attributes: Vec::new(),
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: Status::Unset,
            instrumentation_scope: Default::default(),
        };
        let ((release, stuck), (report, delivered)) = (channel::<()>(), channel());
        let warn: Warn = |text| WARNINGS.lock().push(text.into());
        let outbox = Arc::<Outbox>::default();
        outbox.start(Duration::ZERO, warn, move |batch| {
            let _ = stuck.recv();
            report.send(batch.len())
        });
        (0..2 * CAPACITY).for_each(|_| outbox.push(span.clone()));
        outbox.close();
        assert!(!outbox.wait(Duration::ZERO));
        drop(release);
        assert_eq!(delivered.iter().sum::<usize>(), CAPACITY);
        assert_eq!(*WARNINGS.lock(), ["spans are being dropped: they end faster than they can be delivered"]);
    }
}
