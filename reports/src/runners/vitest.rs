//! vitest. It reports a missed coverage threshold in the words of nyc.

use crate::profile::{JAVASCRIPT, Profile, Selection};
use crate::select::FILES;

pub(super) const PROFILE: Profile = Profile {
    words: &["vitest"],
    extensions: JAVASCRIPT,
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
    selection: Some(Selection {
        call: |words| {
            Selection::after(words, "vitest").map(|at| at + usize::from(words.get(at) == Some(&"run")))
        },
        switches: &["--run", "--coverage", "--silent"],
        operands: FILES,
        isolating: &["vitest", "--outputFile.junit"],
    }),
    ..Profile::PLAIN
};
