//! The jobs of each oracle: on the head, and those that show whether the base's tests still hold.

use std::collections::BTreeSet;

use mergegate_core::{RepoPath, in_config_dir};
use mergegate_reports::Runner;

use super::jobs::Work;
use super::{BaseTests, Need, PlannedJob, Planner, Side, Step, Tests, Tolerance, Until};
use crate::change::{ChangedPath, InnerTests, diffs, paths_of};
use crate::job::{Overlay, Selection};
use crate::job_id::JobId;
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
        if work.view.is_some() || (self.policy.allows_base_failures && self.change.tip != self.change.base) {
            let whole = Work { view: None, ..work.clone() };
            self.add_spare(JobId::OnTip(id()), Side::Tip, self.tree_of(Side::Tip), whole);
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
        if !oracle.base_tests
            || self.decisions.as_approved
            || self.change.paths.is_empty()
            || self.is_untouched(oracle)
        {
            return;
        }
        let (change, has_report) = (self.change, oracle.command.report.is_some());
        let (mut changed_tests, others): (Vec<_>, Vec<_>) = change
            .paths
            .iter()
            .filter(|changed| self.reaches(oracle, &changed.path))
            .partition(|changed| self.is_test(changed, Tests::FilesAndInner));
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
        let mut touched = None;
        if !changed_tests.is_empty() {
            let tree = self.tree_with_other_tests(Side::Head, Tests::FilesAndInner, &stand_ins);
            let whole = self.planned(
                JobId::BaseTests(id()),
                Side::Head,
                tree,
                self.work_for_comparison(oracle),
                after_head(),
            );
            touched = self.add_second_run(oracle, whole, &changed_tests);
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
            touched,
            inseparable,
            test_diffs: (!changed_tests.is_empty()).then(|| diffs(changed_tests)),
            all_diffs: diffs(&change.paths),
            permits,
        }));
    }

    /// Where no test file can change what another shows, the head's run speaks for the untouched ones. The
    /// `whole` run then waits for doubt in that of the edited files, whose id this returns.
    fn add_second_run(
        &mut self,
        oracle: &Oracle,
        mut whole: PlannedJob,
        changed: &[&ChangedPath],
    ) -> Option<JobId> {
        let is_lone =
            |changed: &&ChangedPath| self.is_test(changed, Tests::Files) && changed.aliases.is_empty();
        let select = oracle.select.as_ref().filter(|select| Runner::isolates_files(select.text()));
        let select = select.filter(|_| {
            self.change.tests_stand_alone
                && changed.iter().all(is_lone)
                && oracle.command.report.is_some()
                && whole.job.builds.is_empty()
        });
        let edited: BTreeSet<&RepoPath> =
            changed.iter().filter(|it| it.before.is_some()).map(|it| &it.path).collect();
        let part = select.and_then(|select| whole.job.selecting(select, &edited, 0));
        let on_head = select.filter(|_| edited.is_empty()).map(|_| JobId::Oracle(oracle.id.clone()));
        let id = part.as_ref().map(|job| job.id.clone()).or(on_head);
        self.plan.jobs.extend(part.map(|job| PlannedJob { job, needs: whole.needs.clone() }));
        whole.needs.extend(id.clone().map(|job| Need { job, until: Until::LeftDoubt }));
        self.plan.jobs.push(whole);
        id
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
