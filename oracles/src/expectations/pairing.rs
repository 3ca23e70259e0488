//! Finds the edit that goes with one failure, and says how sure that is.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;

use mergegate_core::markdown::one_line;
use mergegate_core::text::diff::{DiffLine, Hunk};
use mergegate_core::text::identifiers;
use mergegate_core::{RepoPath, file_name};
use mergegate_git::diff_texts;

use super::outline::Outline;
use crate::record::{Excerpt, Expectation, FailedTest, Pairing};

const MOST_LINES: usize = 16;
const LONGEST_LINE: usize = 300;
const MOST_NAMESAKES: usize = 100;
const MOST_HUNKS: usize = 500;

pub(super) struct File {
    pub(super) path: RepoPath,
    base: String,
    /// As it ran. That is the base's file, except where the base's tests were put into the head's code.
    old: Outline,
    new: Outline,
    hunks: OnceCell<Vec<Hunk>>,
}

/// Statements of one side that the other has something else for.
struct Gap {
    old: Range<usize>,
    new: Range<usize>,
}

/// `places` are lines, counted from 1.
pub(super) fn pair(test: &FailedTest, places: &[(&File, usize)], files: &[File]) -> Option<Expectation> {
    let is_its = |name: &str| is_named(&test.id, name);
    let statements = || places.iter().filter_map(|(file, line)| Some((*file, file.old.statement_at(*line)?)));
    let by_place = statements().find_map(|(file, failed)| {
        let declares = |at: &usize| file.old.statements[*at].declares.as_deref().is_some_and(is_its);
        Some((file, file.old.around(failed).find(declares)?, Some(failed)))
    });
    // A name alone tells only in a file that the failure or the id points to.
    let by_name = || {
        let is_near = |file: &&File| {
            test.path.as_ref() == Some(&file.path) || words_of(&test.id).contains(stem(&file.path))
        };
        let is_its = |name: &str| !name.contains(['%', '$']) && is_its(name);
        let mut all = files
            .iter()
            .filter(is_near)
            .flat_map(|file| file.old.declaring(is_its).into_iter().map(move |at| (file, at, None)));
        all.next().filter(|_| all.next().is_none())
    };
    let found = by_place.or_else(by_name);
    if let Some(expectation) = found.and_then(|(file, declaration, failed)| file.compare(declaration, failed))
    {
        return Some(expectation);
    }
    let code = found.map(|(file, at, _)| file.old.lines[file.old.lines_of(file.old.block(at))].join("\n"));
    let assertion = found.and_then(|(file, at, failed)| file.old_statement(at, failed?));
    Some(Expectation { assertion, ..guess(test, &code.unwrap_or_default(), places, files)? })
}

/// Whether an id ends with this name, give or take its parameters and subtests.
fn is_named(id: &str, name: &str) -> bool {
    let (start, is_template) = name.split_once(['%', '$']).map_or((name, false), |(start, _)| (start, true));
    id.match_indices(start).any(|(at, _)| {
        let (before, after) = (&id[..at], &id[at + start.len()..]);
        (is_template || after.is_empty() || after.starts_with(['[', '/', '(']) || after.starts_with(" ("))
            && (before.is_empty() || before.ends_with([':', '.', ' ']))
    })
}

impl File {
    pub(super) fn new(path: RepoPath, base: String, ran: &str, head: &str) -> Self {
        let (old, new) = (Outline::of(&path, ran), Outline::of(&path, head));
        Self { path, base, old, new, hunks: OnceCell::new() }
    }

