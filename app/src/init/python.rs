mod local;

use toml::{Table, Value};

use self::local::LocalPackages;
use super::project::Project;
use super::recipe::{JUNIT_REPORT, Recipe, strings};

const PIP: &str = ".venv/bin/pip install --quiet";
const BUILD_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
const UV_MEMBERS: &[&str] = &["/pyproject.toml#tool.uv.workspace", "/pyproject.toml#tool.uv.sources"];
/// Names for the dependencies of tests, the most exact first.
const TEST_NAMES: &[&str] = &["tests", "test", "testing", "dev"];
const NATIVE_BUILD_MARKS: &[&str] =
    &["ext_modules", "ext-modules", "maturin", "mesonpy", "scikit_build", "cythonize"];
const SCM_VERSION_MARKS: &[&str] = &["setuptools_scm", "setuptools-scm", "hatch-vcs", "use_scm_version"];

/// Ways to load a plugin before pytest starts, besides those that every policy protects.
const RUNNER_HOOKS: &[&str] =
    &["setup.cfg#options.entry_points", "/setup.py", "*.pth", "*.dist-info/", "*.egg-info/", "/.venv/"];

pub fn recipe(project: &Project) -> Option<Recipe> {
    project.files.iter().find(|file| is_test_file(file))?;
    let pyproject: Table = project.text("pyproject.toml").parse().unwrap_or_default();
    let table = |path: &[&str]| {
        path.iter().try_fold(&pyproject, |table, key| table.get(*key).and_then(Value::as_table))
    };
    let is_package =
        project.has("setup.py") || table(&["project"]).is_some() || table(&["build-system"]).is_some();
    let is_python_project = is_package
        || ["pyproject.toml", "requirements.txt", "pytest.ini", "tox.ini"]
            .iter()
            .any(|file| project.has(file));
    if !is_python_project && ["Cargo.toml", "package.json", "go.mod"].iter().any(|file| project.has(file)) {
        return None;
    }
    let mut build_files = BUILD_FILES.map(|file| project.text(file)).concat();
    let test_name_in = |path: &[&str]| {
        TEST_NAMES.iter().find(|name| table(path).is_some_and(|names| names.contains_key(**name)))
    };

    let extra = test_name_in(&["project", "optional-dependencies"]).or_else(|| {
        let extras = build_files.split_once("extras_require")?.1;
        TEST_NAMES.iter().find(|name| {
            [format!("\"{name}\":"), format!("'{name}':"), format!("\n{name} =")]
                .iter()
                .any(|key| extras.contains(key))
        })
    });
    let group = test_name_in(&["dependency-groups"]);
    let files = [
        (!is_package && project.has("requirements.txt")).then(|| "requirements.txt".to_owned()),
        test_requirements(project).filter(|_| group.is_none() && extra.is_none()),
    ];
    let files: Vec<String> = files.into_iter().flatten().collect();
    let wanted = Wanted { is_package, extra: extra.copied(), group: group.copied(), files };
    let local = LocalPackages::find(project, &wanted.files);
    for folder in &local.folders {
        build_files += &BUILD_FILES.map(|file| project.text(&format!("{folder}/{file}"))).concat();
    }
    // The sandbox has no `.git` to take a version from.
    let version = if SCM_VERSION_MARKS.iter().any(|mark| build_files.contains(mark)) {
        "SETUPTOOLS_SCM_PRETEND_VERSION=999 "
    } else {
        ""
    };
    let mut setup = strings(&["python3 -m venv .venv"]);
    setup.extend(if local.needs_uv {
        wanted.with_uv(version)
    } else {
        wanted.with_pip(project, &local, version)
    });

    let anchor = if local.needs_uv || !local.folders.is_empty() { "" } else { "/" };
    let mut inputs = Vec::from(BUILD_FILES.map(|file| format!("{anchor}{file}")));
    inputs.extend(strings(&["*requirements*.txt", "/requirements/", "/uv.lock"]));
    inputs.extend(local.needs_uv.then(|| "/uv.toml".to_owned()));
    inputs.extend(local.copied.iter().map(|path| format!("/{path}")));
    inputs.extend(version_files(project, table(&["project"])));
    let mut tests = project.folders(&["tests", "test", "testing"]);
    tests.extend(strings(&["test_*.py", "*_test.py"]));
    let mut protected = strings(RUNNER_HOOKS);
    if project.has("uv.lock") && !local.needs_uv {
        // pip would take a member that is added later from a registry.
        protected.extend(strings(UV_MEMBERS));
    }
    Some(Recipe {
        name: "pytest",
        setup,
        inputs: (!NATIVE_BUILD_MARKS.iter().any(|mark| build_files.contains(mark))).then_some(inputs),
        // Activated, because tests often start `python` or the project's own commands.
        run: format!(
            ". .venv/bin/activate && {} --junitxml=junit.xml",
            if is_package { "pytest" } else { "python -m pytest" }
        ),
        tests,
        report: Some(JUNIT_REPORT),
        protected,
        suggestions: Vec::new(),
    })
}

