//! Stops calling a model that keeps failing, and tries it again after a rest.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const FAILURES_TO_OPEN: u32 = 6;
const REST: Duration = Duration::from_secs(60);

/// For each failing model: its failures in a row, and when the last failure or trial was.
#[derive(Default)]
pub(super) struct Breaker(Mutex<HashMap<String, (u32, Instant)>>);

impl Breaker {
    /// After the rest, one call is let through as a trial.
    pub(super) fn allows(&self, model: &str, now: Instant) -> bool {
        let mut failing = self.0.lock();
        let Some((FAILURES_TO_OPEN.., last)) = failing.get_mut(model) else { return true };
        let has_rested = now.duration_since(*last) >= REST;
        if has_rested {
            *last = now;
        }
        has_rested
    }

    pub(super) fn record(&self, model: &str, failed: bool, now: Instant) {
        let mut failing = self.0.lock();
        let before = failing.remove(model).map_or(0, |(failures, _)| failures);
        if failed {
            failing.insert(model.to_owned(), (before.saturating_add(1), now));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opens_for_one_model_and_closes_after_a_good_trial() {
        let (breaker, start) = (Breaker::default(), Instant::now());
        for _ in 0..FAILURES_TO_OPEN {
            assert!(breaker.allows("a", start));
            breaker.record("a", true, start);
        }
        assert!(!breaker.allows("a", start + REST / 2) && breaker.allows("b", start));
        assert!(breaker.allows("a", start + REST));
        assert!(!breaker.allows("a", start + REST), "one trial at a time");
        breaker.record("a", false, start + REST);
        assert!(breaker.allows("a", start + REST));
    }
}
