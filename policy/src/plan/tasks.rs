//! Plans the verification of claimed tasks, and holds what a claim may not do unasked.

use std::collections::BTreeSet;

use mergegate_core::words::{nearest, owned, some_of};
use mergegate_core::{Cause, RepoPath, RuleId, Status, in_config_dir};

use super::jobs::Work;
use super::{Finding, Need, Planner, Side, Step, TaskStep, Tests};
use crate::change::{ChangedPath, InnerTests, diffs, paths_of};
use crate::claims::Claim;
use crate::decisions::HeldItem;
use crate::job_id::JobId;
use crate::reader::is_id;
use crate::scripts::is_decided_by;
use crate::task::Task;

/// `Task:` lines that name something, and tasks that closed issues claim.
const MAX_CLAIMS: usize = 100;

impl<'a> Planner<'a> {
    pub(super) fn add_tasks(&mut self) {
        let claimed: BTreeSet<&str> = self.config.all_claimed_ids(&self.change.claims).into_iter().collect();
        let prose = self.change.claims.iter().filter(|claim| matches!(claim, Claim::Prose(_)));
        let claims = claimed.len().max(prose.clone().count());
        if claims > MAX_CLAIMS {
            let cause = Cause::TooManyClaims { claims, limit: MAX_CLAIMS };
            return self.add_finding(Finding::new("claims", RuleId::CLAIMS, Status::Fail, cause));
        }
        prose.for_each(|claim| self.question_prose(claim, &claimed));
        for &id in &claimed {
            let step = match self.config.tasks.get(id) {
                Some(Ok(task)) => self.add_verification(task),
                Some(Err(broken)) => {
                    unverified(id, Status::Fail, Cause::InvalidTask, vec![broken.to_string()])
                }
                None => unverified(id, Status::Fail, self.why_unknown(id), Vec::new()),
            };
            self.plan.steps.push(Step::Task(step));
        }
        self.hold_paths_outside_scope(&claimed);
        for id in self.change.context.failed_claims.iter().filter(|id| !claimed.contains(id.as_str())) {
            let item = HeldItem::new(Cause::ClaimWithdrawn(id.clone()), &("withdrawn", id));
            self.add_finding(Finding::hold(id, RuleId::withdrawn(id), item));
        }
    }

    /// A mistyped id that goes on in prose must not read as no claim at all.
    fn question_prose(&mut self, claim: &Claim, claimed: &BTreeSet<&str>) {
        let Claim::Prose(word) = claim else { return };
        if self.config.tasks.is_empty() || !self.config.claimed_ids(claim).is_empty() {
            return;
        }
        let looks_like_an_id = is_id(word) && word.trim_end_matches(['-', '_']).contains(['-', '_']);
        let meant = nearest(word, self.config.tasks.keys().map(String::as_str));
        if meant.map_or(looks_like_an_id && claimed.is_empty(), |meant| !claimed.contains(meant)) {
            let cause = Cause::UnclearClaim { word: word.clone(), meant: meant.map(str::to_owned) };
            let item = HeldItem::new(cause, &("unclear claim", word));
            self.add_finding(Finding::hold("claims", RuleId::UNCLEAR_CLAIM, item));
        } else if claimed.is_empty() {
            let word = some_of(&[word]);
            self.plan.notes.push(format!(
                "A `Task:` line starts with {word}, which is no task's id, so it claims nothing."
            ));
        }
    }

