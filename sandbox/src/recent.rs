//! One look at the host, shared by the jobs that were asked for before it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// For a job that has waited long in the queue.
const OLDEST: Duration = Duration::from_secs(1);

pub(crate) struct Recent<T>(Mutex<Option<(Instant, Arc<T>)>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Recent<T> {
    /// What `look` gives now, or gave after `asked_at`.
    pub(crate) fn since<E>(
        &self,
        asked_at: Instant,
        look: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let mut last = self.0.lock();
        match last.as_ref().filter(|(at, _)| *at > asked_at && at.elapsed() < OLDEST) {
            Some((_, seen)) => Ok(Arc::clone(seen)),
            None => Ok(Arc::clone(&last.insert((Instant::now(), Arc::new(look()?))).1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_job_never_gets_an_earlier_look() {
        let lately = Recent::default();
        for state in ["before", "after"] {
            assert_eq!(*lately.since(Instant::now(), || Ok::<_, ()>(state)).unwrap(), state);
        }
    }
}
