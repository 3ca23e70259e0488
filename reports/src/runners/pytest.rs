//! pytest, with coverage.py.

use std::collections::{BTreeSet, HashMap};

use mergegate_core::file_name;

use crate::case::{Case, Suite};
use crate::profile::{Invocation, Profile, Run, Selection, Sign};
use crate::results::Outcome;
use crate::select::FILES;

/// How the gate's plugin marks the failure of a quarantined test.
const EXPECTED_FAILURE: &str = "mergegate: quarantined";
/// The group of entry points that pytest loads unasked.
const PLUGIN_GROUP: &str = "pytest11";

pub(super) const PROFILE: Profile = Profile {
    words: &["pytest"],
    calls: &["-m unittest", "tox"],
    extensions: &["py", "pyx"],
    tests: &["conftest.py"],
    // Also what Python loads before it or in its place.
    settings: &[
        "conftest.py#hooks",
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
    ],
    failure_codes: &[1],
    signs: &[
        (Sign::FoundNoTest, found_nothing),
        (Sign::MissedThreshold, |run| {
            run.failed_saying(&["FAIL Required test coverage", "Coverage failure: total of"])
        }),
        (Sign::StoppedEarly, |run| run.failed_saying(&["! stopping after ", "Interrupted: "])),
        (Sign::TakesHints, |run| {
            run.command.contains("pytest")
                || run.failed_saying(&["short test summary info", "FAIL Required test coverage"])
        }),
    ],
    selection: Some(Selection {
        call: |words| Selection::after(words, "pytest"),
        switches: &["-q", "-qq", "-v", "-vv", "-x", "-s", "-ra", "--verbose", "--quiet", "--strict-markers"],
        operands: FILES,
        isolating: &[],
    }),
    prepare_junit: add_plugin,
    read_case,
    read_suite: |suite| {
        join_reruns(suite);
        add_passed_subtests(suite);
    },
    ..Profile::PLAIN
};

/// It exits with 4 for a path that does not exist, and with 5 for no tests.
fn found_nothing(run: &Run<'_>) -> bool {
    run.command.contains("pytest") && matches!(run.code, 4 | 5) && !run.log.contains("ERROR collecting")
}

/// As an installed package, so that a command that sets its own `PYTHONPATH` only goes without it.
fn add_plugin(invocation: &mut Invocation<'_>) {
    if invocation.quarantine.is_empty() && !invocation.lifts_threshold {
        return;
    }
    let settings = serde_json::json!({ "quarantine": invocation.quarantine, "mark": EXPECTED_FAILURE, "lifts_threshold": invocation.lifts_threshold });
    invocation.files.extend([
        (
            "mergegate_pytest-1.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: mergegate-pytest\nVersion: 1\n".into(),
        ),
        (
            "mergegate_pytest-1.dist-info/entry_points.txt",
            format!("[{PLUGIN_GROUP}]\nmergegate = mergegate_pytest\n"),
        ),
        ("mergegate_pytest.py", include_str!("pytest/plugin.py").into()),
        ("settings.json", settings.to_string()),
    ]);
    let path = invocation.env.entry("PYTHONPATH".into()).or_default();
    path.extend([if path.is_empty() { "" } else { ":" }, invocation.folder]);
}

fn read_case(case: &mut Case) {
    case.test.is_stand_in |= case.test.message.starts_with("collection failure");
    if case.skips.iter().any(|(_, message)| message == EXPECTED_FAILURE) {
        (case.test.outcome, case.test.was_expected) = (Outcome::Failed, true);
    }
}

/// pytest-rerunfailures writes a failed attempt like a pass, and the suite does not count it.
fn join_reruns(suite: &mut Suite<'_>) {
    let is_bare = |case: &Case| case.test.outcome == Outcome::Passed;
    let shown = suite.cases[suite.first..].iter().filter(|case| is_bare(case)).count();
    if suite.name != Some("pytest") || suite.stated.passes().is_none_or(|passes| passes >= shown) {
        return;
    }
    let mut latest: HashMap<String, usize> = HashMap::new();
    for mut case in suite.cases.split_off(suite.first) {
        if let Some(&at) = latest.get(&case.id).filter(|at| is_bare(&suite.cases[**at])) {
            case.test.flaky = is_bare(&case);
            suite.cases[at] = case;
        } else {
            latest.insert(case.id.clone(), suite.cases.len());
            suite.cases.push(case);
        }
    }
}

/// It writes a test with one skipped subtest like a skipped test. Only its counts show those that passed.
fn add_passed_subtests(suite: &mut Suite<'_>) {
    let cases = &mut suite.cases[suite.first..];
    // Each case's own end may count as a pass, with nothing run.
    if suite.name != Some("pytest") || suite.stated.passes() <= Some(cases.len()) {
        return;
    }
    cases.iter_mut().for_each(|case| case.test.may_have_subtests = true);
    if cases.iter().all(|case| case.test.outcome == Outcome::Skipped) {
        suite.cases.push(Case::stand_in("(subtests)", Outcome::Passed, String::new()));
    }
}

/// Whether this file says what `setup` installs for Python.
pub fn lists_packages(path: &str) -> bool {
    let name = file_name(path);
    ["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"].contains(&name)
        || (path.contains("requirements") && (name.ends_with(".txt") || name.ends_with(".in")))
}

/// What in such a file brings a plugin: a name like `pytest-x`, or an entry point.
pub fn listed_plugins(text: &str) -> BTreeSet<String> {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or(line));
    let words = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_')));
    let names = words.map(|word| word.to_lowercase().replace('_', "-"));
    names.filter(|name| name.starts_with("pytest-") || name == PLUGIN_GROUP).collect()
}

/// Whether an installed package with this `entry_points.txt` is a plugin.
pub fn is_plugin(entry_points: &str) -> bool {
    entry_points.contains(&format!("[{PLUGIN_GROUP}]"))
}