    fn add_verification(&mut self, task: &'a Task) -> TaskStep {
        let id = &task.id;
        let Some(command) = task.command(self.policy) else { return self.runnable(task) };
        if task.sealed.is_some() && !self.change.context.has_bundles {
            return unverified(id, Status::Hold, Cause::SealedElsewhere, Vec::new());
        }
        if self.change.context.failed_heads.get(id) >= Some(&task.attempts) {
            let cause = Cause::FurtherAttempt { task: id.clone(), attempts: task.attempts };
            let item = HeldItem::new(cause, &("attempts", id, diffs(&self.change.paths)));
            let may_try = self.decisions.accepts(&item);
            self.add_finding(Finding::hold(id, RuleId::attempts(id), item));
            if !may_try {
                return unverified(id, Status::Hold, Cause::AttemptsUsedUp, Vec::new());
            }
        }
        let on_head = JobId::Task(id.clone());
        let work = Work { command, environment: &task.environment, needs: &task.needs, view: None };
        self.add_job(
            on_head.clone(),
            Side::Head,
            self.tree_of(Side::Head),
            work.clone(),
            self.needs_of(&task.needs),
        );
        if task.fails_on_base {
            let tree = self.tree_with_other_tests(Side::Base, Tests::FilesAndInner, &[]);
            self.add_job(JobId::TaskOnBase(id.clone()), Side::Base, tree, work, vec![Need::passed(on_head)]);
        }
        self.runnable(task)
    }

    fn runnable(&self, task: &Task) -> TaskStep {
        let is_new_module = |changed: &ChangedPath| {
            changed.before.is_none()
                && changed.inner_tests == Some(InnerTests::Items)
                && !self.is_test(changed, Tests::Files)
        };
        let has_new_test_modules = self.change.paths.iter().any(is_new_module);
        TaskStep::Runnable {
            task: task.clone().into(),
            has_new_test_modules,
            own_script: self.own_script(task),
            diffs: diffs(&self.change.paths),
        }
    }

    /// The base's run gets the head's tests, and both get the trusted `.mergegate/` and a sealed bundle. Any
    /// other script is the change's own word, and fails on the base by being absent or older.
    fn own_script(&self, task: &Task) -> Option<RepoPath> {
        let script = task.command(self.policy)?.script();
        let is_own = |changed: &&ChangedPath| {
            changed.kind.is_some()
                && !in_config_dir(&changed.path)
                && !self.is_test(changed, Tests::Files)
                && changed.names().any(|name| is_decided_by(&script, name))
        };
        self.change.unlanded().find(is_own).map(|changed| changed.path.clone())
    }

    /// Claiming a second task that has no scope, or no command, does not widen the first one's.
    fn hold_paths_outside_scope(&mut self, claimed: &BTreeSet<&str>) {
        let tasks = claimed.iter().filter_map(|id| {
            self.config.tasks.get(*id)?.as_ref().ok().filter(|task| task.verification_cmd.is_some())
        });
        let (ids, scopes): (Vec<&str>, Vec<_>) =
            tasks.filter_map(|task| Some((task.id.as_str(), task.scope.as_ref()?))).unzip();
        let landing = self.change.unlanded().chain(self.change.moved());
        let outside = landing.filter(|changed| !scopes.iter().any(|scope| scope.matches(&changed.path)));
        let outside: Vec<_> = outside.collect();
        if scopes.is_empty() || outside.is_empty() {
            return;
        }
        let paths = paths_of(outside.iter().copied());
        let details = paths.iter().filter(|_| paths.len() > 3).map(RepoPath::to_string).collect();
        let item =
            HeldItem::new(Cause::OutOfScope { tasks: owned(&ids), paths }, &("scope", &ids, diffs(outside)));
        self.add_finding(Finding { breaches: true, details, ..Finding::hold("scope", RuleId::SCOPE, item) });
    }

    fn why_unknown(&self, id: &str) -> Cause {
        let file = Task::file(id);
        if self.change.paths.iter().any(|changed| *changed.path == file && changed.kind.is_some()) {
            return Cause::TaskNotLanded;
        }
        Cause::UnknownTask {
            meant: nearest(id, self.config.tasks.keys().map(String::as_str)).map(str::to_owned),
        }
    }
}

fn unverified(id: &str, status: Status, cause: Cause, details: Vec<String>) -> TaskStep {
    TaskStep::Unverified { id: id.to_owned(), status, cause, details }
}
