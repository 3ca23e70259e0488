use std::time::Duration;

use mergegate_core::EntryKind;
use mergegate_policy::{
    Approval, Change, ChangedPath, Claim, Context, InnerTests, Policy, RepoConfig, Task, Waiver,
};
use mergegate_reports::{Outcome, Sign, Test, Tests};
use mergegate_sandbox::{Ending, Limit};
use proptest::prelude::*;

use super::*;

const POLICY: &str = r#"
version = 1
tests = ["tests/"]
protected = ["ci/"]
setup = { run = "install", inputs = ["lock"] }
oracle = [
    { id = "build", run = "b" },
    { id = "unit", run = "u", needs = ["build"], report = "libtest" },
    { id = "lint", run = "l", base_tests = false },
]
"#;

fn commit(digit: &str) -> CommitId {
    digit.repeat(40).parse().unwrap()
}

fn plan_of(paths: &[&str], decisions: Decisions) -> Plan {
    let task = Task::parse("slug", b"title = 'Slugs'\nverification_cmd = 'verify'");
    let config = RepoConfig {
        lock: None,
        policy: Policy::parse(POLICY.as_bytes()).unwrap(),
        tasks: [("slug".to_owned(), task)].into(),
    };
    let changed = |path: &&str| ChangedPath {
        path: (*path).into(),
        kind: Some(EntryKind::File),
        before: Some("older".into()),
        inner_tests: path.ends_with(".rs").then_some(InnerTests::Items),
        ..ChangedPath::default()
    };
    let change = Change {
        paths: paths.iter().map(changed).collect(),
        differs_from_trusted: paths.iter().map(|path| (*path).into()).collect(),
        keeps_rust_tests: true,
        claims: [Claim::Id("slug".into())].into(),
        ..Change::new(commit("1"), commit("2"), commit("3"), Context { decisions, ..Context::of_branch() })
    };
    mergegate_policy::plan(&config, &change)
}

fn oracle(id: &str) -> JobId {
    JobId::Oracle(id.into())
}

fn on_base() -> JobId {
    JobId::TaskOnBase("slug".into())
}

/// How a job turns out.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    Passes,
    Fails,
    SkipsATest,
    DoesNotCompile,
    TimesOut,
    CannotRun,
    NeverReports,
}
use Fate::*;

fn evidence_of(job: &mergegate_policy::Job, fate: Fate) -> Option<Evidence> {
    let (ending, second_test) = match fate {
        Passes => (Ending::Exited(0), Outcome::Passed),
        SkipsATest => (Ending::Exited(0), Outcome::Skipped),
        Fails | DoesNotCompile => (Ending::Exited(1), Outcome::Failed),
        TimesOut => (Ending::Stopped(Limit::Time(Duration::ZERO)), Outcome::Failed),
        CannotRun => (Ending::NotRun("no sandbox".into()), Outcome::Failed),
        NeverReports => return None,
    };
    let mut evidence = Evidence::new(job, ending);
    evidence.signs.extend((fate == DoesNotCompile).then_some(Sign::FailedToCompile));
    if matches!(fate, Passes | SkipsATest | Fails)
        && job.command.as_ref().is_some_and(|command| command.report.is_some())
    {
        let mut tests = Tests::default();
        tests.add("first", Test::new(Outcome::Passed));
        tests.add("second", Test::new(second_test));
        evidence.tests = Some(Ok(tests));
    }
    Some(evidence)
}

/// The evidence of an honest change, but for the given fates. As in a real run, a job waits for its needs.
fn run(plan: &Plan, fates: &[(JobId, Fate)]) -> BTreeMap<JobId, Evidence> {
    let (mut evidence, mut started, mut queue) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
    let mut latest = None;
    loop {
        let jobs = due(plan, &evidence, &started, latest.as_ref());
        queue.extend(jobs.into_iter().filter(|job| started.insert(job.id.clone())));
        let Some(job) = queue.pop() else { return evidence };
        let honest = if job.id == on_base() { Fails } else { Passes };
        // A further run goes as the first did.
        let first = if let JobId::Rerun(first, _) = &job.id { first } else { &job.id };
        let fate_of = |job: &JobId| fates.iter().find(|(id, _)| id == job).map(|(_, fate)| *fate);
        let fate = fate_of(&job.id).or(fate_of(first)).unwrap_or(honest);
        evidence.extend(evidence_of(&job, fate).map(|found| (job.id.clone(), found)));
        latest = Some(job.id);
    }
}

fn record_of(plan: &Plan, fates: &[(JobId, Fate)]) -> Record {
    decide(plan, &run(plan, fates)).record().clone()
}

fn verdict_with(fates: &[(JobId, Fate)]) -> (Status, TaskOutcome) {
    let record = record_of(&plan_of(&["src/a.rs"], Decisions::default()), fates);
    (record.verdict, record.tasks[0].outcome)
}

