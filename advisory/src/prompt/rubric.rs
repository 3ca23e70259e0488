//! What a judge should look for, by the `kind` of a task.

use mergegate_core::plain_text;

const RUBRICS_DIR: &str = ".mergegate/rubrics";
const DEFAULT: &str = "default";
const MAX_BYTES: usize = 16 << 10;
const MAX_KINDS: usize = 4;

fn built_in(kind: &str) -> Option<&'static str> {
    Some(match kind {
        DEFAULT => include_str!("../../rubrics/default.md"),
        "bugfix" | "bug" | "fix" => include_str!("../../rubrics/bugfix.md"),
        "feature" | "feat" => include_str!("../../rubrics/feature.md"),
        "refactor" => include_str!("../../rubrics/refactor.md"),
        "test" | "tests" => include_str!("../../rubrics/test.md"),
        "docs" => include_str!("../../rubrics/docs.md"),
        "security" => include_str!("../../rubrics/security.md"),
        "performance" | "perf" => include_str!("../../rubrics/performance.md"),
        _ => return None,
    })
}

/// The default rubric, then each kind's. `read` gives the repository's own file, which replaces ours.
pub(crate) fn rubric<'a>(
    kinds: impl Iterator<Item = &'a str>,
    read: impl Fn(&str) -> Option<Vec<u8>>,
) -> String {
    let mut names = vec![DEFAULT];
    for kind in kinds {
        if !names.contains(&kind) && names.len() <= MAX_KINDS {
            names.push(kind);
        }
    }
    let text_of = |kind: &str| match read(&format!("{RUBRICS_DIR}/{kind}.md")) {
        Some(own) => Some(plain_text(&own[..own.len().min(MAX_BYTES)])),
        None => built_in(&kind.to_lowercase()).map(str::to_owned),
    };
    names.into_iter().filter_map(text_of).collect::<Vec<_>>().join("\n")
}
