//! A task's `changes_tests`: the tests whose expectations its work may change.

use serde::Serialize;

use crate::patterns::Patterns;
use crate::reader::Value;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ChangedTest {
    /// An id as in `quarantine`, or a pattern.
    pub entry: String,
    /// What it matches if it is a pattern.
    pub files: Patterns,
}

pub(crate) fn read_changes_tests(value: Value<'_>) -> Vec<ChangedTest> {
    let read = |entry: String| {
        // A bare word is a test's name, though as a pattern it would match any folder of that name.
        let may_be_files = !entry.contains("::") && entry.contains(['/', '*', '.']);
        let files =
            Patterns::try_from(Vec::from_iter(may_be_files.then(|| entry.clone()))).unwrap_or_default();
        ChangedTest { entry, files }
    };
    value.distinct("[\"tests/test_slug.py::test_accents\"]", Value::text).into_iter().map(read).collect()
}
