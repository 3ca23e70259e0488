//! mocha, with its `xunit` reporter.

use crate::profile::{JAVASCRIPT, Profile, Selection, Sign};
use crate::select::FILES;

pub(super) const PROFILE: Profile = Profile {
    words: &["mocha"],
    extensions: JAVASCRIPT,
    settings: &["package.json#mocha", ".mocharc.*"],
    signs: &[(Sign::CountsFailures, |run| run.has_word(&["mocha"]))],
    selection: Some(Selection {
        call: |words| Selection::after(words, "mocha"),
        switches: &["--check-leaks", "--exit", "--recursive", "--bail", "--parallel", "--forbid-only"],
        operands: FILES,
        isolating: &[],
    }),
    // A hook that fails stands for the tests that it kept from running.
    read_case: |case| case.test.is_stand_in |= HOOKS.iter().any(|hook| case.name.starts_with(hook)),
    ..Profile::PLAIN
};

const HOOKS: &[&str] =
    &["\"before all\" hook", "\"before each\" hook", "\"after each\" hook", "\"after all\" hook"];
