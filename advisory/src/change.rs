//! The change as judges see it, read from git.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use mergegate_oracles::git::{FileDiff, GitError, Hunk, Source, Unread, diff_commits, read_file};
use mergegate_oracles::{Record, Request, base_of, claims_of, exam_at};
use mergegate_policy::{Patterns, Problem, Problems, Task};

use crate::config::{CONFIG_FILE, Config};
use crate::generated::{generated_paths, says_it_is_generated};

/// As GitHub shows a diff. It takes comments on these lines alone.
const CONTEXT_LINES: u32 = 3;

/// What to give advice on.
#[derive(Debug, Clone)]
pub struct Subject {
    pub source: Source,
    pub request: Request,
    /// What the oracles found, if they have run.
    pub record: Option<Record>,
}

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
    pub async fn read_config(&self) -> Result<Option<Result<Config, Problems>>, GitError> {
        let (source, trusted) = (self.source.clone(), self.request.trusted.clone());
        let read = tokio::task::spawn_blocking(move || read_file(&source, &trusted, CONFIG_FILE));
        let unreadable = |_| Problem::of_file(CONFIG_FILE, "expected a regular file of at most 1 MiB");
        let file = read.await.map_err(std::io::Error::other)??;
        Ok(file.map(|bytes| Config::parse(&bytes.map_err(unreadable)?)))
    }

    pub(crate) fn trusted_file(&self, path: &str) -> Option<Vec<u8>> {
        read_file(&self.source, &self.request.trusted, path).ok()??.ok()
    }

    /// The claimed tasks, as the trusted tip has them.
    pub(crate) fn tasks(&self) -> Result<Vec<Task>, GitError> {
        let Ok(exam) = exam_at(&self.source, &self.request.trusted) else { return Ok(Vec::new()) };
        let claims = claims_of(&self.source, &self.request)?;
        let ids: BTreeSet<&str> = claims.iter().flat_map(|claim| exam.claimed_ids(claim)).collect();
        Ok(ids.into_iter().filter_map(|id| exam.tasks.get(id)?.clone().ok()).collect())
    }

    pub(crate) fn change(&self, skip: &Patterns) -> Result<Change, GitError> {
        let attributes = self.trusted_file(".gitattributes").unwrap_or_default();
        let generated = generated_paths(&String::from_utf8_lossy(&attributes));
        let read = |FileDiff { path, removed, hunks, .. }: FileDiff| {
            let unread = |why| Ok(File { path: path.clone(), unread: Some(why), ..File::default() });
            let hunks = match hunks {
                _ if removed => return unread("removed"),
                Ok(hunks) => hunks,
                Err(Unread::Binary) => return unread("binary"),
                Err(Unread::NotAFile) => return unread("a link or a submodule"),
                Err(Unread::TooLarge) => return unread("too large"),
            };
            let Some(Ok(text)) = read_file(&self.source, &self.request.head, &path)? else {
                return unread("an unusable name");
            };
            let file = File::new(&path, &String::from_utf8_lossy(&text), &hunks);
            let is_generated = generated.matches(&path) || says_it_is_generated(&file.lines);
            let unread = if skip.matches(&path) {
                Some("listed in `skip`")
            } else {
                is_generated.then_some("generated")
            };
            Ok(File { unread, ..file })
        };
        let base = base_of(&self.source, &self.request.head, &self.request.target)?;
        let diffs = diff_commits(&self.source, &base, &self.request.head, CONTEXT_LINES)?;
        let mut files = diffs.into_iter().map(read).collect::<Result<Vec<File>, GitError>>()?;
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
            let first = hunk.lines.iter().find_map(|line| line.new).unwrap_or(1);
            let mut next = first;
            for line in &hunk.lines {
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
        let hunks = mergegate_oracles::git::diff_texts(before.as_bytes(), after.as_bytes(), CONTEXT_LINES);
        Self::new(path, after, &hunks.unwrap())
    }
}
