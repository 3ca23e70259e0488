//! Plans the verification of claimed tasks, and holds what a claim may not do unasked.

use std::collections::BTreeSet;

use super::{Finding, Need, Planner, Severity, Side, Step, TaskStep, Tests};
use crate::change::{ChangedPath, InnerTests, diffs};
use crate::claims::Claim;
use crate::decisions::HeldItem;
use crate::exam::{TASKS_DIR, in_exam_dir};
use crate::job::JobId;
use crate::reader::is_id;
use crate::shell::Script;
use crate::task::Task;
use mergegate_core::words::{count, nearest, some_of};

/// `Task:` lines that name something, and tasks that closed issues claim.
const MAX_CLAIMS: usize = 100;

impl Planner<'_> {
    pub(super) fn add_tasks(&mut self) {
        let claimed: BTreeSet<&str> = self.exam.all_claimed_ids(&self.change.claims).into_iter().collect();
        let prose = self.change.claims.iter().filter(|claim| matches!(claim, Claim::Prose(_)));
        let claims = claimed.len().max(prose.clone().count());
        if claims > MAX_CLAIMS {
            let reason = format!("it makes {claims} claims, and the limit is {MAX_CLAIMS}; split the change");
            return self.add_finding(Finding::new("claims", "claims", Severity::Fail, reason));
        }
        prose.for_each(|claim| self.question_prose(claim, &claimed));
        for &id in &claimed {
            let step = match self.exam.tasks.get(id) {
                Some(Ok(task)) => self.add_verification(task),
                Some(Err(broken)) => {
                    unverified(id, Severity::Fail, "the task's file is not valid", vec![broken.to_string()])
                }
                None => unverified(id, Severity::Fail, &self.why_unknown(id), Vec::new()),
            };
            self.plan.steps.push(Step::Task(step));
        }
        self.hold_paths_outside_scope(&claimed);
        for id in self.change.context.failed_claims.iter().filter(|id| !claimed.contains(id.as_str())) {
            let item =
                HeldItem::new(format!("withdraws its claim of `{id}`, which had failed"), &("withdrawn", id));
            self.add_finding(Finding::hold(id, &format!("task.{id}.withdrawn"), item));
        }
    }

    /// A mistyped id that goes on in prose must not read as no claim at all.
    fn question_prose(&mut self, claim: &Claim, claimed: &BTreeSet<&str>) {
        let Claim::Prose(word) = claim else { return };
        if self.exam.tasks.is_empty() || !self.exam.claimed_ids(claim).is_empty() {
            return;
        }
        let line = format!("`Task:` line starts with {}, which is no task's id", some_of(&[word]));
        let looks_like_an_id = is_id(word) && word.trim_end_matches(['-', '_']).contains(['-', '_']);
        let what = match nearest(word, self.exam.tasks.keys().map(String::as_str)) {
            Some(meant) if !claimed.contains(meant) => format!("may mean to claim `{meant}`: its {line}"),
            None if looks_like_an_id && claimed.is_empty() => format!("may mean to claim a task: its {line}"),
            _ if claimed.is_empty() => {
                return self.plan.notes.push(format!("A {line}, so it claims nothing."));
            }
            _ => return,
        };
        self.add_finding(Finding::hold(
            "claims",
            "claims.unclear",
            HeldItem::new(what, &("unclear claim", word)),
        ));
    }

    fn add_verification(&mut self, task: &Task) -> TaskStep {
        let id = &task.id;
        let Some(command) = task.command() else { return self.runnable(task) };
        if task.sealed.is_some() && !self.change.context.has_bundles {
            return unverified(
                id,
                Severity::Hold,
                "its check is sealed, so only the gate can run it",
                Vec::new(),
            );
        }
        if self.change.context.failed_heads.get(id) >= Some(&task.attempts) {
            let what =
                format!("tries `{id}` again after {}", count(task.attempts as usize, "failed attempt"));
            let item = HeldItem::new(what, &("attempts", id, diffs(&self.change.paths)));
            let may_try = self.decisions.accepts(&item);
            self.add_finding(Finding::hold(id, &format!("task.{id}.attempts"), item));
            if !may_try {
                return unverified(id, Severity::Hold, "its attempts are used up", Vec::new());
            }
        }
        let on_head = JobId::Task(id.clone());
        self.add_job(on_head.clone(), Side::Head, self.tree_of(Side::Head), command.clone(), Vec::new());
        if task.fails_on_base {
            let tree = self.tree_with_other_tests(Side::Base, Tests::FilesAndInner, &[]);
            self.add_job(
                JobId::TaskOnBase(id.clone()),
                Side::Base,
                tree,
                command,
                vec![Need::passed(on_head)],
            );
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
    fn own_script(&self, task: &Task) -> Option<String> {
        let script = Script::parse(task.verification_cmd.as_ref()?)?;
        let command = script.deciding_command()?;
        let is_own = |changed: &&ChangedPath| {
            changed.kind.is_some()
                && !in_exam_dir(&changed.path)
                && !self.is_test(changed, Tests::Files)
                && changed.names().any(|name| script.runs(command, name))
        };
        self.change.unlanded().find(is_own).map(|changed| changed.path.clone())
    }

    /// Claiming a second task that has no scope, or no command, does not widen the first one's.
    fn hold_paths_outside_scope(&mut self, claimed: &BTreeSet<&str>) {
        let tasks = claimed.iter().filter_map(|id| {
            self.exam.tasks.get(*id)?.as_ref().ok().filter(|task| task.verification_cmd.is_some())
        });
        let (ids, scopes): (Vec<&str>, Vec<_>) =
            tasks.filter_map(|task| Some((task.id.as_str(), task.scope.as_ref()?))).unzip();
        let landing = self.change.unlanded().chain(self.change.moved());
        let outside = landing.filter(|changed| !scopes.iter().any(|scope| scope.matches(&changed.path)));
        let outside: Vec<_> = outside.collect();
        if scopes.is_empty() || outside.is_empty() {
            return;
        }
        let paths: Vec<&str> = outside.iter().map(|changed| changed.path.as_str()).collect();
        let item = HeldItem::new(
            format!("leaves the scope of {}: {}", some_of(&ids), some_of(&paths)),
            &("scope", &ids, diffs(outside)),
        );
        let details =
            if paths.len() > 3 { paths.iter().map(|path| (*path).to_owned()).collect() } else { Vec::new() };
        self.add_finding(Finding { breaches: true, details, ..Finding::hold("scope", "scope", item) });
    }

    fn why_unknown(&self, id: &str) -> String {
        let file = Task::file(id);
        if self.change.paths.iter().any(|changed| changed.path == file && changed.kind.is_some()) {
            return "this change brings the task's file itself; a task must land before it is claimed".into();
        }
        let hint = nearest(id, self.exam.tasks.keys().map(String::as_str))
            .map(|meant| format!("; did you mean `{meant}`?"));
        format!("no task in `{TASKS_DIR}/` has this id{}", hint.unwrap_or_default())
    }
}

fn unverified(id: &str, severity: Severity, reason: &str, details: Vec<String>) -> TaskStep {
    TaskStep::Unverified { id: id.to_owned(), severity, reason: reason.to_owned(), details }
}
