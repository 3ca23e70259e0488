//! `cache` folders start warm, and a warm run never passes what a cold run fails.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_has, assert_lacks, wait_for};

use crate::e2e::{BETTER, FINE, oracle};

const LOG: &str = "oracle-unit.log";

const MAKEFILE: &str = "build/app: build/main.o build/answer.o\n\tcc -o $@ $^\nbuild/%.o: %.c\n\tmkdir -p build; cc -c -o $@ $<\n";
/// Its Makefile does not even declare the header.
const MAKE: &[(&str, &str)] = &[
    ("Makefile", MAKEFILE),
    ("main.c", "#include \"wanted.h\"\nint answer(void);\nint main(void) { return answer() != WANTED; }\n"),
    ("wanted.h", "#define WANTED 42\n"),
    ("answer.c", "int answer(void) { return 42; }\n"),
];
const CARGO: &[(&str, &str)] = &[
    (
        "Cargo.toml",
        "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nwanted = { path = 'wanted' }\n",
    ),
    ("wanted/Cargo.toml", "[package]\nname = 'wanted'\nedition = '2021'\n"),
    ("wanted/src/lib.rs", "pub const WANTED: u8 = 42;\n"),
    ("src/main.rs", "mod answer;\nfn main() { assert_eq!(answer::answer(), wanted::WANTED); }\n"),
    ("src/answer.rs", "pub fn answer() -> u8 { 42 }\n"),
];

/// `main` has a broken `source`, then a mended one, and has been run there. The tag `old` is the broken commit.
fn warmed(run: &str, folder: &str, files: &[(&str, &str)], source: &str) -> Project {
    let project = Project::new(&oracle(run, &format!("cache = ['{folder}']")), files);
    let sound = project.read(source);
    project.git(&["tag", "old", &project.land(&[(source, &sound.replace("42", "41"))])]);
    project.land(&[(source, &sound)]);
    project.check(&["--head", "main"]).is("pass");
    project
}

/// Each change fails cold, and must fail warm too, with and without overlays.
fn assert_all_fail(project: &Project, source: &str, more: &[&dyn Fn()]) {
    let sound = project.read(source);
    let common: [&dyn Fn(); 4] = [
        &|| project.write(&[(source, &sound.replace("42", "40"))]),
        &|| drop(project.git(&["reset", "--hard", "old"])),
        &|| drop(project.git(&["revert", "--no-edit", "main"])),
        &|| drop(project.git(&["rm", source])),
    ];
    for (index, change) in common.iter().chain(more).enumerate() {
        project.reset();
        change();
        project.commit("Change", &[]);
        for how in [&[][..], &["--overlays", "false"], &["--cold"]] {
            assert_eq!(project.check(how).code, 1, "change {index}, {how:?}: {}", project.log(LOG));
        }
    }
}

#[test]
fn make_rebuilds_only_what_changed_and_is_never_fooled() {
    let project = warmed("make; build/app", "build", MAKE, "answer.c");
    project.reset();
    project.commit("Refactor", &[("answer.c", "int answer(void) { return 6 * 7; }\n")]);
    for how in [&[][..], &["--fresh", "--overlays", "false"]] {
        project.check(how).is("pass");
        assert_has(&project.log(LOG), "answer.c");
        assert_lacks(&project.log(LOG), "main.c");
    }
    project.check(&["--cold"]).is("pass");
    assert_has(&project.log(LOG), "main.c");

    project.reset();
    let undeclared_header = || project.replace("wanted.h", "42", "43");
    let lost_rule = || project.write(&[("Makefile", "build/app:\n\tfalse\n")]);
    assert_all_fail(&project, "answer.c", &[&undeclared_header, &lost_rule]);
}

#[test]
fn cargo_rebuilds_only_what_changed_and_is_never_fooled() {
    let project = warmed("cargo build --offline; target/debug/app", "target", CARGO, "src/answer.rs");
    project.reset();
    project.commit("Refactor", &[("src/answer.rs", "pub fn answer() -> u8 { 6 * 7 }\n")]);
    project.check(&[]).is("pass");
    assert_has(&project.log(LOG), "Compiling app");
    assert_lacks(&project.log(LOG), "Compiling wanted");

    project.reset();
    let clashing_module = || project.write(&[("src/answer/mod.rs", "")]);
    let renamed_binary = || project.replace("Cargo.toml", "'app'", "'other'");
    assert_all_fail(&project, "src/answer.rs", &[&clashing_module, &renamed_binary]);
}

#[test]
fn a_file_that_is_read_behind_the_build_tools_back_is_not_missed() {
    let included = [
        ("Makefile", "build/app: main.c\n\tmkdir -p build; cc -o $@ $<\n"),
        ("main.c", "#include \"answer.c\"\nint main(void) { return answer() != 42; }\n"),
        MAKE[3],
    ];
    let script = "fn main() { println!(\"cargo:rerun-if-env-changed=CC\"); assert!(std::fs::read_to_string(\"answer.c\").unwrap().contains(\"42\")); }";
    let scripted = [
        ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n"),
        ("src/lib.rs", ""),
        ("build.rs", script),
        MAKE[3],
    ];
    for (run, folder, files) in
        [("make; build/app", "build", &included[..]), ("cargo check --offline", "target", &scripted)]
    {
        let project = warmed(run, folder, files, "answer.c");
        project.reset();
        project.replace("answer.c", "42", "40");
        project.check(&["--worktree"]).is("fail");
    }
}

#[test]
fn only_the_trusted_branch_fills_the_folders_and_the_gate_runs_it_by_itself() {
    let run =
        "cat build/by || echo cold; test ! -e outside; mkdir -p build; cp state build/by; touch outside";
    let scene = Scene::new(&oracle(run, "cache = ['build']"), &[FINE]);
    let caches = || std::fs::read_dir(scene.gate.data_dir().join("caches")).map_or(0, Iterator::count);
    wait_for("the run on the default branch", || (caches() == 1).then_some(()));
    scene.concludes(&scene.open(NewPull::new("writes"), &[BETTER]).1, 1, "success");

    scene.land(&[(".mergegate/tasks/new.toml", "title = 'New'")]);
    let (_, head) = scene.open(NewPull::new("reads"), &[("notes.md", "")]);
    scene.concludes(&head, 1, "success");
    let log = wait_for("its log", || {
        let run = scene.gate.runs(&head).pop()?;
        std::fs::read_to_string(scene.gate.data_dir().join(run["folder"].as_str()?).join(LOG))
            .ok()
            .filter(|log| !log.is_empty())
    });
    assert_eq!((log.as_str(), caches()), ("fine\n", 1));
}
