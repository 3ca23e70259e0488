//! jest, with jest-junit.

use regex::regex;

use crate::case::{Case, Suite};
use crate::profile::{Invocation, JAVASCRIPT, Profile, Selection, Sign};
use crate::results::Outcome;

/// jest-junit writes a `todo` like a pass, so it is asked to state each test's status in this property.
const STATUS: &str = "mergegate.status";

pub(super) const PROFILE: Profile = Profile {
    words: &["jest"],
    extensions: JAVASCRIPT,
    tests: &["__tests__/", "__mocks__/", "__snapshots__/", "*.test.*", "*.spec.*"],
    settings: &["package.json#jest", "jest.config.*", "jest.*.config.*", "jest.setup.*"],
    failure_codes: &[1],
    signs: &[
        (Sign::MissedThreshold, |run| run.failed_saying(&["coverage threshold for"])),
        // mocha and vitest have the same option.
        (Sign::StoppedEarly, |run| {
            run.has_word(&["--bail"])
                || run.scripts().any(|script| regex!(r"(mocha|jest) ([^&;\n]* )?-b\b").is_match(script))
        }),
    ],
    selection: Some(Selection {
        call: |words| Selection::after(words, "jest"),
        switches: &["--ci", "--coverage", "--runInBand", "-i", "--verbose", "--silent", "--forceExit"],
        operands: "--runTestsByPath {files}",
        isolating: &["--runTestsByPath"],
    }),
    prepare_junit: ask_for_statuses,
    read_case,
    read_suite: skip_uncounted,
    ..Profile::PLAIN
};

fn ask_for_statuses(invocation: &mut Invocation<'_>) {
    const FILE: &str = "jest-status.cjs";
    invocation.files.push((FILE, format!("module.exports = (test) => ({{ '{STATUS}': test.status }});\n")));
    invocation.env.insert("JEST_JUNIT_TEST_CASE_PROPERTIES_DIR".into(), invocation.folder.into());
    invocation.env.insert("JEST_JUNIT_TEST_CASE_PROPERTIES_JSON_FILE".into(), FILE.into());
    invocation.env.insert("JEST_JUNIT_ADD_FILE_ATTRIBUTE".into(), "true".into());
}

fn status_of(case: &Case) -> Option<String> {
    case.properties.iter().find(|(name, _)| name == STATUS).map(|(_, status)| status.clone())
}

fn read_case(case: &mut Case) {
    case.test.is_stand_in |= case.class == "Test suite failed to run";
    case.take_status(&status_of(case).unwrap_or_default());
}

/// Where it has stated no status, a `todo` shows by taking no time, and by being left out of the counts.
fn skip_uncounted(suite: &mut Suite<'_>) {
    let cases = &mut suite.cases[suite.first..];
    let shown = || cases.iter().filter(|case| case.test.outcome == Outcome::Passed).count();
    if !suite.has_suites && suite.stated.passes().is_some_and(|passes| passes < shown()) {
        cases.iter_mut().filter(|case| case.took_no_time && status_of(case).is_none()).for_each(Case::skip);
    }
}
