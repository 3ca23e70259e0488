//! What a maintainer should know today. Pure: facts in, lines out. Each line names the rule behind it.

mod proposals;

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use mergegate_core::words::{count, some_of};
use mergegate_core::{Lifter, RuleId, Status};
use mergegate_oracles::{SavedRun, TaskOutcome};
use serde::{Deserialize, Serialize};

pub use self::proposals::Proposal;
use crate::board::{PullState, TaskState, TaskStatus};
use crate::ledger::{Entry, Event, Judged, Merged, Outcome};

pub const LONGEST_BRIEF_DAYS: u16 = 366;

pub struct BriefFacts<'a> {
    pub repository: &'a str,
    /// The first day, and the last.
    pub period: (Date, Date),
    /// Those of the period, oldest first.
    pub entries: &'a [Entry],
    /// The verdicts that stand on open changes.
    pub open: &'a [SavedRun],
    pub tasks: &'a [TaskStatus],
    /// When each commit was first found not to do a task that it claims.
    pub failed_attempts: &'a [Timestamp],
    /// Who has stopped the gate, and why.
    pub stop: Option<(&'a str, &'a str)>,
    /// The text of the trusted policy.
    pub policy: Option<&'a str>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Brief {
    pub repository: String,
    /// In the order of their topics.
    pub lines: Vec<Line>,
    /// How many changes, tasks or tests each topic's lines are about.
    #[serde(default)]
    pub counts: BTreeMap<Topic, usize>,
    /// Every day of the period, oldest first.
    pub trend: Vec<Day>,
    pub proposals: Vec<Proposal>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    NeedsPerson,
    Verified,
    OnlyClaimed,
    Overdue,
    Flaky,
    MergedUnreviewed,
    AfterMerge,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Line {
    pub topic: Topic,
    pub rule: String,
    /// What stands between backticks is code. Others may have written any of it.
    pub text: String,
    pub pull: Option<u64>,
    pub run: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Day {
    pub date: Date,
    /// Commits, each once, by its latest verdict.
    pub pass: u32,
    pub fail: u32,
    pub hold: u32,
    pub error: u32,
    /// The tasks that the board shows as verified that day.
    pub verified: u32,
    /// The failed attempts, as the board counts them.
    pub false_success: u32,
    pub merges: u32,
    pub bypasses: u32,
}

impl Topic {
    /// Each with its heading.
    pub const ALL: [(Self, &str); 7] = [
        (Self::NeedsPerson, "Needs a person"),
        (Self::Verified, "Verified"),
        (Self::OnlyClaimed, "Only claimed or self-asserted"),
        (Self::Overdue, "Overdue"),
        (Self::Flaky, "Flaky"),
        (Self::MergedUnreviewed, "Merged unreviewed"),
        (Self::AfterMerge, "Broke the base or was reverted"),
    ];

    fn count(self, lines: &[Line]) -> usize {
        let own = lines.iter().filter(|line| line.topic == self);
        if !matches!(self, Self::NeedsPerson | Self::AfterMerge) {
            return own.count();
        }
        // One change can have several lines.
        let about = |line: &Line| {
            line.pull.map(|pull| pull.to_string()).or(line.run.clone()).unwrap_or(line.rule.clone())
        };
        own.map(about).collect::<BTreeSet<_>>().len()
    }

    fn line(self, rule: impl Into<String>, text: impl Into<String>) -> Line {
        Line { topic: self, rule: rule.into(), text: text.into(), pull: None, run: None }
    }
}

impl Line {
    fn of(self, judged: &Judged) -> Self {
        Self { pull: judged.pull, run: Some(judged.run.clone()), ..self }
    }
}

fn day_of(time: Timestamp) -> Date {
    time.to_zoned(TimeZone::UTC).date()
}

impl Brief {
    /// The last `days` days in UTC, today among them, and the moment that they began.
    pub fn period(now: Timestamp, days: u16) -> ((Date, Date), Timestamp) {
        let first = day_of(now).saturating_sub(i64::from(days.clamp(1, LONGEST_BRIEF_DAYS) - 1).days());
        let start = first.to_zoned(TimeZone::UTC).map(|start| start.timestamp()).unwrap_or_default();
        ((first, day_of(now)), start)
    }

    pub fn of(facts: &BriefFacts<'_>) -> Self {
        let verdicts = facts.entries.iter().filter_map(|entry| match &entry.event {
            Event::Verdict(judged) => Some(judged),
            _ => None,
        });
        let verdicts: Vec<&Judged> = verdicts.collect();
        let mut lines = waiting_lines(facts);
        lines.extend(facts.tasks.iter().flat_map(|task| task_lines(task, &verdicts, facts.period.0)));

        // By rule and by test, where one is named.
        let mut flaky: BTreeMap<(&str, Option<&String>), Vec<&Judged>> = BTreeMap::new();
        for judged in &verdicts {
            for result in judged.results.iter().filter(|result| result.flaky) {
                let tests = result.flaky_tests.iter().map(Some);
                for test in tests.chain(result.flaky_tests.is_empty().then_some(None)) {
                    flaky.entry((&result.rule, test)).or_default().push(judged);
                }
            }
        }
        lines.extend(flaky.iter().filter_map(|((rule, test), runs)| {
            let test = test.map(|test| some_of(&[test]) + " ").unwrap_or_default();
            let text =
                format!("{test}both passed and failed on the same inputs, in {}", count(runs.len(), "run"));
            Some(Topic::Flaky.line(*rule, text).of(runs.last()?))
        }));
        lines.extend(facts.entries.iter().rev().filter_map(|entry| merge_line(&entry.event)));
        lines.sort_by_key(|line| line.topic);

        // `flaky_retries` already covers a test that is known by name.
        let flaky: BTreeSet<&str> =
            flaky.into_keys().filter(|(_, test)| test.is_none()).map(|(rule, _)| rule).collect();
        let propose = |policy| proposals::for_policy(policy, &flaky, facts.entries);
        let proposals = facts.policy.map(propose).unwrap_or_default();
        let counts = Topic::ALL.into_iter().map(|(topic, _)| (topic, topic.count(&lines))).collect();
        Self { repository: facts.repository.to_owned(), lines, counts, trend: trend(facts), proposals }
    }
}

fn waiting_lines(facts: &BriefFacts<'_>) -> Vec<Line> {
    let stop = |(who, why)| Topic::NeedsPerson.line("stop", format!("{who} has stopped the gate: “{why}”"));
    let mut lines = Vec::from_iter(facts.stop.map(stop));
    for run in facts.open.iter().filter(|run| matches!(run.record.verdict, Status::Hold | Status::Error)) {
        let deciding = run.record.deciding().filter(|result| result.rule != RuleId::STOP);
        for result in deciding.filter(|result| result.lifted_by != Some(Lifter::Author)) {
            let line =
                Topic::NeedsPerson.line(&*result.rule, format!("{}: {}", result.status, result.reason));
            lines.push(Line { pull: run.about.pull, run: Some(run.id.clone()), ..line });
        }
    }
    lines
}

fn task_lines(task: &TaskStatus, verdicts: &[&Judged], first_day: Date) -> Vec<Line> {
    let (rule, title) = (format!("task.{}", task.id), &task.title);
    let line = |topic: Topic, text: &str| topic.line(&rule, format!("{title}: {text}"));
    // A draft claims nothing yet, and a closed pull request no longer does.
    let stands = |pull: u64| {
        let mut states = task.work.iter().filter(|it| it.pull == pull).map(|it| it.state);
        states.any(|state| matches!(state, PullState::Open | PullState::Failing | PullState::Merged))
            || task.state == TaskState::Verified
    };
    let last_try = verdicts.iter().rev().filter(|judged| judged.pull.is_none_or(stands)).find_map(|judged| {
        let outcome = judged.tasks.iter().find(|found| found.id == task.id)?.outcome;
        task.verified_commit.is_none_or(|commit| commit == judged.head).then_some((*judged, outcome))
    });
    let mut lines = Vec::from_iter(match (task.state, last_try) {
        (TaskState::Verified, _) if task.verified_at.is_none_or(|at| day_of(at) < first_day) => None,
        (TaskState::Verified, Some((judged, _))) => Some(
            line(Topic::Verified, &format!("its command passed on `{}`", judged.head.short())).of(judged),
        ),
        (_, Some((judged, TaskOutcome::SelfAsserted))) => {
            Some(line(Topic::OnlyClaimed, "self-asserted, since it has no command").of(judged))
        }
        (_, Some((judged, outcome))) if outcome != TaskOutcome::VerifiedOutcome => {
            Some(line(Topic::OnlyClaimed, &format!("claimed, and the outcome is `{outcome}`")).of(judged))
        }
        (TaskState::Claimed, _) => Some(Line {
            pull: task.pulls.last().copied(),
            ..line(Topic::OnlyClaimed, "claimed, and not verified")
        }),
        _ => None,
    });
    let attempts = format!("{title}: it has used up its attempts");
    lines.extend(task.is_held().then(|| Topic::NeedsPerson.line(format!("{rule}.attempts"), attempts)));
    lines.extend(task.problems.is_some().then(|| Topic::NeedsPerson.line(&rule, "its file is not valid")));
    let overdue = |due| {
        Topic::Overdue.line(format!("{rule}.due"), format!("{title}: due on {due}, and still {}", task.state))
    };
    lines.extend(task.due.filter(|_| task.overdue).map(overdue));
    lines
}

fn merge_line(event: &Event) -> Option<Line> {
    let merged_line = |merged: &Merged, rule: &str, how: &str| {
        let by = merged.merged_by.as_ref().map(|who| format!(" by `{who}`")).unwrap_or_default();
        let verdict =
            merged.verdict.map_or("no verdict".into(), |verdict| format!("the verdict `{verdict}`"));
        let line = Topic::MergedUnreviewed.line(rule, format!("merged{by} with {verdict}{how}"));
        Line { pull: Some(merged.pull), run: merged.run.clone(), ..line }
    };
    match event {
        Event::Bypass(merged) => Some(merged_line(merged, "merge.bypass", ", past the gate")),
        Event::Merge(merged) if !merged.reviewed => {
            Some(merged_line(merged, "merge.unreviewed", ", and no person's approving review"))
        }
        Event::Outcome(matured) => {
            let text = match matured.outcome {
                Outcome::BrokeBase => format!("its merge broke {}", some_of(&matured.rules)),
                Outcome::Reverted => "its merge was reverted".into(),
                Outcome::Survived | Outcome::Untested => return None,
            };
            let line = Topic::AfterMerge.line(format!("merge.{}", matured.outcome), text);
            Some(Line { pull: Some(matured.pull), ..line })
        }
        _ => None,
    }
}

fn trend(facts: &BriefFacts<'_>) -> Vec<Day> {
    let dates = facts.period.0.series(1.day()).take_while(|date| *date <= facts.period.1);
    let mut days: BTreeMap<Date, Day> = dates.map(|date| (date, Day { date, ..Day::default() })).collect();
    let mut add = |at: Timestamp, figure: fn(&mut Day) -> &mut u32| {
        days.get_mut(&day_of(at)).into_iter().for_each(|day| *figure(day) += 1);
    };
    let mut seen = BTreeSet::new();
    for entry in facts.entries.iter().rev() {
        match &entry.event {
            Event::Verdict(judged) if seen.insert(judged.head) => match judged.verdict {
                Status::Pass => add(entry.at, |day| &mut day.pass),
                Status::Fail => add(entry.at, |day| &mut day.fail),
                Status::Hold => add(entry.at, |day| &mut day.hold),
                Status::Error | Status::NotApplicable => add(entry.at, |day| &mut day.error),
            },
            Event::Merge(_) => add(entry.at, |day| &mut day.merges),
            Event::Bypass(_) => add(entry.at, |day| &mut day.bypasses),
            _ => {}
        }
    }
    facts.tasks.iter().filter_map(|task| task.verified_at).for_each(|at| add(at, |day| &mut day.verified));
    facts.failed_attempts.iter().for_each(|at| add(*at, |day| &mut day.false_success));
    days.into_values().collect()
}
