//! Remembers what costs calls to GitHub, failures too. Those who ask at once share one answer.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;

/// An answer, and when it was had.
#[derive(Clone)]
pub struct Dated<T> {
    pub value: T,
    pub at: Timestamp,
}

type Slot<T> = Arc<tokio::sync::Mutex<Option<Dated<T>>>>;

/// Nothing is evicted, so visitors must not be able to make up keys.
pub struct Cache<K, T>(Mutex<HashMap<K, Slot<T>>>);

impl<T> Dated<T> {
    pub fn now(value: T) -> Self {
        Self { value, at: Timestamp::now() }
    }
}

impl<K: Eq + Hash, T: Clone> Cache<K, T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub async fn get(&self, key: K, max_age: Duration, make: impl Future<Output = T>) -> Dated<T> {
        let slot = Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default());
        let mut slot = slot.lock().await;
        match slot.as_ref().filter(|kept| kept.at.duration_until(Timestamp::now()).unsigned_abs() < max_age) {
            Some(kept) => kept.clone(),
            None => slot.insert(Dated::now(make.await)).clone(),
        }
    }
}
