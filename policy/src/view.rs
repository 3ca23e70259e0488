//! The part of a tree that an oracle with `inputs` sees.

use std::collections::BTreeSet;

use mergegate_core::{RepoPath, file_name, folders_of, in_config_dir, parent};
use serde::{Deserialize, Serialize};

use crate::patterns::Patterns;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub inputs: Patterns,
    /// The `inputs` of its environment.
    pub(crate) setup: Patterns,
    /// The protected files in the folders above its inputs.
    pub(crate) settings: BTreeSet<RepoPath>,
}

/// What the trees of a change have to do with one oracle's `inputs`.
#[derive(Debug, Clone, Default)]
pub struct Sight {
    pub(crate) settings: BTreeSet<RepoPath>,
    /// An entry that matches no file of the head.
    pub(crate) unmatched: Option<String>,
}

impl View {
    pub fn sees(&self, path: &str) -> bool {
        self.inputs.matches(path)
            || self.setup.matches(path)
            || in_config_dir(path)
            || self.settings.contains(path)
    }
}

impl Sight {
    /// `settings` are the protected files of both sides.
    pub fn of(inputs: &Patterns, head: &[RepoPath], settings: &[RepoPath]) -> Self {
        let seen = Vec::from_iter(head.iter().filter(|path| inputs.matches(path)));
        let above = seen.iter().flat_map(|path| folders_of(path));
        let above: BTreeSet<&str> = above.chain([""]).collect();
        // A hidden folder, such as `.cargo/`, holds settings of the folder around it.
        let is_above = |path: &&RepoPath| match parent(path) {
            folder if file_name(folder).starts_with('.') => above.contains(parent(folder)),
            folder => above.contains(folder),
        };
        let is_unmatched = |(_, entry): &(String, Patterns)| !seen.iter().any(|path| entry.matches(path));
        Self {
            settings: settings.iter().filter(is_above).cloned().collect(),
            unmatched: inputs.selecting_entries().find(is_unmatched).map(|(line, _)| line),
        }
    }
}
