//! `cache` folders are believed only where that is sure.

use mergegate_tests::harness::{Project, assert_has, assert_lacks};

use super::LOG;
use crate::defaults::oracle;

const MANIFEST: (&str, &str) = ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n");

fn warmed(run: &str, folder: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::new(&oracle(run, &format!("cache = ['{folder}']\nbase_tests = false")), files);
    project.check(&["--head", "main"]).is("pass");
    project
}

#[test]
fn a_source_that_another_includes_is_rebuilt_however_that_is_spelled() {
    // `impl.c` has an object of its own too, so only the include gives it away.
    let makefile = "build/app: build/a.o build/impl.o\n\tcc -o $@ $<\nbuild/%.o: %.c\n\tmkdir -p build; cc -c -o $@ $<\n";
    for (include, other) in [
        ("\u{feff}#include \"impl.c\"", ("unused", "")),
        ("#include \"all.inl\"", ("all.inl", "#include \"impl.c\"\n")),
        ("#include \"all.def\"", ("all.def", "%:include \"impl.c\"\n")),
        ("#inc\\\nlude \"impl.c\"", ("unused", "")),
        ("#define PART \"impl.c\"\n# /* a macro */ include PART", ("unused", "")),
    ] {
        let main = format!("{include}\nint main(void) {{ return answer() != 42; }}\n");
        let files =
            [("Makefile", makefile), ("a.c", &main), ("impl.c", "int answer(void) { return 42; }\n"), other];
        let project = warmed("make; build/app", "build", &files);
        project.commit("Break", &[("impl.c", "int answer(void) { return 41; }\n")]);
        assert_eq!(project.check(&[]).json()["verdict"], "fail", "{include}");
    }
}

#[test]
fn a_rust_module_is_rebuilt_where_make_and_not_cargo_decides() {
    let files = [
        ("Makefile", "build/app: main.rs\n\tmkdir -p build; rustc -o $@ $<\n"),
        ("main.rs", "mod answer;\nfn main() { assert_eq!(answer::ANSWER, 42); }\n"),
        ("answer.rs", "pub const ANSWER: u8 = 42;\n"),
    ];
    let project = warmed("make; build/app", "build", &files);
    project.commit("Break", &[("answer.rs", "pub const ANSWER: u8 = 41;\n")]);
    project.check(&[]).is("fail");
}

#[test]
fn a_cargo_test_cannot_pass_on_what_the_bases_run_has_left() {
    let test = r#"#[test] fn writes() {
        let paths = [concat!(env!("CARGO_TARGET_TMPDIR"), "/out"), "target/out", "target/debug/out"];
        paths.iter().for_each(|path| app::save(path));
        assert!(paths.iter().any(|path| std::fs::read(path).is_ok()));
    }"#;
    let save = "pub fn save(path: &str) { std::fs::write(path, \"\").unwrap() }\n";
    let files = [MANIFEST, ("src/lib.rs", save), ("tests/it.rs", test)];
    let project = warmed("cargo test --offline --test it; stat -f -c %T .", "target", &files);

    // With nothing to compile, cargo does not make the folder again.
    project.check(&["--fresh"]).is("pass");
    assert_lacks(&project.log(LOG), "Compiling");
    // Nor does the compiler rename a folder of the earlier build, which would cost a copy of it.
    project.commit("Refactor", &[("src/lib.rs", &save.replace("path", "file"))]);
    project.check(&[]).is("pass");
    assert_has(&project.log(LOG), "overlayfs");
    project.commit("Empty it", &[("src/lib.rs", "pub fn save(_: &str) {}\n")]);
    project.check(&[]).is("fail");
    assert_has(&project.log(LOG), "assertion failed");
}

#[test]
fn what_has_failed_cold_does_not_pass_warm_afterwards() {
    let run = "mkdir -p build; if grep -q writes main.c; then touch build/out; fi; test -e build/out";
    let project = warmed(run, "build", &[("main.c", "writes")]);
    project.commit("Stop writing", &[("main.c", "")]);
    // No gate can know what this build writes, until it has run cold.
    project.check(&[]).is("pass");
    project.check(&["--cold"]).is("fail");
    assert_ne!(project.check(&[]).is("fail").result("oracle.unit")["flaky"], true);
}
