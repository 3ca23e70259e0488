//! Which of the tripwires that were read count, and whether they hold.

use mergegate_core::{Cause, Fault, Tripwire};

use super::{Finding, have_all_ended_well, passing};
use crate::decide::facts::Facts;

const MOST_RUNS: usize = 6;
const MOST_LISTED: usize = 100;

pub(super) fn judge(facts: &Facts<'_>, may_hold: bool) -> Option<Option<Finding>> {
    let all = &facts.plan.reading.tripwires;
    let mut found =
        Vec::from_iter(all.iter().filter(|(_, bypass)| bypass.is_none()).map(|(it, _)| it.clone()));
    let answers = all.iter().filter_map(|(tripwire, bypass)| Some((tripwire, bypass.as_ref()?)));
    // One past the limit counts unconfirmed, so that none can hide behind others.
    let answers = answers
        .enumerate()
        .map(|(at, (it, bypass))| Some((at >= MOST_RUNS || is_needed(facts, bypass)?).then(|| it.clone())));
    found.extend(Vec::from_iter(answers).into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten());

    let lines = found
        .iter()
        .take(MOST_LISTED)
        .map(|it| format!("{}:{}: {}\n    {}", it.path, it.line, it.wire, it.text));
    let output = Some(Vec::from_iter(lines).join("\n"));
    let (held, listed): (Vec<Tripwire>, _) = found.into_iter().partition(|it| may_hold && it.wire.holds());
    Some(match held.is_empty() {
        true if listed.is_empty() => None,
        true => Some(Finding { output, ..Finding::pass(Cause::TripwiresListed(listed)) }),
        false => Some(Finding { output, ..Finding::hold(Cause::Tripped(held), None) }),
    })
}

/// Whether a test fails once the rest of the function has to answer.
fn is_needed(facts: &Facts<'_>, bypass: &Fault) -> Option<bool> {
    for (probe, tester) in passing(facts).into_iter().filter(|_| have_all_ended_well(facts)) {
        let covers = probe.reading.controls.iter().any(|control| control.path == bypass.splice.path);
        if covers && tester.try_fault(bypass)?.by().is_some() {
            return Some(true);
        }
    }
    Some(false)
}
