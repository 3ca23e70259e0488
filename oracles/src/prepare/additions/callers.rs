//! Finds what would run a package's script of a given name. Any package's counts, since workspaces call each other's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use mergegate_core::{RepoPath, extension, file_name};
use mergegate_policy::{POLICY_FILE, Program, RepoConfig, Select, Task};
use regex::{Regex, regex};
use serde_json::Value;

use super::{Trees, Unknown, has_word, is_listed};

/// npm's command, with its aliases.
const RUN: &str = "run run-script rum urn";
/// Any word after one of these may be a script. `yarn jest` prefers a script to the program of that name.
const RUNNERS: &str = "yarn yarnpkg pnpm turbo lerna lage rush rushx moon nr wsrun ultra deno --run \
    start-server-and-test start-test server-test";
/// These also take patterns.
const GLOB_RUNNERS: &str = "run-s run-p npm-run-all npm-run-all2 concurrently conc bun nx";
/// The word after one of these is no script.
const OPTIONS: &str = "--filter -F --scope --include --omit --only --mode --projects";
/// These name scripts as data, with no command around them.
const TASK_GRAPHS: &str = "turbo.json turbo.jsonc nx.json project.json lerna.json lage.config.js moon.yml \
    command-line.json";
const TASK_GRAPH_KEYS: [&str; 4] = ["wireit", "nx", "turbo", "pre-commit"];
/// Of the files that can hold a command, besides those with no extension.
const EXTENSIONS: &str = "sh bash zsh mk just bats js cjs mjs ts cts mts py rb rs go json yml yaml toml ini cfg xml \
    gradle kts";

/// Few lines of a repository have one, and only those are split into words.
static ANY_RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    let words = [RUN, RUNNERS, GLOB_RUNNERS].map(str::split_whitespace).into_iter().flatten();
    let words: Vec<&str> = words.map(|word| word.trim_start_matches('-')).collect();
    Regex::new(&format!(r"(?-u:\b)(?:{})(?-u:\b)", words.join("|"))).expect("the words are constants")
});

/// For each of `names` that something calls, the first file that does.
pub(super) fn find<'n>(
    trees: &Trees<'_>,
    names: BTreeSet<&'n str>,
) -> Result<BTreeMap<&'n str, RepoPath>, Unknown> {
    let mut found = BTreeMap::new();
    if names.is_empty() {
        return Ok(found);
    }
    let mut note = |path: &RepoPath, Source { commands, data }: Source| {
        let calls = calls_in(&commands);
        trees.spend(names.len() * calls.iter().map(Call::cost).sum::<usize>())?;
        for name in &names {
            if has_word(&data, name) || calls.iter().any(|call| call.reaches(name, &commands)) {
                found.entry(*name).or_insert_with(|| path.clone());
            }
        }
        Ok(())
    };
    for (path, commands) in commands_of(trees.config) {
        note(&path, Source { commands, data: String::new() })?;
    }
    trees.each_landed(may_call, |path, text| note(path, Source::of(path, text)))?;
    // Task graphs are not protected, so the change itself could hang its script on one.
    for path in trees.head.differences(trees.base).iter().map(|path| RepoPath::from_git(path)) {
        if file_name(&path) == "package.json" || is_listed(TASK_GRAPHS, file_name(&path)) {
            let source = Source::of(&path, &trees.text(trees.head, &path)?);
            note(&path, Source { commands: String::new(), ..source })?;
        }
    }
    Ok(found)
}

fn may_call(path: &str) -> bool {
    let is_generated = ["-lock.", ".min."].iter().any(|mark| file_name(path).contains(mark))
        || path.split('/').any(|name| matches!(name, "node_modules" | ".yarn"));
    !is_generated && (extension(path).is_empty() || is_listed(EXTENSIONS, extension(path)))
}