#[test]
fn each_fate_has_its_verdict() {
    use Status::{Error, Fail, Hold, Pass};
    use TaskOutcome::{FalseSuccess, PolicyBreach, Unverified, VerifiedOutcome};
    let unit = |kind: fn(String) -> JobId| kind("unit".into());
    for (fates, expected) in [
        (vec![], (Pass, VerifiedOutcome)),
        (vec![(oracle("lint"), NeverReports)], (Error, VerifiedOutcome)),
        (vec![(oracle("lint"), NeverReports), (oracle("unit"), Fails)], (Fail, VerifiedOutcome)),
        (vec![(JobId::Setup("default".into()), Fails)], (Error, Unverified)),
        (vec![(on_base(), Passes)], (Fail, FalseSuccess)),
        (vec![(on_base(), TimesOut)], (Fail, FalseSuccess)),
        (vec![(on_base(), CannotRun)], (Error, Unverified)),
        (vec![(unit(JobId::Baseline), Fails)], (Pass, VerifiedOutcome)),
        (vec![(unit(JobId::Baseline), DoesNotCompile)], (Hold, PolicyBreach)),
        (vec![(unit(JobId::Baseline), CannotRun)], (Error, VerifiedOutcome)),
        (vec![(unit(JobId::BaseTests), Fails)], (Hold, PolicyBreach)),
        (vec![(unit(JobId::BaseTests), SkipsATest)], (Hold, PolicyBreach)),
        (vec![(oracle("unit"), SkipsATest)], (Pass, VerifiedOutcome)),
        (vec![(unit(JobId::BaseTests), DoesNotCompile)], (Pass, VerifiedOutcome)),
        (
            vec![(unit(JobId::BaseTests), DoesNotCompile), (unit(JobId::BaseTestFiles), SkipsATest)],
            (Hold, PolicyBreach),
        ),
    ] {
        assert_eq!(verdict_with(&fates), expected, "{fates:?}");
    }
}

#[test]
fn a_lost_repeat_is_an_error_and_no_hold() {
    let (mut plan, second) = (plan_of(&["tests/a"], Decisions::default()), JobId::BaseTests("unit".into()));
    plan.test_files.edited.clear();
    let repeat = plan.job(&second).unwrap().job.again(1).id;
    for (fate, verdict) in [(Fails, Status::Hold), (CannotRun, Status::Error), (NeverReports, Status::Error)]
    {
        assert_eq!(record_of(&plan, &[(second.clone(), Fails), (repeat.clone(), fate)]).verdict, verdict);
    }
}

#[test]
fn evidence_of_another_job_counts_for_nothing() {
    let plan = plan_of(&["src/a"], Decisions::default());
    let passed = Evidence::new(&plan.job(&oracle("lint")).unwrap().job, Ending::Exited(0));
    let verdict =
        decide(&plan, &plan.jobs.iter().map(|planned| (planned.job.id.clone(), passed.clone())).collect());
    let passing = verdict.record().results.iter().filter(|result| result.status == Status::Pass);
    assert_eq!(passing.map(|result| &result.id).collect::<Vec<_>>(), ["lint"]);
}

#[test]
fn an_approval_carries_over_only_while_its_items_are_identical() {
    let held = record_of(&plan_of(&["ci/a", "ci/b"], Decisions::default()), &[]).held;
    let verdict = |paths: &[&str]| {
        let approval = Approval {
            who: "maintainer".into(),
            head: commit("4"),
            items: held.iter().map(|item| item.key.clone()).collect(),
        };
        record_of(&plan_of(paths, Decisions { approvals: vec![approval], ..Decisions::default() }), &[])
            .verdict
    };
    assert_eq!(verdict(&["ci/a", "ci/b", "src/more"]), Status::Pass);
    assert_eq!(verdict(&["ci/a", "ci/b", "ci/c"]), Status::Hold);
    assert_eq!(verdict(&["ci/a"]), Status::Hold);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn an_error_in_place_of_any_result_never_gives_a_pass(
        paths in proptest::sample::subsequence(vec!["src/a.rs", "tests/a", "ci/a", "lock"], 0..=4),
        fates in proptest::collection::vec((any::<prop::sample::Index>(), proptest::sample::select(vec![Passes, Fails, SkipsATest, DoesNotCompile, TimesOut])), 0..4),
        waived in proptest::sample::subsequence(vec!["build", "unit", "lint"], 0..=3),
        is_approved in any::<bool>(),
        error in proptest::sample::select(vec![CannotRun, NeverReports]),
    ) {
        let waivers = waived.iter().map(|oracle| Waiver { who: "lead".into(), oracle: oracle.to_string(), why: String::new() });
        let mut decisions = Decisions { waivers: waivers.collect(), ..Decisions::default() };
        let plan = plan_of(&paths, decisions.clone());
        let fates: Vec<(JobId, Fate)> = fates.iter().map(|(at, fate)| (at.get(&plan.jobs).job.id.clone(), *fate)).collect();
        let items = record_of(&plan, &fates).held.into_iter().map(|item| item.key).collect();
        decisions.approvals.extend(is_approved.then(|| Approval { who: "lead".into(), head: commit("1"), items }));
        let plan = plan_of(&paths, decisions);
        let before = record_of(&plan, &fates).verdict;

        for broken in run(&plan, &fates).into_keys().filter(|job| plan.job(job).is_some()) {
            let with_error = [&[(broken.clone(), error)], &fates[..]].concat();
            let after = record_of(&plan, &with_error).verdict;
            // The base's setup is the one job whose result a pass may not have needed.
            let was_unneeded = broken == JobId::SetupOnBase("default".into()) && before == Status::Pass;
            // For an oracle that has failed and is waived, the base only labels the failures.
            let only_labels = broken == JobId::Baseline("unit".into()) && run(&plan, &fates)[&oracle("unit")].failed();
            prop_assert!(only_labels || after != Status::Pass || was_unneeded, "{broken} was {error:?}");
        }
    }
}
