//! `node --test`.

use crate::case::{Case, short_name};
use crate::profile::{JAVASCRIPT, Profile, Selection, Sign};
use crate::results::Outcome;
use crate::select::FILES;

pub(super) const PROFILE: Profile = Profile {
    words: &["--test"],
    extensions: JAVASCRIPT,
    tests: &["test-*.*", "*-test.*"],
    settings: &["node.config.json"],
    failure_codes: &[1],
    signs: &[(Sign::FoundNoTest, |run| run.failed_with_line(|line| line.starts_with("Could not find '")))],
    selection: Some(Selection {
        call: |words| Selection::after(words, "node").filter(|_| words.contains(&"--test")),
        switches: &["--test", "--experimental-test-coverage"],
        operands: FILES,
        isolating: &[],
    }),
    read_case,
    ..Profile::PLAIN
};

fn read_case(case: &mut Case) {
    // It reports the failure of a test that is expected to fail.
    if case.skips.last().is_some_and(|(kind, _)| kind == "todo") {
        case.test.outcome = Outcome::Skipped;
    }
    // It calls every class `test`. In pytest's suite, that is a real module.
    if case.class != "test" || &*case.suites == "pytest::" {
        return;
    }
    if case.test.origin == case.class {
        case.test.origin.clear();
    }
    // It names a file that registered no test by its full path.
    let file = case.name.split_once("/tree/").filter(|_| case.name.starts_with('/'));
    case.test.is_stand_in |= file.is_some();
    case.id = file
        .map_or_else(|| short_name(&format!("{}{}", case.suites, case.name)), |(_, file)| file.to_owned());
}
