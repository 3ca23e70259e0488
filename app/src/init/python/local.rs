//! The packages that a Python project takes from its own tree. A registry may have others of the same names.

use std::collections::{BTreeMap, BTreeSet};

use toml::{Table, Value};

use crate::init::project::Project;

/// A manifest below one of these is test data or a sample, whatever it calls itself.
const NOT_MEMBERS: &[&str] = &["test", "tests", "testing", "fixtures", "examples", "docs"];
/// How hatch and pdm spell the project's folder.
const ROOT_MARKS: &[&str] = &["{root:uri}/", "${PROJECT_ROOT}/"];

#[derive(Default)]
pub struct LocalPackages {
    /// Whether uv is told where some of them are. pip would not listen.
    pub needs_uv: bool,
    /// The folders of those that are required by name, which pip would look up.
    pub by_name: BTreeSet<String>,
    /// The folders and archives that an install copies, so that `setup` has to see all of them.
    pub copied: BTreeSet<String>,
    /// Where each one is.
    pub folders: BTreeSet<String>,
}

impl LocalPackages {
    /// `requirement_files` are the ones that `setup` installs.
    pub fn find(project: &Project, requirement_files: &[String]) -> Self {
        let manifests = manifests(project);
        let (mut found, mut required) = (Self::default(), Vec::new());
        for file in requirement_files {
            project.text(file).lines().for_each(|line| found.add_requirement("", line, &mut required));
        }
        found.needs_uv = manifests.get("").is_some_and(|root| {
            lookup(root, &["tool", "uv", "workspace"]).is_some()
                || uv_sources(root).any(|source| source.get("path").is_some())
        });
        if found.needs_uv {
            found.follow_uv_sources(&manifests);
        } else {
            found.follow_requirements(&manifests, required);
        }
        found
    }

    /// Any member of a workspace can name further paths.
    fn follow_uv_sources(&mut self, manifests: &BTreeMap<String, Table>) {
        for (folder, manifest) in manifests {
            self.add_path(folder, Some("."), true);
            for source in uv_sources(manifest) {
                let is_editable = source.get("editable").and_then(Value::as_bool) == Some(true);
                self.add_path(folder, source.get("path").and_then(Value::as_str), is_editable);
            }
        }
    }

    /// Reads the root's manifest, and that of each package that it leads to.
    fn follow_requirements(&mut self, manifests: &BTreeMap<String, Table>, mut required: Vec<String>) {
        let named: BTreeMap<String, &String> = manifests
            .iter()
            .rev()
            .filter_map(|(folder, manifest)| Some((name_of(manifest)?, folder)))
            .collect();
        let mut read = BTreeSet::new();
        loop {
            let members = required.drain(..).filter_map(|name| named.get(&name).copied());
            let members: Vec<String> = members.filter(|folder| !folder.is_empty()).cloned().collect();
            self.folders.extend(members.iter().cloned());
            self.by_name.extend(members);
            let unread = [&String::new()]
                .into_iter()
                .chain(&self.folders)
                .find(|folder| !read.contains(*folder))
                .cloned();
            let Some(folder) = unread else { return };
            if let Some(manifest) = manifests.get(&folder) {
                requirements(manifest).for_each(|line| self.add_requirement(&folder, line, &mut required));
                for (name, source) in entries(manifest, &["tool", "poetry", "dependencies"]) {
                    required.push(normal_name(name));
                    self.add_path(&folder, source.get("path").and_then(Value::as_str), false);
                }
            }
            read.insert(folder);
        }
    }

    fn add_requirement(&mut self, folder: &str, line: &str, required: &mut Vec<String>) {
        let line = line.trim();
        let editable = ["-e", "--editable"].iter().find_map(|flag| line.strip_prefix(flag));
        let spec = editable.unwrap_or(line).trim_start_matches([' ', '=']);
        let path = ROOT_MARKS.iter().chain(&["file:"]).find_map(|mark| Some(spec.split_once(mark)?.1));
        let word = path.unwrap_or(spec).split([' ', '[', ';', '#']).next().unwrap_or_default();
        if path.is_some() || editable.is_some() || word.contains('/') {
            self.add_path(folder, Some(word).filter(|word| !word.contains(':')), editable.is_some());
        } else {
            required.push(normal_name(word));
        }
    }

    fn add_path(&mut self, folder: &str, path: Option<&str>, is_editable: bool) {
        if let Some(path) = path.and_then(|path| within_tree(folder, path)) {
            self.copied.extend((!is_editable).then(|| path.clone()));
            self.folders.insert(path);
        }
    }
}

/// By folder.
fn manifests(project: &Project) -> BTreeMap<String, Table> {
    let read = |file: &String| {
        let folder = format!("/{file}").strip_suffix("/pyproject.toml")?.trim_start_matches('/').to_owned();
        let is_member = !folder.split('/').any(|name| NOT_MEMBERS.contains(&name));
        Some((folder, is_member.then(|| project.text(file).parse().ok())??))
    };
    project.files.iter().filter_map(read).collect()
}

fn lookup<'a>(manifest: &'a Table, keys: &[&str]) -> Option<&'a Value> {
    keys[1..].iter().try_fold(manifest.get(keys[0])?, |value, key| value.get(key))
}

fn entries<'a>(
    manifest: &'a Table,
    keys: &[&str],
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    lookup(manifest, keys).and_then(Value::as_table).into_iter().flatten()
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn name_of(manifest: &Table) -> Option<String> {
    let name = lookup(manifest, &["project", "name"]).or(lookup(manifest, &["tool", "poetry", "name"]));
    name.and_then(Value::as_str).map(normal_name)
}

fn uv_sources(manifest: &Table) -> impl Iterator<Item = &Value> {
    entries(manifest, &["tool", "uv", "sources"]).flat_map(|(_, source)| one_or_many(source))
}

fn requirements(manifest: &Table) -> impl Iterator<Item = &str> {
    let optional = entries(manifest, &["project", "optional-dependencies"]);
    let optional = optional.chain(entries(manifest, &["dependency-groups"])).map(|(_, list)| list);
    let lists = lookup(manifest, &["project", "dependencies"]).into_iter().chain(optional);
    lists.flat_map(one_or_many).filter_map(Value::as_str)
}

/// The name at the start of a requirement, spelled as registries compare it.
fn normal_name(requirement: &str) -> String {
    let name =
        requirement.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next().unwrap_or_default();
    name.to_lowercase().replace(['_', '.'], "-")
}

/// `path`, which starts at `folder`, from the root. `None` for the root itself, and for what lies outside it.
fn within_tree(folder: &str, path: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in folder.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop()?,
            name => names.push(name),
        }
    }
    (!names.is_empty() && !path.starts_with('/')).then(|| names.join("/"))
}
