//! Cargo's packages and workspaces.

use mergegate_core::file_name;
use mergegate_core::json::texts;
use mergegate_core::words::owned;

use super::command::{Call, line};
use super::ecosystem::{Ecosystem, INSTALLS_MORE, Purpose};
use super::notes::excerpt;
use super::project::{Folder, Project};
use super::recipe::{Hints, Recipe};
use super::tool::RUST;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    language: &RUST,
    programs: &["cargo", "rustc"],
    runs_oldest: false,
    projects,
    purpose,
    versions: |_| Vec::new(),
    recipe,
};

const RUNNER_HOOKS: &[&str] = &[
    ".cargo/",
    "rust-toolchain",
    "rust-toolchain.toml",
    "build.rs",
    "Cargo.toml#package.build",
    "Cargo.toml#profile.dev",
    "Cargo.toml#profile.test",
];
/// What of a workflow's `cargo test` decides what is built.
const BUILD_FLAGS: &[&str] = &["--all-features", "--no-default-features", "--release"];
const BUILD_OPTIONS: &[&str] = &["--features", "-F", "--exclude"];

fn projects(project: &Project) -> Vec<Folder<'_>> {
    let mut folders = project.folders_with(&["Cargo.toml"]);
    // With no tests, an extension of Python is tested from there.
    let counts =
        |folder: &Folder<'_>| folder.path.is_empty() && !folder.text("pyproject.toml").contains("maturin");
    folders.retain(|folder| !is_member(folder) && (counts(folder) || has_tests(folder)));
    folders
}

/// Cargo refuses a package below a workspace that is neither a member nor excluded.
fn is_member(folder: &Folder<'_>) -> bool {
    let has_workspace = |folder: &Folder<'_>| folder.data("Cargo.toml")["workspace"].is_object();
    folder.upwards().find(has_workspace).is_some_and(|root| {
        let manifest = root.data("Cargo.toml");
        let mut excluded =
            texts(&manifest["workspace"]["exclude"]).into_iter().filter_map(|path| root.at(path));
        root.path != folder.path && !excluded.any(|excluded| excluded.contains(&folder.path))
    })
}

fn has_tests(folder: &Folder<'_>) -> bool {
    folder.mentions(&[".rs"], &["#[test]", "::test]", "::test(", "#[rstest]"])
}

fn subcommand(call: &Call) -> &str {
    call.word(if call.word(1).starts_with('+') { 2 } else { 1 })
}

fn purpose(_: &Folder<'_>, call: &Call) -> Option<Purpose> {
    Some(match (call.program(), subcommand(call)) {
        ("rustup", _) => Purpose::Needless,
        ("cargo", "test") if call.has("--no-run") => Purpose::Needless,
        ("cargo", "test" | "nextest" | "llvm-cov" | "tarpaulin") => Purpose::Tests,
        ("cargo", "build" | "clean") => Purpose::Needless,
        ("cargo", "fetch" | "generate-lockfile") => Purpose::Installs,
        ("cargo", "install" | "binstall" | "update") => INSTALLS_MORE,
        ("cargo", "run" | "xtask") => Purpose::Prepares,
        ("cargo", "check" | "clippy" | "doc" | "fmt" | "bench") => Purpose::Checks,
        ("cargo", _) => Purpose::Impossible("needs an extension of cargo"),
        _ => return None,
    })
}

fn recipe(folder: &Folder<'_>, hints: &Hints) -> Recipe {
    let calls: Vec<&Call> = hints.tests.iter().map(|test| &test.call).collect();
    let is_whole = |call: &&Call| call.values(&["-p", "--package", "--manifest-path"]).is_empty();
    let whole = hints.tests.iter().filter(|test| test.way.is_empty()).map(|test| &test.call).filter(is_whole);
    let whole = whole.min_by_key(|call| (!call.has("--all-features"), call.has("--no-default-features")));
    let flags = whole.map(build_flags).unwrap_or_default();
    let run = line("cargo test --workspace --offline --no-fail-fast", &flags);
    if calls.len() > 1 || calls.iter().any(|call| subcommand(call) != "test" || whole.is_none()) {
        let theirs: Vec<String> = calls.iter().map(|call| excerpt(&call.text())).collect();
        folder
            .notes()
            .assume(format!("that one `cargo test` of the whole workspace stands for {}", theirs.join(", ")));
    }
    let is_locked = folder.has("Cargo.lock") && hints.calls().any(|call| call.has("--locked"));
    // A new build script needs a person. An edit to one of these is tried with the base's version, as a test is.
    let named = || folder.files().filter(|file| file_name(file) == "build.rs");
    let scripts = named().filter(|file| folder.has(&file.replace("build.rs", "Cargo.toml")));
    let freed = named().map(|file| format!("!{}", folder.pattern(file))).collect();
    Recipe {
        name: "cargo",
        setup: vec![if is_locked { "cargo fetch --locked" } else { "cargo fetch" }.into()],
        inputs: Some(owned(&[
            "Cargo.toml",
            "Cargo.lock",
            ".cargo/",
            "rust-toolchain",
            "rust-toolchain.toml",
        ])),
        run: vec![run],
        // An oracle with a report fails where there is no test yet.
        report: has_tests(folder).then(|| "libtest".into()),
        tests: ["tests/".into()].into_iter().chain(scripts.map(|file| folder.pattern(file))).collect(),
        protected: [owned(RUNNER_HOOKS), freed, vec![folder.anchored("target/")]].concat(),
        checks: vec![
            ("rustfmt", "cargo fmt --all --check".into()),
            ("clippy", "cargo clippy --workspace --all-targets --offline -- -D warnings".into()),
        ],
        ..Recipe::default()
    }
}

/// With what `cargo test` hands to the tests, such as `--skip` and `--test-threads`.
fn build_flags(call: &Call) -> Vec<String> {
    let mut flags = call.picked(BUILD_FLAGS, BUILD_OPTIONS);
    let for_tests = call.picked(&["--include-ignored"], &["--skip", "--test-threads"]);
    if subcommand(call) == "test" && !for_tests.is_empty() {
        flags.push("--".into());
        flags.extend(for_tests);
    }
    flags
}
