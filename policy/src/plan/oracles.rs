//! The jobs of each oracle: on the head, and those that show whether the base's tests still hold.

use super::{BaseTests, Need, Planner, Side, Step, Tests, Until, select};
use crate::change::diffs;
use crate::job::{Command, JobId};
use crate::policy::Oracle;

impl Planner<'_> {
    pub(super) fn add_oracles(&mut self) {
        let applicable = select::applicable_oracles(self.policy, &self.change.paths);
        let mut oracles: Vec<&Oracle> = self.policy.oracles.iter().collect();
        oracles.sort_by_key(|oracle| oracle.layer);
        for oracle in oracles {
            let applies = applicable.contains(oracle.id.as_str());
            self.plan.steps.push(Step::Oracle { id: oracle.id.clone(), layer: oracle.layer, applies });
            if applies {
                let needs = oracle.needs.iter().map(|id| self.need_of(id)).collect();
                self.add_job(
                    JobId::Oracle(oracle.id.clone()),
                    Side::Head,
                    self.tree_of(Side::Head),
                    oracle.command.clone(),
                    needs,
                );
                self.add_base_tests(oracle);
            }
        }
    }

    fn need_of(&self, oracle: &str) -> Need {
        let until = if self.decisions.waiver_of(oracle).is_some() { Until::Ended } else { Until::Passed };
        Need { job: JobId::Oracle(oracle.to_owned()), until }
    }

    fn add_base_tests(&mut self, oracle: &Oracle) {
        if !oracle.base_tests || self.decisions.as_approved || self.change.paths.is_empty() {
            return;
        }
        let has_report = oracle.command.report.is_some();
        // A formatter would judge the seams of a spliced file.
        let only_formats =
            !has_report && oracle.command.run.contains("fmt") && !oracle.command.run.contains("test");
        let tests = if only_formats { Tests::Files } else { Tests::FilesAndRustModules };
        let changed_tests: Vec<_> =
            self.change.paths.iter().filter(|changed| self.is_test(changed, tests)).collect();
        if changed_tests.is_empty() && !has_report {
            return;
        }

        let id = || oracle.id.clone();
        let command = || Command { repeat: 1, clean: false, ..oracle.command.clone() };
        let after_head = || vec![Need::passed(JobId::Oracle(id()))];
        if has_report {
            self.add_job(
                JobId::Baseline(id()),
                Side::Base,
                self.tree_of(Side::Base),
                command(),
                after_head(),
            );
        }
        if !changed_tests.is_empty() {
            self.add_job(
                JobId::BaseTests(id()),
                Side::Head,
                self.tree_with_other_tests(Side::Head, tests),
                command(),
                after_head(),
            );
        }
        if changed_tests.iter().any(|changed| !self.is_test(changed, Tests::Files)) {
            let needs = vec![Need { job: JobId::BaseTests(id()), until: Until::FailedToCompile }];
            self.add_job(
                JobId::BaseTestFiles(id()),
                Side::Head,
                self.tree_with_other_tests(Side::Head, Tests::Files),
                command(),
                needs,
            );
        }
        self.plan.steps.push(Step::BaseTests(BaseTests {
            oracle: id(),
            holds_removed: self.policy.holds_removed_tests,
            test_diffs: (!changed_tests.is_empty()).then(|| diffs(changed_tests)),
            all_diffs: diffs(&self.change.paths),
        }));
    }
}
