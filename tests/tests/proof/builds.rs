//! In Rust and Go, a run with a fault compiles only what the fault changes.

use std::fs;

use super::*;

/// The logs of the latest `check` whose names start so. There is at least one.
fn logs(project: &Project, start: &str) -> Vec<String> {
    let names =
        fs::read_dir(project.latest_run()).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let logs = Vec::from_iter(names.filter(|name| name.starts_with(start)).map(|name| project.log(&name)));
    assert!(!logs.is_empty(), "no log starts with {start}");
    logs
}

fn compiled(project: &Project, start: &str, line: &str) -> Vec<bool> {
    let mut found = Vec::from_iter(logs(project, start).iter().map(|log| log.contains(line)));
    found.dedup();
    found
}

const LIBRARY: &str =
    "pub fn shipping(total: u32) -> u32 {\n    if total >= rates::FREE { 0 } else { 5 }\n}\n";
const RUST_TAX: &str = "pub fn tax(cents: u32) -> u32 {\n    cents / 5\n}\n";
const RUST_TESTS: &str = "#[test]\nfn ships() {\n    assert_eq!(shop::shipping(100), 0);\n    assert_eq!(shop::shipping(99), 5);\n}\n";

fn rust_shop() -> Project {
    let files = [
        (
            "Cargo.toml",
            "[package]\nname = 'shop'\nedition = '2021'\n[dependencies]\nrates.path = 'vendor/rates'\n",
        ),
        ("vendor/rates/Cargo.toml", "[package]\nname = 'rates'\nedition = '2021'\n"),
        ("vendor/rates/src/lib.rs", "pub const FREE: u32 = 100;\n"),
        ("src/lib.rs", LIBRARY),
        ("tests/shop.rs", RUST_TESTS),
    ];
    project("", "cargo test --offline --test shop", "report = 'libtest'", &files)
}

#[test]
fn rust_faults_start_from_the_heads_build_and_no_run_of_the_verdict_does() {
    let project = rust_shop();
    let fee = "pub fn fee(cents: u32) -> u32 {\n    cents + 1\n}\n";
    let tests = format!("{RUST_TESTS}#[test]\nfn taxes() {{\n    assert_eq!(shop::tax(250), 50);\n}}\n");
    project
        .commit("Change", &[("src/lib.rs", &format!("{RUST_TAX}{LIBRARY}{fee}")), ("tests/shop.rs", &tests)]);

    assert_eq!(project.check(&[]).is("pass").result("empty_tests")["status"], "pass");
    for start in ["fault-", "new-tests-"] {
        assert_eq!(compiled(&project, start, "Compiling shop"), [true], "{start}");
        assert_eq!(compiled(&project, start, "Compiling rates"), [false], "{start}");
    }
    for start in ["oracle-", "base-tests-"] {
        assert_eq!(compiled(&project, start, "Compiling rates"), [true], "{start}");
    }
    assert_eq!(fs::read_dir(project.data_dir().join("builds")).unwrap().count(), 0);

    // The head's pass is reused now, and its build is gone.
    let proof = proof(&project.check(&["--proof"]).is("pass"));
    assert_eq!([&proof["hunks"][0]["mark"], &proof["hunks"][1]["mark"]], ["noticed", "unnoticed"]);
    assert_eq!(compiled(&project, "fault-", "Compiling rates"), [false]);
}

#[test]
fn the_bases_tests_start_from_their_own_build_and_still_give_the_witness() {
    let project = rust_shop();
    project.commit("Loosen", &[("tests/shop.rs", &RUST_TESTS.replace("shipping(100)", "shipping(500)"))]);
    let result = project.check(&[]).is("hold").result("weakened_tests");
    assert!(result["witness"]["diff"].as_str().unwrap().contains("total > rates::FREE"), "{result}");
    assert_eq!(compiled(&project, "fault-", "Compiling rates"), [false]);
}

const PROGRAM: &str =
    "package main\n\nimport \"shop/rates\"\n\nfunc main() {\n\tprintln(rates.Free + 1)\n}\n";

/// Its test does not import the program, so Go would take its last pass for good.
fn go_shop(before: &str, keys: &str) -> Project {
    let test = "package e2e\n\nimport (\n\t\"os/exec\"\n\t\"testing\"\n)\n\nfunc TestPrints(t *testing.T) {
\tif out, _ := exec.Command(\"go\", \"run\", \"shop\").CombinedOutput(); string(out) != \"101\\n\" {
\t\tt.Fatal(string(out))\n\t}\n}\n";
    let files = [
        ("go.mod", "module shop\n\ngo 1.18\n"),
        ("rates/rates.go", "package rates\n\nvar Free = 100\n"),
        ("main.go", PROGRAM),
        ("e2e/e2e_test.go", test),
    ];
    let run = format!("{before}go build -v -o /dev/null . && go test -json -vet=off ./...");
    project("", &run, &format!("report = 'gotest'\nenv = {{ CGO_ENABLED = '0' }}\n{keys}"), &files)
}

#[test]
fn go_faults_start_from_the_heads_build_and_replay_no_pass() {
    let project = go_shop("", "");
    project.commit("Reorder", &[("main.go", &PROGRAM.replace("rates.Free + 1", "1 + rates.Free"))]);

    assert_eq!(proof(&project.check(&["--proof"]).is("pass"))["state"], "covered");
    assert_eq!(compiled(&project, "oracle-", "shop/rates\n"), [true]);
    assert_eq!(compiled(&project, "fault-", "shop/rates\n"), [false]);
}

#[test]
fn a_cache_folder_replays_no_pass_of_go_either() {
    let project = go_shop("export GOCACHE=$PWD/.go && ", "cache = ['.go']");
    project.check(&["--head", "main"]).is("pass");
    project.commit("Break", &[("main.go", &PROGRAM.replace("+ 1", "+ 2"))]);

    assert_eq!(
        project.check(&[]).is("fail").result("oracle.unit")["failures"][0]["id"],
        "shop/e2e::TestPrints"
    );
    assert_eq!(compiled(&project, "oracle-", "shop/rates\n"), [false]);
}
