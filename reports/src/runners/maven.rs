//! Maven, with Surefire.

use crate::profile::Profile;

pub(super) const PROFILE: Profile = Profile {
    words: &["mvn"],
    settings: &["**/.mvn/*.config", "**/.mvn/extensions.xml", "junit-platform.properties"],
    failure_codes: &[1],
    ..Profile::PLAIN
};
