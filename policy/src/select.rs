//! An oracle's `select`: the command that runs only some of its test files.

use std::collections::BTreeSet;

use mergegate_core::shell::quote;
use mergegate_core::{RepoPath, parent};
use mergegate_reports::{FILES, FOLDERS, Runner};
use serde::Serialize;

use crate::reader::Value;

/// The whole script is one argument of the shell, which the kernel limits.
const MAX_PATH_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Select(String);

impl Select {
    pub(crate) fn implied_by(run: &str) -> Option<Self> {
        Runner::select_for(run).map(Self)
    }

    pub fn text(&self) -> &String {
        &self.0
    }

    pub(crate) fn read(value: Value<'_>) -> Option<Self> {
        let text = value.command()?;
        let words = || text.split(|c: char| c.is_whitespace() || ";|&)>".contains(c));
        match [FILES, FOLDERS].into_iter().filter(|mark| text.contains(mark)).collect::<Vec<_>>()[..] {
            [mark] if words().all(|word| word == mark || !word.contains(mark)) => Some(Self(text)),
            [mark] => {
                value.reject(format!("`{mark}` must stand as a word by itself, with no quotes around it"))
            }
            _ => value.expected(&format!("a command with either `{FILES}` or `{FOLDERS}` in it")),
        }
    }

    /// `None` if no file lies in `dir`, or there are too many. The paths become the script's arguments, so
    /// that the shell never reads one as text.
    pub(crate) fn run(&self, files: &BTreeSet<&RepoPath>, dir: Option<&str>) -> Option<String> {
        let dir = dir.map(|dir| format!("{}/", dir.trim_end_matches('/'))).unwrap_or_default();
        let paths = files.iter().filter_map(|path| path.strip_prefix(&dir));
        let paths = paths.map(|path| if self.0.contains(FILES) { path } else { parent(path) });
        let words: BTreeSet<String> = paths.map(|path| quote(&format!("./{path}"))).collect();
        let words = Vec::from_iter(words).join(" ");
        let command = self.0.replace(FILES, "\"$@\"").replace(FOLDERS, "\"$@\"");
        (1..=MAX_PATH_BYTES).contains(&words.len()).then(|| format!("set -- {words}\n{command}"))
    }
}
