//! Whether the test files that a change touches can matter to no other test.

use mergegate_core::file_name;
use mergegate_core::text::decode;
use mergegate_git::GitError;
use mergegate_policy::{Change, Policy};
use mergegate_reports::Runner;

use super::paths::Sides;

const MOST_FILES: usize = 20;
const MAX_BYTES: usize = 32 << 20;

/// No other test or setting names one of them, and no setting lets test files share their modules.
pub(super) fn stand_alone(sides: &Sides<'_>, policy: &Policy, change: &Change) -> Result<bool, GitError> {
    let repo = sides.repo;
    let mut selects = policy.oracles.iter().filter_map(|oracle| oracle.select.as_ref());
    let touched =
        Vec::from_iter(change.paths.iter().map(|it| &it.path).filter(|it| policy.tests.matches(it)));
    let stems = touched.iter().map(|path| Runner::stem_of_test_file(path));
    let Some(stems) = stems.collect::<Option<Vec<_>>>() else { return Ok(false) };
    if !(1..=MOST_FILES).contains(&stems.len()) || !selects.any(|it| Runner::isolates_files(it.text())) {
        return Ok(false);
    }
    let mut bytes = 0;
    for (path, entry) in
        sides.head.named().filter(|(path, entry)| entry.is_file() && !touched.contains(&path))
    {
        let is_setting = policy.protected.covers(&path);
        if !(is_setting || policy.tests.matches(&path)) || file_name(&path).ends_with(".snap") {
            continue;
        }
        bytes += sides.head.size_of(repo, entry)?;
        if bytes > MAX_BYTES {
            return Ok(false);
        }
        let content = sides.head.content(repo, entry)?;
        let text = decode(&content);
        if stems.iter().any(|stem| text.contains(stem)) || (is_setting && Runner::may_end_isolation(&text)) {
            return Ok(false);
        }
    }
    Ok(true)
}
