//! The change as judges see it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use mergegate_core::text::decode;
use mergegate_core::text::diff::{FileDiff, Hunk, NoText};
use mergegate_policy::{Patterns, Problem, Problems};

use crate::config::{CONFIG_FILE, Config};
use crate::generated::{generated_paths, says_it_is_generated};
use crate::subject::{ReadError, Subject};

/// As GitHub shows a diff. It takes comments on these lines alone.
const CONTEXT_LINES: u32 = 3;

pub(crate) struct Change {
    /// In the order of their paths.
    pub(crate) files: Vec<File>,
}

#[derive(Default)]
pub(crate) struct File {
    pub(crate) path: String,
    /// The head's, without their ends.
    pub(crate) lines: Vec<String>,
    pub(crate) added: BTreeSet<u32>,
    /// By the head's line that they stood before.
    pub(crate) removed: BTreeMap<u32, Vec<String>>,
    pub(crate) hunks: Vec<RangeInclusive<u32>>,
    /// Why no model reads it.
    pub(crate) unread: Option<&'static str>,
}

impl Subject {
    /// The trusted tip's `advisory.toml`, if it has one.
    pub async fn read_config(&self) -> Result<Option<Result<Config, Problems>>, ReadError> {
        let (reader, trusted) = (Arc::clone(&self.reader), self.trusted);
        let read = tokio::task::spawn_blocking(move || reader.file(trusted, CONFIG_FILE));
        let unreadable = |_| Problem::of_file(CONFIG_FILE, "expected a regular file of at most 1 MiB");
        let file = read.await??;
        Ok(file.map(|bytes| Config::parse(&bytes.map_err(unreadable)?)))
    }

    pub(crate) fn trusted_file(&self, path: &str) -> Option<Vec<u8>> {
        self.reader.file(self.trusted, path).ok()??.ok()
    }

    pub(crate) fn change(&self, skip: &Patterns) -> Result<Change, ReadError> {
        let attributes = self.trusted_file(".gitattributes").unwrap_or_default();
        let generated = generated_paths(&decode(&attributes));
        let read = |FileDiff { path, hunks }: FileDiff| {
            let unread = |why| Ok(File { path: path.to_string(), unread: Some(why), ..File::default() });
            let hunks = match hunks {
                Ok(hunks) => hunks,
                Err(NoText::Removed) => return unread("removed"),
                Err(NoText::Binary) => return unread("binary"),
                Err(NoText::NotAFile) => return unread("a link or a submodule"),
                Err(NoText::TooLarge) => return unread("too large"),
            };
            let Some(Ok(text)) = self.reader.file(self.head, &path)? else {
                return unread("an unusable name");
            };
            // A byte order mark stays, as a suggestion for the first line must keep it.
            let file = File::new(&path, &String::from_utf8_lossy(&text), &hunks);
            let is_generated = generated.matches(&path) || says_it_is_generated(&file.lines);
            let skipped = skip.matches(&path).then_some("listed in `skip`");
            Ok(File { unread: skipped.or(is_generated.then_some("generated")), ..file })
        };
        let diffs = self.reader.diff(CONTEXT_LINES)?;
        let mut files = diffs.into_iter().map(read).collect::<Result<Vec<File>, ReadError>>()?;
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Change { files })
    }
}

impl Change {
    pub(crate) fn file(&self, path: &str) -> Option<&File> {
        self.files.get(self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()?)
    }
}

impl File {
    pub(crate) fn new(path: &str, text: &str, hunks: &[Hunk]) -> Self {
        let lines = text.lines().map(str::to_owned).collect();
        let mut file = Self { path: path.to_owned(), lines, ..Self::default() };
        for hunk in hunks {
            let first = hunk.iter().find_map(|line| line.new).unwrap_or(1);
            let mut next = first;
            for line in hunk {
                match line.new {
                    Some(number) => next = number + 1,
                    None => file.removed.entry(next).or_default().push(line.text.clone()),
                }
                file.added.extend(line.new.filter(|_| line.old.is_none()));
            }
            file.hunks.push(first..=next - 1);
        }
        file
    }

    /// Counted from 1.
    pub(crate) fn line(&self, number: u32) -> Option<&str> {
        self.lines.get(number.checked_sub(1)? as usize).map(String::as_str)
    }

    /// Whether one hunk has all the lines from `first` to `last`.
    pub(crate) fn shows(&self, (first, last): (u32, u32)) -> bool {
        let hunk = self.hunks.get(self.hunks.partition_point(|hunk| *hunk.end() < first));
        hunk.is_some_and(|hunk| hunk.contains(&first) && hunk.contains(&last))
    }

    #[cfg(test)]
    pub(crate) fn between(path: &str, before: &str, after: &str) -> Self {
        use mergegate_core::text::diff::DiffLine;
        let patch = git2::Patch::from_buffers(before.as_bytes(), None, after.as_bytes(), None, None).unwrap();
        let hunk = |hunk| {
            let lines =
                (0..patch.num_lines_in_hunk(hunk).unwrap()).map(|at| patch.line_in_hunk(hunk, at).unwrap());
            let lines = lines.filter(|line| " +-".contains(line.origin())).map(|line| DiffLine {
                old: line.old_lineno(),
                new: line.new_lineno(),
                text: decode(line.content()).lines().collect(),
            });
            lines.collect()
        };
        Self::new(path, after, &(0..patch.num_hunks()).map(hunk).collect::<Vec<_>>())
    }
}
