//! The changed source, with each hunk marked by whether a test notices a fault in it.

use maud::{Markup, html};
use mergegate_core::words::some_of;
use mergegate_core::{one_line, plain_text};
use mergegate_oracles::{Mark, Proof, ProofHunk, ProofState, Record};

use crate::parts::{Look, prose};

pub fn sections(record: &Record) -> Markup {
    html! {
        @for proof in &record.proofs {
            section.card.proof {
                h2 { (look(proof.state).badge(&proof.state.to_string())) "Proof by " code { (proof.oracle) } }
                p { (prose(&proof.summary())) }
                @if !proof.fails_on_base.is_empty() {
                    p.muted { "Its tests that do not pass on the base: " (prose(&some_of(&proof.fails_on_base))) }
                }
                @for changed in &proof.hunks { (hunk(proof, changed)) }
                @for why in &proof.not_tried { p.muted { "Not tried: " (prose(why)) } }
            }
        }
    }
}

fn look(state: ProofState) -> Look {
    match state {
        ProofState::Proven | ProofState::Covered => Look::Pass,
        ProofState::Unproven | ProofState::Unknown => Look::Hold,
        ProofState::NotNeeded => Look::Idle,
    }
}

fn hunk(proof: &Proof, hunk: &ProofHunk) -> Markup {
    let look = match hunk.mark {
        Mark::Noticed => Look::Pass,
        Mark::Unnoticed => Look::Hold,
        Mark::Untried | Mark::Follows => Look::Idle,
    };
    let lines = (hunk.start..).zip(&hunk.lines).map(|(number, line)| format!("{number:>4} + {line}\n"));
    let rest = (hunk.end + 1 - hunk.start) as usize > hunk.lines.len();
    html! {
        figure.hunk {
            figcaption { (look.badge(&hunk.mark.to_string())) code { (one_line(&hunk.path)) ":" (hunk.start) } }
            @if hunk.lines.is_empty() { p.muted { "Lines are removed here." } }
            @else { pre.added { (plain_text(String::from_iter(lines))) @if rest { "\n     …" } } }
            @if let Some(fault) = proof.fault_of(hunk) {
                @match fault.by {
                    Some(by) => p.muted { "Noticed by " (by) ": " (prose(&fault.what)) },
                    None => { p { "The tests still pass when " (prose(&fault.what)) ":" } pre { (plain_text(fault.witness())) } },
                }
            }
        }
    }
}
