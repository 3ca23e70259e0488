//! All that a tool reported, and the lenient reading of JSON that its formats share.

use std::collections::BTreeSet;

use mergegate_core::words::{count, some_of};
use serde_json::Value;

use super::diagnostic::Diagnostic;
use crate::change::Change;
use crate::failure::Failure;

#[derive(Debug, Default)]
pub(crate) struct Report {
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// What the tool says kept it from its work, such as a file that does not parse.
    pub(super) errors: Vec<ScanError>,
    /// How many runs or documents tell of a scan, and how many of one that failed.
    pub(super) scans: usize,
    pub(super) failed_scans: usize,
    /// Findings and whole documents that could not be read.
    pub(super) odd_parts: usize,
}

#[derive(Debug)]
pub(super) struct ScanError {
    pub(super) path: String,
    pub(super) message: String,
}

impl Report {
    /// Whether its silence on a file can mean that the file is clean.
    pub(crate) fn has_a_scan(&self) -> bool {
        !self.diagnostics.is_empty() || (self.scans > 0 && self.odd_parts == 0)
    }

    /// Why findings may be missing. Of the tool's own words, they hold only paths that the change has.
    pub(crate) fn gaps(&self, change: &Change) -> Vec<Failure> {
        let mut gaps = Vec::new();
        let is_changed = |error: &&ScanError| change.file(&error.path).is_some();
        if let Some(first) = self.errors.iter().find(is_changed).or(self.errors.first()) {
            let paths: BTreeSet<_> = self.errors.iter().filter(is_changed).map(|error| &error.path).collect();
            let paths = Vec::from_iter(paths);
            let place = if paths.is_empty() { String::new() } else { format!(" ({})", some_of(&paths)) };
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

/// Some tools, and protobuf's JSON, put numbers in quotes.
pub(super) fn number<T: TryFrom<u64>>(value: &Value) -> Option<T> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())?.try_into().ok()
}

/// For a fix, where an odd value must not be taken for one that is left out.
pub(super) fn or_absent<'a, T>(
    value: &'a Value,
    read: impl Fn(&'a Value) -> Option<T>,
    absent: T,
) -> Option<T> {
    if value.is_null() { Some(absent) } else { read(value) }
}
