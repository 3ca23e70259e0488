//! Keeps new checks, comments and reviews within GitHub's limits on created content.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::error::{GitHubError, Result};

const HOUR: Duration = Duration::from_secs(60 * 60);
const LIMITS: [(Duration, usize); 2] = [(Duration::from_secs(60), 80), (HOUR, 500)];

/// Each leaves a part of the limits to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// A comment or a review.
    Remark,
    Check,
    /// A check that may be all that can take a green one away. It never waits.
    Withdrawal,
}

/// When each was made, oldest first, by installation. Enterprise Server has no limits by default, and so no entry.
#[derive(Default)]
pub(super) struct Creations(Mutex<HashMap<u64, VecDeque<Instant>>>);

impl Creations {
    pub(super) fn note_limits(&self, installation: u64) {
        self.0.lock().entry(installation).or_default();
    }

    pub(super) fn take_turn(&self, installation: u64, urgency: Urgency, now: Instant) -> Result<()> {
        let mut all = self.0.lock();
        let Some(made) = all.get_mut(&installation) else { return Ok(()) };
        while made.pop_front_if(|at| now.duration_since(*at) >= HOUR).is_some() {}
        room(made, urgency, now)?;
        made.push_back(now);
        Ok(())
    }

    pub(super) fn has_room(&self, installation: u64, urgency: Urgency) -> bool {
        self.0.lock().get(&installation).is_none_or(|made| room(made, urgency, Instant::now()).is_ok())
    }
}

fn room(made: &VecDeque<Instant>, urgency: Urgency, now: Instant) -> Result<()> {
    let percent = match urgency {
        Urgency::Remark => 60,
        Urgency::Check => 90,
        Urgency::Withdrawal => return Ok(()),
    };
    let wait = |(window, most): &(Duration, usize)| {
        let blocking = made.iter().nth_back(most * percent / 100 - 1)?;
        (*blocking + *window).checked_duration_since(now).filter(|wait| !wait.is_zero())
    };
    LIMITS.iter().filter_map(wait).max().map_or(Ok(()), |wait| Err(GitHubError::Paced(wait)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_minute_and_no_hour_fills_up_and_a_withdrawal_never_waits() {
        let (creations, start) = (Creations::default(), Instant::now());
        let turns = |urgency, minute: u64| {
            let now = start + Duration::from_secs(60 * minute);
            (0..100).filter(|_| creations.take_turn(1, urgency, now).is_ok()).count()
        };
        assert_eq!(turns(Urgency::Check, 0), 100);
        creations.note_limits(1);
        assert_eq!([turns(Urgency::Remark, 0), turns(Urgency::Check, 0)], [48, 24]);
        assert_eq!((1..60).map(|minute| turns(Urgency::Check, minute)).sum::<usize>(), 450 - 72);
        assert_eq!([turns(Urgency::Check, 60), turns(Urgency::Withdrawal, 60)], [72, 100]);
    }
}
