//! Which of a repository's files a command runs, or takes its orders from.

use mergegate_core::file_name;
use mergegate_core::shell::{Script, SimpleCommand};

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

/// Whether `path` is a script that `script` runs, or holds the commands of a task runner that it calls.
pub(crate) fn is_steered_by(script: &Script, path: &str) -> bool {
    script.commands.iter().any(|command| {
        let calls = |runner: &str| command.words.iter().any(|word| file_name(&word.text) == runner);
        runs(script, command, path)
            || RECIPE_FILES.iter().any(|(runner, files)| files.contains(&file_name(path)) && calls(runner))
            || settings_files(command).any(|file| names(script, file, path))
    })
}

/// Whether the command whose status is, as a rule, the script's runs the file at `path`.
pub(crate) fn is_decided_by(script: &Script, path: &str) -> bool {
    if script.is_rough {
        return script.commands.iter().any(|command| runs(script, command, path));
    }
    let last = script.commands.iter().rfind(|command| !INERT.contains(&command.program()));
    last.is_some_and(|command| runs(script, command, path))
}

fn runs(script: &Script, command: &SimpleCommand, path: &str) -> bool {
    scripts_of(command).iter().any(|word| names(script, word, path))
}

fn names(script: &Script, word: &str, path: &str) -> bool {
    let word = word.trim_start_matches("./").trim_start_matches("$PWD/").trim_start_matches("../");
    let may_be_below = || script.commands.iter().any(|command| command.program() == "cd");
    path.strip_suffix(word).is_some_and(|above| above.is_empty() || (above.ends_with('/') && may_be_below()))
}

/// The paths that it may run: its program, and what it gives to an interpreter.
fn scripts_of(command: &SimpleCommand) -> Vec<String> {
    let words: Vec<&str> = command.words.iter().map(|word| word.text.as_str()).collect();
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

fn settings_files(command: &SimpleCommand) -> impl Iterator<Item = &str> {
    let is_option = |word: &str| {
        matches!(word, "-c" | "--config" | "--config-file") || (word == "-f" && command.program() == "make")
    };
    let apart = command.words.windows(2).filter(move |pair| is_option(&pair[0].text));
    let joined = command.words.iter().filter_map(|word| word.text.split_once('='));
    let joined = joined.filter(move |(option, _)| is_option(option)).map(|(_, file)| file);
    apart.map(|pair| pair[1].text.as_str()).chain(joined)
}

#[cfg(test)]
mod tests {
    use mergegate_core::shell::parse;

    use super::*;

    #[test]
    fn finds_the_files_that_steer_it() {
        for (text, path, steers) in [
            ("sh -e ci/check.sh", "ci/check.sh", true),
            ("env A=1 timeout 5 ./check", "check", true),
            ("cd web && uv run python3.12 -m tools.check", "web/tools/check.py", true),
            ("cd web && sh ../ci/check.sh", "ci/check.sh", true),
            ("make -C lib test", "lib/Makefile", true),
            ("vitest --config=unit.mjs", "unit.mjs", true),
            ("sh check.sh", "other/check.sh", false),
            ("sh check.sh data", "data", false),
            ("cat state", "state", false),
        ] {
            assert_eq!(is_steered_by(&parse(text).unwrap(), path), steers, "{text}");
        }
    }
}
