//! A workspace's members one by one, each with the files that its own dependency graph says it needs.

use std::collections::BTreeSet;

use mergegate_core::json::entries;

use super::manager::Manager;
use super::package::Package;
use super::scripts::MemberTests;
use crate::init::project::Folder;
use crate::init::recipe::{Oracle, Part};

const DEPENDENCIES: &[&str] =
    &["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
const CODE: &[&str] = &[".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"];

/// Builds come first. Empty where only the root can build, or where builds would need each other in a circle.
pub fn parts(root: &Package<'_>, manager: Manager, tests: Vec<MemberTests>, builds: bool) -> Vec<Part> {
    let members = root.members();
    let (shared, build_of) = (shared(root, &members), |it: &Package<'_>| format!("build-{}", it.folder.path));
    let is_built = |member: &&Package<'_>| builds && member.script("build").is_some();
    let part = |member: &Package<'_>, run: Vec<String>| {
        let needed = needed_by(&[member, root], &members);
        let folders = [member].into_iter().chain(needed).map(|it| it.folder.anchored(""));
        let own = needed_by(&[member], &members).into_iter().filter(is_built);
        Oracle {
            dir: member.folder.path.clone(),
            run,
            inputs: folders.chain(shared.clone()).collect(),
            needs: own.filter(|it| it.needs_build()).map(build_of).collect(),
            ..Oracle::default()
        }
    };
    let mut parts = Vec::new();
    for member in members.iter().filter(is_built) {
        let folder = member.built_entry().map(|path| path.split_inclusive('/').next().unwrap_or(path));
        let outputs = folder.map(|folder| pattern(&member.folder, folder));
        parts.push((build_of(member), Oracle { outputs, ..part(member, vec![manager.run("build", &[])]) }));
    }
    if (builds && parts.is_empty()) || parts.iter().any(|(id, part)| part.needs.contains(id)) {
        return Vec::new();
    }
    for MemberTests { dir, lines, report, select } in tests {
        let Some(member) = members.iter().find(|member| member.folder.path == dir) else { return Vec::new() };
        let mut part = Oracle { report, select: Vec::from_iter(select), ..part(member, lines) };
        part.needs.extend(Some(member).filter(|it| is_built(it) && it.needs_build()).map(build_of));
        parts.push((dir, part));
    }
    parts
}

/// Directly or not.
fn needed_by<'p, 'a>(packages: &[&Package<'a>], members: &'p [Package<'a>]) -> Vec<&'p Package<'a>> {
    let named_by = |package: &Package<'a>| {
        let names = DEPENDENCIES.iter().flat_map(|kind| entries(&package.manifest[kind]));
        let names: BTreeSet<&str> = names.map(|(name, _)| name.as_str()).collect();
        let is_named =
            |at: &usize| members[*at].manifest["name"].as_str().is_some_and(|it| names.contains(it));
        Vec::from_iter((0..members.len()).filter(is_named))
    };
    let (mut pending, mut reached) =
        (Vec::from_iter(packages.iter().flat_map(|it| named_by(it))), BTreeSet::new());
    while let Some(at) = pending.pop() {
        if reached.insert(at) {
            pending.extend(named_by(&members[at]));
        }
    }
    reached.into_iter().map(|at| &members[at]).collect()
}

/// The settings at the workspace's top, and its folders of code that hold no member.
fn shared(root: &Package<'_>, members: &[Package<'_>]) -> BTreeSet<String> {
    let has_member = |name: &str| {
        members.iter().any(|it| it.folder.anchored("").starts_with(&pattern(&root.folder, name)))
    };
    let is_shared = |file: &str, name: &str| {
        let is_code = CODE.iter().any(|end| file.ends_with(end));
        match name.ends_with('/') {
            true => {
                is_code && ![".github/", ".yarn/", "docs/", "examples/"].contains(&name) && !has_member(name)
            }
            false => is_code || file.starts_with("tsconfig") || [".babelrc", ".swcrc"].contains(&file),
        }
    };
    let names = root
        .folder
        .files()
        .filter_map(|file| file.split_inclusive('/').next().filter(|it| is_shared(file, it)));
    names.map(|name| pattern(&root.folder, name)).collect()
}

/// The name of a folder ends with a slash, which it keeps.
fn pattern(folder: &Folder<'_>, name: &str) -> String {
    folder.pattern(name) + if name.ends_with('/') { "/" } else { "" }
}
