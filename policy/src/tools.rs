//! `tools`: the conda-forge packages that an environment has.

mod lock;
mod version_file;

use std::collections::BTreeMap;

use mergegate_core::words::some_of;
use mergegate_core::{RepoPath, Solution, package_name};
use regex::regex;
use serde::{Deserialize, Serialize};

pub use self::lock::{LOCK_FILE, Lock};
pub use self::version_file::VersionError;
use crate::reader::{Table, Value};

const MAX_TOOLS: usize = 100;
const SPEC_FORM: &str =
    "a conda-forge package such as \"python=3.13\" or \"nodejs>=22,<25\", in lower case and with no channel";

/// The content of the version files on one commit. One that is absent, or too large, has no entry.
pub type VersionFiles = BTreeMap<RepoPath, Vec<u8>>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tool {
    Spec(String),
    /// In the version that a file of the repository gives.
    Follows {
        name: String,
        file: RepoPath,
    },
}

/// Packages that are installed together, into one prefix.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Toolset {
    /// Where the policy asks for them, such as `setup.tools`.
    pub key: String,
    /// The name of the prefix in the sandbox.
    pub folder: String,
    pub specs: Vec<String>,
    /// For when `specs` cannot be solved: conda-forge skips many releases that a version file can name.
    pub nearest: Vec<String>,
    /// What the lock file has for them, on each platform.
    pub locked: Vec<Solution>,
}

/// Why a commit has no usable tools. Each starts with the policy's key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum ToolsProblem {
    #[error("`{key}` takes the version of {name} from `{file}`, which {why}")]
    VersionFile { key: String, name: String, file: RepoPath, why: VersionError },
    #[error("`{key}` is {}, which `{LOCK_FILE}` does not match; run `mergegate lock`, and commit the file", some_of(.specs))]
    NotLocked { key: String, specs: Vec<String> },
    #[error("`{key}` has a lock file that is not valid; run `mergegate lock` ({problem})")]
    BrokenLock { key: String, problem: String },
}

impl Tool {
    pub fn name(&self) -> &str {
        match self {
            Self::Spec(spec) => package_name(spec),
            Self::Follows { name, .. } => name,
        }
    }

    pub fn file(&self) -> Option<&RepoPath> {
        if let Self::Follows { file, .. } = self { Some(file) } else { None }
    }
}

impl Toolset {
    /// The folder of an environment's own tools.
    pub const MAIN: &str = "tools";

    pub(crate) fn of(
        key: String,
        folder: &str,
        tools: &[Tool],
        files: &VersionFiles,
    ) -> Result<Self, ToolsProblem> {
        let resolve = |tool: &Tool| match tool {
            Tool::Spec(spec) => Ok((spec.clone(), spec.clone())),
            Tool::Follows { name, file } => version_file::specs(name, file, files.get(file)).map_err(|why| {
                ToolsProblem::VersionFile { key: key.clone(), name: name.clone(), file: file.clone(), why }
            }),
        };
        let mut both = tools.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
        // Their order means nothing, so it must not cost another install.
        both.sort();
        let (specs, nearest) = both.into_iter().unzip();
        Ok(Self { key, folder: folder.to_owned(), specs, nearest, locked: Vec::new() })
    }

    pub fn not_locked(&self) -> ToolsProblem {
        ToolsProblem::NotLocked { key: self.key.clone(), specs: self.specs.clone() }
    }
}

/// With no channel, URL or brackets: only the operator says where packages come from.
pub(crate) fn is_spec(text: &str) -> bool {
    regex!(r"^[a-z0-9_][a-z0-9_.-]{0,99}([=<>!~][0-9A-Za-z=<>!~,|*._+]{0,200}[0-9A-Za-z*])?$").is_match(text)
}

pub(crate) fn read_tools(value: Value<'_>) -> Vec<Tool> {
    let items = value.items("[\"python=3.13\"]");
    if items.len() > MAX_TOOLS {
        value.report(format!("there are {} tools; the limit is {MAX_TOOLS}", items.len()));
        return Vec::new();
    }
    let mut tools: Vec<Tool> = Vec::new();
    for item in items {
        let tool = if item.is_table() { item.table(read_follower) } else { read_spec(item).map(Tool::Spec) };
        match tool {
            Some(tool) if tools.iter().any(|other| other.name() == tool.name()) => {
                item.report(format!(
                    "`tools` names {} twice; another version needs another environment",
                    tool.name()
                ));
            }
            tool => tools.extend(tool),
        }
    }
    tools
}

fn read_spec(value: Value<'_>) -> Option<String> {
    // Any other space stands between two bounds, or before a build's name.
    let spec = regex!(r"^([^ =<>!~]+) +([=<>!~])").replace(value.text()?.trim(), "$1$2").into_owned();
    let spec = regex!(r" *([,|]) *|([=<>]) +").replace_all(&spec, "$1$2").into_owned();
    if is_spec(&spec) { Some(spec) } else { value.expected(SPEC_FORM) }
}

fn read_follower(table: &mut Table<'_>) -> Option<Tool> {
    let name = table.require("name", "name = \"nodejs\"").and_then(|value| {
        let name = read_spec(value)?;
        if package_name(&name) == name {
            Some(name)
        } else {
            value.expected("a package's name, with no version")
        }
    });
    let file = table.require("from", "from = \".nvmrc\"").and_then(|value| value.path("a file", ".nvmrc"));
    Some(Tool::Follows { name: name?, file: file?.into() })
}
