//! Go's modules.

use mergegate_core::file_name;
use mergegate_core::words::owned;
use regex::regex;

use super::command::{Call, env, line};
use super::ecosystem::{Ecosystem, INSTALLS_MORE, Purpose};
use super::project::{Folder, Project};
use super::recipe::{Hints, Recipe};
use super::tool::GO;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    language: &GO,
    programs: &["go", "gofmt"],
    runs_oldest: true,
    projects,
    purpose,
    versions: |_| Vec::new(),
    recipe,
};

/// `./...` stops at another module, so each is a project.
fn projects(project: &Project) -> Vec<Folder<'_>> {
    let mut folders = project.folders_with(&["go.mod"]);
    if folders.is_empty()
        && project.top().files().any(|file| file.ends_with("_test.go") && !file.contains('/'))
    {
        return vec![project.top()];
    }
    let is_alone = folders.len() == 1;
    for module in
        folders.extract_if(.., |folder| !(has_tests(folder) || (is_alone && folder.path.is_empty())))
    {
        project.notes.leave_out(format!(
            "{}: the module has no tests, so no oracle compiles it",
            module.locate("go.mod")
        ));
    }
    folders
}

fn has_tests(module: &Folder<'_>) -> bool {
    let is_own = |file: &str| {
        let nearest = module.at(file).and_then(|file| file.upwards().find(|folder| folder.has("go.mod")));
        nearest.is_some_and(|nearest| nearest.path == module.path)
    };
    module.files().any(|file| file.ends_with("_test.go") && is_own(file))
}

fn purpose(_: &Folder<'_>, call: &Call) -> Option<Purpose> {
    Some(match (call.program(), call.word(1)) {
        ("go", "test") | ("gotestsum", _) => Purpose::Tests,
        ("go", "mod") if call.word(2) != "download" => Purpose::Checks,
        ("go", "mod" | "get") => Purpose::Installs,
        ("go", "install" | "run") if call.words.iter().any(|word| word.contains('@')) => INSTALLS_MORE,
        ("go", "build" | "clean" | "env" | "tool") => Purpose::Needless,
        _ => return None,
    })
}

fn recipe(folder: &Folder<'_>, hints: &Hints) -> Recipe {
    let picked = |call: &Call| call.picked(&["-race", "-short"], &["-tags", "-timeout", "-p", "-skip"]);
    let widest = hints.tests.iter().min_by_key(|test| !test.call.picked(&["-short"], &["-skip"]).is_empty());
    let mut flags = widest.map(|test| picked(&test.call)).unwrap_or_default();
    if hints.tests.iter().any(|test| picked(&test.call) != flags || !test.call.has("./...")) {
        let title = folder.title();
        folder.notes().assume(format!(
            "that one `go test` of every package in {title} stands for the workflow's calls"
        ));
    }
    if hints.tests.is_empty() && is_older_than_generics(folder) {
        folder.notes().assume(format!(
            "that {} is not written for today's `go vet`, which `go test` would run first",
            folder.title()
        ));
        flags.push("-vet=off".into());
    }
    let install = match folder.text("go.mod") {
        _ if !folder.has("go.mod") => Some(make_module(folder)),
        text => {
            (text.contains("require") && !folder.has("vendor/modules.txt")).then(|| "go mod download".into())
        }
    };
    // Each job starts with what `setup` left in Go's build cache, and would otherwise compile the standard library.
    let race = if flags.iter().any(|flag| flag == "-race") { " -race" } else { "" };
    let warm_up = format!("(cd / && go test{race} -run '^$' net/http/httptest)");
    Recipe {
        name: "go",
        setup: install.into_iter().chain([warm_up]).collect(),
        inputs: Some(owned(&["go.mod", "go.sum", "go.work", "go.work.sum"])),
        // conda-forge's Go asks for a compiler of its own. GitHub's takes the system's.
        env: env(&[("CC", "gcc"), ("CGO_ENABLED", "1")]),
        run: vec![line("go test -json", &flags) + " ./..."],
        report: (has_tests(folder) || !folder.has("go.mod")).then(|| "gotest".into()),
        tests: owned(&["*_test.go", "testdata/"]),
        checks: vec![("go-vet", "go vet ./...".into())],
        ..Recipe::default()
    }
}

/// Each release of Go vets more, and with no workflow nothing tells which release the project passes.
fn is_older_than_generics(folder: &Folder<'_>) -> bool {
    !regex!(r"(?m)^go\s+1\.(?:1[89]|[2-9][0-9])").is_match(&folder.text("go.mod"))
}

/// For a project from before modules. Its own tests may import it, so it gets the name that they or its README use.
fn make_module(folder: &Folder<'_>) -> String {
    let texts = Vec::from_iter(
        folder.files().filter(|file| file.ends_with("_test.go")).map(|file| folder.text(file)),
    );
    let named = |text: &String| {
        let package = regex!(r"(?m)^package (\w+)_test\b").captures(text)?.extract::<1>().1[0];
        let mut paths =
            regex!(r#""([\w.-]+\.\w+/[\w./-]+)""#).captures_iter(text).map(|it| it.extract::<1>().1[0]);
        paths.find(|path| file_name(path) == package).map(str::to_owned)
    };
    let in_readme = || {
        Some(
            regex!(r"go get (?:-\w+ )*([\w.-]+\.\w+/[\w./-]*\w)").captures(&folder.text("README.md"))?[1]
                .to_owned(),
        )
    };
    let name = texts.iter().find_map(named).or_else(in_readme).unwrap_or_else(|| "project".into());
    folder
        .notes()
        .assume(format!("that {} needs only Go's own library, since it has no go.mod", folder.title()));
    // Since Go 1.22, a loop has a new variable in each turn.
    format!("test -e go.mod || (go mod init {name} && go mod edit -go=1.16) && go mod download")
}
