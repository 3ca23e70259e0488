//! Who may decide what. Pure: what people have said and the policy in, what counts out.

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::CommitId;
use mergegate_policy::{Account, Approval, Decisions, Policy, Waiver};

use crate::command::{Command, CommandError};
use crate::decision::{Decision, DecisionKind, Via};
use crate::github::Role;

/// An approving review, or a command in a comment, as GitHub shows it now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Signal {
    /// Names the review or the comment's line, for as long as it exists.
    pub(crate) source: String,
    pub(crate) via: Via,
    pub(crate) who: Account,
    pub(crate) role: Role,
    /// The error says why it cannot count, whoever wrote it.
    pub(crate) command: Result<Command, CommandError>,
    /// A review may not have been given on the commit that it names.
    pub(crate) is_commit_in_doubt: bool,
    pub(crate) why: String,
}

/// All that has been said and recorded about one pull request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Hearing {
    pub(crate) pull: u64,
    pub(crate) head: CommitId,
    pub(crate) author: Account,
    pub(crate) author_role: Role,
    /// Whoever may have asked a bot for this pull request. No API says who did.
    pub(crate) askers: Vec<Account>,
    pub(crate) signals: Vec<Signal>,
    pub(crate) recorded: Vec<Decision>,
    /// The keys of what was held on each judged head that a new signal names.
    pub(crate) held: BTreeMap<CommitId, BTreeSet<String>>,
}

pub(crate) struct Ruling {
    pub(crate) decisions: Decisions,
    /// New approvals, waivers and refusals.
    pub(crate) to_record: Vec<Decision>,
}

/// With no valid policy, only an admin can approve the change that brings one.
pub(crate) fn may_approve(policy: Option<&Policy>, who: &Account, role: Role) -> bool {
    policy
        .map_or(!who.is_bot && role == Role::Admin, |policy| policy.may_approve(who, role >= Role::Maintain))
}

pub(crate) fn check_waiver(policy: Option<&Policy>, who: &Account, oracle: &str) -> Result<(), CommandError> {
    match policy.filter(|policy| !who.is_bot && policy.waivers.contains(who)) {
        None => Err(CommandError::MayNotWaive(who.login.clone())),
        Some(policy) if policy.oracle(oracle).is_none() => Err(CommandError::NoSuchOracle(oracle.to_owned())),
        Some(_) => Ok(()),
    }
}

impl Hearing {
    /// `policy` is the trusted one, whatever the change does to it.
    pub(crate) fn rule(&self, policy: Option<&Policy>) -> Ruling {
        // A button's presser had the rights at the time. A list of approvers can have dropped them since.
        let stands = |decision: &&Decision| match decision.via {
            Via::Button => may_approve(policy, &Account::named(&decision.who), Role::Admin),
            via => !via.is_on_github(),
        };
        let mut standing: Vec<Decision> = self.recorded.iter().filter(stands).cloned().collect();
        let mut to_record = Vec::new();
        for signal in &self.signals {
            let recorded = |refused: bool| {
                let mut own = self.recorded.iter().filter(|decision| decision.source == signal.source);
                own.find(|decision| (decision.kind == DecisionKind::Refusal) == refused)
            };
            if recorded(true).is_some() {
                continue;
            }
            let outcome = match (self.authorize(signal, policy), recorded(false)) {
                (Ok(_), Some(decision)) => {
                    standing.push(decision.clone());
                    continue;
                }
                // Rights can come back, as when a broken policy is mended. An edit cannot be undone.
                (Err(_), Some(_)) if signal.command.is_ok() => continue,
                (Ok(command), None) if signal.is_commit_in_doubt => {
                    to_record.extend(self.ask_again(signal, &command));
                    continue;
                }
                (Ok(command), None) => self.bind(signal, &command),
                (Err(why), _) => Err(why),
            };
            match outcome {
                Ok(decision) => {
                    standing.extend(decision.clone());
                    to_record.extend(decision);
                }
                Err(why) if signal.via == Via::Comment => to_record
                    .push(Decision { why: why.to_string(), ..self.decision(signal, DecisionKind::Refusal) }),
                Err(_) => {}
            }
        }
        Ruling { decisions: self.in_force(standing, policy), to_record }
    }

