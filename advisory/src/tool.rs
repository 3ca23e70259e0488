//! Reads what a tool printed. A part that is odd costs that part alone.

mod rdjson;
mod sarif;

use std::collections::BTreeSet;
use std::path::{Component, Path};

use mergegate_core::words::{count, some_of};
use serde_json::Value;

use crate::change::{Change, File};
use crate::failure::Failure;
use crate::finding::Severity;
use crate::triage::MAX_SUGGESTION_BYTES;

const MAX_FIXED_LINES: u32 = 30;

#[derive(Debug, Default)]
pub(crate) struct Report {
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// What the tool says kept it from its work, such as a file that does not parse.
    errors: Vec<Trouble>,
    /// How many runs or documents tell of a scan, and how many of one that failed.
    scans: usize,
    failed_scans: usize,
    /// Findings and whole documents that could not be read.
    odd_parts: usize,
}

#[derive(Debug)]
struct Trouble {
    path: String,
    message: String,
}

/// A finding as a tool gives it, not yet checked against the code.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Diagnostic {
    pub(crate) path: String,
    pub(crate) line: u32,
    pub(crate) end_line: u32,
    pub(crate) severity: Severity,
    pub(crate) rule: String,
    pub(crate) message: String,
    pub(crate) snippet: Option<String>,
    /// All of them, or none, make the fix.
    edits: Vec<Edit>,
}

#[derive(Debug, Clone, PartialEq)]
struct Edit {
    start: Position,
    /// Exclusive.
    end: Position,
    text: String,
}

/// A line, and a column. Both count from 1.
type Position = (u32, Column);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Column {
    Byte(usize),
    Character(usize),
    Utf16(usize),
    EndOfLine,
}

/// Reads SARIF, rdjson or rdjsonl. `root` is the folder that the tool ran in.
pub(crate) fn read_report(output: &str, root: &str) -> Result<Report, Failure> {
    let mut report = Report::default();
    let mut refusal = Failure::new("malformed", "it printed neither SARIF 2.1 nor rdjson");
    let mut rest = output.trim_start_matches('\u{feff}');
    // Launchers such as npm print a banner first.
    while let Some(start) =
        first_line_that(rest, |line| line.trim_start_matches([' ', '\t']).starts_with('{'))
    {
        let mut documents = serde_json::Deserializer::from_str(start).into_iter::<Value>();
        let was_read = match documents.next() {
            Some(Ok(document)) => {
                rest = &start[documents.byte_offset()..];
                match document.get("runs") {
                    Some(_) => sarif::read(&document, &mut report).map_err(|why| refusal = why).is_ok(),
                    None => rdjson::read(&document, &mut report),
                }
            }
            broken => {
                // What is indented, or lies before the fault, is the inside of the broken document.
                let lines_read =
                    broken.and_then(Result::err).map_or(1, |error| error.line().saturating_sub(1).max(1));
                let after = start.splitn(lines_read + 1, '\n').nth(lines_read).unwrap_or_default();
                rest = first_line_that(after, |line| line.starts_with('{')).unwrap_or_default();
                false
            }
        };
        report.odd_parts += usize::from(!was_read);
    }
    if report.scans + report.failed_scans == 0 {
        return Err(refusal);
    }
    let paths = report.diagnostics.iter_mut().map(|diagnostic| &mut diagnostic.path);
    for path in paths.chain(report.errors.iter_mut().map(|error| &mut error.path)) {
        *path = relative_to(root, path);
    }
    Ok(report)
}

/// The text from that line on.
fn first_line_that(text: &str, fits: impl Fn(&str) -> bool) -> Option<&str> {
    let starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
    starts.map(|at| &text[at..]).find(|rest| fits(rest))
}

impl Report {
    /// Whether its silence on a file can mean that the file is clean.
    pub(crate) fn has_a_scan(&self) -> bool {
        !self.diagnostics.is_empty() || (self.scans > 0 && self.odd_parts == 0)
    }

