//! What a command's text says, read by the grammar of POSIX `sh`. Nothing is expanded.

mod parser;

use std::ops::Range;

#[derive(Debug, Default)]
pub struct Script {
    /// Those with two stages or more. Command substitutions are left out, here and below.
    pub pipelines: Vec<Pipeline>,
    /// In the text's order.
    pub commands: Vec<SimpleCommand>,
    /// The first character outside quotes that looks like a space, or like nothing, and is part of a word.
    pub odd_space: Option<char>,
}

#[derive(Debug)]
pub struct Pipeline {
    pub stages: Vec<Range<usize>>,
    pub place: Place,
}

#[derive(Debug)]
pub struct SimpleCommand {
    /// Without quotes, leading assignments and redirections. Never empty.
    pub words: Vec<Word>,
    /// Whether its standard output may go elsewhere.
    pub is_redirected: bool,
    place: Place,
}

#[derive(Debug)]
pub struct Word {
    pub text: String,
    /// Where it ends in the script.
    pub end: usize,
}

/// What becomes of a command's status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Statement,
    BeforeAnd,
    BeforeOr,
    /// After `if`, `while`, `until` or `!`, or in the background.
    Condition,
}

impl Place {
    fn within(self, outer: Self) -> Self {
        match (self, outer) {
            (Self::Condition, _) | (_, Self::Condition) => Self::Condition,
            (Self::Statement, _) | (Self::BeforeAnd, Self::BeforeOr) => outer,
            _ => self,
        }
    }
}

