use std::collections::BTreeSet;

use mergegate_core::{Cause, CommitId, RuleId};
use mergegate_oracles::Verdict;
use mergegate_policy::Account;

use super::*;
use crate::command::Command;
use crate::decision::{Decision, DecisionKind, Via};
use crate::github::{RepoRef, Role};
use crate::hearing::{Hearing, Signal};
use crate::reconciler::error::FactError;
use crate::reconciler::subject::{Branch, Claimant, Earlier, Member};
use crate::reconciler::work::Decided;

fn commit(number: u64) -> CommitId {
    format!("{number:040}").parse().unwrap()
}

fn stop(why: &str) -> Decision {
    Decision { source: String::new(), ..Decision::new(DecisionKind::Stop, Via::AdminToken, "lead", why) }
}

/// Equal names give an equal basis.
fn work(name: &str) -> Event {
    Event::Planned(Work::stopped(commit(1), &stop(name)).into())
}

fn verdict() -> Event {
    let verdict = Verdict::hold(commit(1), RuleId::POLICY, &Cause::BreaksPolicy, &[], None).into();
    Event::Decided(Decided { verdict, request: None, pull: None, results: Vec::new(), to_prove: None }.into())
}

/// An approved pull request.
fn subject(number: u64) -> Subject {
    let (head, main) = (commit(number), Branch { name: "main".into(), tip: Some(commit(100)) });
    let signal = Signal {
        source: "review 1".into(),
        via: Via::Review,
        who: Account::named("lead"),
        role: Role::Admin,
        command: Ok(Command::Approve { head }),
        is_commit_in_doubt: false,
        why: String::new(),
    };
    let approval = Decision::new(DecisionKind::Approval, Via::Review, "lead", "");
    let hearing = Hearing {
        pull: number,
        head,
        author: Account::named("contributor"),
        author_role: Role::Write,
        askers: Vec::new(),
        recorded: vec![Decision { source: signal.source.clone(), items: ["item".into()].into(), ..approval }],
        signals: vec![signal],
        held: BTreeMap::new(),
    };
    let own = Claimant {
        number,
        head,
        reference: String::new(),
        target: main.clone(),
        from_fork: false,
        claims: Ok(BTreeSet::new()),
    };
    let (earlier, failed_claims, failed_heads) = (Earlier::default(), BTreeSet::new(), BTreeMap::new());
    Subject {
        key: CheckKey { head, name: "mergegate".into() },
        default_branch: main,
        members: vec![Member { own, earlier, draft: false, failed_claims, failed_heads, hearing }],
        group: None,
        private: true,
        reruns: 0,
        stop: None,
    }
}

/// Stands in for the driver, with writes that always succeed.
#[derive(Default)]
struct Bench {
    state: State,
    subjects: Vec<Subject>,
    rows: BTreeMap<CheckKey, CheckRow>,
    now: Timestamp,
}

impl Bench {
    /// With pull request 1 being judged on the basis `first`.
    fn running() -> Self {
        let mut bench = Self { subjects: vec![subject(1)], ..Self::default() };
        assert_eq!(bench.settle(true), "fetch 1, restart 1");
        assert_eq!(bench.plans("first"), "run 1");
        bench
    }

    fn published() -> Self {
        let mut bench = Self::running();
        assert_eq!(bench.hears(verdict()), "");
        assert_eq!(bench.settle(true), "publish 1");
        bench
    }

    fn moves_the_tip(&mut self, to: u64) -> String {
        self.subjects[0].default_branch.tip = Some(commit(to));
        self.settle(true)
    }

    fn plans(&mut self, name: &str) -> String {
        assert_eq!(self.hears(Event::Fetched(Err(FactError::Panic))), "plan 1");
        self.hears(work(name))
    }

    fn hears(&mut self, event: Event) -> String {
        self.state.hear(&subject(1).key, event, self.now);
        self.settle(false)
    }

    fn waits(&mut self, seconds: u64, then_reads: bool) -> String {
        self.now += Duration::from_secs(seconds);
        self.settle(then_reads)
    }

    /// Names the actions, in order.
    fn settle(&mut self, is_fresh: bool) -> String {
        let view = RepoView {
            repo: RepoRef { installation: 1, id: 1, full_name: "acme/widget".into() },
            clone_url: String::new(),
            private: true,
            default_branch: subject(1).default_branch,
            stop: None,
            subjects: self
                .subjects
                .iter()
                .map(|subject| (subject.key.clone(), subject.clone().into()))
                .collect(),
            pulls: Vec::new(),
            review_requests: BTreeMap::new(),
        };
        let actions = reconcile(
            &self.state,
            &Snapshot { view: view.into(), rows: self.rows.clone(), now: self.now, is_fresh },
        );
        let mut names: Vec<String> = actions.iter().map(|action| self.act(action)).collect();
        names.extend((!actions.is_empty()).then(|| self.settle(false)).filter(|more| !more.is_empty()));
        names.join(", ")
    }

