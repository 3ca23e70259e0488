//! The changed source: its hunks with their faults, and its tripwires.

use std::collections::{BTreeSet, HashMap, HashSet};

use mergegate_core::text::diff::Hunk as Lines;
use mergegate_core::text::identifiers;
use mergegate_core::{Fault, Language};
use mergegate_git::{GitError, diff_texts};
use mergegate_policy::{Change, ChangedHunk, InnerTests, Reading, Unread};
use mergegate_syntax::{Answer, LineEdit, Shape, Suite, hunks, tripwires};

use super::files::Files;
use super::in_turns;

const MOST_HUNKS: usize = 500;
const MOST_FAULTS_A_HUNK: usize = 5;
const MOST_LINES_SHOWN: usize = 20;
const MOST_ANSWERS: usize = 200;

/// Returns further faults in the functions of the hunks.
pub(super) fn read(
    files: &Files<'_>,
    change: &Change,
    reading: &mut Reading,
) -> Result<Vec<Fault>, GitError> {
    let (mut shapes, mut around, mut answers) = (Vec::new(), Vec::new(), Vec::new());
    let mut names = Names::default();
    for changed in change.paths.iter().filter(|changed| changed.inner_tests != Some(InnerTests::WholeFile)) {
        let path = &changed.path;
        if !Language::is_source(path) || !files.policy.is_source(path) {
            continue;
        }
        let (base, head) = (files.base(path)?, files.head(path)?);
        // Of a base that does not parse, every line counts as gone.
        let trouble = head.trouble().or_else(|| head.code().is_none().then(|| base.trouble())?);
        if let Some(why) = trouble {
            reading.unread.push((path.clone(), why));
            continue;
        }
        let before = if base.code().is_some() { base.bytes() } else { b"" };
        let edits = line_edits(&diff_texts(before, head.bytes(), 0)?);
        if let Some(code) = head.code() {
            let (tripped, found) = tripwires(base.code(), code, &edits);
            reading.tripwires.extend(tripped.into_iter().map(|tripwire| (tripwire, None)));
            answers.extend(found);
        }
        let (found, text) = (hunks(base.code(), head.code(), &edits), head.text());
        let room = MOST_HUNKS.saturating_sub(reading.hunks.len());
        reading.unread.extend((found.len() > room).then(|| (path.clone(), Unread::Limit)));
        names.count(&base.text(), &text);
        for hunk in found.into_iter().take(room) {
            let faults =
                |spots: &[_]| Vec::from_iter(spots.iter().filter_map(|spot| Some(head.code()?.fault(spot))));
            let (own, more) = hunk.spots.split_at(hunk.spots.len().min(MOST_FAULTS_A_HUNK));
            around.push(faults(&Vec::from_iter(
                more.iter().chain(&hunk.around).take(MOST_FAULTS_A_HUNK).cloned(),
            )));
            let is_gone = matches!(hunk.shape, Shape::Removal(_)) || head.code().is_none();
            let lines = text.lines().skip(*hunk.lines.start() as usize - 1).take(hunk.lines.clone().count());
            let lines = lines
                .filter(|_| !is_gone)
                .take(MOST_LINES_SHOWN)
                .map(|line| line.chars().take(200).collect());
            let (path, text, faults) = (path.clone(), lines.collect(), faults(own));
            reading.hunks.push(ChangedHunk { path, lines: hunk.lines, text, faults, follows: false });
            names.brought.extend(hunk.brings);
            shapes.push(hunk.shape);
        }
    }
    let has_code = shapes.contains(&Shape::Code);
    for (hunk, shape) in reading.hunks.iter_mut().zip(shapes) {
        hunk.follows = match shape {
            Shape::Code => false,
            Shape::Declaration => has_code,
            Shape::Removal(gone) => {
                has_code && !gone.is_empty() && gone.iter().all(|name| names.explains(name))
            }
        };
    }
    for Answer { tripwire, bypass, .. } in those_in_tests(files, answers)? {
        reading.tripwires.push((tripwire, Some(bypass)));
    }
    Ok(in_turns(around))
}

/// From hunks with no context.
fn line_edits(hunks: &[Lines]) -> Vec<LineEdit> {
    let (mut old_end, mut new_end) = (1, 1);
    let edit = |hunk: &Lines| {
        let old = Vec::from_iter(hunk.iter().filter_map(|line| line.old));
        let new = Vec::from_iter(hunk.iter().filter_map(|line| line.new));
        let gap = old
            .first()
            .map_or_else(|| new.first().map_or(0, |first| first - new_end), |first| first - old_end);
        let (old_start, new_start) = (old_end + gap, new_end + gap);
        (old_end, new_end) = (old_start + old.len() as u32, new_start + new.len() as u32);
        LineEdit { old: old_start..old_end, new: new_start..new_end }
    };
    hunks.iter().map(edit).collect()
}

/// What the changed source files call things.
#[derive(Default)]
struct Names {
    /// How often each word stands on the base and on the head.
    counts: HashMap<String, [usize; 2]>,
    brought: HashSet<String>,
}

impl Names {
    fn count(&mut self, base: &str, head: &str) {
        for (side, text) in [base, head].into_iter().enumerate() {
            for word in identifiers(text) {
                self.counts.entry(word.to_owned()).or_default()[side] += 1;
            }
        }
    }

    /// Whether a removed definition has moved, or has gone together with its callers.
    fn explains(&self, name: &str) -> bool {
        self.brought.contains(name)
            || self.counts.get(name).is_some_and(|[base, head]| *base > 1 && *head == 0)
    }
}

/// Those whose literals one test has, all of them.
fn those_in_tests(files: &Files<'_>, mut answers: Vec<Answer>) -> Result<Vec<Answer>, GitError> {
    answers.truncate(MOST_ANSWERS);
    let own = BTreeSet::from_iter(answers.iter().map(|answer| answer.tripwire.path.clone()));
    let mut found = Vec::new();
    if answers.is_empty() {
        return Ok(found);
    }
    for path in own.iter().chain(files.tests()) {
        let file = files.head(path)?;
        let text = file.text();
        if answers.iter().any(|answer| answer.literals.iter().all(|literal| text.contains(literal))) {
            let suite = file.code().map(|code| code.suite(!own.contains(path)));
            for test in suite.iter().flat_map(Suite::tests) {
                found.extend(
                    answers.extract_if(.., |it| it.literals.iter().all(|it| test.literals.contains(it))),
                );
            }
        }
    }
    Ok(found)
}
