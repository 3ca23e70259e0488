//! Lets a burst through at once, and a flood at a steady rate.

use std::time::Duration;

use jiff::Timestamp;

pub(crate) struct Pace {
    gap: Duration,
    burst: u32,
    /// When all that was taken would be over, at the steady rate.
    busy_until: Timestamp,
}

impl Pace {
    pub(crate) fn new(gap: Duration, burst: u32) -> Self {
        Self { gap, burst, busy_until: Timestamp::MIN }
    }

    /// Takes a turn, or tells how long it is until the next.
    pub(crate) fn take(&mut self, now: Timestamp) -> Result<(), Duration> {
        // No more than a full burst, also where the clock has been set back.
        let ahead = Duration::try_from(now.duration_until(self.busy_until)).unwrap_or_default();
        let ahead = ahead.min(self.gap * self.burst);
        let wait = ahead.saturating_sub(self.gap * (self.burst - 1));
        self.busy_until =
            now.checked_add(if wait.is_zero() { ahead + self.gap } else { ahead }).unwrap_or(now);
        if wait.is_zero() { Ok(()) } else { Err(wait) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_free_and_then_turns_come_one_gap_apart() {
        let (second, at) = (Duration::from_secs(1), |second| Timestamp::from_second(second).unwrap());
        let mut pace = Pace::new(second, 2);
        let taken = [100, 100, 100, 101, 101, 50, 51].map(|second| pace.take(at(second)));
        assert_eq!(taken, [Ok(()), Ok(()), Err(second), Ok(()), Err(second), Err(second), Ok(())]);
    }
}
