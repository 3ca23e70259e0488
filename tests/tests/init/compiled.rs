use mergegate_tests::harness::{assert_has, assert_lacks};

use super::{WORKFLOW, assert_writes, policy};

const RUST_TEST: &str = "#[test]\nfn works() {}\n";

#[test]
fn a_workspace_is_one_project_and_an_excluded_crate_another() {
    let workflow = "on: [push]\njobs:\n  test:\n    steps:\n    - run: cargo build\n    - run: cargo test -v --locked -F a,b -- --skip slow\n";
    assert_writes(
        "cargo",
        &[
            ("Cargo.toml", "[workspace]\nmembers = ['crates/*']\nexclude = ['tool']\n"),
            ("Cargo.lock", ""),
            ("rust-toolchain.toml", "[toolchain]\nchannel = \"1.85.0\"\n"),
            ("crates/a/Cargo.toml", ""),
            ("crates/a/src/lib.rs", RUST_TEST),
            ("tool/Cargo.toml", ""),
            ("tool/src/lib.rs", RUST_TEST),
            ("examples/demo/Cargo.toml", "[workspace]\n"),
            ("examples/demo/src/lib.rs", RUST_TEST),
            (WORKFLOW, workflow),
        ],
    );
}

#[test]
fn a_nightly_is_named_and_not_followed() {
    let policy =
        policy(&[("Cargo.toml", ""), ("src/lib.rs", RUST_TEST), ("rust-toolchain", "nightly-2025-01-01\n")]);
    assert_has(&policy, "rust-toolchain: conda-forge has no Rust \"nightly-2025-01-01\"");
    assert_lacks(&policy, "from =");
}

#[test]
fn each_go_module_with_tests_gets_an_oracle() {
    assert_writes(
        "go",
        &[
            ("go.mod", "module a\ngo 1.22\nrequire example.com/b v1.0.0\n"),
            ("a_test.go", ""),
            ("cli/go.mod", "module cli\ngo 1.23\n"),
            ("cli/cli_test.go", ""),
            ("tools/go.mod", "module tools\ngo 1.23\n"),
        ],
    );
}

#[test]
fn a_go_project_from_before_modules_is_tested() {
    let code = |value: u8| format!("package lib\n\nfunc One() int {{ return {value} }}\n");
    // Today's vet refuses the line end.
    let test = "package lib_test\n\nimport (\n\t\"fmt\"\n\t\"testing\"\n\n\t\"example.com/me/lib\"\n)\n\n\
                func TestOne(t *testing.T) {\n\tfmt.Println(\"one\\n\")\n\tif lib.One() != 1 {\n\t\tt.Fail()\n\t}\n}\n";
    let policy = policy(&[("lib.go", &code(1)), ("lib_test.go", test)]);
    assert_has(&policy, "test -e go.mod || (go mod init example.com/me/lib && go mod edit -go=1.16)");
    assert_has(&policy, "go test -json -vet=off ./...");
    let files = [("lib_test.go", "package lib\n"), ("README.md", "Run `go get -u example.com/you/lib`.")];
    assert_has(&self::policy(&files), "go mod init example.com/you/lib &&");
}

#[test]
fn maven_and_gradle_get_a_report_and_install_no_module() {
    let workflow = "on: push\njobs:\n  build:\n    steps:\n    - uses: actions/setup-java@v4\n      with: { java-version: 21 }\n    \
                    - run: mvn -B install -Pfast\n      working-directory: server\n";
    assert_writes(
        "java",
        &[
            ("server/pom.xml", ""),
            ("server/core/pom.xml", ""),
            ("server/core/src/test/java/ATest.java", ""),
            ("client/build.gradle.kts", ""),
            ("client/.java-version", "17\n"),
            ("client/src/test/java/ATest.java", ""),
            (WORKFLOW, workflow),
        ],
    );
}

#[test]
fn an_edit_to_a_build_script_passes_unless_it_hides_a_failure() {
    let test = "#[test]\nfn one() {\n    assert_eq!(m::one(), 1);\n}\n";
    let code = |value: u8| format!("pub fn one() -> u8 {{\n    {value}\n}}\n");
    let project = super::repository(&[
        ("Cargo.toml", "[package]\nname = 'm'\nedition = '2021'\n"),
        ("src/lib.rs", &code(1)),
        ("tests/a.rs", test),
        ("build.rs", "fn main() {}\n"),
    ]);
    super::policy_of(&project);
    project.commit("Add the policy", &[]);
    project.branch("change");
    project.commit(
        "Tidy",
        &[("build.rs", "fn main() {\n    println!(\"cargo:rerun-if-changed=build.rs\");\n}\n")],
    );
    project.check(&[]).is("pass");

    let empties = "fn main() {\n    std::fs::write(\"tests/a.rs\", \"#[test] fn one() {}\").unwrap();\n}\n";
    project.commit("Hide", &[("build.rs", empties), ("src/lib.rs", &code(2))]);
    assert_eq!(
        project.check(&[]).is("hold").result("oracle.unit.base_tests")["cause"],
        "expectation_changed"
    );
}
