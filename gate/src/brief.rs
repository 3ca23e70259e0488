//! What a maintainer should know today. Pure: facts in, lines out. Each line names the rule behind it.

mod proposals;

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use mergegate_core::words::{count, some_of};
use mergegate_core::{RuleId, Status};
use mergegate_oracles::{SavedRun, TaskOutcome};
use serde::{Deserialize, Serialize};

pub use self::proposals::Proposal;
use crate::board::{TaskState, TaskStatus};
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
    pub pass: u32,
    pub fail: u32,
    pub hold: u32,
    pub error: u32,
    /// Claims of a task, by their outcome.
    pub verified: u32,
    pub false_success: u32,
    pub merges: u32,
    pub bypasses: u32,
}

impl Topic {
    pub const ALL: [Self; 7] = [
        Self::NeedsPerson,
        Self::Verified,
        Self::OnlyClaimed,
        Self::Overdue,
        Self::Flaky,
        Self::MergedUnreviewed,
        Self::AfterMerge,
    ];

    pub fn heading(self) -> &'static str {
        match self {
            Self::NeedsPerson => "Needs a person",
            Self::Verified => "Verified",
            Self::OnlyClaimed => "Only claimed or self-asserted",
            Self::Overdue => "Overdue",
            Self::Flaky => "Flaky",
            Self::MergedUnreviewed => "Merged unreviewed",
            Self::AfterMerge => "Broke the base or was reverted",
        }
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
        (
            (first, day_of(now)),
            first.to_zoned(TimeZone::UTC).map(|start| start.timestamp()).unwrap_or_default(),
        )
    }

    pub fn of(facts: &BriefFacts<'_>) -> Self {
        let verdicts = facts
            .entries
            .iter()
            .filter_map(|entry| if let Event::Verdict(judged) = &entry.event { Some(judged) } else { None });
        let verdicts: Vec<&Judged> = verdicts.collect();
        let mut lines = waiting_lines(facts);
        lines.extend(facts.tasks.iter().flat_map(|task| task_lines(task, &verdicts)));

        let mut flaky: BTreeMap<&str, Vec<&Judged>> = BTreeMap::new();
        for judged in &verdicts {
            judged
                .results
                .iter()
                .filter(|result| result.flaky)
                .for_each(|result| flaky.entry(&result.rule).or_default().push(judged));
        }
        lines.extend(flaky.iter().filter_map(|(rule, runs)| {
            Some(
                Topic::Flaky
                    .line(
                        *rule,
                        format!("both passed and failed on the same inputs, in {}", count(runs.len(), "run")),
                    )
                    .of(runs.last()?),
            )
        }));
        lines.extend(facts.entries.iter().rev().filter_map(|entry| merge_line(&entry.event)));
        lines.sort_by_key(|line| line.topic);

        let proposals = facts.policy.map(|policy| {
            proposals::for_policy(policy, &flaky.into_keys().collect::<BTreeSet<_>>(), facts.entries)
        });
        Self {
            repository: facts.repository.to_owned(),
            lines,
            trend: trend(facts),
            proposals: proposals.unwrap_or_default(),
        }
    }
}

fn waiting_lines(facts: &BriefFacts<'_>) -> Vec<Line> {
    let stop = facts
        .stop
        .map(|(who, why)| Topic::NeedsPerson.line("stop", format!("{who} has stopped the gate: “{why}”")));
    let waiting =
        facts.open.iter().filter(|run| matches!(run.record.verdict, Status::Hold | Status::Error)).flat_map(
            |run| {
                run.record.deciding().filter(|result| result.rule != RuleId::STOP).map(|result| Line {
                    pull: run.about.pull,
                    run: Some(run.id.clone()),
                    ..Topic::NeedsPerson.line(&*result.rule, format!("{}: {}", result.status, result.reason))
                })
            },
        );
    stop.into_iter().chain(waiting).collect()
}

fn task_lines(task: &TaskStatus, verdicts: &[&Judged]) -> Vec<Line> {
    let (rule, title) = (format!("task.{}", task.id), &task.title);
    let tries = verdicts
        .iter()
        .rev()
        .filter_map(|judged| Some((*judged, judged.tasks.iter().find(|found| found.id == task.id)?.outcome)));
    let mut tries =
        tries.filter(|(judged, _)| task.verified_commit.as_ref().is_none_or(|commit| *commit == judged.head));
    let mut lines = Vec::from_iter(match (task.state, tries.next()) {
        (TaskState::Verified, Some((judged, _))) => Some(
            Topic::Verified
                .line(&rule, format!("{title}: its command passed on `{}`", judged.head.short()))
                .of(judged),
        ),
        (_, Some((judged, TaskOutcome::SelfAsserted))) => Some(
            Topic::OnlyClaimed
                .line(&rule, format!("{title}: self-asserted, since it has no command"))
                .of(judged),
        ),
        (_, Some((judged, outcome))) if outcome != TaskOutcome::VerifiedOutcome => Some(
            Topic::OnlyClaimed
                .line(&rule, format!("{title}: claimed, and the outcome is `{outcome}`"))
                .of(judged),
        ),
        (TaskState::Claimed, _) => Some(Line {
            pull: task.pulls.last().copied(),
            ..Topic::OnlyClaimed.line(&rule, format!("{title}: claimed, and not verified"))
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
        Line {
            pull: Some(merged.pull),
            run: merged.run.clone(),
            ..Topic::MergedUnreviewed.line(rule, format!("merged{by} with {verdict}{how}"))
        }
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
            Some(Line {
                pull: Some(matured.pull),
                ..Topic::AfterMerge.line(format!("merge.{}", matured.outcome), text)
            })
        }
        _ => None,
    }
}

fn trend(facts: &BriefFacts<'_>) -> Vec<Day> {
    let dates = facts.period.0.series(1.day()).take_while(|date| *date <= facts.period.1);
    let mut days: BTreeMap<Date, Day> = dates.map(|date| (date, Day { date, ..Day::default() })).collect();
    for entry in facts.entries {
        let Some(day) = days.get_mut(&day_of(entry.at)) else { continue };
        match &entry.event {
            Event::Verdict(judged) => {
                *match judged.verdict {
                    Status::Pass => &mut day.pass,
                    Status::Fail => &mut day.fail,
                    Status::Hold => &mut day.hold,
                    Status::Error | Status::NotApplicable => &mut day.error,
                } += 1;
                for task in &judged.tasks {
                    day.verified += u32::from(task.outcome == TaskOutcome::VerifiedOutcome);
                    day.false_success += u32::from(task.outcome == TaskOutcome::FalseSuccess);
                }
            }
            Event::Merge(_) => day.merges += 1,
            Event::Bypass(_) => day.bypasses += 1,
            _ => {}
        }
    }
    days.into_values().collect()
}
