//! Says of each result that blocks who can lift it, and of a whole record who has to act next.

use mergegate_core::{CauseKind, Digest, Lifter, Status};

use super::{Record, ResultRecord};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Nobody,
    Author,
    /// Only a person can lift it, but the author should first say that it is meant. The digest names what is held.
    Confirm(Digest),
    Person,
}

impl Record {
    pub fn next(&self) -> Next {
        let open = || self.held.iter().filter(|item| !item.accepted);
        let lifters =
            self.results.iter().map(|result| result.lifted_by).chain(open().map(|item| item.lifted_by));
        let doubtful =
            self.results.iter().filter(|result| result.cause.is_some_and(CauseKind::may_be_a_mistake));
        let doubtful = doubtful.flat_map(|result| open().filter(|item| item.rule == result.rule));
        let keys: Vec<&String> = doubtful.map(|item| &item.key).collect();
        if lifters.flatten().any(|lifter| lifter == Lifter::Author) {
            Next::Author
        } else if !keys.is_empty() {
            Next::Confirm(Digest::of(&keys))
        } else if self.verdict.blocks() {
            Next::Person
        } else {
            Next::Nobody
        }
    }

    /// Fills in `lifted_by` of the results that block and do not have it yet.
    pub(crate) fn name_lifters(&mut self) {
        let own: Vec<_> =
            self.results.iter().map(|result| (result.status, self.own_lifter(result))).collect();
        for (result, (status, lifter)) in
            self.results.iter_mut().zip(&own).filter(|(it, _)| it.status.blocks())
        {
            // One that only follows from others has their status. It waits for every hold, but for just one failure.
            let others = own.iter().filter(|(other, _)| other == status).filter_map(|(_, lifter)| *lifter);
            let follows = || if *status == Status::Hold { others.max() } else { others.min() };
            result.lifted_by = lifter.or_else(follows).or(Some(Lifter::Person));
        }
    }

    fn own_lifter(&self, result: &ResultRecord) -> Option<Lifter> {
        let open = self.held.iter().filter(|item| !item.accepted && item.rule == result.rule);
        result.lifted_by.or(match result.status {
            Status::Pass | Status::NotApplicable => None,
            Status::Error => Some(Lifter::Person),
            // Its cause is only that of its first item.
            Status::Hold | Status::Fail => {
                open.filter_map(|item| item.lifted_by).max().or(result.cause?.lifted_by())
            }
        })
    }
}
