//! mocha, with its `xunit` reporter.

use crate::profile::Profile;

pub(super) const PROFILE: Profile = Profile {
    words: &["mocha"],
    settings: &["package.json#mocha", ".mocharc.*"],
    // It exits with the number of failures, and other runners give the higher ones other meanings.
    failure_codes: &[1],
    // A hook that fails stands for the tests that it kept from running.
    read_case: |case| case.test.is_stand_in |= HOOKS.iter().any(|hook| case.name.starts_with(hook)),
    ..Profile::PLAIN
};

const HOOKS: &[&str] =
    &["\"before all\" hook", "\"before each\" hook", "\"after each\" hook", "\"after all\" hook"];
