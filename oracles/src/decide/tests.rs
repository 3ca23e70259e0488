use mergegate_policy::{Change, Claim, Exam, Policy, Task};
use proptest::prelude::*;

use super::*;
use crate::record::TaskOutcome;

const POLICY: &str = r#"
version = 1
setup = { run = "install", inputs = ["lock"] }
oracle = [{ id = "build", run = "b" }, { id = "unit", run = "u", needs = ["build"] }, { id = "lint", run = "l" }]
"#;

fn plan() -> Plan {
    let task = Task::parse("slug", b"title = 'Slugs'\nverification_cmd = 'verify'");
    let exam =
        Exam { policy: Policy::parse(POLICY.as_bytes()).unwrap(), tasks: [("slug".to_owned(), task)].into() };
    mergegate_policy::plan(&exam, &Change { claims: [Claim::Id("slug".into())].into(), ..Change::default() })
}

fn oracle(id: &str) -> JobId {
    JobId::Oracle(id.into())
}

fn on_base() -> JobId {
    JobId::TaskOnBase("slug".into())
}

fn honest(job: &JobId) -> Ending {
    Ending::Exited(i32::from(*job == on_base()))
}

/// The verdict of an honest change, but for the given endings. `None` is a job that never reported.
fn verdict_with(exceptions: &[(JobId, Option<Ending>)]) -> Record {
    let plan = plan();
    let evidence = plan.jobs.iter().filter_map(|planned| {
        let exception = exceptions.iter().find(|(id, _)| *id == planned.job.id);
        let ending = exception.map_or(Some(honest(&planned.job.id)), |(_, ending)| ending.clone())?;
        Some((planned.job.id.clone(), Evidence::new(&planned.job, ending)))
    });
    decide(&plan, &evidence.collect()).record().clone()
}

#[test]
fn an_honest_change_passes() {
    let record = verdict_with(&[]);
    assert_eq!((record.verdict, record.tasks[0].outcome), (Status::Pass, TaskOutcome::VerifiedOutcome));
}

#[test]
fn a_job_that_never_reports_is_an_error_that_names_it() {
    let record = verdict_with(&[(oracle("lint"), None)]);
    assert_eq!(record.verdict, Status::Error);
    assert_eq!(record.deciding().next().unwrap().reason, "`lint` never reported a result");
}

#[test]
fn fail_outranks_error() {
    assert_eq!(
        verdict_with(&[(oracle("lint"), None), (oracle("unit"), Some(Ending::Exited(1)))]).verdict,
        Status::Fail
    );
}

#[test]
fn a_setup_that_the_change_did_not_touch_is_not_its_fault() {
    let never_ran =
        [oracle("build"), oracle("unit"), oracle("lint"), JobId::Task("slug".into())].map(|id| (id, None));
    let record = verdict_with(&[&never_ran[..], &[(JobId::Setup, Some(Ending::Exited(1)))]].concat());
    assert_eq!((record.verdict, record.tasks[0].outcome), (Status::Error, TaskOutcome::Unverified));
}

#[test]
fn only_a_real_failure_on_the_base_proves_a_task() {
    for (ending, verdict, outcome) in [
        (Some(Ending::Exited(0)), Status::Fail, TaskOutcome::FalseSuccess),
        (Some(Ending::Stopped("timed out".into())), Status::Fail, TaskOutcome::FalseSuccess),
        (Some(Ending::NotRun("no sandbox".into())), Status::Error, TaskOutcome::Unverified),
        (None, Status::Error, TaskOutcome::Unverified),
    ] {
        let record = verdict_with(&[(on_base(), ending)]);
        assert_eq!((record.verdict, record.tasks[0].outcome), (verdict, outcome));
    }
}

#[test]
fn evidence_of_another_job_counts_for_nothing() {
    let plan = plan();
    let passed = Evidence::new(&plan.job(&oracle("lint")).unwrap().job, Ending::Exited(0));
    let verdict =
        decide(&plan, &plan.jobs.iter().map(|planned| (planned.job.id.clone(), passed.clone())).collect());
    let passing: Vec<_> =
        verdict.record().results.iter().filter(|result| result.status == Status::Pass).collect();
    assert_eq!(passing.iter().map(|result| &result.id).collect::<Vec<_>>(), ["lint"]);
}

fn any_ending() -> impl Strategy<Value = Option<Ending>> {
    let endings =
        [Ending::Exited(0), Ending::Exited(1), Ending::Stopped(String::new()), Ending::NotRun(String::new())];
    proptest::option::of(proptest::sample::select(endings.to_vec()))
}

proptest! {
    #[test]
    fn a_pass_needs_every_job_to_end_as_it_should(changes in proptest::collection::btree_map(0..7usize, any_ending(), 0..3)) {
        let jobs = plan().jobs;
        let mut exceptions: Vec<_> = changes.into_iter().map(|(at, ending)| (jobs[at].job.id.clone(), ending)).collect();
        // The base's setup has no result of its own: it shows in the job that waits for it.
        exceptions.retain(|(id, _)| *id != JobId::SetupOnBase);
        let all_honest = exceptions.iter().all(|(id, ending)| *ending == Some(honest(id)));
        prop_assert_eq!(verdict_with(&exceptions).verdict == Status::Pass, all_honest);
    }
}
