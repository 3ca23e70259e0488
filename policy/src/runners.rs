//! What is known of the usual test runners: where their tests are, and where they read their settings.

use crate::job::Report;
use crate::shell::Script;

/// For a policy with no `tests`.
pub(crate) const USUAL_TESTS: &[&str] = &[
    "test/",
    "tests/",
    "spec/",
    "testdata/",
    "__tests__/",
    "__mocks__/",
    "__snapshots__/",
    "conftest.py",
    "test.*",
    "tests.*",
    "test_*.*",
    "test-*.*",
    "*_test.*",
    "*-test.*",
    "*_unittest.*",
    "*_spec.rb",
    "*.test.*",
    "*.spec.*",
    "*.bats",
    "*.snap",
];

/// Protected under every policy: with one of these, a change could tell its runner what to overlook.
pub(crate) const SETTINGS: &[&str] = &[
    // pytest, what Python loads before it or in its place, and the thresholds of coverage.py
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "pyproject.toml#tool.pytest",
    "pyproject.toml#project.entry-points.pytest11",
    "pyproject.toml#tool.poetry.plugins.pytest11",
    "setup.cfg#tool:pytest",
    "tox.ini#pytest",
    "/pytest.py",
    "/pytest/",
    "/_pytest/",
    "sitecustomize.py",
    "usercustomize.py",
    "**/*.dist-info/entry_points.txt",
    "**/*.egg-info/entry_points.txt",
    ".coveragerc",
    "pyproject.toml#tool.coverage",
    "setup.cfg#coverage:run",
    "setup.cfg#coverage:report",
    "tox.ini#coverage:run",
    "tox.ini#coverage:report",
    // npm, node, jest, vitest, mocha, ava, tap, bun, Playwright and their coverage tools
    "package.json#scripts",
    "package.json#jest",
    "package.json#mocha",
    "package.json#ava",
    "package.json#tap",
    "package.json#nyc",
    "package.json#c8",
    ".npmrc",
    "node_modules/",
    "node.config.json",
    "jest.config.*",
    "jest.*.config.*",
    "jest.setup.*",
    "vite.config.*",
    "vite.*.config.*",
    "vitest.config.*",
    "vitest.*.config.*",
    "vitest.setup.*",
    "vitest.workspace.*",
    "vitest.projects.*",
    ".mocharc.*",
    "ava.config.*",
    ".taprc",
    "bunfig.toml",
    "playwright.config.*",
    ".nycrc*",
    "nyc.config.*",
    ".c8rc*",
    // cargo and nextest
    "**/.cargo/config",
    "**/.cargo/config.toml",
    "**/.config/nextest.toml",
    "Cargo.toml#package.autotests",
    "Cargo.toml#lib.test",
    "Cargo.toml#lib.doctest",
    "Cargo.toml#lib.harness",
    "Cargo.toml#test",
    "Cargo.toml#workspace.default-members",
    // go and Maven
    "go.work",
    "**/.mvn/*.config",
    "**/.mvn/extensions.xml",
    "junit-platform.properties",
];

/// Files that say what `setup` installs for Python.
pub(crate) fn lists_python_packages(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    ["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"].contains(&name)
        || (path.contains("requirements") && (name.ends_with(".txt") || name.ends_with(".in")))
}

/// What in such a file brings a plugin, which pytest loads unasked: a name like `pytest-x`, or its entry point.
pub(crate) fn pytest_plugins(text: &str) -> impl Iterator<Item = String> {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or(line));
    let words = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_')));
    let names = words.map(|word| word.to_lowercase().replace('_', "-"));
    names.filter(|name| name.starts_with("pytest-") || name == "pytest11")
}

/// A plain `go test` can always be asked for its report.
pub(crate) fn implied_report(run: &str) -> Option<Report> {
    (!go_test_calls(run).is_empty()).then_some(Report::GoTest { is_implied: true })
}

/// Where `-json` goes in each `go test` that runs tests and prints to the script's own output.
pub fn go_test_calls(run: &str) -> Vec<usize> {
    let commands = Script::parse(run).map(|script| script.commands).unwrap_or_default();
    let plain = commands.iter().filter(|command| !command.is_redirected && command.program() == "go");
    let runs_no_test =
        |word: &str| word == "-c" || ["-bench", "-fuzz", "-list"].iter().any(|flag| word.starts_with(flag));
    plain
        .filter(|command| !command.words.iter().any(|word| runs_no_test(&word.text)))
        .filter_map(|command| command.words.get(1).filter(|word| word.text == "test").map(|word| word.end))
        .collect()
}
