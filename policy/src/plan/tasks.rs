//! Resolves claims to tasks, and plans their verification.

use std::collections::{BTreeMap, BTreeSet};

use super::{Planner, Side, Step, TaskStep};
use crate::claims::Claim;
use crate::exam::{Exam, TASKS_DIR};
use crate::job::{Command, JobId};
use crate::task::{BrokenTask, Task};
use crate::words::nearest;

impl Planner<'_> {
    pub(super) fn add_tasks(&mut self, exam: &Exam) {
        let claimed: BTreeSet<&str> =
            self.change.claims.iter().flat_map(|claim| claimed_ids(claim, exam)).collect();
        for claim in &self.change.claims {
            if let Claim::Prose(word) = claim
                && claimed.is_empty()
                && !exam.tasks.is_empty()
            {
                self.plan.notes.push(format!(
                    "A `Task:` line starts with `{word}`, which is no task's id, so it claims nothing."
                ));
            }
        }
        for id in claimed {
            let unusable = |reason, details| TaskStep::Unusable { id: id.to_owned(), reason, details };
            let step = match exam.tasks.get(id) {
                Some(Ok(task)) => {
                    self.add_verification(task);
                    TaskStep::Runnable(task.clone())
                }
                Some(Err(problems)) => {
                    unusable("the task's file is not valid".into(), vec![problems.to_string()])
                }
                None => unusable(self.why_unknown(id, exam), Vec::new()),
            };
            self.plan.steps.push(Step::Task(step));
        }
    }

    fn add_verification(&mut self, task: &Task) {
        let Some(run) = &task.verification_cmd else { return };
        let command = Command { run: run.clone(), env: BTreeMap::new(), timeout: task.timeout };
        let on_head = JobId::Task(task.id.clone());
        self.add_job(on_head.clone(), Side::Head, self.tree_of(Side::Head), command.clone(), Vec::new());
        if task.fails_on_base {
            let tree = self.tree_with_other_tests(Side::Base);
            self.add_job(JobId::TaskOnBase(task.id.clone()), Side::Base, tree, command, vec![on_head]);
        }
    }

    fn why_unknown(&self, id: &str, exam: &Exam) -> String {
        let file = Task::file(id);
        if self.change.paths.iter().any(|changed| changed.path == file && changed.kind.is_some()) {
            return "this change brings the task's file itself; a task must land before it is claimed".into();
        }
        let hint = nearest(id, exam.tasks.keys().map(String::as_str))
            .map(|meant| format!("; did you mean `{meant}`?"));
        format!("no task in `{TASKS_DIR}/` has this id{}", hint.unwrap_or_default())
    }
}

fn claimed_ids<'a>(claim: &'a Claim, exam: &'a Exam) -> Vec<&'a str> {
    let known = |typed: &str| {
        let exact = exam.tasks.get_key_value(typed).map(|(id, _)| id);
        exact
            .or_else(|| exam.tasks.keys().find(|id| id.to_lowercase() == typed.to_lowercase()))
            .map(String::as_str)
    };
    match claim {
        Claim::Id(typed) => vec![known(typed).unwrap_or(typed)],
        Claim::Prose(word) => known(word).into_iter().collect(),
        Claim::Issue(number) => {
            let names_issue = |task: &Result<Task, BrokenTask>| {
                task.as_ref().map_or_else(|broken| broken.issue, |task| task.issue) == Some(*number)
            };
            exam.tasks.iter().filter(|(_, task)| names_issue(task)).map(|(id, _)| id.as_str()).collect()
        }
    }
}
