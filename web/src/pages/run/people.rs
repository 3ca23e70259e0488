//! What people have decided about a run's commit, and whether they still can.

use maud::{Markup, html};
use mergegate_core::one_line;
use mergegate_gate::ledger::{Decided, Event};
use mergegate_gate::{Standing, Via};
use mergegate_oracles::SavedRun;

use crate::page::Result;
use crate::parts::commit;
use crate::visit::Visit;

pub struct People {
    pub standing: Standing,
    /// All that the run still holds.
    pub has_visitor_approved: bool,
    decisions: Vec<Event>,
}

impl People {
    pub async fn of(visit: &Visit, run: &SavedRun) -> Result<Self> {
        let Some(gate) = visit.site.source.gate() else {
            return Ok(Self {
                standing: Standing::Current,
                has_visitor_approved: false,
                decisions: Vec::new(),
            });
        };
        let has_visitor_approved = match visit.login() {
            Some(login) => gate.has_approved(run, login).await?,
            None => false,
        };
        Ok(Self { standing: gate.standing(run), has_visitor_approved, decisions: gate.decisions(run).await? })
    }

    pub fn section(&self) -> Markup {
        html! {
            @if !self.decisions.is_empty() {
                section #decisions .card {
                    h2 { "Approvals and waivers" }
                    @for event in &self.decisions {
                        @if let Event::Approval(decided) | Event::Waiver(decided) = event { (line(decided)) }
                    }
                }
            }
        }
    }
}

fn line(Decided { who, via, why, head, oracle, .. }: &Decided) -> Markup {
    let how = match via {
        Via::Review => "in a review",
        Via::Comment => "in a comment",
        Via::Button => "on the run's page",
        Via::AdminToken | Via::Restore => "with the admin token",
    };
    html! {
        p {
            strong { (who) }
            @match oracle { Some(oracle) => { " waived " code { (oracle) } " on " }, None => " approved " }
            @if let Some(head) = head { (commit(head)) " " }
            (how)
            @if why.trim().is_empty() { "." } @else { ": " q { (one_line(why)) } }
        }
    }
}
