//! Tests inside source files are guarded like any other.

use mergegate_tests::harness::Project;

use super::judge;
use crate::defaults::oracle;

const RUSTC: &str = "rustc --edition 2021 --test lib.rs -o program && ./program";
const MODULE: &str = "pub fn double(n: u32) -> u32 { n * 2 }\nfn helper() {}\n\
                      #[cfg(test)]\nmod tests {\n    use super::*;\n    #[test] fn doubles() { assert_eq!(double(2), 4); }\n}\n";

fn weakened(text: &str) -> String {
    text.replace("* 2", "* 3").replace('4', "6")
}

#[test]
fn no_word_in_a_command_takes_the_guard_away() {
    let project =
        Project::new(&oracle("rustfmt --version && sh ci.sh", ""), &[("ci.sh", RUSTC), ("lib.rs", MODULE)]);
    judge(&project, "Tidy", &[("lib.rs", &weakened(MODULE))]).is("hold");
}

#[test]
fn a_test_that_no_longer_compiles_or_has_moved_must_be_the_same() {
    let module = MODULE.replace("doubles() {", "doubles() { helper();");
    let manifest =
        "[package]\nname = 'a'\nedition = '2021'\n[lib]\npath = 'lib.rs'\ndoctest = false\n[workspace]";
    let files = [("Cargo.toml", manifest), ("lib.rs", "mod a;"), ("a.rs", &module)];
    let project = Project::new(&oracle("cargo test --offline", "report = 'libtest'"), &files);
    judge(&project, "Rename", &[("a.rs", &weakened(&module).replace("helper", "assistant"))])
        .is("hold")
        .says("does not compile");
    for (moved, verdict) in
        [(weakened(&module), "hold"), (module.replace("helper(); ", "helper();\n// Why.\n"), "pass")]
    {
        project.branch("change");
        project.git(&["rm", "--quiet", "a.rs"]);
        project.commit("Move", &[("lib.rs", "mod b;"), ("b.rs", &moved)]);
        project.check(&[]).is(verdict);
    }
}

#[test]
fn tests_that_a_macro_makes_are_held_when_they_are_edited() {
    let code = "pub fn double(n: u32) -> u32 { n * 2 }\n\
                macro_rules! case { ($name:ident, $n:expr) => { #[test] fn $name() { assert_eq!(double(2), $n); } } }\n\
                case!(doubles, 4);\n";
    let project = Project::new(&oracle(RUSTC, "report = 'libtest'"), &[("lib.rs", code)]);
    judge(&project, "Tidy", &[("lib.rs", &weakened(code))]).is("hold").says("cannot be told from its code");
    judge(
        &project,
        "Test",
        &[("lib.rs", &format!("{code}case!(again, 2 + 2);\n").replace("n * 2", "n + n"))],
    )
    .is("pass");
}

#[test]
fn the_bases_doctests_run_on_the_new_code() {
    let rust =
        "/// ```\n/// assert_eq!(lib::double(2), 4);\n/// ```\npub fn double(n: u32) -> u32 { n * 2 }\n";
    let rustdoc =
        "rustc --crate-type lib lib.rs && rustdoc --edition 2021 --test lib.rs --extern lib=liblib.rlib";
    let python = "def double(n):\n    \"\"\"\n    >>> double(2)\n    4\n    \"\"\"\n    return n * 2\n";
    let guide = ">>> from lib import double\n>>> double(2)\n4\n";
    for (run, files) in [
        (rustdoc, &[("lib.rs", rust)][..]),
        ("python3 -m doctest lib.py", &[("lib.py", python)]),
        ("python3 -m doctest guide.rst", &[("lib.py", "def double(n): return n * 2"), ("guide.rst", guide)]),
    ] {
        let project = Project::new(&oracle(run, ""), files);
        let verdict_after = |edit: fn(&str) -> String| {
            project.branch("change");
            files.iter().for_each(|(name, text)| project.write(&[(name, &edit(text))]));
            project.commit("Tidy", &[]);
            project.check(&[])
        };
        verdict_after(weakened).is("hold");
        verdict_after(|text| text.replace("(2)", "(5)").replace('4', "10")).is("pass");
    }
}
