//! Run slots, shared fairly: a free one goes to the repository that has the fewest.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

#[derive(Clone)]
pub struct Slots(Arc<Mutex<State>>);

/// Jobs that run, and jobs that wait for a slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Load {
    pub running: usize,
    pub waiting: usize,
}

struct State {
    free: usize,
    /// Counts grants, to tell whose turn was longest ago.
    turn: u64,
    owners: HashMap<String, Owner>,
}

#[derive(Default)]
struct Owner {
    running: usize,
    last_turn: u64,
    waiting: VecDeque<oneshot::Sender<Slot>>,
}

/// Dropping it frees it.
pub struct Slot {
    /// `None` for one that never reached its waiter.
    slots: Option<Slots>,
    owner: String,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Mutex::new(State { free: count.max(1), turn: 0, owners: HashMap::new() })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One owner's requests are served in the order they came. Dropping the future gives up its place.
    pub async fn take(&self, owner: &str) -> Option<Slot> {
        let (sender, slot) = oneshot::channel();
        {
            let mut state = self.state();
            state.owners.entry(owner.to_owned()).or_default().waiting.push_back(sender);
            self.grant(&mut state);
        }
        slot.await.ok()
    }

    pub fn load(&self) -> Load {
        let state = self.state();
        let waiting =
            state.owners.values().flat_map(|owner| &owner.waiting).filter(|waiter| !waiter.is_closed());
        Load { running: state.owners.values().map(|owner| owner.running).sum(), waiting: waiting.count() }
    }

    fn grant(&self, state: &mut State) {
        while state.free > 0 {
            let waiting = state.owners.iter_mut().filter(|(_, owner)| !owner.waiting.is_empty());
            let Some((name, owner)) = waiting.min_by_key(|(_, owner)| (owner.running, owner.last_turn))
            else {
                break;
            };
            let slot = Slot { slots: Some(self.clone()), owner: name.clone() };
            match owner.waiting.pop_front().map(|waiter| waiter.send(slot)) {
                Some(Err(mut unwanted)) => unwanted.slots = None,
                _ => {
                    (state.free, state.turn) = (state.free - 1, state.turn + 1);
                    (owner.running, owner.last_turn) = (owner.running + 1, state.turn);
                }
            }
        }
        state.owners.retain(|_, owner| owner.running > 0 || !owner.waiting.is_empty());
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Some(slots) = self.slots.take() else { return };
        let mut state = slots.state();
        state.free += 1;
        state.owners.entry(std::mem::take(&mut self.owner)).and_modify(|owner| owner.running -= 1);
        slots.grant(&mut state);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_flood_from_one_repository_does_not_starve_another() {
        let slots = Slots::new(1);
        let first = slots.take("busy").now_or_never().flatten().unwrap();
        let mut waiting = ["busy", "busy", "gone", "quiet"].map(|owner| Some(Box::pin(slots.take(owner))));
        assert!(waiting.iter_mut().flatten().all(|waiter| waiter.now_or_never().is_none()));
        waiting[2] = None;
        assert_eq!(slots.load(), Load { running: 1, waiting: 3 });

        drop(first);
        for next in [3, 0, 1] {
            assert!(waiting[next].take().unwrap().now_or_never().is_some(), "{next}");
        }
        assert_eq!(slots.load(), Load { running: 0, waiting: 0 });
    }
}
