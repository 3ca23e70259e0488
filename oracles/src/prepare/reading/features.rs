//! Rust tests that only a feature of their crate builds.

use mergegate_core::RepoPath;
use mergegate_git::GitError;
use regex::regex;

use super::files::Files;

/// Whether the test at `line`, or a module around it, is behind a feature that a manifest above it declares.
pub(super) fn is_optional(files: &Files<'_>, path: &RepoPath, line: u32) -> Result<bool, GitError> {
    let Some(module) = path.strip_suffix(".rs") else { return Ok(false) };
    let text = files.head(path)?.text();
    let before = Vec::from_iter(text.lines().take(line as usize - 1).map(str::trim));
    let own = before.iter().rev().take_while(|line| line.starts_with("#["));
    let mut conditions =
        String::from_iter(own.chain(before.iter().filter(|it| it.starts_with("#!["))).copied());
    conditions.extend(module_attributes(&before.join("\n"), None));

    let (mut manifests, mut folder) = (String::new(), String::new());
    for name in module.split('/') {
        let parents = ["lib.rs", "main.rs", "mod.rs"].map(|file| format!("{folder}{file}"));
        for parent in parents.into_iter().chain([format!("{}.rs", folder.trim_end_matches('/'))]) {
            conditions.extend(module_attributes(&files.head(&parent.into())?.text(), Some(name)));
        }
        manifests += &files.head(&format!("{folder}Cargo.toml").into())?.text();
        folder = format!("{folder}{name}/");
    }
    let is_declared =
        |name: &str| manifests.lines().any(|line| line.split('=').next().map(str::trim) == Some(name));
    Ok(regex!(r#"feature\s*=\s*"([^"]+)""#).captures_iter(&conditions).any(|found| is_declared(&found[1])))
}

/// Of the module in another file with this `name`, or else of those with a body.
fn module_attributes<'t>(text: &'t str, name: Option<&'t str>) -> impl Iterator<Item = &'t str> {
    let modules = regex!(r"((?:#\[[^\]]*\]\s*)+)(?:pub\S* )?mod (\w+)\s*([;{])").captures_iter(text);
    modules.map(|found| found.extract().1).filter_map(move |[attributes, own, end]| {
        name.map_or(end == "{", |name| name == own).then_some(attributes)
    })
}
