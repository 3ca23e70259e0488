use std::fmt;

use serde::Serialize;

/// One mistake in a policy or task file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub file: String,
    /// Counted from 1, as is `column`.
    pub line: usize,
    pub column: usize,
    pub message: String,
    pub source_line: String,
}

impl Problem {
    pub(crate) fn at(file: &str, text: &str, offset: usize, message: String) -> Self {
        let (before, after) = text.split_at(text.floor_char_boundary(offset));
        let line_start = before.rsplit('\n').next().unwrap_or_default();
        let line_end = after.split('\n').next().unwrap_or_default();
        Self {
            file: file.to_owned(),
            line: before.matches('\n').count() + 1,
            column: line_start.chars().count() + 1,
            message,
            source_line: line_start.chars().chain(line_end.chars()).take(160).collect(),
        }
    }

    /// A problem with the file as a whole.
    pub fn of_file(file: &str, message: impl Into<String>) -> Self {
        Self::at(file, "", 0, message.into())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: {}", self.file, self.line, self.column, self.message)?;
        if !self.source_line.trim().is_empty() {
            write!(f, "\n{:>5} | {}", self.line, self.source_line)?;
        }
        Ok(())
    }
}

/// Every mistake found in a file, in the order of its lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{}", self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Problems(pub Vec<Problem>);

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}
