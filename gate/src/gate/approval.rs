//! What a run's page needs for its Approve button, and to say what people have decided.

use mergegate_core::CommitId;
use mergegate_oracles::SavedRun;
use mergegate_policy::Account;

use super::{Gate, GateError, Result};
use crate::decision::{Decision, DecisionKind, Via};
use crate::github::RepoRef;
use crate::hearing::may_approve;
use crate::ledger::Event;

/// How a run stands to its pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// Its verdict is the one on the check.
    Current,
    /// Its commit is the head, and has another run, or the gate has not read GitHub yet.
    Unsettled,
    /// The pull request has this head now.
    Behind(CommitId),
    /// Or merged.
    Closed,
}

impl Gate {
    /// By the gate's last read of GitHub.
    pub fn standing(&self, SavedRun { id, record, about, .. }: &SavedRun) -> Standing {
        let Some(status) = about.repository_id.and_then(|id| self.0.outlets().status(id)) else {
            return Standing::Unsettled;
        };
        match status.pulls.iter().find(|pull| Some(pull.number) == about.pull) {
            None => Standing::Closed,
            Some(pull) if pull.head != record.head => Standing::Behind(pull.head),
            Some(pull) if pull.judged.as_ref().is_some_and(|judged| judged.id == *id) => Standing::Current,
            Some(_) => Standing::Unsettled,
        }
    }

    /// The approvals and waivers that the run has counted, and those of its commit that nobody can take back.
    pub async fn decisions(&self, SavedRun { record, about, .. }: &SavedRun) -> Result<Vec<Event>> {
        let Some((repository, pull)) = about.repository_id.zip(about.pull) else { return Ok(Vec::new()) };
        let waivers = || about.request.iter().flat_map(|request| &request.context.decisions.waivers);
        let stands = |Decision { who, head, oracle, items, .. }: &Decision| {
            let mut held = record.held.iter().filter(|item| items.contains(&item.key));
            held.any(|item| item.approved_by.contains(who))
                || (*head == Some(record.head)
                    && waivers().any(|it| it.who == *who && Some(&it.oracle) == oracle.as_ref()))
        };
        let mut all = self.parts().store.aside().decisions_on(repository, pull, record.head).await?;
        all.retain(|decision| {
            stands(decision) || (decision.head == Some(record.head) && !decision.is_revocable())
        });
        Ok(all.iter().filter_map(Event::decision).collect())
    }

    /// Whether this signed-in person could accept what the run holds. The error says why not.
    /// The author may: unlike their token, their browser is not in an agent's hands.
    pub async fn may_approve(&self, repo: &RepoRef, run: &SavedRun, login: &str) -> Result<()> {
        let refused = |why: &str| Err(GateError::Refused(why.into()));
        if run.about.repository_id != Some(repo.id) || run.record.held.iter().all(|item| item.accepted) {
            return refused("nothing is held in this run");
        }
        refuse_unless_current(self.standing(run))?;
        if self.has_approved(run, login).await? {
            return refused("you have approved this already");
        }
        let trusted = self.trusted(repo, Some(&run.about.target)).await?;
        let policy = trusted.as_ref().map(|trusted| &trusted.config.policy);
        match may_approve(policy, &Account::named(login), self.role(repo, login).await?) {
            true => Ok(()),
            false => refused(&format!("`{login}` is not an approver")),
        }
    }

    /// Of each item that the run still holds.
    pub async fn has_approved(&self, run: &SavedRun, login: &str) -> Result<bool> {
        let decisions = self.decisions(run).await?;
        let is_theirs = |key: &String| {
            let covers = |event: &Event| matches!(event, Event::Approval(it) if it.who.eq_ignore_ascii_case(login) && it.items.contains(key));
            decisions.iter().any(covers)
        };
        let mut open = run.record.held.iter().filter(|item| !item.accepted).peekable();
        Ok(open.peek().is_some() && open.all(|item| is_theirs(&item.key)))
    }

    /// Accepts exactly the items that the run shows as held.
    pub async fn approve(&self, repo: &RepoRef, run: &SavedRun, login: &str, why: &str) -> Result<()> {
        self.may_approve(repo, run, login).await?;
        // A push may have come since the gate's last read.
        let pulls = self.parts().github.open_pulls(repo).await?;
        refuse_unless_current(match pulls.iter().find(|pull| Some(pull.number) == run.about.pull) {
            None => Standing::Closed,
            Some(pull) if pull.head != run.record.head => Standing::Behind(pull.head),
            Some(_) => Standing::Current,
        })?;
        let approval = Decision {
            source: format!("button {} {}", run.id, login.to_ascii_lowercase()),
            pull: run.about.pull,
            head: Some(run.record.head),
            items: run.record.held.iter().map(|item| item.key.clone()).collect(),
            ..Decision::new(DecisionKind::Approval, Via::Button, login, why.trim())
        };
        self.record(Some(repo.clone()), vec![approval]).await
    }
}

fn refuse_unless_current(standing: Standing) -> Result<()> {
    Err(GateError::Refused(match standing {
        Standing::Current => return Ok(()),
        Standing::Unsettled => "this run is no longer the verdict on an open pull request".into(),
        Standing::Behind(head) => {
            format!("the pull request has a newer commit, `{}`, so nothing was approved", head.short())
        }
        Standing::Closed => "the pull request is closed".into(),
    }))
}
