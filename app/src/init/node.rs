//! JavaScript's packages and workspaces.

mod hooks;
mod manager;
mod members;
mod package;
mod runner;
mod scripts;

use mergegate_core::words::owned;

use self::hooks::Hooks;
use self::manager::Manager;
use self::package::Package;
use self::runner::Runner;
use self::scripts::{Invocation, Walk};
use super::command::Call;
use super::ecosystem::{Ecosystem, INSTALLS_MORE, NEEDS_NETWORK, Purpose};
use super::project::{Folder, Project};
use super::recipe::{Hints, Recipe};
use super::tool::NODE;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    language: &NODE,
    programs: &["node", "npx", "npm", "pnpm", "yarn", "bun", "bunx", "tsc"],
    runs_oldest: true,
    projects,
    purpose,
    versions: |_| Vec::new(),
    recipe,
};

const CHECKING_SCRIPTS: &[&str] =
    &["lint", "format", "fmt", "check", "type", "test", "prettier", "tsc", "size", "knip"];

fn projects(project: &Project) -> Vec<Folder<'_>> {
    let (mut found, mut members) = (Vec::new(), Vec::new());
    for package in project.folders_with(&["package.json"]).into_iter().map(Package::at) {
        if !members.contains(&package.folder.path) {
            let own = package.members();
            found.extend(
                (package.has_tests() || own.iter().any(Package::has_tests)).then(|| package.folder.clone()),
            );
            members.extend(own.into_iter().map(|member| member.folder.path));
        }
    }
    found
}

fn purpose(folder: &Folder<'_>, call: &Call) -> Option<Purpose> {
    let package = Package::at(folder.clone());
    if call.program() == "corepack" {
        return Some(Purpose::Needless);
    } else if let Some(named) = manager::installed_by(call) {
        let is_manager = |name: &&str| {
            ["npm", "pnpm", "yarn", "corepack", "bun"].contains(&name.split('@').next().unwrap_or_default())
        };
        return Some(match named.as_slice() {
            [] => Purpose::Installs,
            named if named.iter().all(is_manager) => Purpose::Needless,
            _ => INSTALLS_MORE,
        });
    } else if Manager::called_by(call).is_some() {
        match call.word(1) {
            "config" | "cache" | "store" | "ls" | "list" | "set" => return Some(Purpose::Needless),
            "audit" | "publish" | "dlx" => return Some(NEEDS_NETWORK),
            _ => {}
        }
    }
    let Some(invocation) = Invocation::of(&package, call) else {
        let downloads = call.has("playwright") || call.has("cypress");
        let checks = call.words.iter().take(4).any(|word| word == "check" || word == "--noEmit");
        return match Runner::of(call) {
            Some(_) => Some(Purpose::Tests),
            None if downloads => Some(Purpose::Impossible("needs a browser")),
            None => (checks && ECOSYSTEM.programs.contains(&call.program())).then_some(Purpose::Checks),
        };
    };
    Some(if invocation.script == "test" || invocation.reaches_runner() {
        Purpose::Tests
    } else if CHECKING_SCRIPTS.iter().any(|part| invocation.script.contains(part))
        && !invocation.script.contains("build")
    {
        Purpose::Checks
    } else {
        Purpose::Prepares
    })
}

fn recipe(folder: &Folder<'_>, hints: &Hints) -> Recipe {
    let package = Package::at(folder.clone());
    let (manager, members) = (Manager::of(&package, hints), package.members());
    let hooks = Hooks::of(&package, &members, manager);

    let mut walk = Walk::new(&package, manager);
    hints.tests.iter().for_each(|test| walk.add_call(&test.call, &test.way, &test.env));
    if hints.tests.is_empty() {
        walk.add_usual_tests();
    }
    let tests = walk.finish();
    if tests.report.is_none() {
        folder.notes().leave_out(format!(
            "a test report for {}: its tests start no runner that `init` knows",
            folder.title()
        ));
    }

    let mut setup =
        [Vec::from_iter(manager.bootstrap(&package)), hooks.setup, vec![manager.install(&package, hints)]]
            .concat();
    setup.extend(tests.setup);
    let mut start: Vec<String> = hooks.deferred.iter().map(|hook| manager.run(hook, &[])).collect();
    let builds = |call: &Call| call.words.iter().any(|word| word.contains("build"));
    let is_built = hints.preparations.iter().any(builds) || hooks.builds;
    if !is_built && (tests.follows_task_graph || members.iter().chain([&package]).any(Package::needs_build)) {
        start.extend(build(&package, &members, manager));
    }

    let inputs = (!hooks.needs_sources).then(|| manager.inputs(&package, &members)).flatten();
    let may_part = inputs.is_some() && hooks.deferred.is_empty() && hints.preparations.iter().all(builds);
    let by_member = Some(tests.by_member).filter(|tests| may_part && !tests.is_empty());
    let parts =
        by_member.map(|tests| members::parts(&package, manager, tests, is_built || !start.is_empty()));

    let mut test_files =
        folder.folders_named(&["test", "tests", "__tests__", "__mocks__", "__snapshots__", "spec"]);
    test_files.extend(owned(&["*.test.*", "*.spec.*"]));
    test_files.extend(folder.has("test.js").then(|| folder.pattern("test.js")));
    Recipe {
        name: manager.name(),
        setup,
        installs_program: manager != Manager::Npm,
        inputs,
        env: manager.env(),
        start,
        run: tests.lines,
        report: tests.report,
        select: tests.select,
        parts: parts.unwrap_or_default(),
        tests: test_files,
        checks: package.script("lint").map(|_| ("lint", manager.run("lint", &[]))).into_iter().collect(),
        ..Recipe::default()
    }
}

/// The package's own `build`, or else that of its members.
fn build(package: &Package<'_>, members: &[Package<'_>], manager: Manager) -> Option<String> {
    let line = match package.script("build") {
        Some(_) => manager.run("build", &[]),
        None => manager
            .run_everywhere("build", &[])
            .filter(|_| members.iter().any(|member| member.script("build").is_some()))?,
    };
    package
        .folder
        .notes()
        .assume(format!("that the tests of {} need `{line}` first", package.folder.title()));
    Some(line)
}
