//! Maven, with Surefire.

use crate::profile::{Profile, Sign};

pub(super) const PROFILE: Profile = Profile {
    words: &["mvn"],
    extensions: &["java", "kt", "scala", "groovy"],
    settings: &["**/.mvn/*.config", "**/.mvn/extensions.xml", "junit-platform.properties"],
    failure_codes: &[1],
    // It skips the modules after one that fails.
    signs: &[(Sign::StoppedEarly, |run| run.failed_with_line(|line| line.ends_with(". SKIPPED")))],
    ..Profile::PLAIN
};
