//! What `go test -json` prints: one event a line, among lines of other programs.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::profile::{Output, OutputError};
use crate::results::{Outcome, Test, Tests};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    #[serde(default)]
    package: String,
    test: Option<String>,
    #[serde(default)]
    output: String,
}

/// The log is as `go test` prints it without `-json`.
pub(super) fn read(output: &str) -> Output {
    let (mut tests, mut log, mut packages) = (Tests::default(), String::new(), 0);
    // By package, the output of the tests that have not ended, and whether any has failed.
    let mut open: BTreeMap<String, (BTreeMap<String, String>, bool)> = BTreeMap::new();
    for line in output.lines() {
        let Ok(Event { action, package, test, output }) = serde_json::from_str(line) else {
            log.extend([line, "\n"]);
            continue;
        };
        let outcome = match action.as_str() {
            "pass" => Some(Outcome::Passed),
            "fail" => Some(Outcome::Failed),
            "skip" => Some(Outcome::Skipped),
            _ => None,
        };
        let mut end = |name: &str, outcome, printed: String, is_stand_in| {
            let message = if outcome == Outcome::Failed { printed } else { String::new() };
            log.push_str(&message);
            tests.add(&format!("{package}::{name}"), Test { message, is_stand_in, ..Test::new(outcome) });
        };
        // A benchmark starts like a test, and never ends like one.
        match (test.filter(|name| !name.starts_with("Benchmark")), outcome) {
            (Some(name), Some(outcome)) => {
                let (running, has_failure) = open.entry(package.clone()).or_default();
                *has_failure |= outcome == Outcome::Failed;
                end(&name, outcome, running.remove(&name).unwrap_or_default(), false);
            }
            (Some(name), None) => {
                let (running, _) = open.entry(package.clone()).or_default();
                if action == "run" {
                    running.insert(name, String::new());
                } else if !output.starts_with("=== ") {
                    running.get_mut(&name).unwrap_or(&mut log).push_str(&output);
                }
            }
            (None, Some(outcome)) => {
                packages += 1;
                let (running, has_failure) = open.remove(&package).unwrap_or_default();
                if outcome == Outcome::Failed && !has_failure && running.is_empty() {
                    end("(package)", outcome, String::new(), true);
                }
                // Where the package passed, a test's own output has swallowed the line with its result.
                let fate = if outcome == Outcome::Failed { outcome } else { Outcome::Skipped };
                running.into_iter().for_each(|(name, printed)| end(&name, fate, printed, false));
            }
            (None, None) => log.push_str(&output),
        }
    }
    let tests = match open.keys().next() {
        Some(package) => Err(OutputError::CutOff(package.clone())),
        None if packages == 0 => Err(OutputError::NoResults("go test -json")),
        None => Ok(tests),
    };
    Output { tests, log: Some(log) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::outcomes;

    fn events(lines: &[(&str, &str, &str)]) -> String {
        let event = |(action, test, output): &(&str, &str, &str)| {
            let test = Some(test).filter(|test| !test.is_empty());
            format!(
                "{}\n",
                serde_json::json!({"Action": action, "Package": "m", "Test": test, "Output": output})
            )
        };
        lines.iter().map(event).collect()
    }

    #[test]
    fn a_test_that_never_ends_has_not_passed() {
        let started = [
            ("run", "TestA", ""),
            ("output", "TestA", "quiet\n"),
            ("pass", "TestA", ""),
            ("run", "TestB", ""),
            ("output", "TestB", "panic\n"),
        ];
        assert_eq!(read(&events(&started)).tests.unwrap_err(), OutputError::CutOff("m".into()));
        let Output { tests, log } =
            read(&format!("noise\n{}{}", events(&started), events(&[("fail", "", "")])));
        assert_eq!(outcomes(&tests.unwrap()), ["m::TestA: Passed", "m::TestB: Failed"]);
        assert_eq!(log.unwrap(), "noise\npanic\n");
    }

    #[test]
    fn a_package_can_fail_by_itself() {
        let Output { tests, .. } =
            read(&events(&[("run", "TestA", ""), ("pass", "TestA", ""), ("fail", "", "")]));
        assert_eq!(outcomes(&tests.unwrap()), ["m::(package): Failed stand-in", "m::TestA: Passed"]);
    }
}