/// All that the policy and each task run, with the values of their variables.
fn commands_of(config: &RepoConfig) -> Vec<(RepoPath, String)> {
    let (oracles, around) = (&config.policy.oracles, &config.policy.surroundings);
    let mut lines: Vec<&String> = Vec::new();
    for command in oracles.iter().map(|oracle| &oracle.command) {
        lines.extend(command.env.values().chain([&command.run]));
    }
    lines.extend(oracles.iter().filter_map(|oracle| oracle.select.as_ref().map(Select::text)));
    for environment in around.environments.values() {
        lines.extend(environment.env.values().chain(environment.setup.as_ref().map(|setup| &setup.run)));
    }
    for service in &around.services {
        if let Program::Own { run, ready, .. } = &service.program {
            lines.extend([run, ready]);
        }
    }
    let tasks = config.tasks.values().flatten();
    let tasks = tasks.filter_map(|task| Some((Task::file(&task.id).into(), task.verification_cmd.clone()?)));
    let policy = lines.into_iter().map(|line| format!("{line}\n")).collect();
    [(POLICY_FILE.into(), policy)].into_iter().chain(tasks).collect()
}

/// The parts of a file in which a script's name may stand.
struct Source {
    commands: String,
    data: String,
}

impl Source {
    fn of(path: &str, text: &str) -> Self {
        let package = (file_name(path) == "package.json").then(|| serde_json::from_str::<Value>(text).ok());
        let Some(package) = package.flatten() else {
            let data = if is_listed(TASK_GRAPHS, file_name(path)) { text } else { "" };
            return Self { commands: text.to_owned(), data: data.to_owned() };
        };
        let scripts = package["scripts"].as_object().into_iter().flat_map(|scripts| scripts.values());
        Self {
            commands: scripts.filter_map(Value::as_str).collect::<Vec<_>>().join("\n"),
            data: TASK_GRAPH_KEYS.iter().filter_map(|key| package.get(key)).map(Value::to_string).collect(),
        }
    }
}

enum Call<'a> {
    Name(&'a str),
    /// A regular expression, as pnpm takes one and as a glob becomes.
    Pattern(String),
    /// A variable, whose value may stand anywhere in the same file.
    Variable,
}

impl Call<'_> {
    fn reaches(&self, name: &str, text: &str) -> bool {
        match self {
            Self::Name(called) => *called == name,
            Self::Pattern(pattern) => Regex::new(pattern).ok().is_none_or(|pattern| pattern.is_match(name)),
            Self::Variable => has_word(text, name),
        }
    }

    /// Roughly, in bytes read.
    fn cost(&self) -> usize {
        if matches!(self, Self::Name(_)) { 1 } else { 4096 }
    }
}

/// It reads words and no grammar, so that it serves for shell, YAML, Makefiles and `spawn("npm", ["run", "x"])` alike.
fn calls_in(text: &str) -> Vec<Call<'_>> {
    let commands = regex!(r"(?:\\\r?\n|[^\n])+").find_iter(text).map(|line| line.as_str().trim_start());
    let commands = commands.filter(|line| !["#", "//", "/*", "* "].iter().any(|mark| line.starts_with(mark)));
    let commands = commands.filter(|line| ANY_RUNNER.is_match(line));
    let mut calls = Vec::new();
    let commands = commands.flat_map(|line| regex!(r"&&|;|\s\|\|?\s").split(line));
    // These marks may be a part of a word, as in a pattern, or end a command. Both readings count.
    let readings = commands.flat_map(|command| {
        let parts = regex!(r"\$\(|[|&<>]").split(command);
        [command].into_iter().chain(parts.filter(move |part| part.len() < command.len()))
    });
    for command in readings {
        let words = regex!(
            r#"/\^?[^\s/"']+/[a-z]*(?:$|[\s"'])|(?:\$\{\{.*?\}\}|\$\(.*?\)|\{[^\s{}]*\}|[^\s"'`,()\[\]\\])+"#
        );
        let (mut runner, mut may_be_npm, mut before) = (None, false, "");
        for word in words.find_iter(command).map(|word| word.as_str().trim_end_matches([' ', '"', '\''])) {
            if let Some(runner) = runner.filter(|_| !is_listed(OPTIONS, before)) {
                calls.extend(calls_of(word, runner));
            }
            let program = file_name(word).split('@').find(|part| !part.is_empty()).unwrap_or_default();
            let is_run = may_be_npm && is_listed(RUN, word);
            if is_listed(GLOB_RUNNERS, program)
                || (runner.is_none() && (is_run || is_listed(RUNNERS, program)))
            {
                runner = Some(program);
            }
            calls.extend(word.strip_prefix("--run=").map(Call::Name));
            may_be_npm |= word.contains("npm") || word.contains('$');
            before = word;
        }
    }
    calls
}

