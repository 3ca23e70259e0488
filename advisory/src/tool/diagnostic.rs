//! One finding of a tool, and its fix.

use crate::change::File;
use crate::finding::Severity;

pub(crate) const MAX_SUGGESTION_BYTES: usize = 3000;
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
    pub(super) edits: Vec<Edit>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Edit {
    pub(super) start: Position,
    /// Exclusive.
    pub(super) end: Position,
    pub(super) text: String,
}

/// A line, and a column. Both count from 1.
pub(super) type Position = (u32, Column);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Column {
    Byte(usize),
    Character(usize),
    Utf16(usize),
    EndOfLine,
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
