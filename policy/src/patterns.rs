use std::fmt;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

/// A list of path patterns that follow gitignore rules.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Patterns {
    lines: Vec<String>,
    matcher: Gitignore,
}

impl Patterns {
    /// Refuses a pattern that is malformed, or that gitignore rules accept but that could never match.
    pub(crate) fn check(pattern: &str) -> Result<(), String> {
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
            return Self::try_from(vec![pattern.to_owned()]).map(drop);
        };
        Err(format!("the pattern {pattern:?} can match nothing: {why}"))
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
        let folder = format!("{path}/");
        self.matches_as(path, true)
            || self.lines.iter().any(|line| line.trim_start_matches('/').starts_with(&folder))
    }

    fn matches_as(&self, path: &str, is_folder: bool) -> bool {
        self.matcher.matched_path_or_any_parents(path.trim_start_matches('/'), is_folder).is_ignore()
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = String;

    fn try_from(lines: Vec<String>) -> Result<Self, String> {
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false);
        for line in &lines {
            builder.add_line(None, line).map_err(|error| error.to_string())?;
        }
        Ok(Self { matcher: builder.build().map_err(|error| error.to_string())?, lines })
    }
}

impl From<Patterns> for Vec<String> {
    fn from(patterns: Patterns) -> Self {
        patterns.lines
    }
}

impl Default for Patterns {
    fn default() -> Self {
        Self { lines: Vec::new(), matcher: Gitignore::empty() }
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
