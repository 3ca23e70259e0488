//! Tokens are reserved before a call, and settled after it. A call that is cut short keeps its reservation.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::failure::Failure;
use crate::settings::Settings;
use crate::store::Store;

/// The budget of one review, which its judges share.
pub(crate) struct Budget<'a> {
    store: &'a Store,
    settings: &'a Settings,
    used: AtomicU64,
}

#[must_use]
pub(crate) struct Reservation {
    day: String,
    pub(crate) tokens: u64,
}

impl<'a> Budget<'a> {
    pub(crate) fn new(store: &'a Store, settings: &'a Settings) -> Self {
        Self { store, settings, used: AtomicU64::new(0) }
    }

    pub(crate) async fn reserve(&self, tokens: u64) -> Result<Reservation, Failure> {
        let within_limit =
            |used: u64| used.checked_add(tokens).filter(|sum| *sum <= self.settings.review_tokens);
        if self.used.fetch_update(Relaxed, Relaxed, within_limit).is_err() {
            let why = "this review's token budget does not cover another call";
            return Err(Failure::new("review_budget", why));
        }
        let day = Timestamp::now().to_zoned(TimeZone::UTC).date().to_string();
        let failure = match self.store.reserve(day.clone(), tokens, self.settings.daily_tokens).await {
            Ok(true) => return Ok(Reservation { day, tokens }),
            Ok(false) => Failure::new("daily_budget", "today's token budget does not cover another call"),
            Err(error) => {
                Failure::new("database", "no tokens can be reserved, as the advice database is unavailable")
                    .with_detail(error)
            }
        };
        self.used.fetch_sub(tokens, Relaxed);
        Err(failure)
    }

    pub(crate) async fn settle(&self, reservation: Reservation, spent: u64) {
        self.used.fetch_add(spent, Relaxed);
        self.used.fetch_sub(reservation.tokens, Relaxed);
        if let Err(error) = self.store.settle(reservation.day, reservation.tokens, spent).await {
            tracing::warn!("advice: a reservation of tokens stays unsettled: {error}");
        }
    }
}