    /// Why findings may be missing. Of the tool's own words, they hold only paths that the change has.
    pub(crate) fn gaps(&self, change: &Change) -> Vec<Failure> {
        let mut gaps = Vec::new();
        let is_changed = |error: &&Trouble| change.file(&error.path).is_some();
        if let Some(first) = self.errors.iter().find(is_changed).or(self.errors.first()) {
            let paths: BTreeSet<&str> =
                self.errors.iter().filter(is_changed).map(|error| &*error.path).collect();
            let place = if paths.is_empty() {
                String::new()
            } else {
                format!(" ({})", some_of(&Vec::from_iter(paths)))
            };
            let why =
                format!("{} kept it from reading all of the code{place}", count(self.errors.len(), "error"));
            gaps.push(Failure::new("tool_failed", why).with_detail(&first.message));
        } else if self.failed_scans > 0 {
            let what = if self.has_a_scan() { "a scan did not finish" } else { "no scan took place" };
            gaps.push(Failure::new("tool_failed", format!("its SARIF says that {what}")));
        }
        if self.odd_parts > 0 {
            let why = format!("{} of its report could not be read", count(self.odd_parts, "part"));
            gaps.push(Failure::new("malformed", why));
        }
        gaps
    }
}

/// None where the value is no list.
fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map(|items| items.iter()).unwrap_or_default()
}

/// Some tools, and protobuf's JSON, put numbers in quotes.
fn number<T: TryFrom<u64>>(value: &Value) -> Option<T> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())?.try_into().ok()
}

/// For a fix, where an odd value must not be taken for one that is left out.
fn or_absent<'a, T>(value: &'a Value, read: impl Fn(&'a Value) -> Option<T>, absent: T) -> Option<T> {
    if value.is_null() { Some(absent) } else { read(value) }
}

/// A path outside `root` stays absolute, and so names no changed file.
fn relative_to(root: &str, path: &str) -> String {
    let path = Path::new(path);
    let parts = path.strip_prefix(root).unwrap_or(path).components();
    parts
        .filter(|part| *part != Component::CurDir)
        .collect::<std::path::PathBuf>()
        .to_string_lossy()
        .into_owned()
}

impl Diagnostic {
    /// The fix as GitHub wants it: whole lines, and what replaces them.
    pub(crate) fn fixed_lines(&self, file: &File) -> Option<((u32, u32), String)> {
        let first = self.edits.iter().map(|edit| edit.start.0).min()?;
        let last_of = |edit: &Edit| match edit.end {
            (line, Column::Byte(1) | Column::Character(1) | Column::Utf16(1)) if line > edit.start.0 => {
                line - 1
            }
            (line, _) => line,
        };
        let last = self.edits.iter().map(last_of).max()?;
        if last.checked_sub(first)? >= MAX_FIXED_LINES {
            return None;
        }
        let lines: Vec<&str> = (first..=last).map(|number| file.line(number)).collect::<Option<_>>()?;
        // Before anything is copied: one long line can have thousands of fixes.
        if lines.iter().map(|line| line.len()).sum::<usize>() > MAX_SUGGESTION_BYTES {
            return None;
        }
        let offset = |(line, column): Position| {
            let index = line.checked_sub(first)? as usize;
            let before: usize = lines.get(..index)?.iter().map(|line| line.len() + 1).sum();
            Some(before + column.offset_in(lines.get(index).unwrap_or(&""))?)
        };
        let located =
            self.edits.iter().map(|edit| Some((offset(edit.start)?, offset(edit.end)?, &edit.text)));
        let mut edits: Vec<_> = located.collect::<Option<_>>()?;
        edits.sort_by_key(|(start, end, _)| (*start, *end));

        let old = lines.join("\n") + "\n";
        let (mut new, mut done) = (String::new(), 0);
        for (start, end, text) in edits {
            old.get(start..end)?;
            new = new + old.get(done..start)? + text;
            done = end;
        }
        new.push_str(old.get(done..)?);
        // Without its line end, the last line would join the next one, which is not in the suggestion.
        let ends_whole = new.is_empty() || new.ends_with('\n') || last as usize == file.lines.len();
        ends_whole.then_some(((first, last), new))
    }
}

impl Column {
    fn offset_in(self, line: &str) -> Option<usize> {
        let (column, width): (usize, fn(char) -> usize) = match self {
            Self::EndOfLine => return Some(line.len()),
            Self::Byte(column) => (column, char::len_utf8),
            Self::Character(column) => (column, |_| 1),
            Self::Utf16(column) => (column, char::len_utf16),
        };
        let mut at = 1;
        for (offset, character) in line.char_indices() {
            if at == column {
                return Some(offset);
            }
            at += width(character);
        }
        (at == column).then_some(line.len())
    }
}

#[cfg(test)]
mod tests;
