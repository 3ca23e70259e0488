//! The proof itself: a noticed fault in each changed hunk, and a test that does not pass on the base.

use std::collections::BTreeSet;

use mergegate_core::{Cause, RepoPath};
use mergegate_policy::{ChangedHunk, GuardKind, JobId, Probe, Step, Unread};
use mergegate_reports::Outcome;

use super::empty_tests::{Own, on_base};
use super::tester::{Tester, Trial};
use super::{Finding, have_all_ended_well, passing};
use crate::decide::facts::{Facts, MOST_TESTS_LISTED};
use crate::record::{Mark, Noticed, PlantedFault, Proof, ProofHunk, ProofState};

/// Of each oracle that has passed, where the plan asks for proof.
pub(in crate::decide) fn proofs(facts: &Facts<'_>) -> Vec<Proof> {
    let is_required =
        |step: &Step| matches!(step, Step::Guard(guard) if matches!(guard.kind, GuardKind::Proof { .. }));
    if !(facts.plan.shows_proof || facts.plan.steps.iter().any(is_required)) || !have_all_ended_well(facts) {
        return Vec::new();
    }
    let lost = |probe| Proof { not_tried: vec!["a run gave no result".into()], ..blank(probe) };
    passing(facts)
        .iter()
        .map(|(probe, tester)| prove(facts, probe, tester).unwrap_or_else(|| lost(probe)))
        .collect()
}

/// For `require_proof`. Any oracle may notice a hunk's fault.
pub(super) fn require(facts: &Facts<'_>, paths: &BTreeSet<RepoPath>) -> Option<Option<Finding>> {
    let reading = &facts.plan.reading;
    let hunks = Vec::from_iter(reading.hunks.iter().filter(|hunk| paths.contains(&hunk.path)));
    let unread = reading.unread.iter().find(|(path, _)| paths.contains(path));
    if hunks.is_empty() && unread.is_none() {
        return Some(Some(Finding::pass(Cause::NothingToProve)));
    } else if !have_all_ended_well(facts) {
        return Some(None);
    }
    let proofs = Vec::from_iter(passing(facts).iter().map(|(probe, tester)| prove(facts, probe, tester)));
    let proofs: Vec<Proof> = proofs.into_iter().collect::<Option<_>>()?;
    let mut doubt = unread.map(|(path, why)| format!("`{path}` {why}"));
    for hunk in hunks {
        let is_it = |it: &&ProofHunk| it.path == hunk.path && (it.start..=it.end) == hunk.lines;
        let marked = Vec::from_iter(
            proofs.iter().flat_map(|proof| proof.hunks.iter().filter(is_it).map(move |it| (proof, it))),
        );
        // Two hunks may share a line.
        let is_settled = |proof: &Proof| {
            let mut marks = proof.hunks.iter().filter(is_it).map(|it| it.mark).peekable();
            marks.peek().is_some() && marks.all(|mark| matches!(mark, Mark::Noticed | Mark::Follows))
        };
        if proofs.iter().any(is_settled) {
            continue;
        } else if let Some(fault) =
            marked.iter().find_map(|(proof, it)| proof.fault_of(it).filter(|_| it.mark == Mark::Unnoticed))
        {
            let cause = Cause::Unproven(fault.describe());
            return Some(Some(Finding::hold(cause, Some(fault.clone()))));
        }
        let why = marked.first().map(|(proof, _)| proof.summary());
        doubt = doubt.or(why).or_else(|| Some(format!("`{}` {}", hunk.path, Unread::NoOracle)));
    }
    Some(Some(
        doubt.map_or(Finding::pass(Cause::Proved), |why| Finding::hold(Cause::ProofUnknown(why), None)),
    ))
}

fn blank(probe: &Probe) -> Proof {
    let (fails_on_base, faults, hunks) = Default::default();
    let not_tried = probe.reading.unread.iter().map(|(path, why)| format!("`{path}` {why}"));
    let not_tried = not_tried.take(MOST_TESTS_LISTED).collect();
    Proof {
        oracle: probe.oracle.id.clone(),
        state: ProofState::Unknown,
        fails_on_base,
        faults,
        hunks,
        not_tried,
    }
}

/// What the faults of one hunk have shown so far.
#[derive(Default)]
struct Tries {
    faults: Vec<PlantedFault>,
    planted: usize,
    is_tainted: bool,
    is_over: bool,
}

