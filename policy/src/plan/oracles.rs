//! The jobs of each oracle: on the head, and those that show whether the base's tests still hold.

use std::collections::BTreeSet;

use mergegate_core::in_config_dir;

use super::{BaseTests, Need, Planner, Side, Step, Tests, Tolerance, Until};
use crate::change::{ChangedPath, InnerTests, diffs, paths_of};
use crate::job::{JobId, Overlay, Selection};
use crate::oracle::{Oracle, builds_for};
use crate::scripts::is_steered_by;

impl<'a> Planner<'a> {
    pub(super) fn add_oracles(&mut self, applicable: BTreeSet<&'a str>) {
        self.oracles = applicable;
        let mut oracles: Vec<&Oracle> = self.policy.oracles.iter().collect();
        oracles.sort_by_key(|oracle| oracle.layer);
        for oracle in oracles {
            let applies = self.oracles.contains(oracle.id.as_str());
            let (id, tolerance) = (oracle.id.clone(), self.tolerance(oracle));
            self.plan.steps.push(Step::Oracle { id, layer: oracle.layer, applies, tolerance });
            if applies {
                self.add_job(
                    JobId::Oracle(oracle.id.clone()),
                    Side::Head,
                    self.tree_of(Side::Head),
                    self.work_of(oracle),
                    self.needs_of(&oracle.needs),
                );
                self.add_base_tests(oracle);
                self.add_runs_for_failures(oracle);
            }
        }
    }

    fn tolerance(&self, oracle: &Oracle) -> Tolerance {
        let is_own_base = self.change.paths.is_empty();
        Tolerance {
            is_own_base,
            trusts_base: self.change.base_is_trusted,
            excuses_on: (self.policy.allows_base_failures && !is_own_base).then_some(self.change.tip),
            flaky_retries: oracle.flaky_retries,
            select: oracle.select.clone(),
        }
    }

    /// Only the base can tell whether a failing test is the change's doing, and what `quarantine` covers.
    fn add_runs_for_failures(&mut self, oracle: &'a Oracle) {
        if oracle.command.report.is_none() || self.change.paths.is_empty() {
            return;
        }
        let (id, work) = (|| oracle.id.clone(), self.work_for_comparison(oracle));
        if self.policy.allows_base_failures && self.change.tip != self.change.base {
            self.add_spare(JobId::OnTip(id()), Side::Tip, self.tree_of(Side::Tip), work.clone());
        }
        let (baseline, tree) = (JobId::Baseline(id()), self.tree_of(Side::Base));
        if self.plan.job(&baseline).is_some() {
            return;
        }
        if oracle.command.quarantine.is_empty() {
            self.add_spare(baseline, Side::Base, tree, work);
        } else {
            let needs = vec![Need { job: JobId::Oracle(id()), until: Until::TestFailed }];
            self.add_job(baseline, Side::Base, tree, work, needs);
        }
    }

    fn add_base_tests(&mut self, oracle: &'a Oracle) {
        if !oracle.base_tests || self.decisions.as_approved || self.change.paths.is_empty() {
            return;
        }
        let (change, has_report) = (self.change, oracle.command.report.is_some());
        let (mut changed_tests, others): (Vec<_>, Vec<_>) =
            change.paths.iter().partition(|changed| self.is_test(changed, Tests::FilesAndInner));
        let inseparable = changed_tests.iter().filter(|changed| {
            changed.inner_tests == Some(InnerTests::Inseparable) && !self.is_test(changed, Tests::Files)
        });
        let inseparable = paths_of(inseparable.copied());
        let stand_ins = self.files_that_count_as_tests(oracle);
        changed_tests.extend(&stand_ins);
        let linked: Vec<_> = others
            .into_iter()
            .filter(|changed| changed.before.is_some() && changed.is_among(&self.policy.tests))
            .collect();
        if changed_tests.is_empty() && linked.is_empty() && !has_report {
            return;
        }

        let id = || oracle.id.clone();
        let after_head = || vec![Need::passed(JobId::Oracle(id()))];
        let add_run = |planner: &mut Self, job, tests, more: &[&ChangedPath], needs| {
            let tree = planner.tree_with_other_tests(Side::Head, tests, more);
            planner.add_job(job, Side::Head, tree, planner.work_for_comparison(oracle), needs);
        };
        if has_report {
            let tree = self.tree_of(Side::Base);
            self.add_job(
                JobId::Baseline(id()),
                Side::Base,
                tree,
                self.work_for_comparison(oracle),
                vec![Need { job: JobId::Oracle(id()), until: Until::PassedOrTestFailed }],
            );
        }
        if !changed_tests.is_empty() {
            add_run(self, JobId::BaseTests(id()), Tests::FilesAndInner, &stand_ins, after_head());
        }
        let permits = self.permits();
        let permitted: BTreeSet<_> = permits.iter().flat_map(|permit| permit.files.clone()).collect();
        if has_report && !permitted.is_empty() {
            let mut tree = self.tree_with_other_tests(Side::Head, Tests::FilesAndInner, &stand_ins);
            let last = tree.overlays.iter().position(|overlay| overlay.paths == Selection::ConfigDir);
            let own = Overlay { revision: change.tested(), paths: Selection::Exactly(permitted) };
            tree.overlays.insert(last.unwrap_or_default(), own);
            self.add_spare(JobId::PermittedTests(id()), Side::Head, tree, self.work_for_comparison(oracle));
        }
        // Apart, because a link may lead to the code under test, which the base's would then replace.
        if !linked.is_empty() {
            let more = [stand_ins.as_slice(), &linked].concat();
            add_run(self, JobId::BaseLinkedTests(id()), Tests::FilesAndInner, &more, after_head());
        }
        let has_items = changed_tests
            .iter()
            .any(|changed| changed.path.ends_with(".rs") && !self.is_test(changed, Tests::Files));
        if has_items && change.keeps_rust_tests {
            let needs = vec![Need { job: JobId::BaseTests(id()), until: Until::FailedToCompile }];
            add_run(self, JobId::BaseTestFiles(id()), Tests::Files, &stand_ins, needs);
        }
        changed_tests.extend(linked);
        self.plan.steps.push(Step::BaseTests(BaseTests {
            oracle: id(),
            holds_removed: self.policy.holds_removed_tests,
            may_have_moved: has_items && change.keeps_rust_tests,
            inseparable,
            test_diffs: (!changed_tests.is_empty()).then(|| diffs(changed_tests)),
            all_diffs: diffs(&change.paths),
            permits,
        }));
    }

    /// The base's scripts that the oracle and its builds run, and its files that the target may have made tests since.
    fn files_that_count_as_tests(&self, oracle: &Oracle) -> Vec<&'a ChangedPath> {
        let builds = builds_for(&oracle.needs, &self.policy.oracles);
        let scripts =
            Vec::from_iter(builds.into_iter().chain([oracle]).map(|oracle| oracle.command.script()));
        let lands_in_tests = self.change.moved().any(|moved| self.policy.tests.matches(&moved.path));
        let counts = |changed: &&ChangedPath| {
            changed.before.is_some()
                && !in_config_dir(&changed.path)
                && !self.policy.tests.matches(&changed.path)
                && ((lands_in_tests && changed.gone_on_target)
                    || changed.names().any(|name| scripts.iter().any(|script| is_steered_by(script, name))))
        };
        self.change.paths.iter().filter(counts).collect()
    }
}
