//! `.mergegate/tools.lock`: the very packages for each list of tools.

use std::fmt;

use mergegate_core::{Package, Solution};

use super::Toolset;
use crate::problem::Problems;
use crate::reader::{Table, Value, decode, read_document};

pub const LOCK_FILE: &str = ".mergegate/tools.lock";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lock(pub Vec<Solution>);

impl Lock {
    pub fn parse(bytes: &[u8]) -> Result<Self, Problems> {
        read_document(LOCK_FILE, &decode(LOCK_FILE, bytes)?, |table| {
            table.require("version", "version = 1").and_then(|value| value.integer(1, 1));
            let sections = table.get("tools").map(Value::sections).unwrap_or_default();
            Some(Self(sections.into_iter().filter_map(|section| section.table(read_solution)).collect()))
        })
    }

    /// Its entries for these very specs, less any whose packages are not what the specs ask for.
    pub fn solutions(&self, toolset: &Toolset) -> Vec<Solution> {
        let fits = |solution: &&Solution| {
            solution.specs == toolset.specs && toolset.nearest.iter().all(|spec| solution.meets(spec))
        };
        self.0.iter().filter(fits).cloned().collect()
    }
}

/// The file's text, with a line for each package.
impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# Written by `mergegate lock`.\nversion = 1")?;
        for Solution { specs, platform, packages } in &self.0 {
            writeln!(f, "\n[[tools]]\nspecs = {specs:?}\nplatform = {platform:?}\npackages = [")?;
            for Package { name, version, build, sha256, file } in packages {
                let names = format!("name = {name:?}, version = {version:?}, build = {build:?}");
                writeln!(f, "  {{ {names}, sha256 = \"{sha256}\", file = {file:?} }},")?;
            }
            writeln!(f, "]")?;
        }
        Ok(())
    }
}

fn read_solution(table: &mut Table<'_>) -> Option<Solution> {
    let specs = table.require("specs", "specs = [\"uv\"]").map(|value| value.items("[\"uv\"]"));
    let platform = table.require("platform", "platform = \"linux-64\"").and_then(Value::id);
    let packages = table.require("packages", "packages = []").map(|value| value.items("[]"));
    Some(Solution {
        specs: specs?.into_iter().filter_map(Value::text).collect(),
        packages: packages?.into_iter().filter_map(|item| item.table(read_package)).collect(),
        platform: platform?,
    })
}

fn read_package(table: &mut Table<'_>) -> Option<Package> {
    let [name, version, build] =
        ["name", "version", "build"].map(|key| table.require(key, "text in quotes").and_then(Value::text));
    let sha256 = table.require("sha256", "sha256 = \"…\"").and_then(|value| {
        value.string()?.to_ascii_lowercase().parse().ok().or_else(|| value.expected("64 hex digits"))
    });
    let file = table.require("file", "file = \"noarch/…\"")?;
    let package =
        Package { name: name?, version: version?, build: build?, sha256: sha256?, file: file.text()? };
    // It becomes part of a URL, and must be the package that a reviewer reads of.
    let stem = format!("{}-{}-{}", package.name, package.version, package.build);
    let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-+!".contains(c));
    let is_its_own = package.file.split_once('/').is_some_and(|(folder, name)| {
        (folder == "noarch" || folder.starts_with("linux-"))
            && is_plain(folder)
            && is_plain(name)
            && matches!(name.strip_prefix(&stem), Some(".conda" | ".tar.bz2"))
    });
    if is_its_own {
        Some(package)
    } else {
        file.expected(&format!("a path such as \"linux-64/{stem}.conda\""))
    }
}
