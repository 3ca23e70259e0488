//! Python's projects. Whatever runs their tests elsewhere, pytest runs them here, for its report.

mod build;
mod install;
mod local;
mod pytest;
mod tox;
mod wanted;

use mergegate_core::file_name;
use mergegate_core::words::owned;

use self::build::Build;
use self::install::Manager;
use self::local::LocalPackages;
use self::pytest::Pytest;
use self::tox::Tox;
use self::wanted::Wanted;
use super::command::Call;
use super::ecosystem::{Ecosystem, INSTALLS_MORE, NEEDS_NETWORK, Purpose};
use super::project::{Folder, Project};
use super::recipe::{Hints, Recipe};
use super::tool::PYTHON;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    language: &PYTHON,
    programs: &[
        "python",
        "python3",
        "pip",
        "uv",
        "poetry",
        "pdm",
        "alembic",
        "django-admin",
        "ruff",
        "mypy",
        "flake8",
        "black",
    ],
    runs_oldest: true,
    projects,
    purpose,
    versions: |folder| Tox::read(folder).versions(),
    recipe,
};

const BUILD_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
/// These make a project only of a folder that is in no other.
const LOOSE_FILES: &[&str] = &["requirements.txt", "pytest.ini", "tox.ini", "Pipfile", "manage.py"];
const PYTEST: &[&str] = &["pytest", "py.test"];
/// Ways to load a plugin before pytest starts, besides those that every policy protects.
const RUNNER_HOOKS: &[&str] = &["setup.cfg#options.entry_points", "*.pth", "*.dist-info/", "*.egg-info/"];

fn projects(project: &Project) -> Vec<Folder<'_>> {
    let mut found: Vec<Folder<'_>> = Vec::new();
    let mut members = Vec::new();
    for folder in project.folders_with(&[&BUILD_FILES, LOOSE_FILES].concat()) {
        let is_nested = found.iter().any(|above| above.contains(&folder.path));
        if !is_nested || (is_package(&folder) && !members.contains(&folder.path)) {
            members.extend(LocalPackages::find(&folder, &Wanted::default().completed(&folder)).folders);
            found.push(folder);
        }
    }
    let is_of_other_language =
        ["Cargo.toml", "package.json", "go.mod", "pom.xml"].iter().any(|file| project.top().has(file));
    found.extend((found.is_empty() && !is_of_other_language).then(|| project.top()));
    let has_own_tests = |folder: &&Folder<'_>| {
        let nested: Vec<_> =
            found.iter().filter(|other| other.path != folder.path && folder.contains(&other.path)).collect();
        folder.files().any(|file| {
            is_test_file(file) && !nested.iter().any(|other| other.contains(&folder.locate(file)))
        })
    };
    found.iter().filter(has_own_tests).cloned().collect()
}

/// Not an application that only names itself in `pyproject.toml`, and lists what it needs elsewhere.
fn is_package(folder: &Folder<'_>) -> bool {
    let manifest = folder.data("pyproject.toml");
    let says_all = manifest["project"].get("dependencies").is_some() || !folder.has("requirements.txt");
    has_build(folder)
        || manifest["tool"]["poetry"].is_object()
        || (manifest["project"].is_object() && says_all)
}

fn has_build(folder: &Folder<'_>) -> bool {
    folder.has("setup.py") || folder.data("pyproject.toml")["build-system"].is_object()
}

fn is_test_file(path: &str) -> bool {
    let name = file_name(path);
    (name.starts_with("test_") && name.ends_with(".py"))
        || name.ends_with("_test.py")
        || ["conftest.py", "tests.py"].contains(&name)
}

/// Whether it is a `pip install` of more than the project and its requirement files.
pub fn adds_packages(call: &Call) -> bool {
    let mut wanted = Wanted::default();
    wanted.add_call(call);
    !wanted.packages.is_empty()
}

/// Whether it starts a tool that installs the environments that it runs.
pub fn makes_environments(call: &Call) -> bool {
    call.position(&["tox", "nox"]).is_some()
}

fn purpose(_: &Folder<'_>, call: &Call) -> Option<Purpose> {
    let is_django_test = call.has("test")
        && (call.position(&["django-admin", "manage.py"]).is_some()
            || !call.values(&["--settings"]).is_empty());
    Some(match (call.program(), call.word(1)) {
        ("pipx", _) | ("uv", "tool") if call.has("install") => Purpose::Needless,
        _ if call.position(&["pip", "pip3"]).is_some() => {
            if call.has("install") {
                Purpose::Installs
            } else {
                Purpose::Needless
            }
        }
        ("uv", "sync") | ("poetry" | "pdm" | "pipenv", "install" | "sync") => Purpose::Installs,
        _ if call.position(PYTEST).is_some() || call.has("unittest") || is_django_test => Purpose::Tests,
        _ if makes_environments(call) => Purpose::Tests,
        ("uvx" | "pipx", _) | ("uv", "tool" | "add") | ("poetry", "add") => INSTALLS_MORE,
        ("uv", "venv" | "python" | "cache") | ("poetry", "config" | "env" | "self") => Purpose::Needless,
        ("uv" | "poetry" | "pdm", "build" | "lock") => NEEDS_NETWORK,
        (_, "-m") if call.word(2) == "build" => NEEDS_NETWORK,
        ("source" | ".", script) if script.ends_with("/activate") => Purpose::Needless,
        _ if call.has("venv") || (call.has("coverage") && !call.has("run")) => Purpose::Needless,
        _ => return None,
    })
}

fn recipe(folder: &Folder<'_>, hints: &Hints) -> Recipe {
    let mut wanted = Wanted::default();
    // What a workflow installs around tox does not reach the tests.
    let calls_runner = hints.tests.iter().any(|test| !makes_environments(&test.call));
    let calls_tox = !calls_runner && !hints.tests.is_empty();
    hints.calls().filter(|_| !calls_tox).for_each(|call| wanted.add_call(call));
    let tox = if calls_runner { Tox::default() } else { Tox::read(folder) };
    tox.add_to(&mut wanted, folder);
    let mut wanted = wanted.completed(folder);

    let local = LocalPackages::find(folder, &wanted);
    let pytest = Pytest::new(folder, hints, &tox, &local);
    wanted.require(folder, pytest.packages());
    let (manager, build) = (Manager::of(folder, hints), Build::of(folder, &local));
    let (run, report) = pytest.lines();
    let mut protected =
        [owned(RUNNER_HOOKS), vec![folder.pattern("setup.py"), folder.anchored(".venv/")]].concat();
    protected.extend(manager.protected(folder, hints));
    Recipe {
        name: "pytest",
        tools: manager.tool().into_iter().chain(build.tool).collect(),
        setup: manager.install(folder, hints, &wanted, &local),
        inputs: build.inputs.map(|inputs| [inputs, manager.inputs(folder), wanted.inputs(folder)].concat()),
        env: [manager.env(), build.env, tox.env].into_iter().flatten().collect(),
        // Activated, because tests often start `python` or the project's own commands.
        start: owned(&[install::ACTIVATE]),
        run,
        report,
        tests: [
            folder.folders_named(&["tests", "test", "testing"]),
            owned(&["test_*.py", "*_test.py", "tests.py"]),
        ]
        .concat(),
        protected,
        ..Recipe::default()
    }
}
