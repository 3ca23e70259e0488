//! `npm test`, and the runners and coverage tools behind it of which only the settings are known.

use crate::profile::{JAVASCRIPT, Profile, Sign};

pub(super) const PROFILE: Profile = Profile {
    words: &["ava", "tap", "tape", "borp", "uvu", "jasmine"],
    calls: &[
        "npm test",
        "npm run test",
        "pnpm test",
        "pnpm run test",
        "yarn test",
        "yarn run test",
        "bun test",
        "bun run test",
    ],
    extensions: JAVASCRIPT,
    settings: &[
        "package.json#scripts",
        "package.json#ava",
        "package.json#tap",
        "package.json#nyc",
        "package.json#c8",
        ".npmrc",
        "node_modules/",
        "ava.config.*",
        ".taprc",
        "bunfig.toml",
        "playwright.config.*",
        ".nycrc*",
        "nyc.config.*",
        ".c8rc*",
    ],
    signs: &[
        (Sign::FoundNoRecipe, |run| run.failed_saying(&["Missing script:"])),
        (Sign::MissedThreshold, |run| {
            run.failed_saying(&["does not meet global threshold", "does not meet threshold"])
        }),
    ],
    ..Profile::PLAIN
};
