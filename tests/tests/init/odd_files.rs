use mergegate_tests::harness::{assert_has, assert_lacks};

use super::{WORKFLOW, assert_catches, policy, policy_of, repository};

const PACKAGE: (&str, &str) = ("package.json", "{\n\"scripts\": { \"test\": \"node --test\" }\n}\n");

#[test]
fn a_byte_order_mark_and_crlf_make_no_difference() {
    let workflow = "on: push\njobs:\n  test:\n    steps:\n    - run: |\n        ./generate \\\n          all\n        npm test\n";
    let files = [
        PACKAGE,
        (WORKFLOW, workflow),
        (".nvmrc", "22\n"),
        ("tox.ini", "[testenv]\ndeps =\n  six\n"),
        ("test_a.py", ""),
    ];
    let odd = files.map(|(name, text)| (name, format!("\u{feff}{}", text.replace('\n', "\r\n"))));
    assert_eq!(policy(&odd.each_ref().map(|(name, text)| (*name, text.as_str()))), policy(&files));
}

#[test]
fn a_broken_file_is_named() {
    for (file, text, note) in [
        (WORKFLOW, "jobs: [a\n  b: }", "ci.yml: it is not valid YAML"),
        (WORKFLOW, "- a list", "ci.yml: it has no jobs"),
        ("web/package.json", "{ \"scripts\": ", "web/package.json: it is not valid JSON"),
        ("pyproject.toml", "[project", "pyproject.toml: it is not valid TOML"),
        (".nvmrc", "\n", ".nvmrc: conda-forge has no Node \"\""),
    ] {
        repository(&[PACKAGE, (file, text)]).run(&["init", "--no-check"]).exits(0).says(note);
    }
}

#[test]
fn values_of_the_wrong_type_still_give_a_valid_policy() {
    for job in [
        "1",
        "{ steps: 1, strategy: { matrix: a }, services: [1], env: x, defaults: 1 }",
        "{ steps: [1, null, { run: [a] }, { uses: 1 }, { uses: ./ }, { run: 'npm test', env: { 'a b': 1, '': 2, C: [1] } }] }",
        "{ strategy: { matrix: { a: [], include: 1 } }, steps: [{ run: 'cd; export; é é; npm test' }] }",
        "{ uses: ./.github/workflows/ci.yml }",
    ] {
        let workflow = format!("on: push\njobs:\n  test: {job}\n");
        assert_has(&policy(&[PACKAGE, (WORKFLOW, &workflow)]), "report = \"/junit.xml\"");
    }
}

#[test]
fn a_link_out_of_the_repository_is_not_read() {
    let project = repository(&[
        PACKAGE,
        ("../outside.yml", "on: push\njobs: { private: { uses: hidden/name@v1 } }\n"),
        (".github/workflows/.keep", ""),
    ]);
    std::os::unix::fs::symlink(project.beside("outside.yml"), project.root().join(WORKFLOW)).unwrap();
    let policy = policy_of(&project);
    assert_has(&policy, "a link out of the repository");
    assert_lacks(&policy, "hidden");
}

#[test]
fn text_of_the_repository_stays_text() {
    const DIR: &str = "-a [b] '''$(exit 1)\" #c";
    let workflow = serde_json::json!({ "on": "push", "jobs": {
        "x\n[[oracle]]\u{1b}[2J": { "steps": [{ "uses": "a\nmode = 'shadow'" }] },
        "test": { "env": { "ODD": "'''\n\"$HOME\\" }, "steps": [{ "run": "npm test", "working-directory": DIR }] },
    }});
    let test = "require('node:test')('env', () => require('assert').equal(process.env.ODD, require('./expected')));\n";
    let [package, tests, expected] =
        ["package.json", "a.test.js", "expected.js"].map(|file| format!("{DIR}/{file}"));
    let project = repository(&[
        (WORKFLOW, &workflow.to_string()),
        (&package, PACKAGE.1),
        (&tests, test),
        (&expected, r#"module.exports = "'''\n\"$HOME\\";"#),
    ]);
    let outcome = project.run(&["init"]).exits(0).says("1 test passed");
    assert_lacks(&outcome.stdout, "\u{1b}");
    let policy: toml::Table = project.read(super::POLICY_FILE).parse().unwrap();
    assert_eq!((policy.get("mode"), policy["oracle"].as_array().unwrap().len()), (None, 1));
    assert_catches(&project, (&expected, "module.exports = '';"));
}
