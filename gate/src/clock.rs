use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

/// All the time that the reconciler knows.
#[async_trait]
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
    async fn sleep(&self, duration: Duration);
}

impl dyn Clock {
    pub(crate) fn after(&self, duration: Duration) -> Timestamp {
        self.now().checked_add(duration).unwrap_or(Timestamp::MAX)
    }

    /// Zero if the clock has been set back past `time`.
    pub(crate) fn since(&self, time: Timestamp) -> Duration {
        self.now().duration_since(time).try_into().unwrap_or_default()
    }

    pub(crate) async fn sleep_until(&self, time: Timestamp) {
        self.sleep(self.now().duration_until(time).try_into().unwrap_or_default()).await;
    }
}

pub struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// `first`, doubled `times` times, but never more than `cap`.
pub(crate) fn backoff(first: Duration, times: u32, cap: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(times)).min(cap)
}