fn calls_of<'a>(word: &'a str, runner: &str) -> Vec<Call<'a>> {
    let pattern = word.strip_prefix('/').and_then(|rest| rest.rsplit_once('/'));
    if let Some((pattern, _flags)) = pattern.filter(|(pattern, _)| !pattern.is_empty()) {
        return vec![Call::Pattern(format!("(?i){pattern}"))];
    }
    // `nx` and `bun` are also names of variables, and `*` and `?` operators.
    if matches!(runner, "nx" | "bun") && !word.contains(char::is_alphanumeric) {
        return Vec::new();
    }
    let word = regex!(r"^(?:(?:npm|yarn|pnpm|bun|node|deno):|--targets?=|-t=|[^#]*#)").splitn(word, 2).last();
    let word = word.unwrap_or_default();
    let wild = match is_listed(GLOB_RUNNERS, runner) {
        true => regex!(r"[$*?{].*"),
        false => regex!(r"[${].*"),
    };
    match wild.find(word).map(|found| word.split_at(found.start())) {
        Some(("", rest)) if rest.starts_with('$') => vec![Call::Variable],
        Some(("", "{")) => Vec::new(),
        // Only its fixed ends count, so it reaches at least what the runner's own matching does.
        Some((start, rest)) => {
            let end = rest.rsplit(['*', '?', '}']).next().filter(|_| !rest.contains('$')).unwrap_or_default();
            let start = start.trim_end_matches(':');
            vec![Call::Pattern(format!(
                "^{}.*{}$",
                regex::escape(start),
                regex::escape(end.trim_start_matches(':'))
            ))]
        }
        // `project:target:configuration`, where a target may have a colon too.
        None if runner == "nx" => {
            let target = word.split_once(':').map(|(_, target)| target);
            word.split(':').chain(target).chain([word]).map(Call::Name).collect()
        }
        None => vec![Call::Name(word)],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(text: &str, name: &str) -> bool {
        calls_in(text).iter().any(|call| call.reaches(name, text))
    }

    #[test]
    fn every_way_to_call_a_script_is_seen() {
        for text in [
            "npm ci && npm run --if-present check:all",
            "npm -ws run-script \\\n  'check:all'",
            "$(NPM) run check:all",
            "pnpm -r check:all",
            "pnpm run \"/^(lint|check):.*/\"",
            "yarn workspaces foreach -A run check:all",
            "npx turbo@2 run web#check:all",
            "nx run web:check:all",
            "nx run-many --targets=lint,check:all",
            "run-s check:*",
            "npx npm-run-all -p \"*:all\"",
            "run-p {lint,check}:**",
            "concurrently 'npm:check:*'",
            "node --run check:all",
            "test \"$(npm run -s check:all)\" = 42",
            "npm run check:all|tee log",
            "npm run check:all>log",
            "node --run=check:all",
            "for s in check:all; do npm run $s; done",
            "- run: npm run check:${{ matrix.kind }}",
            "spawnSync('npm', ['run', 'check:all'])",
        ] {
            assert!(calls(text, "check:all"), "{text}");
        }
    }

    #[test]
    fn a_word_alone_is_no_call() {
        for text in [
            "NODE_ENV=dev npm ci --include dev",
            "pnpm install --include=dev",
            "npm run build && vite dev",
            "npm run build:dev",
            "run-s test:*",
            "yarn eslint *",
            "pnpm --filter '*' run /^test/",
            "# npm run dev",
            "npm run $SCRIPT",
            "uv run dev",
            "size = nx * ny // as in yarn",
        ] {
            assert!(!calls(text, "dev"), "{text}");
        }
    }
}