    /// `None` if the test itself is unchanged, or cannot be told from others of its name.
    fn compare(&self, declaration: usize, failed: Option<usize>) -> Option<Expectation> {
        let (old, new) = (&self.old, &self.new);
        let name = old.statements[declaration].declares.as_deref()?;
        let [mut before, mut after] = [old, new].map(|side| side.declaring(|other| other == name));
        if before.len().max(after.len()) > MOST_NAMESAKES {
            return None;
        } else if before.len() > 1 || after.len() > 1 {
            before.retain(|at| old.scope(*at) == old.scope(declaration));
            let has_namesakes = !after.is_empty();
            after.retain(|at| new.scope(*at) == old.scope(declaration));
            if before.len() > 1 || after.len() > 1 || (has_namesakes && after.is_empty()) {
                return None;
            }
        }
        let assertion = failed.and_then(|failed| self.old_statement(declaration, failed));
        let (block, shift) = (old.block(declaration), self.shift(declaration)?);
        let shown = |pairing, assertion, old_lines: Vec<usize>, new_lines: Vec<usize>| {
            let (old, new) = (self.excerpt(old, &old_lines, shift), self.excerpt(new, &new_lines, 0));
            Some(Expectation { pairing, assertion, old, new })
        };
        let Some(successor) = after.first().copied().or_else(|| self.renamed(declaration)) else {
            let is_long = old.lines_of(block.clone()).len() > MOST_LINES;
            return shown(
                Pairing::TestRemoved,
                assertion.filter(|_| is_long),
                old.lines_of(block).collect(),
                Vec::new(),
            );
        };
        let new_block = new.block(successor);
        if after.is_empty() {
            return shown(
                Pairing::Guess,
                None,
                old.lines_of(block).collect(),
                new.lines_of(new_block).collect(),
            );
        }
        let gaps = self.gaps(block, new_block)?;
        let is_the_failed = |gap: &Gap| gap.old.len() == 1 && Some(gap.old.start) == failed;
        let pairing = match gaps.as_slice() {
            [] => return None,
            [gap] if is_the_failed(gap) && gap.new.is_empty() => Pairing::AssertionRemoved,
            [gap] if is_the_failed(gap) && gap.new.len() == 1 => Pairing::Assertion,
            // Whoever approves must also see an edit of the input beside that of the assertion.
            _ => Pairing::Test,
        };
        let (mut old_lines, mut new_lines) = (Vec::new(), Vec::new());
        for gap in &gaps {
            let (before, after) =
                self.differing(old.lines_of(gap.old.clone()), new.lines_of(gap.new.clone()));
            old_lines.extend(before);
            new_lines.extend(after);
        }
        shown(pairing, assertion.filter(|_| pairing == Pairing::Test), old_lines, new_lines)
    }

    /// The one new test in a file that has lost only this one.
    fn renamed(&self, declaration: usize) -> Option<usize> {
        let only_in = |side: &Outline, other: &Outline| {
            let names: BTreeSet<&str> =
                other.statements.iter().filter_map(|it| it.declares.as_deref()).collect();
            side.declaring(|name| !names.contains(name))
        };
        match only_in(&self.new, &self.old).as_slice() {
            [new] if only_in(&self.old, &self.new) == [declaration] => Some(*new),
            _ => None,
        }
    }

    fn gaps(&self, old: Range<usize>, new: Range<usize>) -> Option<Vec<Gap>> {
        let text = |side: &Outline, block: &Range<usize>| -> String {
            // In Python, a statement that is only indented further may no longer run.
            let statements = &side.statements[block.clone()];
            let indents = Vec::from_iter(BTreeSet::from_iter(statements.iter().map(|it| it.indent)));
            let depth = |indent| {
                if self.path.ends_with(".py") { indents.partition_point(|it| *it < indent) } else { 0 }
            };
            statements.iter().map(|it| format!("{} {}\n", depth(it.indent), it.words)).collect()
        };
        let hunks = diff_texts(text(&self.old, &old).as_bytes(), text(&self.new, &new).as_bytes(), 0).ok()?;
        let span = |numbers: Vec<usize>| {
            numbers.first().zip(numbers.last()).map_or(0..0, |(first, last)| *first..last + 1)
        };
        let gaps = hunks.iter().map(|hunk| numbers(hunk, old.start, new.start));
        Some(gaps.map(|(old, new)| Gap { old: span(old), new: span(new) }).collect())
    }

    /// All of these lines if they are few. Otherwise those that differ, with their neighbours.
    fn differing(&self, old: Range<usize>, new: Range<usize>) -> (Vec<usize>, Vec<usize>) {
        if old.len().max(new.len()) <= MOST_LINES / 2 {
            return (old.collect(), new.collect());
        }
        let hunks = line_diff(&self.old.lines[old.clone()], &self.new.lines[new.clone()]);
        numbers(&hunks.concat(), old.start, new.start)
    }

    /// How many lines further down the base's own file has this test. `None` if it is not there.
    fn shift(&self, declaration: usize) -> Option<isize> {
        if self.is_the_bases() {
            return Some(0);
        }
        let lines = self.old.lines_of(declaration..self.old.block(declaration).end);
        let test = Vec::from_iter(self.old.lines[lines.clone()].iter().map(|line| line.trim()));
        let base: Vec<&str> = self.base.lines().map(str::trim).collect();
        base.windows(test.len().max(1)).position(|lines| lines == test)?.checked_signed_diff(lines.start)
    }

