use std::fmt;
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use mergegate_core::file_name;
use serde::{Deserialize, Serialize};

/// A list of path patterns that follow gitignore rules.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Patterns {
    lines: Vec<String>,
    rules: Arc<[Rule]>,
}

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("{0}")]
    Malformed(#[from] ignore::Error),
    #[error("the pattern {0:?} can match nothing: {1}")]
    MatchesNothing(String, &'static str),
}

/// One line. Building its matcher takes far longer than a match, so that waits for a path that could match.
struct Rule {
    /// Every path that matches has this in it.
    literal: String,
    builder: GitignoreBuilder,
    matcher: OnceLock<Option<Gitignore>>,
}

impl Rule {
    /// Brackets and braces stand for themselves too, so that a pattern matches the path that it spells.
    fn new(line: &str) -> Result<Self, PatternError> {
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false);
        let as_written = builder.add_line(None, line).map(drop);
        let has = |marks: &str| marks.chars().all(|mark| line.contains(mark));
        let spelled = ["[]", "{}", "[]{}"].into_iter().filter(|marks| has(marks) && !line.contains('\\'));
        if spelled.filter(|marks| builder.add_line(None, &escaped(line, marks)).is_ok()).count() == 0 {
            as_written?;
        }
        let plain = line.trim_start_matches('!').split(['[', '{', '\\']).next().unwrap_or_default();
        let literal = plain.split(['*', '?', '/', ' ']).max_by_key(|part| part.len()).unwrap_or_default();
        Ok(Self { literal: literal.to_owned(), builder, matcher: OnceLock::new() })
    }

    /// Whether it selects the path or excepts it. `None` if it does not match.
    fn selects(&self, path: &str, is_folder: bool) -> Option<bool> {
        // Only a size far past the limit on a pattern fails the build.
        let found = self.matcher.get_or_init(|| self.builder.build().ok()).as_ref()?.matched(path, is_folder);
        (!found.is_none()).then(|| found.is_ignore())
    }
}

impl Patterns {
    /// Refuses a pattern that is malformed, or that gitignore rules accept but that could never match.
    pub(crate) fn check(pattern: &str) -> Result<(), PatternError> {
        let body = pattern.strip_prefix('!').unwrap_or(pattern);
        let escapes_a_letter = body.split('\\').skip(1).any(|rest| rest.starts_with(char::is_alphanumeric));
        let why = if pattern.starts_with('#') {
            "it starts with `#`, which makes it a comment; write `\\#`"
        } else if body.trim() != body || body.contains('\n') {
            "it has a space at one end, or a line break"
        } else if body.split('/').any(|part| part == "." || part == "..") {
            "it holds `.` or `..`; write the path from the repository's root, such as \"/src/\""
        } else if escapes_a_letter {
            "folders are separated by `/`, not by `\\`"
        } else if body.trim_matches('/').is_empty() || body.contains("//") {
            "it has an empty name; write \"*\" for every file"
        } else {
            return Rule::new(pattern).map(drop);
        };
        Err(PatternError::MatchesNothing(pattern.to_owned(), why))
    }

    /// The same, and also the files and folders at these very paths.
    pub(crate) fn with_paths<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Self {
        let literals = paths.into_iter().map(|path| format!("/{}", escaped(path, "\\*?[]{} ")));
        let lines: Vec<String> = self.lines.iter().cloned().chain(literals).collect();
        let has_more = lines.len() > self.lines.len();
        has_more.then(|| lines.try_into().ok()).flatten().unwrap_or_else(|| self.clone())
    }

    /// Each line that is no exception, by itself.
    pub(crate) fn selecting_entries(&self) -> impl Iterator<Item = (String, Self)> {
        let lines = self.lines.iter().filter(|line| !line.starts_with('!'));
        lines.filter_map(|line| Some((line.clone(), vec![line.clone()].try_into().ok()?)))
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Whether the file at `path`, or a folder above it, is selected.
    pub fn matches(&self, path: &str) -> bool {
        self.matches_as(path, false)
    }

    /// Whether a symbolic link or submodule at `path` could stand in for a selected path.
    pub fn reaches_through(&self, path: &str) -> bool {
        let leads_into =
            |line: &str, folder: &str| line.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'));
        self.matches_as(path, true)
            || self.lines.iter().any(|line| match line.strip_prefix("**/") {
                Some(anywhere) => leads_into(anywhere, file_name(path)),
                None => leads_into(line.trim_start_matches('/'), path),
            })
    }

    pub(crate) fn matches_as(&self, path: &str, is_folder: bool) -> bool {
        let path = path.trim_start_matches('/');
        let rules: Vec<&Rule> = self.rules.iter().rev().filter(|rule| path.contains(&rule.literal)).collect();
        let folders = path.rmatch_indices('/').map(|(slash, _)| (&path[..slash], true));
        let verdict = |(path, is_folder)| rules.iter().find_map(|rule| rule.selects(path, is_folder));
        [(path, is_folder)].into_iter().chain(folders).find_map(verdict).unwrap_or_default()
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = PatternError;

    fn try_from(lines: Vec<String>) -> Result<Self, PatternError> {
        Ok(Self { rules: lines.iter().map(|line| Rule::new(line)).collect::<Result<_, _>>()?, lines })
    }
}

fn escaped(text: &str, marks: &str) -> String {
    text.chars().flat_map(|c| marks.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

impl From<Patterns> for Vec<String> {
    fn from(patterns: Patterns) -> Self {
        patterns.lines
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.lines == other.lines
    }
}

impl Eq for Patterns {}

impl fmt::Debug for Patterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(lines: &[&str]) -> Patterns {
        lines.iter().map(|line| line.to_string()).collect::<Vec<_>>().try_into().unwrap()
    }

    #[test]
    fn follows_gitignore_rules() {
        let set = patterns(&["docs/", "*.md", "/top.txt", "!docs/conf.py", "ci/*.sh", ".cargo/"]);
        for path in ["docs/a/b.rst", "pkg/docs/x", "a/b.md", "top.txt", "ci/run.sh", ".cargo/config.toml"] {
            assert!(set.matches(path), "{path}");
        }
        for path in ["docs", "docs/conf.py", "a/top.txt", "a/ci/run.sh", "ci/deep/run.sh", "a.MD", "cargo/x"]
        {
            assert!(!set.matches(path), "{path}");
        }
    }

    #[test]
    fn a_pattern_matches_the_path_that_it_spells() {
        let set = patterns(&["/{{starter.name}}/release.sh", "/app/[team-id]/*.{js,ts}", "[ab].c"]);
        for path in ["{{starter.name}}/release.sh", "app/[team-id]/access.js", "[ab].c", "a.c"] {
            assert!(set.matches(path), "{path}");
        }
        assert!(!set.matches("app/other/access.js"));
    }

    #[test]
    fn a_link_can_stand_in_for_a_folder() {
        let set = patterns(&[".cargo/", "ci/check.sh"]);
        assert!(set.reaches_through(".cargo"));
        assert!(set.reaches_through("ci"));
        assert!(!set.reaches_through("c"));
    }

    #[test]
    fn refuses_patterns_that_can_match_nothing() {
        for pattern in ["./src", "../x", "#x", "src\\lib", " src", "/", "a//b", "[a", "!"] {
            assert!(Patterns::check(pattern).is_err(), "{pattern}");
        }
    }
}
