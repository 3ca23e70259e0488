//! A project's own install scripts. In `setup` they would build from empty files, so they move to the oracle.

use super::manager::Manager;
use super::package::Package;

const HOOKS: &[&str] = &["preinstall", "install", "postinstall", "prepublish", "prepare"];
/// A script with one of these only serves someone's working copy.
const FOR_PEOPLE: &[&str] = &["husky", "lefthook", "git-hooks", "hooksPath", "only-allow", "not-in-publish"];
/// One with one of these may need the network.
const MAY_DOWNLOAD: &[&str] =
    &["install", " ci", "download", "fetch", "curl", "prisma", "gyp", "prebuild", "bootstrap", "npx"];

#[derive(Default)]
pub struct Hooks {
    /// The lines that take them out of `setup`'s own copy of `package.json`.
    pub setup: Vec<String>,
    /// The names of those that each oracle runs.
    pub deferred: Vec<&'static str>,
    /// Whether they stay in `setup`, which then has to see every file.
    pub needs_sources: bool,
    /// Whether one of them runs the build.
    pub builds: bool,
}

impl Hooks {
    pub fn of(package: &Package<'_>, members: &[Package<'_>], manager: Manager) -> Self {
        let is_for_people = |part: &str| FOR_PEOPLE.iter().any(|mark| part.contains(mark));
        let does_work = |package: &Package<'_>, hook: &str| {
            package.script(hook).is_some_and(|script| !script.split("&&").all(is_for_people))
        };
        let working: Vec<&str> = HOOKS.iter().copied().filter(|hook| does_work(package, hook)).collect();
        let scripts: String = working.iter().filter_map(|hook| package.script(hook)).collect();
        // Only the manager knows the order of its members' scripts.
        let needs_sources = MAY_DOWNLOAD.iter().any(|mark| scripts.contains(mark))
            || working.contains(&"install")
            || members.iter().any(|member| HOOKS.iter().any(|hook| does_work(member, hook)))
            || members.iter().chain([package]).any(|package| package.folder.has("binding.gyp"));
        let builds = scripts.contains("build");
        let keys: Vec<String> = HOOKS
            .iter()
            .filter(|hook| package.script(hook).is_some())
            .map(|hook| format!("scripts.{hook}"))
            .collect();
        if needs_sources || keys.is_empty() {
            return Self { needs_sources, builds, ..Self::default() };
        }
        // Yarn 2 and later never run these two.
        let runs = |hook: &&str| manager != Manager::Berry || !["prepare", "prepublish"].contains(hook);
        let deferred: Vec<&str> = working.iter().copied().filter(runs).collect();
        let builds = builds && deferred == working;
        Self { setup: vec![format!("npm pkg delete {}", keys.join(" "))], deferred, needs_sources, builds }
    }
}
