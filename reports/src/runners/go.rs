//! `go test` and gotestsum.

mod events;

use mergegate_core::shell;
use regex::regex;

use crate::profile::{Invocation, OutputFormat, Profile, Run, Selection, Sign};
use crate::results::{Outcome, Test, Tests};
use crate::select::FOLDERS;

pub(super) const PROFILE: Profile = Profile {
    words: &["gotestsum"],
    calls: &["go test"],
    extensions: &["go"],
    tests: &["testdata/"],
    settings: &["go.work"],
    failure_codes: &[1],
    signs: &[
        (Sign::FailedToCompile, |run| run.failed_with_line(is_failed_build)),
        // A panic ends its whole package.
        (Sign::StoppedEarly, |run| {
            run.has_word(&["-failfast", "--failfast", "--max-fails"])
                || run
                    .failed_with_line(|line| line.starts_with("panic: ") || line.starts_with("fatal error: "))
        }),
    ],
    selection: Some(Selection {
        call: |words| {
            Selection::after(words, "go").filter(|at| words.get(*at) == Some(&"test")).map(|at| at + 1)
        },
        switches: &["-v", "-race", "-short", "-cover", "-json", "-failfast"],
        operands: FOLDERS,
        isolating: &[],
    }),
    join_reruns,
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

/// gotestsum tries a failed test again until it passes, and its exit code says whether all did.
fn join_reruns(tests: &mut Tests, run: &Run<'_>) {
    if regex!(r"(?m)^DONE [0-9]+ runs, ").is_match(run.log) {
        tests.join_attempts(|records| {
            let failure = records.iter().rfind(|record| record.outcome == Outcome::Failed)?;
            let pass = records.iter().find(|record| record.outcome == Outcome::Passed);
            Some(pass.map_or((*failure).clone(), |pass| Test { flaky: true, ..(*pass).clone() }))
        });
    }
}

fn is_failed_build(line: &str) -> bool {
    line.starts_with("FAIL") && (line.ends_with("[build failed]") || line.ends_with("[setup failed]"))
}

fn ask_for_json(invocation: &mut Invocation<'_>) {
    // Older releases of Go refuse the flag twice.
    for (end, _) in calls(invocation.run).into_iter().rev().filter(|(_, has_it)| !has_it) {
        invocation.run.insert_str(end, " -json");
    }
}

/// Where the words `go test` end, in each call that runs tests and prints to the script's own output,
/// and whether that call has `-json`.
fn calls(command: &str) -> Vec<(usize, bool)> {
    let runs_no_test =
        |word: &str| word == "-c" || ["-bench", "-fuzz", "-list"].iter().any(|flag| word.starts_with(flag));
    let script = shell::parse(command).unwrap_or_default();
    (script.commands.iter())
        .filter(|call| !call.is_redirected && call.program() == "go")
        .filter(|call| !call.words.iter().any(|word| runs_no_test(&word.text)))
        .filter_map(|call| {
            let has_json = call.words.iter().any(|word| matches!(&*word.text, "-json" | "--json"));
            call.words.get(1).filter(|word| word.text == "test").map(|word| (word.end, has_json))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_call_gets_the_flag_once() {
        let (run, env) = (&mut "go test ./a; go test -race -json ./b".to_owned(), &mut Default::default());
        ask_for_json(&mut Invocation {
            run,
            env,
            quarantine: &[],
            lifts_threshold: false,
            folder: "",
            files: Vec::new(),
        });
        assert_eq!(run, "go test -json ./a; go test -race -json ./b");
    }
}