const INTERPRETERS: &[&str] = &[
    "sh", "bash", "dash", "zsh", ".", "source", "python", "node", "deno", "bun", "tsx", "ts-node", "ruby",
    "perl", "php", "lua", "pytest", "bats", "run",
];
/// Task runners, and the files in which they find their commands.
const RECIPE_FILES: &[(&str, &[&str])] = &[
    ("make", &["Makefile", "makefile", "GNUmakefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
    ("tox", &["tox.ini", "tox.toml"]),
    ("nox", &["noxfile.py"]),
    ("rake", &["Rakefile"]),
];
/// These show or tidy up what an earlier command did.
const INERT: &[&str] = &["echo", "printf", "tee", "true", ":", "exit", "cd", "rm", "tail", "head"];

impl Script {
    /// `None` for a text that `sh` would refuse, or that is nested too deep.
    pub fn parse(text: &str) -> Option<Self> {
        parser::parse(text)
    }

    /// The command whose status is, as a rule, the script's.
    pub fn deciding_command(&self) -> Option<&SimpleCommand> {
        self.commands.iter().rfind(|command| !INERT.contains(&command.program()))
    }

    /// Whether `path` is a script that it runs, or holds the commands of a task runner that it calls.
    pub fn is_steered_by(&self, path: &str) -> bool {
        let name = file_name(path);
        self.commands.iter().any(|command| {
            let calls = |runner: &str| command.words.iter().any(|word| file_name(&word.text) == runner);
            self.runs(command, path)
                || RECIPE_FILES.iter().any(|(runner, files)| files.contains(&name) && calls(runner))
                || command.settings_files().any(|file| self.names(file, path))
        })
    }

    /// Whether `command`, one of its own, runs the file at `path`.
    pub fn runs(&self, command: &SimpleCommand, path: &str) -> bool {
        command.scripts().iter().any(|script| self.names(script, path))
    }

    fn names(&self, word: &str, path: &str) -> bool {
        let word = word.trim_start_matches("./").trim_start_matches("$PWD/");
        let may_be_below = || self.commands.iter().any(|command| command.program() == "cd");
        path.strip_suffix(word)
            .is_some_and(|above| above.is_empty() || (above.ends_with('/') && may_be_below()))
    }
}

impl SimpleCommand {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| file_name(&word.text))
    }

    /// The paths that it may run: its program, and what it gives to an interpreter.
    fn scripts(&self) -> Vec<String> {
        let words: Vec<&str> = self.words.iter().map(|word| word.text.as_str()).collect();
        let is_wrapper = |word: &&&str| {
            matches!(**word, "env" | "exec" | "timeout" | "time" | "nice" | "xvfb-run")
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || word.contains('=')
        };
        let program = words.iter().find(|word| !is_wrapper(word)).filter(|word| word.contains('/'));
        let given = words.windows(2).enumerate().filter_map(|(at, pair)| {
            let name = file_name(pair[0]);
            let is_interpreter = INTERPRETERS.contains(&name) || name.starts_with("python3");
            let operand =
                words[at + 1..].iter().find(|word| !word.starts_with('-')).filter(|_| is_interpreter)?;
            Some(match pair[1] {
                "-m" => format!("{}.py", operand.replace('.', "/")),
                _ => (*operand).to_owned(),
            })
        });
        program.map(|program| (*program).to_owned()).into_iter().chain(given).collect()
    }

    fn settings_files(&self) -> impl Iterator<Item = &str> {
        let is_option = |word: &str| {
            matches!(word, "-c" | "--config" | "--config-file") || (word == "-f" && self.program() == "make")
        };
        let apart = self.words.windows(2).filter(move |pair| is_option(&pair[0].text));
        let joined = self.words.iter().filter_map(|word| word.text.split_once('='));
        let joined = joined.filter(move |(option, _)| is_option(option)).map(|(_, file)| file);
        apart.map(|pair| pair[1].text.as_str()).chain(joined)
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Place::*;
    use super::*;

    fn pipelines(text: &str) -> Vec<(String, Place)> {
        let stages = |pipeline: &Pipeline| {
            pipeline.stages.iter().map(|stage| &text[stage.clone()]).collect::<Vec<_>>().join("¦")
        };
        Script::parse(text)
            .unwrap()
            .pipelines
            .iter()
            .map(|pipeline| (stages(pipeline), pipeline.place))
            .collect()
    }

    #[test]
    fn a_pipeline_knows_its_stages_and_its_place() {
        for (text, stages, place) in [
            ("cd a && A=1 make test 2>&1 |\n tee log # a | b", "A=1 make test 2>&1¦tee log", Statement),
            ("a | b && c", "a¦b", BeforeAnd),
            ("{ a | b && c; } || d", "a¦b", BeforeOr),
            ("! a | b", "a¦b", Condition),
            ("while x && a | b; do c; done", "a¦b", Condition),
            ("f() { a | b; }; g() { f; }; if g; then :; fi", "a¦b", Condition),
            ("case $x in a|b) c | d;; (*) ;; esac", "c¦d", Statement),
            ("for x in if '|'; do a; done >log | b", "for x in if '|'; do a; done >log¦b", Statement),
            ("cat <<-'E' | sh\n\ta | ' b\n\tE\n", "cat <<-'E'¦sh", Statement),
            (
                r#"a "$(b | c ")")" `d | e` ${f:-|} $((1|2)) \| | g"#,
                r#"a "$(b | c ")")" `d | e` ${f:-|} $((1|2)) \|¦g"#,
                Statement,
            ),
        ] {
            assert_eq!(pipelines(text), [(stages.to_owned(), place)], "{text}");
        }
    }

    #[test]
    fn finds_the_files_that_steer_it() {
        for (text, path, steers) in [
            ("sh -e ci/check.sh", "ci/check.sh", true),
            ("env A=1 timeout 5 ./check", "check", true),
            ("cd web && uv run python3.12 -m tools.check", "web/tools/check.py", true),
            ("make -C lib test", "lib/Makefile", true),
            ("vitest --config=unit.mjs", "unit.mjs", true),
            ("sh check.sh", "other/check.sh", false),
            ("sh check.sh data", "data", false),
            ("cat state", "state", false),
        ] {
            assert_eq!(Script::parse(text).unwrap().is_steered_by(path), steers, "{text}");
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        for opening in ["( ", "$(", "${a:-", "f() "] {
            assert!(Script::parse(&opening.repeat(100_000)).is_none());
        }
    }

    proptest! {
        #[test]
        fn stages_lie_in_order_within_any_text(text in r#"(a|é| |\n|\||&|;|\(|\)|\{ |\}|\$|'|"|`|\\|<<|>|#|if |then |fi|case a in |esac){0,16}"#) {
            for pipeline in Script::parse(&text).unwrap_or_default().pipelines {
                prop_assert!(pipeline.stages.iter().all(|stage| text.get(stage.clone()).is_some_and(|stage| !stage.is_empty())));
                prop_assert!(pipeline.stages.windows(2).all(|pair| pair[0].end < pair[1].start));
            }
        }
    }
}