/// What the tests need installed.
struct Wanted<'a> {
    is_package: bool,
    extra: Option<&'a str>,
    group: Option<&'a str>,
    /// Requirement files.
    files: Vec<String>,
}

impl Wanted<'_> {
    fn uv_flags(&self) -> String {
        let group = self.group.map(|group| format!(" --group {group}"));
        group.into_iter().chain(self.extra.map(|extra| format!(" --extra {extra}"))).collect()
    }

    /// uv reads the workspace at each install, so a member that is added later comes from the tree too.
    fn with_uv(&self, variables: &str) -> Vec<String> {
        let files: String = self.files.iter().map(|file| format!(" -r {file}")).collect();
        vec![
            format!("{PIP} --target ~/uv uv"),
            format!("{variables}~/uv/bin/uv sync --quiet --inexact --all-packages{}", self.uv_flags()),
            format!("~/uv/bin/uv pip install --quiet{files} pytest"),
        ]
    }

    fn with_pip(&self, project: &Project, local: &LocalPackages, variables: &str) -> Vec<String> {
        let (mut setup, mut wanted) = (Vec::new(), Vec::new());
        if self.is_package {
            wanted.push(self.extra.map_or("-e .".to_owned(), |extra| format!("-e '.[{extra}]'")));
        }
        for folder in &local.by_name {
            // pip refuses a package that one requirement wants editable, and another does not.
            let flag = if local.copied.contains(folder) { "" } else { "-e " };
            wanted.push(format!("{flag}'./{}'", folder.replace('\'', r"'\''")));
        }
        // A newer pytest than the project has locked can fail its tests.
        if project.has("uv.lock") {
            setup.push(format!("{PIP} --target ~/uv uv"));
            setup.push(format!(
                "~/uv/bin/uv export --quiet --frozen --no-hashes --no-emit-local{} > ~/locked.txt",
                self.uv_flags()
            ));
            wanted.push("-c ~/locked.txt".into());
        }
        if let Some(group) = self.group {
            setup.push(format!("{PIP} 'pip>=25.1'"));
            wanted.push(format!("--group {group}"));
        }
        wanted.extend(self.files.iter().map(|file| format!("-r {file}")));
        wanted.push("pytest".into());
        setup.push(format!("{variables}{PIP} {}", wanted.join(" ")));
        setup
    }
}

fn is_test_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    (name.starts_with("test_") && name.ends_with(".py"))
        || name.ends_with("_test.py")
        || name == "conftest.py"
}

fn test_requirements(project: &Project) -> Option<String> {
    let places = |name: &&str| {
        [
            format!("requirements/{name}.txt"),
            format!("requirements-{name}.txt"),
            format!("requirements_{name}.txt"),
            format!("{name}-requirements.txt"),
            format!("{name}/requirements.txt"),
        ]
    };
    TEST_NAMES.iter().flat_map(places).find(|file| project.has(file))
}

/// The files that a build reads a version from, where the manifest does not state one.
fn version_files(project: &Project, manifest: Option<&Table>) -> Vec<String> {
    if manifest.is_some_and(|manifest| manifest.contains_key("version")) {
        return Vec::new();
    }
    let states_version = |file: &&String| match file.rsplit('/').next().unwrap_or_default() {
        "VERSION" | "version.py" | "_version.py" | "__version__.py" | "__about__.py" => true,
        "__init__.py" => project.text(file).lines().any(|line| line.starts_with("__version__")),
        _ => false,
    };
    let is_plain_and_shallow = |file: &&String| {
        file.matches('/').count() <= 2 && file.chars().all(|c| c.is_alphanumeric() || "/_-.".contains(c))
    };
    project
        .files
        .iter()
        .filter(is_plain_and_shallow)
        .filter(states_version)
        .map(|file| format!("/{file}"))
        .collect()
}