    fn act(&mut self, action: &Action) -> String {
        let open = Some((Phase::Open, None));
        let (name, written) = match action {
            Action::Forget(_) => ("forget", None),
            Action::Cancel(_) => ("cancel", Some((Phase::Cancelled, None))),
            Action::Advance(_, Step::Fetch) => ("fetch", None),
            Action::Advance(_, Step::Plan(_)) => ("plan", None),
            Action::Advance(_, Step::Restart) => ("restart", open),
            Action::Advance(_, Step::Withdraw) => ("withdraw", open),
            Action::Advance(_, Step::Run { .. }) => ("run", open),
            Action::Advance(_, Step::Keep(_)) => ("keep", None),
            Action::Advance(_, Step::ChangeMode(_)) => ("change mode", None),
            Action::Advance(_, Step::Publish(basis, _)) => {
                ("publish", Some((Phase::Completed, Some(*basis))))
            }
        };
        let key = action.key();
        let reruns = if let Action::Advance(subject, _) = action { subject.reruns } else { 0 };
        if let Some((phase, basis)) = written {
            let row = CheckRow {
                key: key.clone(),
                external_id: String::new(),
                run_id: None,
                pull: None,
                phase,
                reruns,
                basis,
                errors: 0,
                retry_at: None,
            };
            self.rows.insert(key.clone(), row);
        }
        self.state.did(action, self.now);
        format!("{name} {}", key.head.parse::<u64>().unwrap())
    }
}

#[test]
fn a_verdict_stands_while_its_basis_does() {
    let mut bench = Bench::published();
    assert_eq!(bench.waits(600, true), "");
    assert_eq!(bench.moves_the_tip(101), "fetch 1");
    assert_eq!(bench.plans("first"), "keep 1");
    bench.state = State::default();
    assert_eq!(bench.settle(true), "fetch 1");
    assert_eq!(bench.plans("second"), "run 1");
}

#[test]
fn a_verdict_whose_facts_have_changed_is_planned_again_before_it_is_published() {
    let mut bench = Bench::running();
    bench.hears(verdict());
    assert_eq!(bench.moves_the_tip(101), "fetch 1");
    assert_eq!(bench.settle(true), "");
    assert_eq!(bench.plans("first"), "keep 1");
    assert_eq!(bench.settle(true), "publish 1");
}

#[test]
fn a_stop_waits_for_no_plan_and_withdraws_before_it_queues() {
    let mut bench = Bench::published();
    bench.moves_the_tip(101);
    assert_eq!(bench.hears(Event::Fetched(Err(FactError::Panic))), "plan 1");
    bench.subjects.push(subject(0));
    bench.subjects.iter_mut().for_each(|subject| subject.stop = Some(stop("A drill")));
    assert_eq!(bench.settle(true), "run 1, restart 0, run 0");
    assert!(!bench.state.is_preparing(&subject(1).key));
}

#[test]
fn a_lost_approval_withdraws_at_once() {
    let mut bench = Bench::published();
    bench.subjects[0].members[0].hearing.signals.clear();
    assert_eq!(bench.settle(true), "fetch 1, withdraw 1");
    assert_eq!(bench.plans("first"), "run 1");
}

#[test]
fn a_withdrawal_that_broke_off_is_repeated() {
    let mut bench = Bench::running();
    bench.hears(verdict());
    bench.rows.values_mut().for_each(|row| row.phase = Phase::Creating);
    assert_eq!(bench.moves_the_tip(101), "fetch 1, restart 1");
}

#[test]
fn time_spent_on_other_checks_is_no_stall() {
    let mut bench = Bench::published();
    bench.moves_the_tip(101);
    bench.subjects.push(subject(2));
    assert_eq!(bench.waits(9, true), "fetch 2, restart 2");
    assert_eq!(bench.waits(9, false), "");
}

#[test]
fn a_conclusion_in_doubt_goes_when_planning_stalls() {
    let mut bench = Bench::published();
    bench.moves_the_tip(101);
    assert_eq!(bench.waits(9, false), "");
    assert_eq!(bench.waits(1, false), "withdraw 1");
}

#[test]
fn outdated_plans_are_dropped_and_cannot_prolong_a_doubt_for_ever() {
    let mut bench = Bench::published();
    bench.moves_the_tip(101);
    for round in 1..=10 {
        assert_eq!(bench.hears(Event::Fetched(Err(FactError::Panic))), "plan 1");
        assert_eq!(bench.moves_the_tip(101 + round), "");
        assert_eq!(bench.hears(work("first")), "fetch 1");
        assert_eq!(bench.waits(6, false), if round == 10 { "withdraw 1" } else { "" });
    }
}

#[test]
fn an_error_is_tried_three_more_times() {
    let mut bench = Bench::running();
    for wait in [2, 4, 8] {
        bench.hears(Event::Decided(Decided::lost(commit(1)).into()));
        assert_eq!(bench.waits(wait - 1, true), "");
        assert_eq!(bench.waits(1, true), "fetch 1");
        assert_eq!(bench.plans("first"), "run 1");
    }
    bench.hears(Event::Decided(Decided::lost(commit(1)).into()));
    assert_eq!(bench.settle(true), "publish 1");
}

#[test]
fn a_rerun_starts_afresh_and_a_closed_head_is_cancelled() {
    let mut bench = Bench::published();
    bench.subjects[0].reruns = 1;
    assert_eq!(bench.settle(true), "fetch 1, restart 1");
    bench.subjects.clear();
    assert_eq!(bench.settle(true), "forget 1, cancel 1");
}
