//! What `cargo test` prints. Each suite's lines must add up to its own totals.

use std::collections::HashMap;

use regex::regex;

use crate::profile::OutputError;
use crate::results::{Outcome, Test, Tests};

const COMMAND: &str = "cargo test";

pub(super) fn read(output: &str) -> Result<Tests, OutputError> {
    let mut tests = Tests::default();
    let mut target = String::new();
    let mut suite: Option<Suite<'_>> = None;
    let mut suites = 0;
    for line in output.lines() {
        let running = regex!(r"^ +Running .*/([^/]+)-[0-9a-f]{16}[)`]?").captures(line);
        let new_target = running.map(|found| format!("{}::", &found[1]));
        let new_target = new_target.or_else(|| line.starts_with("   Doc-tests ").then(String::new));
        match &mut suite {
            Some(open) if new_target.is_some() && !open.in_failures => break,
            Some(open) => {
                if let Some(totals) = open.read_line(line) {
                    open.add_to(&mut tests, &target, totals)?;
                    (suite, suites) = (None, suites + 1);
                }
            }
            None => {
                target = new_target.unwrap_or(target);
                suite = announced_in(line).map(|announced| Suite { announced, ..Suite::default() });
            }
        }
    }
    match suite {
        Some(_) => Err(OutputError::CutOff(name_of(&target))),
        None if suites == 0 => Err(OutputError::NoResults(COMMAND)),
        None => Ok(tests),
    }
}

/// The number of tests, if a suite starts with this line.
fn announced_in(line: &str) -> Option<usize> {
    Some(regex!(r"^running ([0-9]+) tests?$").captures(line)?[1].parse().unwrap_or(0))
}

/// Those that passed, failed and were ignored, if a suite ends with this line.
fn totals_in(line: &str) -> Option<[usize; 3]> {
    let totals = regex!(r"^test result: \w+\. ([0-9]+) passed; ([0-9]+) failed; ([0-9]+) ignored");
    Some(totals.captures(line)?.extract().1.map(|number| number.parse().unwrap_or(usize::MAX)))
}

fn name_of(target: &str) -> String {
    target.strip_suffix("::").unwrap_or("the documentation").to_owned()
}

#[derive(Default)]
struct Suite<'a> {
    announced: usize,
    /// Output can come between a name and its `ok`, so the failed ones are taken from the list at the end.
    listed: Vec<Line<'a>>,
    /// Whether a test's line still waits for its result.
    is_open: bool,
    failed: Vec<&'a str>,
    messages: HashMap<&'a str, String>,
    printing: Option<&'a str>,
    in_failures: bool,
    /// Test programs that a test has started.
    nested: usize,
}

/// What looks like a test's line. A test's child process writes to the same output, and may print the like.
#[derive(Clone, Copy)]
struct Line<'a> {
    name: &'a str,
    is_ignored: bool,
    /// Other text comes before it on its line.
    follows_noise: bool,
    /// That text runs right into it, as when it lacks a line end.
    is_glued: bool,
    /// It came between another test's name and result.
    interrupts: bool,
}

/// Which lines are the runner's own, by the likeliest reading first. trybuild prints one for each file.
const READINGS: &[fn(&Line<'_>) -> bool] = &[
    |line| !line.names_a_file() && !line.follows_noise,
    |line| !line.names_a_file() && (!line.follows_noise || line.is_glued),
    |line| !line.names_a_file() && !line.follows_noise && !line.interrupts,
    |line| !line.names_a_file(),
    |line| !line.follows_noise,
];

impl Line<'_> {
    fn names_a_file(&self) -> bool {
        self.name.ends_with(".rs") || self.name.contains(".rs [")
    }
}

impl<'a> Suite<'a> {
    fn list(&mut self, line: &'a str) {
        // libtest-mimic pads names, allows spaces in them, and may put a kind in front.
        let at_start = regex!(
            r"^test (?:\[[^\]]*\] +)?(.+?)(?: - (?:should panic|compile fail|compile))? +\.\.\. ?(ignored|ok|FAILED)?"
        );
        let after_noise = regex!(
            r"test (\S+|\S+ - .*?\(line [0-9]+\))(?: - (?:should panic|compile fail|compile))? +\.\.\. ?(ignored|ok|FAILED)?"
        );
        let first = at_start.captures(line);
        let rest = first.as_ref().map_or(0, |found| found.get_match().end());
        let later =
            after_noise.captures_iter(&line[rest..]).map(|found| (rest + found.get_match().start(), found));
        let interrupts = self.is_open;
        self.is_open &= !matches!(line, "ok" | "FAILED");
        for (start, found) in first.map(|found| (0, found)).into_iter().chain(later) {
            let (name, result) = (found.get(1).map_or("", |name| name.as_str()), found.get(2));
            self.is_open |= start == 0 && result.is_none();
            self.listed.push(Line {
                name,
                is_ignored: result.is_some_and(|result| result.as_str() == "ignored"),
                follows_noise: start > 0,
                is_glued: !line[..start].ends_with(' '),
                interrupts,
            });
        }
    }

