//! `mergegate hook`, called as an agent calls it.

use std::process::Command;

use mergegate_tests::harness::{Outcome, Project, assert_has};
use serde_json::Value;

use crate::e2e::{BETTER, BROKEN, FINE, POLICY};

pub struct Answer(Value);

impl Answer {
    /// Any other exit code would hide the answer, or block with no budget.
    fn of(hook: &mut Command) -> Self {
        let outcome = Outcome::of(hook).exits(0);
        Self(if outcome.stdout.is_empty() { Value::Null } else { outcome.json() })
    }

    #[track_caller]
    pub fn sends_back(self, part: &str) -> Self {
        assert_eq!(self.0["decision"], "block", "{}", self.0);
        assert_has(self.0["reason"].as_str().unwrap(), part);
        self
    }

    #[track_caller]
    pub fn lets_go(self, part: &str) {
        assert!(self.0["decision"].is_null(), "{}", self.0);
        assert_has(self.0["systemMessage"].as_str().unwrap(), part);
    }

    #[track_caller]
    pub fn is_silent(&self) {
        assert_eq!(self.0, Value::Null);
    }
}

pub fn stop(project: &Project, budget: &str, arguments: &[&str]) -> Answer {
    Answer::of(project.command(&["hook"]).args(arguments).env("MERGEGATE_STOP_BUDGET", budget))
}

#[test]
fn a_failing_change_is_blocked_within_the_budget() {
    let project = Project::new(POLICY, &[FINE]);
    let stop = || stop(&project, "2", &[]);
    project.write(&[BROKEN]);
    stop().sends_back("broken");
    stop().sends_back("try 2 of 2");
    stop().lets_go("does not pass");
    stop().sends_back("try 1 of 2");
    project.write(&[BETTER]);
    stop().is_silent();
    project.write(&[(".mergegate/note", "")]);
    stop().lets_go("HOLD");
}

#[test]
fn c9_it_judges_the_project_wherever_the_agent_has_gone() {
    let (project, other) = (Project::new(POLICY, &[FINE]), Project::new(POLICY, &[FINE]));
    project.write(&[BROKEN, ("deep/er/file", "")]);
    for (index, folder) in
        [project.root().join("deep/er"), project.beside(""), other.root()].iter().enumerate()
    {
        let mut hook = project.command(&["hook"]);
        hook.current_dir(folder).env("CLAUDE_PROJECT_DIR", project.root());
        Answer::of(&mut hook).sends_back(&format!("try {} of 5", index + 1));
    }
    let mut lost = project.command(&["hook"]);
    Answer::of(lost.current_dir(project.beside("")).env_remove("CLAUDE_PROJECT_DIR")).lets_go("cannot judge");
}
