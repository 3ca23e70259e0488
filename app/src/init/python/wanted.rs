//! What a project's tests need installed.

use std::collections::BTreeSet;

use mergegate_core::json::{entries, texts};
use mergegate_core::{file_name, parent};

use super::{BUILD_FILES, PYTEST, is_package};
use crate::init::command::Call;
use crate::init::project::Folder;

/// Names for the dependencies of tests, the most exact first.
const TEST_NAMES: &[&str] = &["tests", "test", "testing", "dev"];
/// A workflow needs these for itself.
const NOT_FOR_TESTS: &[&str] = &[
    "pip",
    "wheel",
    "build",
    "uv",
    "poetry",
    "pdm",
    "pipenv",
    "nox",
    "tox",
    "twine",
    "codecov",
    "coveralls",
];
/// pip's options whose value is no requirement.
const OTHER_OPTIONS: &[&str] = &[
    "-f",
    "--find-links",
    "-i",
    "--index-url",
    "--extra-index-url",
    "--no-binary",
    "--only-binary",
    "--python",
    "-p",
    "--upgrade-strategy",
    "--resolution",
    "-C",
];

#[derive(Default)]
pub struct Wanted {
    pub extras: BTreeSet<String>,
    pub groups: BTreeSet<String>,
    /// Such as `--all-extras`.
    pub all: BTreeSet<String>,
    /// Whether `groups` are all that the tests get, as under tox.
    pub has_only_groups: bool,
    pub files: Vec<String>,
    pub constraints: Vec<String>,
    /// Requirements, and folders of the tree.
    pub packages: Vec<String>,
}

impl Wanted {
    pub fn add_call(&mut self, call: &Call) {
        if call.position(&["pip", "pip3"]).is_some() {
            let start = call.position(&["install"]).filter(|_| !call.has("--no-index"));
            start.iter().for_each(|at| self.add_pip_arguments(&call.words[at + 1..]));
        } else if ["uv", "poetry", "pdm"].contains(&call.program()) {
            let own = &call.words[..call.position(PYTEST).unwrap_or(call.words.len())];
            let call = Call { words: own.to_vec(), ..Call::default() };
            let names = |options: &[&str]| -> Vec<String> {
                call.values(options)
                    .into_iter()
                    .flat_map(|names| names.split([',', ' ']))
                    .map(str::to_owned)
                    .collect()
            };
            self.extras.extend(names(&["--extra", "--extras", "-E"]));
            self.groups.extend(names(&["--group", "-G"]));
            if call.program() == "uv" {
                self.packages.extend(names(&["--with"]))
            } else {
                self.groups.extend(names(&["--with"]))
            }
            self.all.extend(
                own.iter().filter(|word| ["--all-extras", "--all-groups"].contains(&word.as_str())).cloned(),
            );
        }
    }