    /// Whether an approval or a waiver that counted in `earlier` has been deleted, edited or dismissed, or its
    /// author has lost a role.
    pub(crate) fn has_lost_a_decision_of(&self, earlier: &Self) -> bool {
        let role = |hearing: &Self, source: &str| {
            let mut valid = hearing.signals.iter().filter(|signal| signal.command.is_ok());
            valid.find(|signal| signal.source == source).map(|signal| signal.role)
        };
        let mut revocable = self.recorded.iter().filter(|decision| decision.is_revocable());
        revocable.any(|decision| role(self, &decision.source) < role(earlier, &decision.source))
    }

    fn authorize(&self, signal: &Signal, policy: Option<&Policy>) -> Result<Command, CommandError> {
        let (command, who) = (signal.command.clone()?, &signal.who);
        match &command {
            _ if who.is_bot => return Err(CommandError::ByABot),
            Command::Review => return Err(CommandError::NotAWriter),
            _ if who.is(&self.author) => return Err(CommandError::ByTheAuthor),
            _ if self.askers.iter().any(|asker| asker.is(who)) => {
                return Err(CommandError::ByTheAsker(who.login.clone()));
            }
            Command::Approve { .. } if !may_approve(policy, who, signal.role) => {
                return Err(CommandError::NotAnApprover(who.login.clone()));
            }
            Command::Approve { .. } => {}
            Command::Waive { oracle, .. } => check_waiver(policy, who, oracle)?,
        }
        Ok(command)
    }

    /// Such a review covers nothing. Where GitHub shows it on a held head, its author is told so.
    fn ask_again(&self, signal: &Signal, command: &Command) -> Option<Decision> {
        let is_shown_on_head = matches!(command, Command::Approve { head } if *head == self.head);
        let is_held = self.held.get(&self.head).is_some_and(|items| !items.is_empty());
        (is_shown_on_head && is_held).then(|| Decision {
            why: CommandError::MayHaveMoved(self.head).to_string(),
            ..self.decision(signal, DecisionKind::Refusal)
        })
    }

    /// Ties a new command to what it is about. `None` until its head has been judged.
    fn bind(&self, signal: &Signal, command: &Command) -> Result<Option<Decision>, CommandError> {
        let not_the_head = || Err(CommandError::NotTheHead(self.head));
        match command {
            Command::Approve { head } => match self.held.get(head) {
                Some(items) if items.is_empty() && signal.via == Via::Comment => {
                    Err(CommandError::NothingHeld)
                }
                Some(items) => Ok(Some(Decision {
                    head: Some(*head),
                    items: items.clone(),
                    ..self.decision(signal, DecisionKind::Approval)
                })),
                None if *head == self.head => Ok(None),
                None => not_the_head(),
            },
            Command::Review => Ok(None),
            Command::Waive { head, .. } if *head != self.head => not_the_head(),
            Command::Waive { oracle, head } => Ok(Some(Decision {
                head: Some(*head),
                oracle: Some(oracle.clone()),
                ..self.decision(signal, DecisionKind::Waiver)
            })),
        }
    }

    fn decision(&self, signal: &Signal, kind: DecisionKind) -> Decision {
        Decision {
            source: signal.source.clone(),
            pull: Some(self.pull),
            ..Decision::new(kind, signal.via, &signal.who.login, &signal.why)
        }
    }

    fn in_force(&self, standing: Vec<Decision>, policy: Option<&Policy>) -> Decisions {
        let mut decisions = Decisions::default();
        for Decision { kind, head, oracle, items, who, why, .. } in standing {
            match (kind, head, oracle) {
                // One person counts once, however the login was spelled.
                (DecisionKind::Approval, Some(head), _) if !items.is_empty() => {
                    decisions.approvals.push(Approval { who: who.to_ascii_lowercase(), head, items });
                }
                (DecisionKind::Waiver, Some(head), Some(oracle))
                    if head == self.head && check_waiver(policy, &Account::named(&who), &oracle).is_ok() =>
                {
                    decisions.waivers.push(Waiver { who, oracle, why });
                }
                _ => {}
            }
        }
        decisions
    }
}
