//! Run slots, shared fairly: a free one goes to the repository that has the fewest.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::executor::Assignment;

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
    /// Jobs that may never be needed: those that wait, and by their turn those that run.
    borrowers: VecDeque<(Assignment, oneshot::Sender<Slot>)>,
    lent: BTreeMap<u64, Assignment>,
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
    turn: u64,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        let (turn, owners, borrowers, lent) = Default::default();
        Self(Arc::new(Mutex::new(State { free: count.max(1), turn, owners, borrowers, lent })))
    }

    /// One owner's requests are served in the order they came. Dropping the future gives up its place.
    pub async fn take(&self, owner: &str) -> Option<Slot> {
        let (sender, slot) = oneshot::channel();
        {
            let mut state = self.0.lock();
            state.owners.entry(owner.to_owned()).or_default().waiting.push_back(sender);
            self.grant(&mut state);
        }
        slot.await.ok()
    }

    /// A slot that nobody waits for. If somebody comes to, the job is cancelled, unless it is confirmed by then.
    pub(super) async fn borrow(&self, assignment: &Assignment) -> Option<Slot> {
        let (sender, slot) = oneshot::channel();
        {
            let mut state = self.0.lock();
            state.borrowers.push_back((assignment.clone(), sender));
            self.grant(&mut state);
        }
        slot.await.ok()
    }

    pub fn load(&self) -> Load {
        let state = self.0.lock();
        let waiting =
            state.owners.values().flat_map(|owner| &owner.waiting).filter(|waiter| !waiter.is_closed());
        Load { running: state.owners.values().map(|owner| owner.running).sum(), waiting: waiting.count() }
    }

    fn grant(&self, state: &mut State) {
        while state.free > 0 {
            let waiting = state.owners.iter_mut().filter(|(_, owner)| !owner.waiting.is_empty());
            let next = waiting.min_by_key(|(_, owner)| (owner.running, owner.last_turn));
            let next = next.and_then(|(name, owner)| Some((name.clone(), owner.waiting.pop_front()?, None)));
            let borrower = |(job, waiter): (Assignment, _)| (job.source.identity.clone(), waiter, Some(job));
            let Some((name, waiter, lent)) = next.or_else(|| state.borrowers.pop_front().map(borrower))
            else {
                break;
            };
            state.turn += 1;
            match waiter.send(Slot { slots: Some(self.clone()), owner: name.clone(), turn: state.turn }) {
                Err(mut unwanted) => unwanted.slots = None,
                Ok(()) => {
                    let owner = state.owners.entry(name).or_default();
                    (owner.running, owner.last_turn) = (owner.running + 1, state.turn);
                    state.free -= 1;
                    state.lent.extend(lent.map(|job| (state.turn, job)));
                }
            }
        }
        state.owners.retain(|_, owner| owner.running > 0 || !owner.waiting.is_empty());
        state.borrowers.retain(|(_, waiter)| !waiter.is_closed());
        state.lent.retain(|_, job| !job.is_confirmed() || job.cancel.is_cancelled());
        // The newest has done the least work.
        let waiting = state.owners.values().flat_map(|owner| &owner.waiting).filter(|it| !it.is_closed());
        state.lent.values().rev().zip(waiting).for_each(|(job, _)| job.cancel.cancel());
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Some(slots) = self.slots.take() else { return };
        let mut state = slots.0.lock();
        state.free += 1;
        state.lent.remove(&self.turn);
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
