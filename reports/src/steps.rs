//! What a script does after its tests, and so leaves undone when they fail.

use std::collections::HashSet;

use mergegate_core::file_name;

use crate::profile::Run;
use crate::runners::profiles;

const COVERAGE_TOOLS: &[&str] = &["coverage", "nyc", "c8"];
/// To these, `test` is a folder.
const TAKE_PATHS: &[&str] = &[
    "cd", "mkdir", "rm", "cp", "rimraf", "tsc", "eslint", "oxlint", "standard", "xo", "jshint", "biome",
    "prettier", "ruff", "flake8", "black", "mypy",
];

pub fn goes_on_after_tests(script: &str) -> bool {
    !after_tests(script, &HashSet::new()).is_empty()
}

/// The steps after the first that runs tests, or else after the last that has `started` one of npm's scripts.
fn after_tests(script: &str, started: &HashSet<&str>) -> Vec<String> {
    let script = script.replace("\\\n", " ").replace("&&", "\n");
    let steps =
        script.split(['\n', ';']).map(str::trim).filter(|step| !step.is_empty() && !step.starts_with('#'));
    let steps: Vec<&str> = steps.collect();
    let starts_script = |step: &&str| {
        step.split_whitespace().skip_while(|word| *word != "run").skip(1).any(|word| started.contains(word))
    };
    let tests = steps.iter().position(|step| runs_tests(step)).or(steps.iter().rposition(starts_script));
    tests.into_iter().flat_map(|at| &steps[at + 1..]).map(|step| (*step).to_owned()).collect()
}

fn runs_tests(step: &str) -> bool {
    let words: Vec<&str> = step.split_whitespace().map(file_name).collect();
    let is_runner = |word: &&str| profiles().any(|profile| profile.words.contains(word));
    let mut arguments = words.iter().take_while(|word| !TAKE_PATHS.contains(word)).skip(1);
    words.iter().any(is_runner) || arguments.any(|word| *word == "test")
}

impl Run<'_> {
    /// The command, and the names and scripts that npm, pnpm, Yarn and Bun have shown as they started them.
    pub(crate) fn scripts(&self) -> impl Iterator<Item = &str> {
        let shown = self.log.lines().filter_map(|line| line.strip_prefix("> ").or(line.strip_prefix("$ ")));
        [self.command].into_iter().chain(shown.filter(|script| !script.starts_with(' ')))
    }

    pub(crate) fn has_word(&self, any: &[&str]) -> bool {
        let mut words = self.scripts().flat_map(|script| script.split([' ', '\t', '\n', '=']));
        words.any(|word| any.contains(&file_name(word)))
    }

    /// The steps that a failure may have kept from running.
    pub(crate) fn steps_left(&self) -> Vec<String> {
        // A script's name stands alone, or after its package's name and version.
        let names = self.scripts().skip(1).filter_map(|line| {
            let mut words = line.split_whitespace();
            words.next().and_then(|first| if first.contains('@') { words.next() } else { Some(first) })
        });
        let started = names.collect();
        self.scripts().filter(|_| self.code != 0).flat_map(|script| after_tests(script, &started)).collect()
    }
}

pub(crate) fn measures_coverage(step: &str) -> bool {
    step.split_whitespace().any(|word| COVERAGE_TOOLS.contains(&file_name(word)))
}

#[cfg(test)]
mod tests {
    use crate::{Run, Runner, Sign};

    #[test]
    fn a_failure_that_may_have_cut_a_run_short_is_seen() {
        let npm = |script: &str, started: &str| format!("> m@1.0.0 test\n> {script}\n\n{started}");
        let unit = "> m@1.0.0 lint\n> eslint\n> m@1.0.0 unit\n> runner\n";
        let cargo = |targets: &str| {
            format!("test result: FAILED. 1 passed\nerror: test failed, to rerun\nerror: {targets} failed:\n")
        };
        for (command, log, is_short) in [
            ("npm test", npm("npm run lint && npm run unit && npm run types", unit), true),
            ("npm test", npm("npm run lint && npm run unit", unit), false),
            ("npm test", npm("ava && tsd", ""), true),
            ("npm test", npm("eslint lib test && mocha", ""), false),
            ("npm test", npm("mocha -b", ""), true),
            ("tsc -b && vitest run", String::new(), false),
            ("cargo test --no-fail-fast", cargo("1 target"), false),
            ("cargo test --no-fail-fast", cargo("2 targets"), true),
        ] {
            let signs = Runner::signs(&Run { command, code: 1, log: &log });
            assert_eq!(signs.contains(&Sign::StoppedEarly), is_short, "{command}: {log}");
        }
    }
}
