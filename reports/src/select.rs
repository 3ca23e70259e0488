//! Works out, from a plain call of a runner, the command that runs only some test files.

use mergegate_core::file_name;
use mergegate_core::shell::{self, SimpleCommand};
use regex::regex;

use crate::profile::Selection;
use crate::runners::{Runner, profiles};

pub const FILES: &str = "{files}";
/// The folders of those files.
pub const FOLDERS: &str = "{folders}";

/// Words that start the program that follows them.
const WRAPPERS: &[&str] =
    &["run", "-m", "npx", "exec", "pnpm", "yarn", "bunx", "nyc", "c8", "env", "timeout", "xvfb-run"];

impl Selection {
    pub(crate) fn after(words: &[&str], program: &str) -> Option<usize> {
        let at = words.iter().rposition(|word| file_name(word) == program)?;
        let has = |any: &[&str]| words[..at].iter().any(|word| any.contains(&file_name(word)));
        (at == 0 || (has(WRAPPERS) && !has(&["install", "add"]))).then_some(at + 1)
    }

    fn rewrite(&self, run: &str, call: &SimpleCommand, first: usize) -> Option<String> {
        let mut select = run.to_owned();
        select.insert_str(call.words.last()?.end, &format!(" {}", self.operands));
        for pair in call.words[first - 1..].windows(2).rev() {
            let (before, word) = (pair[0].text.as_str(), &pair[1].text);
            let is_a_value =
                before.starts_with('-') && !before.contains('=') && !self.switches.contains(&before);
            if !word.starts_with(['-', '$']) && !is_a_value {
                let range = pair[0].end..pair[1].end;
                // A redirection lies between the two.
                if run[range.clone()].contains(['<', '>']) {
                    return None;
                }
                select.replace_range(range, "");
            }
        }
        Some(select)
    }
}

impl Runner {
    /// Whether under this `select`, no test file can patch what another one loads.
    pub fn isolates_files(select: &str) -> bool {
        let mut marks =
            profiles().filter_map(|profile| profile.selection.as_ref()).flat_map(|it| it.isolating);
        marks.any(|mark| select.contains(mark)) && !Self::may_end_isolation(select)
    }

    /// For a command or a file of settings, with such as vitest's `isolate: false`.
    pub fn may_end_isolation(text: &str) -> bool {
        regex!(r"\bisolate\b|single(Fork|Thread)").is_match(text)
    }

    /// The name by which another file would import it. `None` for what may be a helper, a mock or data.
    pub fn stem_of_test_file(path: &str) -> Option<&str> {
        let found = regex!(r"^(.+\.(?:test|spec))\.[cm]?[jt]sx?$").captures(file_name(path))?;
        Some(found.get(1)?.as_str()).filter(|_| !path.contains("__mocks__/"))
    }

    /// `None` unless `run` calls one known runner once, in the folder where it starts.
    pub fn select_for(run: &str) -> Option<String> {
        let script = shell::parse(run)?;
        let mut calls = script.commands.iter().filter_map(|command| {
            let words: Vec<&str> = command.words.iter().map(|word| word.text.as_str()).collect();
            let mut selections = profiles().filter_map(|profile| profile.selection.as_ref());
            selections.find_map(|selection| Some((selection, command, (selection.call)(&words)?)))
        });
        let (selection, call, first) = calls.next().filter(|_| calls.next().is_none())?;
        let moves = script.commands.iter().any(|command| matches!(command.program(), "cd" | "pushd"));
        selection.rewrite(run, call, first).filter(|_| !moves)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_call_gets_the_files_in_place_of_its_paths() {
        for (run, select) in [
            ("pytest", Some("pytest {files}")),
            (
                "make lib\nuv run pytest -q tests/ -m 'not slow' docs | tee log",
                Some("make lib\nuv run pytest -q -m 'not slow' {files} | tee log"),
            ),
            ("python -m pytest --junitxml j.xml", Some("python -m pytest --junitxml j.xml {files}")),
            ("npx jest --ci src", Some("npx jest --ci --runTestsByPath {files}")),
            (
                "node_modules/.bin/vitest run --reporter=junit",
                Some("node_modules/.bin/vitest run --reporter=junit {files}"),
            ),
            ("nyc mocha --check-leaks test/", Some("nyc mocha --check-leaks {files}")),
            (
                "node --test --test-reporter=junit test >j.xml",
                Some("node --test --test-reporter=junit {files} >j.xml"),
            ),
            ("go test -race ./... -count 1", Some("go test -race -count 1 {folders}")),
            ("pip install pytest", None),
            ("pytest a; pytest b", None),
            ("cd web && pytest", None),
            ("npm test", None),
            ("cargo test", None),
        ] {
            assert_eq!(Runner::select_for(run).as_deref(), select, "{run}");
        }
    }
}
