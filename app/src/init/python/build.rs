//! What building a Python project and its local packages reads.

use mergegate_core::{file_name, parent};

use super::local::LocalPackages;
use super::{BUILD_FILES, is_package};
use crate::init::command::Env;
use crate::init::project::Folder;
use crate::init::tool::{RUST, Tool};

const RUST_MARKS: &[&str] = &["maturin", "setuptools-rust", "setuptools_rust"];
const NATIVE_MARKS: &[&str] = &["ext_modules", "ext-modules", "mesonpy", "scikit_build", "cythonize"];
/// What takes a version from git, and the variable that gives it one in git's place.
const TAG_READERS: &[(&[&str], &str)] = &[
    (
        &["setuptools_scm", "setuptools-scm", "hatch-vcs", "use_scm_version", "flit_scm"],
        "SETUPTOOLS_SCM_PRETEND_VERSION",
    ),
    (&["source = \"scm\""], "PDM_BUILD_SCM_VERSION"),
    (&["poetry-dynamic-versioning"], "POETRY_DYNAMIC_VERSIONING_BYPASS"),
    (&["uv-dynamic-versioning"], "UV_DYNAMIC_VERSIONING_BYPASS"),
    (&["pbr=True"], "PBR_VERSION"),
];

pub struct Build {
    /// `None` where it compiles or copies the project's sources.
    pub inputs: Option<Vec<String>>,
    pub tool: Option<Tool>,
    pub env: Env,
}

impl Build {
    pub fn of(folder: &Folder<'_>, local: &LocalPackages) -> Self {
        let members = local.folders.iter().map(|path| folder.project.folder(path));
        let packages: Vec<Folder<'_>> = members.chain([folder.clone()]).collect();
        let text: String =
            packages.iter().flat_map(|package| BUILD_FILES.map(|file| package.text(file))).collect();
        let has = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));

        // A workspace finds a member that is added later.
        let is_alone = local.folders.is_empty() && !has(&["[tool.uv.workspace]"]);
        let mut inputs =
            Vec::from(BUILD_FILES.map(|file| if is_alone { folder.pattern(file) } else { file.into() }));
        inputs.extend(local.copied.iter().map(|path| folder.project.top().pattern(path)));
        inputs.extend(packages.iter().flat_map(version_files));
        let needs_sources = has(RUST_MARKS) || has(NATIVE_MARKS) || local.copied.contains(&folder.path);
        let variables = TAG_READERS.iter().filter(|(marks, _)| has(marks));
        Self {
            inputs: (!needs_sources).then_some(inputs),
            tool: has(RUST_MARKS).then(|| RUST.second_tool(folder)).flatten(),
            env: variables.map(|(_, name)| ((*name).to_owned(), tagged_version(folder))).collect(),
        }
    }
}

/// The sandbox has no tags, so the latest one's numbers stand in.
fn tagged_version(folder: &Folder<'_>) -> String {
    let tag = folder.project.latest_tag().unwrap_or_default();
    let runs = tag.split(|c: char| !c.is_ascii_digit() && c != '.');
    let numbers = runs.map(|run| run.split('.').filter(|number| !number.is_empty()).collect::<Vec<_>>());
    let (version, source) = match numbers.rev().max_by_key(Vec::len).filter(|numbers| !numbers.is_empty()) {
        Some(numbers) => {
            ([numbers, vec!["0"; 2]].concat()[..3].join("."), format!("after the tag {tag:.60}"))
        }
        None => ("0.1.0".to_owned(), "since it has no tag".to_owned()),
    };
    folder.notes().assume(format!("the version {version} for every commit of {}, {source}", folder.title()));
    version
}

/// The files that a build reads a version from, where the manifest does not state one.
fn version_files(folder: &Folder<'_>) -> Vec<String> {
    let manifest = folder.data("pyproject.toml");
    if manifest["project"]["version"].is_string()
        || manifest["tool"]["poetry"]["version"].is_string()
        || !is_package(folder)
    {
        return Vec::new();
    }
    if let Some(named) = manifest["tool"]["hatch"]["version"]["path"].as_str().filter(|path| folder.has(path))
    {
        return vec![folder.pattern(named)];
    }
    let states_version = |file: &&str| match file_name(file) {
        "VERSION" | "version.py" | "_version.py" | "__version__.py" | "__about__.py" => true,
        name if name == "__init__.py" || (name.ends_with(".py") && ["", "src"].contains(&parent(file))) => {
            folder
                .text(file)
                .lines()
                .any(|line| line.starts_with("__version__") || line.starts_with("VERSION"))
        }
        _ => false,
    };
    let shallow = folder.files().filter(|file| file.matches('/').count() <= 2);
    shallow.filter(states_version).map(|file| folder.pattern(file)).collect()
}