fn prove(facts: &Facts<'_>, probe: &Probe, whole: &Tester<'_>) -> Option<Proof> {
    let (hunks, mut proof) = (&probe.reading.hunks, blank(probe));
    // It is asked for first, so that it runs beside the faults.
    let base = if probe.reading.tests.is_empty() { Some(None) } else { on_base(facts, probe) };
    let (all, base) = (try_all(probe, whole)?, base?);
    let has_missed = all.iter().any(|tries| !tries.is_over && !tries.faults.is_empty());
    let doubt = match all.iter().any(|tries| tries.is_tainted) {
        true => Some("a test fails on an edit with no effect"),
        false => (has_missed && whole.is_blind(hunks.iter().flat_map(|hunk| &hunk.faults))?)
            .then_some("the oracle does not load or build the changed files"),
    };
    proof.not_tried.extend(doubt.map(str::to_owned));
    for (hunk, Tries { mut faults, planted, .. }) in hunks.iter().zip(all) {
        faults.retain(|_| doubt.is_none());
        let noticed = faults.iter().find(|fault| fault.by > Some(Noticed::Limit));
        let missed = faults.iter().find(|fault| !fault.noticed);
        let mark = match (noticed, missed) {
            (Some(_), _) => Mark::Noticed,
            _ if hunk.follows && doubt.is_none() => Mark::Follows,
            (_, Some(_)) => Mark::Unnoticed,
            _ => Mark::Untried,
        };
        if mark == Mark::Untried && doubt.is_none() && proof.not_tried.len() < MOST_TESTS_LISTED {
            proof.not_tried.push(format!(
                "at `{}:{}`, {}",
                hunk.path,
                hunk.lines.start(),
                why_untried(hunk, planted, &faults)
            ));
        }
        let (start, end, fault) =
            (*hunk.lines.start(), *hunk.lines.end(), noticed.or(missed).map(|it| it.id.clone()));
        proof.hunks.push(ProofHunk {
            path: hunk.path.clone(),
            start,
            end,
            mark,
            lines: hunk.text.clone(),
            fault,
        });
        proof.faults.extend(faults);
    }

    let base = base.filter(|run| run.failed());
    if let Some((base, head)) = base.zip(facts.evidence(&JobId::Oracle(probe.oracle.id.clone()))) {
        let (own, passed) =
            (Own::of(facts, probe), head.deciding(Outcome::Passed).into_iter().map(|(id, _)| id));
        let failing = passed.filter(|id| !base.has(id, Outcome::Passed) && !own.named(id).is_empty());
        proof.fails_on_base = failing.take(MOST_TESTS_LISTED).map(str::to_owned).collect();
    }
    let has = |mark| proof.hunks.iter().any(|hunk| hunk.mark == mark);
    proof.state = match base {
        _ if has(Mark::Unnoticed) => ProofState::Unproven,
        _ if !proof.not_tried.is_empty() => ProofState::Unknown,
        _ if hunks.is_empty() => ProofState::NotNeeded,
        Some(run) if run.tests.is_none() || !proof.fails_on_base.is_empty() => ProofState::Proven,
        _ => ProofState::Covered,
    };
    Some(proof)
}

/// One fault for each hunk, then a second for each that needs it, and so on while the budget lasts.
fn try_all(probe: &Probe, whole: &Tester<'_>) -> Option<Vec<Tries>> {
    let (hunks, near) = (&probe.reading.hunks, whole.only(&probe.reading.nearest_tests));
    let (mut all, mut budget) = (Vec::from_iter(hunks.iter().map(|_| Tries::default())), probe.budget);
    for round in 0.. {
        let open = hunks.iter().zip(&mut all).filter(|(hunk, tries)| !hunk.follows && !tries.is_over);
        let open = Vec::from_iter(
            open.filter_map(|(hunk, tries)| Some((hunk, hunk.faults.get(round)?, tries))).take(budget),
        );
        if open.is_empty() {
            break;
        }
        budget -= open.len();
        let tried = open.into_iter().map(|(hunk, fault, tries)| {
            let never_ran =
                whole.plain.coverage.as_ref().is_some_and(|it| it.never_ran(&hunk.path, &hunk.lines));
            let first = near.as_ref().filter(|_| !never_ran).map(|near| Some((near.try_fault(fault)?, near)));
            let (trial, tester) = match first.map_or(Some(None), |it| it.map(Some))? {
                Some((trial @ Trial::Noticed(_), near)) if !near.is_tainted()? => (trial, near),
                _ if never_ran => (Trial::Unnoticed, whole),
                _ => (whole.try_fault(fault)?, whole),
            };
            tries.is_tainted |= matches!(trial, Trial::Noticed(_) | Trial::Tainted) && tester.is_tainted()?;
            tries
                .faults
                .extend((!matches!(trial, Trial::Void)).then(|| PlantedFault::new(fault, trial.by())));
            tries.planted += 1;
            tries.is_over = never_ran || tries.is_tainted || trial.by() > Some(Noticed::Limit);
            Some(())
        });
        Vec::from_iter(tried).into_iter().collect::<Option<()>>()?;
    }
    Some(all)
}

fn why_untried(hunk: &ChangedHunk, planted: usize, faults: &[PlantedFault]) -> &'static str {
    match planted {
        _ if hunk.faults.is_empty() => "no fault can be planted",
        _ if !faults.is_empty() => "its faults only ran into a limit on time or memory",
        planted if planted < hunk.faults.len() => "the budget of `faults` ran out",
        _ => "no fault compiles and loads",
    }
}