    /// Returns this suite's totals, if `line` holds them.
    fn read_line(&mut self, line: &'a str) -> Option<[usize; 3]> {
        if announced_in(line).is_some() {
            self.nested += 1;
        } else if let Some(totals) = totals_in(line) {
            let Some(outer) = self.nested.checked_sub(1) else { return Some(totals) };
            self.nested = outer;
        } else if self.nested > 0 {
        } else if line == "failures:" && self.listed.len() >= self.announced {
            (self.in_failures, self.printing) = (true, None);
            self.failed.clear();
        } else if !self.in_failures {
            self.list(line);
        } else if let Some(name) =
            line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"))
        {
            self.printing = Some(name);
        } else if let Some(name) = self.printing {
            self.messages.entry(name).or_default().extend([line, "\n"]);
        } else {
            self.failed.extend(line.strip_prefix("    "));
        }
        None
    }

    fn add_to(&mut self, tests: &mut Tests, target: &str, totals: [usize; 3]) -> Result<(), OutputError> {
        // The order of lines varies from run to run, and examples of one item are told apart by order.
        self.listed.sort_by_key(|line| (line.name.len(), line.name));
        let fits = |reading: &&fn(&Line<'_>) -> bool| {
            self.listed.iter().filter(|line| reading(line)).count() == self.announced
        };
        let reading = READINGS.iter().find(fits).unwrap_or(&READINGS[0]);
        self.listed.retain(|line| reading(line));
        self.failed.sort_unstable();
        let mut counted = [0; 3];
        for Line { name, is_ignored, .. } in &self.listed {
            let (outcome, column) = match (self.failed.binary_search(name).is_ok(), is_ignored) {
                (true, _) => (Outcome::Failed, 1),
                (false, true) => (Outcome::Skipped, 2),
                (false, false) => (Outcome::Passed, 0),
            };
            counted[column] += 1;
            let message = self.messages.remove(name).unwrap_or_default();
            let unplaced = regex!(r" (?:- )?\(line [0-9]+\)$").replace(name, "");
            tests.add(&format!("{target}{unplaced}"), Test { message, ..Test::new(outcome) });
        }
        if totals == counted && self.listed.len() == self.announced {
            Ok(())
        } else if self.listed.is_empty() {
            Err(OutputError::Quiet(COMMAND))
        } else {
            Err(OutputError::WrongTotals(name_of(target)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::outcomes;

    const OUTPUT: &str = "     Running unittests src/lib.rs (target/debug/deps/slug-0123456789abcdef)

running 4 tests
test tests::later ... ignored, slow
test tests/ui/bad.rs ... ok
noisetest tests::panics - should panic ... ok
test tests::loud ... a child's output
running 1 test
test inner ... ok
test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out
ok
test tests::wrong ... FAILED

failures:

---- tests::wrong stdout ----
test fake ... ok
panicked at src/lib.rs:9:5

failures:
    tests::wrong

test result: FAILED. 2 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s

   Doc-tests slug

running 2 tests
test src/lib.rs - Map<K, V>::get (line 12) - compile fail ... ok
test src/lib.rs - (line 1) ... ok

test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s
";

    #[test]
    fn reads_through_noise() {
        let tests = read(OUTPUT).unwrap();
        let expected = [
            "slug::tests::later: Skipped",
            "slug::tests::loud: Passed",
            "slug::tests::panics: Passed",
            "slug::tests::wrong: Failed",
            "src/lib.rs: Passed",
            "src/lib.rs - Map<K, V>::get: Passed",
        ];
        assert_eq!(outcomes(&tests), expected);
        assert!(tests.by_id["slug::tests::wrong"].message.contains("src/lib.rs:9:5"));
    }

    #[test]
    fn reads_padded_names_and_past_a_childs_lines() {
        for lines in [
            "test a::b     ... ok\ntest [ui] two words ... ok",
            "test a::b ... ok\nself test database ... ok\ntest two words ... ok",
            "test a::b ... self test database ... ok\ntest disk ... ok\nok\ntest two words ... ok",
        ] {
            let output = format!("running 2 tests\n{lines}\ntest result: ok. 2 passed; 0 failed; 0 ignored");
            assert_eq!(outcomes(&read(&output).unwrap()), ["a::b: Passed", "two words: Passed"], "{lines}");
        }
    }

    #[test]
    fn refuses_what_does_not_add_up() {
        let why = |output: &str| read(output).unwrap_err().to_string();
        assert!(why(&OUTPUT.replace("noise", "test extra ... ok\n")).contains("do not add up"));
        assert!(why(&OUTPUT.replace("test result: FAILED", "")).contains("ended before"));
        assert!(why("running 1 test\n.\ntest result: ok. 1 passed; 0 failed; 0 ignored").contains("--quiet"));
        assert!(
            why("test a ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored")
                .contains("no `cargo test` results")
        );
    }
}
