//! What `cargo test` prints. Each suite's lines must add up to its own totals.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Outcome, Test, Tests};

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a valid constant")
}

static TARGET: LazyLock<Regex> = LazyLock::new(|| regex(r"^ +Running .*/([^/]+)-[0-9a-f]{16}[)`]?"));
static START: LazyLock<Regex> = LazyLock::new(|| regex(r"^running ([0-9]+) tests?$"));
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"test (\S+|\S+ - .*?\(line [0-9]+\))(?: - (?:should panic|compile fail|compile))? \.\.\. ?(ignored)?",
    )
});
static TOTALS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^test result: \w+\. ([0-9]+) passed; ([0-9]+) failed; ([0-9]+) ignored"));
static LINE_NUMBER: LazyLock<Regex> = LazyLock::new(|| regex(r" (?:- )?\(line [0-9]+\)$"));

pub(crate) fn read(output: &str) -> Result<Tests, String> {
    let mut tests = Tests::default();
    let mut target = String::new();
    let mut suite: Option<Suite<'_>> = None;
    let mut suites = 0;
    for line in output.lines() {
        let new_target = TARGET.captures(line).map(|found| format!("{}::", &found[1]));
        let new_target = new_target.or_else(|| line.starts_with("   Doc-tests ").then(String::new));
        match &mut suite {
            Some(open) if new_target.is_some() && !open.in_failures => break,
            Some(open) => {
                if open.read_line(line) {
                    open.add_to(&mut tests, &target, line)?;
                    (suite, suites) = (None, suites + 1);
                }
            }
            None => {
                target = new_target.unwrap_or(target);
                suite = START
                    .captures(line)
                    .map(|found| Suite { announced: found[1].parse().unwrap_or(0), ..Suite::default() });
            }
        }
    }
    match suite {
        Some(_) => Err(format!("the tests of `{}` ended before their totals", name_of(&target))),
        None if suites == 0 => Err("its output has no `cargo test` results".into()),
        None => Ok(tests),
    }
}

fn name_of(target: &str) -> &str {
    target.strip_suffix("::").unwrap_or("the documentation")
}

#[derive(Default)]
struct Suite<'a> {
    announced: usize,
    /// Each name, and whether it was ignored. Output can come between a name and its `ok`, so the
    /// failed ones are taken from the list at the end.
    listed: Vec<(&'a str, bool)>,
    failed: Vec<&'a str>,
    messages: HashMap<&'a str, String>,
    printing: Option<&'a str>,
    in_failures: bool,
    /// Test programs that a test has started.
    nested: usize,
}

impl<'a> Suite<'a> {
    /// Returns whether `line` holds this suite's totals.
    fn read_line(&mut self, line: &'a str) -> bool {
        if START.is_match(line) {
            self.nested += 1;
        } else if TOTALS.is_match(line) {
            let Some(outer) = self.nested.checked_sub(1) else { return true };
            self.nested = outer;
        } else if self.nested > 0 {
        } else if line == "failures:" && self.listed.len() >= self.announced {
            (self.in_failures, self.printing) = (true, None);
            self.failed.clear();
        } else if !self.in_failures {
            let found = TEST
                .captures_iter(line)
                .filter_map(|found| Some((found.get(1)?.as_str(), found.get(2).is_some())));
            // trybuild prints a line of the same form for each file that it compiles.
            self.listed.extend(found.filter(|(name, _)| !name.ends_with(".rs")));
        } else if let Some(name) =
            line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"))
        {
            self.printing = Some(name);
        } else if let Some(name) = self.printing {
            self.messages.entry(name).or_default().extend([line, "\n"]);
        } else {
            self.failed.extend(line.strip_prefix("    "));
        }
        false
    }

    fn add_to(&mut self, tests: &mut Tests, target: &str, totals: &str) -> Result<(), String> {
        // The order of lines varies from run to run, and examples of one item are told apart by order.
        self.listed.sort_by_key(|(name, _)| (name.len(), *name));
        self.failed.sort_unstable();
        let mut counted = [0; 3];
        for (name, ignored) in &self.listed {
            let (outcome, column) = match (self.failed.binary_search(name).is_ok(), ignored) {
                (true, _) => (Outcome::Failed, 1),
                (false, true) => (Outcome::Skipped, 2),
                (false, false) => (Outcome::Passed, 0),
            };
            counted[column] += 1;
            let message = self.messages.remove(name).unwrap_or_default();
            tests.add(
                &format!("{target}{}", LINE_NUMBER.replace(name, "")),
                Test { message, ..Test::new(outcome) },
            );
        }
        let stated = TOTALS
            .captures(totals)
            .map(|found| found.extract::<3>().1.map(|number| number.parse().unwrap_or(usize::MAX)));
        if stated == Some(counted) && self.listed.len() == self.announced {
            Ok(())
        } else if self.listed.is_empty() {
            Err("its output names no test; run `cargo test` without `--quiet`".into())
        } else {
            Err(format!("the test lines of `{}` do not add up to their totals", name_of(target)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::outcomes;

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
    fn refuses_what_does_not_add_up() {
        let why = |output: &str| read(output).unwrap_err();
        assert!(why(&OUTPUT.replace("noise", "test extra ... ok\n")).contains("do not add up"));
        assert!(why(&OUTPUT.replace("test result: FAILED", "")).contains("ended before"));
        assert!(why("running 1 test\n.\ntest result: ok. 1 passed; 0 failed; 0 ignored").contains("--quiet"));
        assert!(
            why("test a ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored")
                .contains("no `cargo test` results")
        );
    }
}