    pub fn add_pip_arguments(&mut self, arguments: &[String]) {
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let (option, joined) = match word.split_at_checked(2) {
                Some(("--", _)) => word.split_once('=').unwrap_or((word, "")),
                Some((option, rest)) if word.starts_with('-') => (option, rest.trim()),
                _ => ("-e", word),
            };
            let mut value =
                || if joined.is_empty() { words.next().unwrap_or_default() } else { joined }.to_owned();
            match option {
                "-r" | "--requirement" => self.files.push(value()),
                "-c" | "--constraint" => self.constraints.push(value()),
                "--group" => _ = self.groups.insert(value()),
                "-e" | "--editable" => self.add_package(value()),
                _ if OTHER_OPTIONS.contains(&option) => _ = value(),
                _ => {}
            }
        }
    }

    fn add_package(&mut self, package: String) {
        let (target, extras) = package.split_once('[').unwrap_or((&package, ""));
        let (name, is_built) =
            (normal_name(target), target.contains(['*', '$', '`']) && target.contains(['/', '$', '`']));
        if [".", "./"].contains(&target) {
            let extras =
                extras.trim_end_matches(']').split(',').map(str::trim).filter(|extra| !extra.is_empty());
            self.extras.extend(extras.map(str::to_owned));
        } else if !NOT_FOR_TESTS.contains(&name.as_str())
            && !name.starts_with("tox-")
            && !is_built
            && !self.packages.contains(&package)
        {
            self.packages.push(package);
        }
    }

    /// Where nothing has said what the tests need, by the usual names.
    pub fn completed(mut self, folder: &Folder<'_>) -> Self {
        let manifest = folder.data("pyproject.toml");
        let own_name = manifest["project"]["name"].as_str().map(normal_name);
        self.packages.retain(|package| Some(normal_name(package)) != own_name && !package.is_empty());
        self.files.retain(|file| folder.has(file));
        self.constraints.retain(|file| folder.has(file));
        let is_said = !(self.extras.is_empty()
            && self.groups.is_empty()
            && self.all.is_empty()
            && self.files.is_empty());
        if is_said || self.packages.iter().any(|package| normal_name(package) == "pytest") {
            return self;
        }
        let named_in = |table: &serde_json::Value| {
            TEST_NAMES.iter().find(|name| table.get(**name).is_some()).map(|name| (*name).to_owned())
        };
        self.extras.extend(
            named_in(&manifest["project"]["optional-dependencies"]).or_else(|| extra_of_setuptools(folder)),
        );
        self.groups.extend(
            named_in(&manifest["dependency-groups"])
                .or_else(|| named_in(&manifest["tool"]["poetry"]["group"])),
        );
        self.files.extend(
            (folder.has("requirements.txt")
                && (!is_package(folder) || folder.text("requirements.txt").contains("pytest")))
            .then(|| "requirements.txt".into()),
        );
        self.files
            .extend(test_requirements(folder).filter(|_| self.extras.is_empty() && self.groups.is_empty()));
        self
    }

    /// Adds those of the packages that nothing else is sure to bring.
    pub fn require(&mut self, folder: &Folder<'_>, packages: &[&str]) {
        let manifest = folder.data("pyproject.toml");
        let extras = self.extras.iter().map(|extra| &manifest["project"]["optional-dependencies"][extra]);
        let groups = self.groups.iter().map(|group| &manifest["dependency-groups"][group]);
        let of_poetry = self
            .groups
            .iter()
            .flat_map(|group| entries(&manifest["tool"]["poetry"]["group"][group]["dependencies"]));
        let declared = extras.chain(groups).flat_map(texts).chain(of_poetry.map(|(name, _)| name.as_str()));
        let brought: Vec<String> =
            declared.chain(self.packages.iter().map(String::as_str)).map(normal_name).collect();
        for name in packages {
            if !brought.iter().any(|own| own == name) {
                self.packages.push((*name).to_owned());
            }
        }
        if folder.has("Pipfile") && !is_package(folder) && self.files.is_empty() {
            folder
                .notes()
                .leave_out(format!("{}: add Pipenv's install to `setup`", folder.locate("Pipfile")));
        }
    }

    /// Its requirement files, with those that they include.
    pub fn all_files(&self, folder: &Folder<'_>) -> Vec<String> {
        let (mut files, mut next) = ([self.files.clone(), self.constraints.clone()].concat(), 0);
        while let Some(file) = files.get(next).cloned() {
            let mut included = Self::default();
            let text = folder.text(&file);
            for line in text.lines().filter(|line| line.starts_with('-')) {
                included.add_pip_arguments(
                    &line.split_whitespace().take(2).map(str::to_owned).collect::<Vec<_>>(),
                );
            }
            for name in included.files.iter().chain(&included.constraints) {
                let path = folder.way_to(&folder.locate(&format!("./{}/{name}", parent(&file))));
                files.extend((folder.has(&path) && !files.contains(&path)).then_some(path));
            }
            next += 1;
        }
        files
    }

    pub fn inputs(&self, folder: &Folder<'_>) -> Vec<String> {
        let files = self
            .all_files(folder)
            .into_iter()
            .filter(|file| !file_name(file).contains("requirements") || !file.ends_with(".txt"));
        // A build may read its dependencies from one that no install names.
        ["*requirements*.txt".to_owned()]
            .into_iter()
            .chain(files.map(|file| folder.pattern(&file)))
            .chain(
                folder
                    .files()
                    .any(|file| file.starts_with("requirements/"))
                    .then(|| folder.anchored("requirements/")),
            )
            .collect()
    }
}

fn extra_of_setuptools(folder: &Folder<'_>) -> Option<String> {
    let build_files = BUILD_FILES.map(|file| folder.text(file)).concat();
    let extras = build_files.split_once("extras_require")?.1;
    let is_key = |name: &&&str| {
        [format!("\"{name}\":"), format!("'{name}':"), format!("\n{name} =")]
            .iter()
            .any(|key| extras.contains(key))
    };
    TEST_NAMES.iter().find(is_key).map(|name| (*name).to_owned())
}

fn test_requirements(folder: &Folder<'_>) -> Option<String> {
    let places = |name: &&str| {
        [
            format!("requirements/{name}.txt"),
            format!("requirements-{name}.txt"),
            format!("requirements_{name}.txt"),
            format!("{name}-requirements.txt"),
            format!("{name}/requirements.txt"),
        ]
    };
    TEST_NAMES.iter().flat_map(places).find(|file| folder.has(file))
}

/// The name at the start of a requirement, spelled as registries compare it.
pub fn normal_name(requirement: &str) -> String {
    let name =
        requirement.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next().unwrap_or_default();
    name.to_lowercase().replace(['_', '.'], "-")
}