    fn is_the_bases(&self) -> bool {
        self.base.lines().eq(&self.old.lines)
    }

    fn old_statement(&self, declaration: usize, statement: usize) -> Option<Excerpt> {
        let lines = Vec::from_iter(self.old.statements[statement].lines.clone());
        self.excerpt(&self.old, &lines, self.shift(declaration)?)
    }

    fn excerpt(&self, side: &Outline, numbers: &[usize], shift: isize) -> Option<Excerpt> {
        let shown = numbers.get(..MOST_LINES).unwrap_or(numbers);
        let lines: Vec<String> =
            shown.iter().filter_map(|at| Some(one_line(side.lines.get(*at)?, LONGEST_LINE))).collect();
        let filled = lines.iter().filter(|line| !line.trim().is_empty());
        let indent =
            filled.map(|line| line.len() - line.trim_start_matches(' ').len()).min().unwrap_or_default();
        let mut text = Vec::new();
        for (index, (at, line)) in shown.iter().zip(&lines).enumerate() {
            text.extend((index > 0 && shown[index - 1] + 1 != *at).then_some("…"));
            text.push(line.get(indent..).unwrap_or_default());
        }
        text.extend((shown.len() < numbers.len()).then_some("…"));
        let line = numbers.first()?.checked_add_signed(shift)? + 1;
        Some(Excerpt { path: self.path.clone(), line, text: text.join("\n") })
    }
}

/// The edit elsewhere, as of a snapshot or a constant, that has the most in common with the failure and the test's `code`.
fn guess(test: &FailedTest, code: &str, places: &[(&File, usize)], files: &[File]) -> Option<Expectation> {
    let clues = format!("{}\n{}\n{code}", test.id, test.message);
    let clues = words_of(&clues);
    let mut best = None;
    for file in files.iter().filter(|file| file.is_the_bases()) {
        let is_named = usize::from(stem(&file.path).split(['_', '-']).all(|word| clues.contains(word)));
        let hunks = file.hunks.get_or_init(|| line_diff(&file.old.lines, &file.new.lines));
        for hunk in hunks.iter().take(MOST_HUNKS) {
            let side = |has: fn(&DiffLine) -> bool| {
                hunk.iter()
                    .filter(|line| has(line))
                    .flat_map(|line| words_of(&line.text))
                    .collect::<BTreeSet<_>>()
            };
            let (removed, added) = (side(|line| line.new.is_none()), side(|line| line.old.is_none()));
            let is_at = |(other, at): &(&File, usize)| {
                other.path == file.path
                    && hunk.iter().any(|line| line.new.is_none() && line.old == u32::try_from(*at).ok())
            };
            // The old value and the new one are both in a failure's message.
            let shared =
                removed.symmetric_difference(&added).filter(|word| clues.contains(*word)).count().min(8);
            let score = (places.iter().any(is_at), shared + is_named);
            if !removed.is_empty() && score > best.as_ref().map_or((false, 0), |(score, _, _)| *score) {
                best = Some((score, file, hunk));
            }
        }
    }
    let (_, file, hunk) = best?;
    let (old, new) = numbers(hunk, 0, 0);
    let (old, new) = (file.excerpt(&file.old, &old, 0), file.excerpt(&file.new, &new, 0));
    Some(Expectation { pairing: Pairing::Guess, assertion: None, old, new })
}

fn line_diff(old: &[String], new: &[String]) -> Vec<Hunk> {
    let [old, new] = [old, new].map(|lines| lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    diff_texts(old.as_bytes(), new.as_bytes(), 1).unwrap_or_default()
}

/// The lines of each side, counted from these starts.
fn numbers(hunk: &Hunk, old: usize, new: usize) -> (Vec<usize>, Vec<usize>) {
    let from = |start: usize, number: Option<u32>| (start + number? as usize).checked_sub(1);
    (
        hunk.iter().filter_map(|line| from(old, line.old)).collect(),
        hunk.iter().filter_map(|line| from(new, line.new)).collect(),
    )
}

fn words_of(text: &str) -> BTreeSet<&str> {
    identifiers(text).collect()
}

fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}
