//! vitest. It reports a missed coverage threshold in the words of nyc.

use crate::profile::Profile;

pub(super) const PROFILE: Profile = Profile {
    words: &["vitest"],
    settings: &[
        "vite.config.*",
        "vite.*.config.*",
        "vitest.config.*",
        "vitest.*.config.*",
        "vitest.setup.*",
        "vitest.workspace.*",
        "vitest.projects.*",
    ],
    failure_codes: &[1],
    ..Profile::PLAIN
};
