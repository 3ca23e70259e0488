//! The calls of pytest that run all of a project's tests.

use mergegate_core::file_name;
use mergegate_core::json::texts;
use mergegate_core::shell::quote_if_needed;
use mergegate_core::words::owned;

use super::local::LocalPackages;
use super::tox::Tox;
use super::{PYTEST, has_build, is_test_file, makes_environments, projects};
use crate::init::command::{Call, Env, line, placed};
use crate::init::notes::excerpt;
use crate::init::project::{Folder, is_listed};
use crate::init::recipe::{Hints, Reports, TestCall};

pub struct Pytest<'a> {
    folder: &'a Folder<'a>,
    /// Each command, with the way to its folder and its further variables.
    calls: Vec<(String, String, Env)>,
    is_django: bool,
}

impl<'a> Pytest<'a> {
    pub fn new(folder: &'a Folder<'a>, hints: &Hints, tox: &Tox, local: &LocalPackages) -> Self {
        let way = folder
            .at(&tox.dir)
            .map(|dir| folder.way_to(&dir.path))
            .filter(|way| !way.contains('{'))
            .unwrap_or_default();
        let of_tox = tox.calls().into_iter().map(|call| TestCall { call, way: way.clone(), env: Env::new() });
        let given: Vec<TestCall> = hints
            .tests
            .iter()
            .filter(|test| !makes_environments(&test.call))
            .cloned()
            .chain(of_tox)
            .collect();
        let calls = given
            .iter()
            .filter_map(|test| Some((as_pytest(&test.call)?, test.way.clone(), test.env.clone())));
        let mut pytest = Self { folder, calls: calls.collect(), is_django: false };
        if pytest.calls.is_empty() {
            if let Some(test) = hints.tests.first() {
                folder.notes().assume(format!(
                    "that pytest runs the tests of {}, for its report",
                    excerpt(&test.call.text())
                ));
            }
            pytest.add_usual_calls(&given, local);
        } else {
            let is_carried = |call: &Call| {
                as_pytest(call).is_some() || (makes_environments(call) && !tox.calls().is_empty())
            };
            for test in hints.tests.iter().filter(|test| !is_carried(&test.call)) {
                folder.notes().leave_out(format!(
                    "the tests of {}: only pytest's calls are carried over",
                    excerpt(&test.call.text())
                ));
            }
        }
        pytest
    }

    fn add_usual_calls(&mut self, given: &[TestCall], local: &LocalPackages) {
        let folder = self.folder;
        let mut arguments = Vec::new();
        if !has_settings(folder) {
            let settings = django_settings(folder, given);
            self.is_django = settings.is_some();
            arguments.extend(settings.map(|module| quote_if_needed(&format!("--ds={module}"))));
            // The files that unittest and Django look for.
            let is_unittest = self.is_django || folder.files().any(|file| file_name(file) == "tests.py");
            arguments.extend(is_unittest.then(|| "-o 'python_files=test*.py *_test.py'".to_owned()));
        }
        let nested = projects(folder.project)
            .into_iter()
            .filter(|other| other.path != folder.path && folder.contains(&other.path));
        arguments
            .extend(nested.map(|other| quote_if_needed(&format!("--ignore={}", folder.way_to(&other.path)))));

        let members = local.folders.iter().filter(|path| folder.contains(path));
        let members: Vec<String> = members
            .filter(|path| folder.project.folder(path).files().any(is_test_file))
            .map(|path| folder.way_to(path))
            .collect();
        // Their test modules often have the same names.
        arguments.extend(
            (!members.is_empty() && !has_settings(folder)).then(|| "--import-mode=importlib".to_owned()),
        );
        // What is not installed is imported from the current folder.
        let program = if has_build(folder) && !self.is_django { "pytest" } else { "python -m pytest" };
        self.calls.push((line(program, &arguments), String::new(), Env::new()));

        let searched = test_paths(folder);
        let is_searched = |member: &String| {
            searched.iter().any(|path| {
                let depth = path.split('/').count().min(member.split('/').count());
                let [path, member] =
                    [path, member].map(|path| path.split('/').take(depth).collect::<Vec<_>>().join("/"));
                path == "." || is_listed(&[&path], &member)
            })
        };
        let missed = members.into_iter().filter(|member| !searched.is_empty() && !is_searched(member));
        self.calls.extend(missed.map(|member| ("pytest".to_owned(), member, Env::new())));
    }

    pub fn packages(&self) -> &'static [&'static str] {
        if self.is_django { &["pytest", "pytest-django"] } else { &["pytest"] }
    }

    /// With the value of `report`.
    pub fn lines(&self) -> (Vec<String>, Option<String>) {
        let mut reports = Reports::default();
        let reporting = |(command, way, env): &(String, String, Env)| {
            placed(&format!("{command} --junitxml={}", reports.next(!way.is_empty())), way, env)
        };
        let mut lines: Vec<String> = self.calls.iter().map(reporting).collect();
        let report = reports.finish(self.folder, &mut lines);
        (lines, report)
    }
}

/// Without what starts it, such as `uv run` or `coverage run`.
fn as_pytest(call: &Call) -> Option<String> {
    let at = call.words.iter().rposition(|word| PYTEST.contains(&file_name(word)))?;
    let program = if at > 0 && call.word(at - 1) == "-m" { "python -m pytest" } else { "pytest" };
    Some(line(&format!("{}{program}", call.variables), &call.written[at + 1..]))
}

fn has_settings(folder: &Folder<'_>) -> bool {
    folder.has("pytest.ini")
        || folder.data("pyproject.toml")["tool"]["pytest"].is_object()
        || folder.text("setup.cfg").contains("[tool:pytest]")
        || folder.text("tox.ini").contains("[pytest]")
}

/// pytest's `testpaths`.
fn test_paths(folder: &Folder<'_>) -> Vec<String> {
    let manifest = folder.data("pyproject.toml");
    let table = &manifest["tool"]["pytest"];
    let ini = ["pytest.ini", "tox.ini", "setup.cfg"].map(|file| folder.text(file)).concat();
    let in_ini = ini.lines().find_map(|line| line.strip_prefix("testpaths")?.split_once('='));
    let mut paths = [texts(&table["testpaths"]), texts(&table["ini_options"]["testpaths"])].concat();
    paths.extend(in_ini.into_iter().flat_map(|(_, paths)| paths.split_whitespace()));
    owned(&paths)
}

/// The module that the test command or `manage.py` names.
fn django_settings(folder: &Folder<'_>, given: &[TestCall]) -> Option<String> {
    let named = given
        .iter()
        .find_map(|test| test.call.values(&["--settings"]).first().map(|module| (*module).to_owned()));
    named.or_else(|| {
        let script = folder.text("manage.py");
        script.split_once("DJANGO_SETTINGS_MODULE")?.1.split(['"', '\'']).nth(2).map(str::to_owned)
    })
}
