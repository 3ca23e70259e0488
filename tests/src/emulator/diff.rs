//! The hunks of a pull request's diff, which are the only places for an inline comment.

use std::ops::Range;

use super::git::BareRepo;

pub struct Hunk {
    left: Range<u64>,
    right: Range<u64>,
    pub text: String,
}

impl Hunk {
    pub fn holds(&self, side: &str, line: u64) -> bool {
        match side {
            "LEFT" => self.left.contains(&line),
            "RIGHT" => self.right.contains(&line),
            _ => false,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let range = |word: &str| {
            let (start, count) = word.split_once(',').unwrap_or((word, "1"));
            let start: u64 = start.parse().ok()?;
            Some(start..start + count.parse::<u64>().ok()?)
        };
        let (left, rest) = text.split_once(" +")?;
        Some(Self { left: range(left)?, right: range(rest.split_once(' ')?.0)?, text: format!("@@ -{text}") })
    }
}

/// The hunks of one file, which goes by its new name if it was renamed. `None` if it did not change.
pub fn hunks(git: &BareRepo, base: &str, head: &str, path: &str) -> Option<Vec<Hunk>> {
    let range = format!("{base}...{head}");
    let changes = git.run(&["diff", "--find-renames", "--name-status", "-z", &range]);
    let mut fields = changes.split('\0');
    let names = loop {
        let count = if fields.next()?.starts_with('R') { 2 } else { 1 };
        let names: Vec<_> = fields.by_ref().take(count).collect();
        if names.last() == Some(&path) {
            break names;
        }
    };
    let command = ["--literal-pathspecs", "diff", "--find-renames", "--unified=3", &range, "--"];
    let patch = git.run(&[&command[..], &names].concat());
    Some(patch.split("\n@@ -").skip(1).filter_map(Hunk::parse).collect())
}
