//! No test of the repository drops out of the policy without a word.

use mergegate_tests::harness::{assert_has, assert_lacks};

use super::{Files, WORKFLOW, policy, policy_of, repository};

const PASSES: &str = "require('node:test')('passes', () => {});\n";
const FAILS: &str = "require('node:test')('fails', () => { throw new Error(); });\n";
const MEMBER: &str = r#"{ "scripts": { "test": "node --test a.js", "e2e": "node --test b.js" } }"#;

fn workflow(steps: &[&str]) -> String {
    let steps: String = steps.iter().map(|step| format!("    - run: {step:?}\n")).collect();
    format!("on: push\njobs:\n  test:\n    steps:\n{steps}")
}

fn policy_with(steps: &[&str], files: Files<'_>) -> String {
    policy(&[&[(WORKFLOW, workflow(steps).as_str())], files].concat())
}

#[test]
fn a_failing_test_fails_however_the_scripts_reach_it() {
    let exits_early = workflow(&["node missing.js || exit 0", "npm test"]);
    for (scripts, more) in [
        (r#""test": "node --test b.js && (node a.js || true)", "posttest": "node --test a.js""#, None),
        (r#""test": "node b.js""#, Some((WORKFLOW, exits_early.as_str()))),
    ] {
        let manifest = format!(r#"{{ "scripts": {{ {scripts} }} }}"#);
        let files = [("package.json", manifest.as_str()), ("a.js", PASSES), ("b.js", FAILS)];
        let project = repository(&Vec::from_iter(files.into_iter().chain(more)));
        policy_of(&project);
        assert_eq!(project.check(&["--as-approved"]).is("fail").result("oracle.unit")["status"], "fail");
    }
}

#[test]
fn every_task_and_script_of_a_call_is_run() {
    let workspace = |root: &str, steps: &[&str]| {
        let root = format!(r#"{{ "workspaces": ["p/*"], "scripts": {{ {root} }} }}"#);
        policy_with(
            steps,
            &[("package.json", &root), ("p/a/package.json", MEMBER), ("p/b/package.json", MEMBER)],
        )
    };
    let by_member = workspace(r#""test": "turbo run test e2e""#, &["npm test"]);
    assert_eq!(by_member.matches(" npm run e2e").count(), 2, "{by_member}");
    let with_root =
        workspace(r#""test": "node --test c.js""#, &["npm test --workspaces --include-workspace-root"]);
    assert_eq!(with_root.matches(" npm test").count(), 3, "{with_root}");
    assert_has(
        &workspace("", &["npm test -w p/a"]),
        "the tests of `p/b`, which the workflow's job does not run",
    );

    let series =
        r#""test": "run-s unit \"e2e -- --bail\"", "unit": "node --test a.js", "e2e": "node --test b.js""#;
    assert_lacks(
        &policy(&[("package.json", &format!(r#"{{ "scripts": {{ {series} }} }}"#))]),
        "npm run unit",
    );
}

#[test]
fn scripts_that_all_call_each_other_still_give_a_policy() {
    let scripts: String = (0..14).map(|number| format!(r#""test:{number}": "run-s test:*", "#)).collect();
    let manifest =
        format!(r#"{{ "scripts": {{ {scripts} "test:last": "node --test", "test": "run-s test:*" }} }}"#);
    assert_has(&policy(&[("package.json", &manifest)]), "[[oracle]]");
}

#[test]
fn the_widest_call_of_a_workflow_is_taken() {
    let cargo = [("Cargo.toml", "[package]\nname = 'a'"), ("src/lib.rs", "#[test] fn a() {}")];
    let written = policy_with(&["cargo test --no-default-features", "cargo test --all-features"], &cargo);
    assert_has(&written, "--no-fail-fast --all-features");
    let go = [("go.mod", "module a\ngo 1.22"), ("a_test.go", "")];
    assert_has(&policy_with(&["go test -short ./...", "go test ./..."], &go), "go test -json ./...");
    let gradle = [("build.gradle", ""), ("src/test/java/A.java", "")];
    assert_has(
        &policy_with(&["gradle check integrationTest"], &gradle),
        "--offline --continue check integrationTest",
    );
    let both = [
        ("pom.xml", ""),
        ("src/test/java/A.java", ""),
        ("b/build.gradle", ""),
        ("b/src/test/java/B.java", ""),
    ];
    assert_has(&policy(&both), "--offline --continue test");
}

#[test]
fn what_is_not_run_is_named() {
    let python = [("requirements.txt", ""), ("tests/test_a.py", ""), ("manage.py", "")];
    assert_has(
        &policy_with(&["pytest tests", "python manage.py test"], &python),
        "the tests of `python manage.py test`",
    );
    assert_has(
        &policy_with(&["pytest && python smoke.py || exit 1"], &python),
        "all but the first command of",
    );
    assert_lacks(&policy_with(&["pytest --doctest-glob='*.md'"], &python), "\"/*.md\"");

    let of_jobs =
        |jobs: &str| policy(&[python[0], python[1], (WORKFLOW, &format!("on: push\njobs:\n{jobs}"))]);
    let two =
        "  test: { steps: [{ run: pytest tests/unit }] }\n  slow: { steps: [{ run: pytest tests/slow }] }";
    assert_has(&of_jobs(two), "job `slow`: its tests, which the policy has as the comment");
    let shards = "  test:\n    strategy: { matrix: { suite: [a, b] } }\n    env: { SUITE: '${{ matrix.suite }}' }\n    steps: [{ run: pytest tests/$SUITE }]";
    assert_has(&of_jobs(shards), "that the usual test command does what");
    let server =
        |name: &str| format!("      {name}: {{ image: postgres, env: {{ POSTGRES_DB: {name} }} }}\n");
    let servers =
        format!("  test:\n    steps: [{{ run: pytest }}]\n    services:\n{}{}", server("a"), server("b"));
    assert_has(&of_jobs(&servers), "a postgres on port 5432, which is reserved or taken");

    let go = [
        ("go.mod", "module a"),
        ("a_test.go", ""),
        ("cmd/go.mod", "module b"),
        ("template/go.mod", ""),
        ("template/a_test.go", ""),
    ];
    let written = policy(&go);
    assert_has(&written, "cmd/go.mod: the module has no tests");
    assert_has(&written, "need no oracle of their own: `template`");
}
