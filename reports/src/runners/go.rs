//! `go test` and gotestsum.

mod events;

use mergegate_core::shell;

use crate::profile::{Invocation, OutputFormat, Profile, Sign};

pub(super) const PROFILE: Profile = Profile {
    words: &["gotestsum"],
    tests: &["testdata/"],
    settings: &["go.work"],
    failure_codes: &[1],
    signs: &[(Sign::FailedToCompile, |run| run.failed_with_line(is_failed_build))],
    output: Some(OutputFormat {
        name: "gotest",
        is_implied_by: |command| !calls(command).is_empty(),
        prepare: ask_for_json,
        read: events::read,
    }),
    // gotestsum's name for a package that failed outside its tests.
    read_case: |case| case.test.is_stand_in |= case.name == "TestMain",
    ..Profile::PLAIN
};

fn is_failed_build(line: &str) -> bool {
    line.starts_with("FAIL") && (line.ends_with("[build failed]") || line.ends_with("[setup failed]"))
}

fn ask_for_json(invocation: &mut Invocation<'_>) {
    for end in calls(invocation.run).into_iter().rev() {
        invocation.run.insert_str(end, " -json");
    }
}

/// Where the words `go test` end, in each call that runs tests and prints to the script's own output.
fn calls(command: &str) -> Vec<usize> {
    let runs_no_test =
        |word: &str| word == "-c" || ["-bench", "-fuzz", "-list"].iter().any(|flag| word.starts_with(flag));
    let script = shell::parse(command).unwrap_or_default();
    (script.commands.iter())
        .filter(|call| !call.is_redirected && call.program() == "go")
        .filter(|call| !call.words.iter().any(|word| runs_no_test(&word.text)))
        .filter_map(|call| call.words.get(1).filter(|word| word.text == "test").map(|word| word.end))
        .collect()
}
