//! Which tests an oracle's `quarantine` lists.

use std::collections::HashSet;

pub struct Quarantine<'a> {
    entries: HashSet<&'a str>,
    dotted: HashSet<String>,
}

impl<'a> Quarantine<'a> {
    pub fn new(entries: &'a [String]) -> Self {
        Self {
            entries: entries.iter().map(String::as_str).collect(),
            dotted: entries.iter().map(|entry| dotted(entry)).collect(),
        }
    }

    /// An entry may leave out the id's leading parts, or be a pytest node id.
    pub fn lists(&self, id: &str) -> bool {
        !self.entries.is_empty()
            && (self.dotted.contains(&dotted(id))
                || id.match_indices("::").any(|(at, _)| self.entries.contains(&id[at + 2..])))
    }
}

fn dotted(id: &str) -> String {
    id.replace(".py::", ".").replace("::", ".").replace('/', ".")
}

/// Without the number that tells tests of one name apart.
pub fn unnumbered(id: &str) -> &str {
    let numbered = id.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("));
    numbered.filter(|(_, number)| number.parse::<usize>().is_ok()).map_or(id, |(name, _)| name)
}
