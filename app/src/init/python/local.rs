//! The packages that a Python project takes from its own tree. A registry may have others of the same names.

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::json::{entries, items, texts};
use mergegate_core::{file_name, parent};
use serde_json::Value;

use super::wanted::{Wanted, normal_name};
use crate::init::project::{Folder, is_listed};

/// How hatch and pdm spell the project's folder.
const ROOT_MARKS: &[&str] = &["{root:uri}/", "${PROJECT_ROOT}/"];

/// Each path starts at the root.
#[derive(Default)]
pub struct LocalPackages {
    /// The folders of those that are only required by name, which an installer would look up.
    pub by_name: BTreeSet<String>,
    /// The folders and archives that an install copies, so that `setup` has to see all of them.
    pub copied: BTreeSet<String>,
    /// Where each one is.
    pub folders: BTreeSet<String>,
    /// The folders that uv or Poetry is told about.
    sources: BTreeSet<String>,
    required: Vec<String>,
}

impl LocalPackages {
    /// Reads the project's manifest, and that of each package that it leads to.
    pub fn find(folder: &Folder<'_>, wanted: &Wanted) -> Self {
        let mut found = Self::default();
        for file in wanted.all_files(folder) {
            folder.text(&file).lines().for_each(|line| found.add_requirement(folder, line));
        }
        for package in &wanted.packages {
            match local_path(folder, package) {
                Some(path) => _ = found.folders.insert(path),
                None => found.add_requirement(folder, package),
            }
        }
        found.sources.extend(uv_members(folder));
        found.folders.extend(found.sources.clone());

        let manifests = folder.project.folders_with(&["pyproject.toml"]).into_iter().rev();
        let named: BTreeMap<String, String> =
            manifests.filter_map(|member| Some((name_of(&member)?, member.path))).collect();
        let mut read = BTreeSet::new();
        loop {
            let members: Vec<&String> =
                found.required.drain(..).filter_map(|name| named.get(&name)).collect();
            found.by_name.extend(members.iter().copied().cloned());
            found.folders.extend(members.into_iter().cloned());
            let unread = [&folder.path].into_iter().chain(&found.folders).find(|path| !read.contains(*path));
            let Some(path) = unread.cloned() else { break };
            found.add_manifest(&folder.project.folder(&path));
            read.insert(path);
        }
        found.by_name.retain(|path| *path != folder.path && !found.sources.contains(path));
        found.folders.remove(&folder.path);
        found
    }

    fn add_manifest(&mut self, folder: &Folder<'_>) {
        let manifest = folder.data("pyproject.toml");
        requirements(&manifest).for_each(|line| self.add_requirement(folder, line));
        let poetry = &manifest["tool"]["poetry"];
        let groups = entries(&poetry["group"]).map(|(_, group)| &group["dependencies"]);
        let of_poetry: Vec<_> =
            groups.chain([&poetry["dependencies"], &poetry["dev-dependencies"]]).flat_map(entries).collect();
        self.required.extend(of_poetry.iter().map(|(name, _)| normal_name(name)));
        for (_, sources) in of_poetry.into_iter().chain(entries(&manifest["tool"]["uv"]["sources"])) {
            for source in items(sources).chain([sources]) {
                let is_editable = source["editable"] == true || source["develop"] == true;
                let path = source["path"].as_str().and_then(|path| self.add_path(folder, path, is_editable));
                self.sources.extend(path);
            }
        }
    }

    fn add_requirement(&mut self, folder: &Folder<'_>, line: &str) {
        let line = line.trim();
        let editable = ["-e", "--editable"].iter().find_map(|flag| line.strip_prefix(flag));
        let spec = editable.unwrap_or(line).trim_start_matches([' ', '=']);
        let path = ROOT_MARKS.iter().chain(&["file:"]).find_map(|mark| Some(spec.split_once(mark)?.1));
        let word = path.unwrap_or(spec).split([' ', '[', ';', '#']).next().unwrap_or_default();
        if path.is_none() && editable.is_none() && !word.contains('/') && word != "." {
            self.required.push(normal_name(word));
        } else if !word.contains(':') && !word.starts_with('-') {
            self.add_path(folder, word, editable.is_some());
        }
    }

    fn add_path(&mut self, folder: &Folder<'_>, path: &str, is_editable: bool) -> Option<String> {
        let path = folder.at(path)?.path;
        self.copied.extend((!is_editable).then(|| path.clone()));
        self.folders.insert(path.clone());
        Some(path)
    }
}

/// Where the package is, if a workflow names it by its folder.
pub fn local_path(folder: &Folder<'_>, package: &str) -> Option<String> {
    let path = package.split('[').next().filter(|path| path.contains('/') || path.starts_with('.'))?;
    folder.at(path).filter(super::is_package).map(|found| found.path)
}

fn uv_members(folder: &Folder<'_>) -> Vec<String> {
    let manifest = folder.data("pyproject.toml");
    let lists = |key: &str, path: &str| is_listed(&texts(&manifest["tool"]["uv"]["workspace"][key]), path);
    let folders = folder.files().filter(|file| file_name(file) == "pyproject.toml").map(parent);
    folders
        .filter(|path| lists("members", path) && !lists("exclude", path))
        .map(|path| folder.locate(path))
        .collect()
}

fn name_of(folder: &Folder<'_>) -> Option<String> {
    let manifest = folder.data("pyproject.toml");
    manifest["project"]["name"].as_str().or(manifest["tool"]["poetry"]["name"].as_str()).map(normal_name)
}

fn requirements(manifest: &Value) -> impl Iterator<Item = &str> {
    let optional =
        entries(&manifest["project"]["optional-dependencies"]).chain(entries(&manifest["dependency-groups"]));
    optional.map(|(_, list)| list).chain([&manifest["project"]["dependencies"]]).flat_map(texts)
}
