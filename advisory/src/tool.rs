//! Reads what a tool printed.

mod rdjson;
mod sarif;

use std::path::{Component, Path};

use serde_json::Value;

use crate::change::File;
use crate::failure::Failure;
use crate::finding::Severity;
use crate::triage::MAX_SUGGESTION_BYTES;

const MAX_FIXED_LINES: u32 = 30;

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
pub(crate) fn read_report(output: &str, root: &str) -> Result<Vec<Diagnostic>, Failure> {
    let not_a_report = || Failure::new("malformed", "it printed neither SARIF 2.1 nor rdjson");
    // Launchers such as npm print a banner first.
    let output = output.trim_start_matches('\u{feff}');
    let starts = std::iter::once(0).chain(output.match_indices('\n').map(|(at, _)| at + 1));
    let start = starts.into_iter().find(|at| output[*at..].trim_start_matches([' ', '\t']).starts_with('{'));
    let mut rest = &output[start.ok_or_else(not_a_report)?..];

    let mut diagnostics = Vec::new();
    while rest.trim_start().starts_with('{') {
        let mut documents = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let document = documents.next().and_then(Result::ok).ok_or_else(not_a_report)?;
        rest = &rest[documents.byte_offset()..];
        diagnostics.extend(if document.get("runs").is_some() {
            sarif::read(document)?
        } else {
            rdjson::read(document).ok_or_else(not_a_report)?
        });
    }
    for diagnostic in &mut diagnostics {
        diagnostic.path = relative_to(root, &diagnostic.path);
    }
    Ok(diagnostics)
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
