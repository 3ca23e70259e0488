use mergegate_tests::harness::{assert_has, assert_lacks};

use super::{assert_catches, assert_writes, policy, repository};

fn scripts(scripts: &str) -> String {
    format!(r#"{{ "scripts": {{ {scripts} }} }}"#)
}

#[test]
fn a_declared_pnpm_wins_over_a_stale_lock_and_runs_its_workspace() {
    let root =
        r#"{ "packageManager": "pnpm@9.1.0", "scripts": { "test": "turbo run test", "prepare": "husky" } }"#;
    let member = scripts(r#""build": "tsc", "test": "vitest run""#);
    assert_writes(
        "pnpm",
        &[
            ("package.json", root),
            ("pnpm-workspace.yaml", "packages: ['packages/*']\n"),
            ("pnpm-lock.yaml", ""),
            ("package-lock.json", "{}"),
            (".nvmrc", "lts/jod\n"),
            ("packages/a/package.json", &member),
            ("packages/b/package.json", &member),
        ],
    );
}

#[test]
fn each_manager_installs_from_its_lock_file() {
    let manifest = scripts(r#""test": "jest""#);
    for (lock, content, install) in [
        ("package-lock.json", "{}", "npm ci\n"),
        ("pnpm-lock.yaml", "lockfileVersion: '6.0'\n", "pnpm@8\n"),
        ("yarn.lock", "# yarn lockfile v1\n", "yarn install --frozen-lockfile\n"),
        ("yarn.lock", "__metadata:\n  version: 8\n", "yarn install --immutable\n"),
        ("bun.lock", "{}", "bun install --frozen-lockfile\n"),
    ] {
        let policy = policy(&[("package.json", &manifest), (lock, content)]);
        [install, &format!("\"/{lock}\""), "report = \"/junit.xml\"\n"]
            .iter()
            .for_each(|part| assert_has(&policy, part));
    }
}

#[test]
fn a_script_is_taken_apart_only_as_far_as_its_runner() {
    let manifest = scripts(
        r#""test": "tsc --noEmit && run-s test:* && npm run size", "size": "size-limit", "posttest": "npm audit",
           "test:unit": "c8 npm run mocha", "mocha": "mocha test", "test:node": "node --test --test-reporter=dot x.js""#,
    );
    assert_writes("scripts", &[("package.json", &manifest), (".node-version", "v22\n")]);
}

#[test]
fn only_a_hook_that_may_download_costs_the_inputs() {
    let with = |hook: &str| policy(&[("package.json", &scripts(&format!(r#""test": "tape", {hook}"#)))]);
    let building = with(r#""prepare": "tsc""#);
    ["npm pkg delete scripts.prepare\n", "\ninputs = ", "\nnpm run prepare\nnpm test\n"]
        .iter()
        .for_each(|part| assert_has(&building, part));
    assert_lacks(&with(r#""postinstall": "prisma generate""#), "\ninputs = ");
    assert_has(&building, "its tests start no runner that `init` knows");
}

#[test]
fn a_package_that_an_install_copies_is_never_shared() {
    let manifest = r#"{ "scripts": { "test": "jest" }, "dependencies": { "lib": "file:./lib" } }"#;
    assert_lacks(&policy(&[("package.json", manifest), ("yarn.lock", "")]), "\ninputs = ");
}

#[test]
fn scripts_that_call_each_other_end() {
    let manifest = scripts(r#""test": "npm run a && mocha", "a": "npm test && npm run a""#);
    assert_has(&policy(&[("package.json", &manifest)]), "mocha --reporter xunit");
}

#[test]
fn a_workspace_with_mocha_and_vitest_reports_a_broken_member() {
    let root = r#"{ "workspaces": ["packages/*"], "scripts": { "prepare": "cp packages/lib/source.js packages/lib/index.js" },
                    "devDependencies": { "mocha": "11.7.1", "vitest": "3.2.4" } }"#;
    let project = repository(&[
        ("package.json", root),
        (
            "packages/lib/package.json",
            r#"{ "name": "left-pad", "version": "1.3.0", "scripts": { "test": "mocha" } }"#,
        ),
        ("packages/lib/source.js", "exports.works = true;\n"),
        ("packages/lib/test/a.js", "it('loads', () => require('..'));\n"),
        (
            "packages/app/package.json",
            r#"{ "name": "app", "scripts": { "test": "vitest run" }, "dependencies": { "left-pad": "^1" } }"#,
        ),
        (
            "packages/app/a.test.mjs",
            "import { test, expect } from 'vitest';\nimport lib from 'left-pad';\ntest('works', () => expect(lib.works).toBe(true));\n",
        ),
    ]);
    project.run(&["init"]).exits(0).says("2 tests passed");
    assert_catches(&project, ("packages/lib/source.js", "exports.works = false;\n"));
}
