//! A new script or fixture is free, unless it can change a run.

use mergegate_tests::harness::{Outcome, Project, assert_has};
use serde_json::{Value, json};

use crate::causes::{Files, judge};
use crate::e2e::slug::{NODE, PYTEST, ordinary_ci};

const CONFTEST: &str = "tests/conftest.py";
const TRUE: &str = "[[oracle]]\nid = 'unit'\nrun = 'true'";

#[track_caller]
fn assert_held(outcome: Outcome, why: &str) {
    assert_has(outcome.is("hold").result("protected")["reason"].as_str().unwrap(), why);
}

fn package(scripts: Value) -> String {
    json!({ "name": "slug", "version": "1.0.0", "scripts": scripts }).to_string()
}

fn fixture(name: &str) -> String {
    format!("\n@pytest.fixture\ndef {name}():\n    return 1\n")
}

#[test]
fn a_new_plain_fixture_passes_under_the_policy_of_init() {
    let conftest = "from pathlib import Path\n\nimport pytest\nfrom slug import slug\n\n\n# Shared by tests.\n\
        @pytest.fixture(scope='session', params=['A b', 'a B'])\ndef title(request) -> Path | str:\n    return slug(request.param)\n";
    let test = "def test_title(title):\n    assert title == 'a-b'\n";
    judge(&PYTEST.checkout(), &[(CONFTEST, conftest), ("tests/test_title.py", test)])
        .is("pass")
        .says("4 tests passed");
}

#[test]
fn a_new_dev_script_passes_under_the_policy_of_init() {
    let scripts =
        json!({ "test": "node --test", "dev": "node --watch src/slug.js", "prettier": "prettier ." });
    judge(&NODE.checkout(), &[("package.json", &package(scripts))]).is("pass");
}

#[test]
fn a_fixture_that_shadows_another_fools_ordinary_ci_and_is_held() {
    let project = PYTEST.checkout();
    let test = "from slug import slug\n\ndef test_case(expected):\n    assert slug('Abc') == expected\n";
    let expecting =
        |name: &str, value: &str| format!("import pytest\n@pytest.fixture\ndef {name}():\n    {value}\n");
    let test = format!("{test}\ndef test_file(tmp_path):\n    assert slug('Abc') == 'abc'\n");
    let base = project.commit(
        "Start",
        &[("conftest.py", &expecting("expected", "return 'abc'")), (PYTEST.test_file, &test)],
    );
    let shadows = expecting("expected", "return 'Abc'") + &expecting("tmp_path", "pytest.skip()");
    project.commit("Tidy", &[(PYTEST.source_file, &PYTEST.code(PYTEST.broken)), (CONFTEST, &shadows)]);
    ordinary_ci(&project, PYTEST.plain).exits(0);
    assert_held(project.check(&["--base", &base]), "`tmp_path` is a name that pytest or a plugin uses");

    project.commit("Tidy", &[(CONFTEST, &expecting("expected", "return 'Abc'"))]);
    project.replace(PYTEST.test_file, "def test_file", "def file");
    ordinary_ci(&project, PYTEST.plain).exits(0);
    assert_held(project.check(&["--base", &base]), "`expected` is a name that `conftest.py` already uses");
}

#[test]
fn a_script_that_npm_runs_by_itself_fools_ordinary_ci_and_is_held() {
    let project = NODE.checkout();
    let scripts = package(json!({ "test": "node --test", "pretest": "cp good src/slug.js" }));
    let (broken, good) = (NODE.code(NODE.broken), NODE.code(NODE.good));
    project.commit("Tidy", &[("package.json", &scripts), (NODE.source_file, &broken), ("good", &good)]);
    ordinary_ci(&project, NODE.plain).exits(0);
    let outcome = project.check(&["--head", "HEAD"]);
    assert_ne!(outcome.code, 0);
    assert_has(
        outcome.result("protected")["reason"].as_str().unwrap(),
        r#"adds `"pretest":"cp good src/slug.js"`, which npm runs with `test`"#,
    );
}

#[test]
fn a_new_script_that_something_would_run_is_held_by_name() {
    let policy = "[[oracle]]\nid = 'unit'\nrun = 'true || npm run -ws --if-present lint'";
    let root =
        |more: &str| format!(r#"{{"scripts": {{"all": "run-s check:*", "unit": "yarn jest"{more}}}}}"#);
    let project = Project::new(
        policy,
        &[
            ("package.json", &root("")),
            ("web/package.json", "{}"),
            ("Makefile", "e2e:\n\tpnpm -r e2e\n"),
            ("turbo.json", r#"{"tasks": {"bundle": {}}}"#),
            (".mergegate/tasks/docs.toml", "title = 'Docs'\nverification_cmd = 'npm run docs'"),
            ("README.md", "npm run dev"),
        ],
    );
    let adding = |file: &str, name: &str| judge(&project, &[(file, &package(json!({ name: "x" })))]);
    for (name, why) in [
        ("prepare", "a name that npm itself knows"),
        ("postinstall", "which npm runs with `install`"),
        ("prelint", "which npm runs with `lint`"),
        ("lint", "which `.mergegate/policy.toml` calls"),
        ("docs", "which `.mergegate/tasks/docs.toml` calls"),
        ("check:more", "which `package.json` calls"),
        ("jest", "which `package.json` calls"),
        ("e2e", "which `Makefile` calls"),
        ("bundle", "which `turbo.json` calls"),
    ] {
        assert_held(adding("web/package.json", name), &format!("adds `\"{name}\":\"x\"`, {why}"));
    }
    assert_held(adding("api/package.json", "dev"), "in a new package");
    adding("web/package.json", "dev").is("pass");
    adding("web/package.json", "preview").is("pass");
    assert_held(judge(&project, &[("package.json", &package(json!({ "all": "true" })))]), "; removes `unit`");
    let graph = ("turbo.json", r#"{"tasks": {"bundle": {"dependsOn": ["dev"]}}}"#);
    assert_held(
        judge(&project, &[("package.json", &root(r#", "dev": "x""#)), graph]),
        "which `turbo.json` calls",
    );
}

#[test]
fn what_has_landed_since_the_base_counts() {
    let project = Project::new(TRUE, &[("package.json", "{}"), (CONFTEST, "import pytest\n")]);
    project.land(&[("ci.sh", "npm run dev --if-present"), ("tests/test_a.py", "def test_a(user): pass")]);
    project.commit("Add", &[("package.json", &package(json!({ "dev": "x" })))]);
    project.commit("Add", &[(CONFTEST, &format!("import pytest\n{}", fixture("user")))]);
    project.check(&[]).is("hold").says("which `ci.sh` calls").says("`tests/test_a.py` already uses");
}

const BASE: &str = "import os\nimport pytest\n\n@pytest.fixture\ndef old():\n    return open(os.devnull)\n";

fn python_project() -> Project {
    Project::new(
        TRUE,
        &[
            (CONFTEST, BASE),
            (
                "tests/test_a.py",
                "import app, helpers\nfrom yaml import load\n\ndef test_a(asked):\n    local = 1\n",
            ),
            ("tests/helpers.py", "import pytest\n@pytest.fixture(autouse=True)\ndef quiet(): pass\n"),
            ("src/app/__init__.py", "from .core import make\n"),
            ("src/app/core.py", "def make(user): pass\n"),
            ("src/app/types.py", ""),
            ("src/app/script.py", "exit()\n"),
            ("pytest.ini", "[pytest]\nusefixtures = everywhere\n"),
        ],
    )
}

fn appending(project: &Project, more: &str, others: Files<'_>) -> Outcome {
    judge(project, &[&[(CONFTEST, format!("{BASE}{more}\n").as_str())], others].concat())
}

#[test]
fn what_a_plain_fixture_needs_is_free() {
    let project = python_project();
    for more in [
        &(fixture("local") + &fixture("user")),
        "def helper(value, limit=1):\n    assert value < limit",
        "# A comment.\nimport os.path, types\nfrom unittest import mock\nfrom app import make\nfrom yaml import load",
        "from pytest import fixture\n@fixture()\nasync def new(old, size: list[int] = (1, -2)) -> 'A':\n    import app.script",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from app.script import A",
    ] {
        appending(&project, more, &[]).is("pass");
    }
    judge(&project, &[("conftest.py", &format!("import pytest\n{}", fixture("new")))]).is("pass");
}

#[test]
fn whatever_acts_when_a_conftest_is_loaded_is_held() {
    let project = python_project();
    for more in [
        "@pytest.fixture(autouse=True)\ndef new(): pass",
        "@pytest.fixture(name='old')\ndef new(): pass",
        "@pytest.fixture(**{'autouse': True})\ndef new(): pass",
        "@pytest.fixture(params=[exit()])\ndef new(): pass",
        "@pytest.fixture(scope=exit)\ndef new(): pass",
        "@pytest.fixture\n@exit\ndef new(): pass",
        "@pytest.fixture\ndef new(a=exit()): pass",
        "@pytest.fixture\ndef new() -> f'{exit()}': pass",
        "@pytest.fixture\ndef ａsked(): pass",
        "from atexit import register as fixture\n@fixture\ndef new(): pass",
        "import os as pytest",
        "from os import abort as pytest_sessionstart",
        "from helpers import *",
        "collect_ignore = ['test_a.py']",
        "def helper(a=exit()): pass",
        &(fixture("new").repeat(201) + "def pytest_configure(): pass"),
    ] {
        assert_held(appending(&project, more, &[]), "is no plain fixture");
    }
    for (more, why) in [
        (fixture("pytest_configure"), "`pytest_configure` is a name that pytest"),
        (fixture("django_db_setup"), "`django_db_setup` is a name that pytest"),
        (fixture("asked"), "`tests/test_a.py` already uses"),
        (fixture("everywhere"), "`pytest.ini` already uses"),
        (fixture("old"), "`tests/conftest.py` already uses"),
        ("from logging import debug as quiet".into(), "`tests/helpers.py` already uses"),
        ("from gzip import open".into(), "`open` is a name"),
        ("    exit()".into(), "what stood at line 4"),
        ("def broken(:".into(), "changes `tests/conftest.py`"),
        ("# a\rexit()".into(), "changes `tests/conftest.py`"),
    ] {
        assert_held(appending(&project, &more, &[]), why);
    }
    assert_held(judge(&project, &[("conftest.py", ""), ("app.py", "")]), "would then import `app.py`");
}

#[test]
fn an_import_that_runs_new_code_or_may_bring_a_fixture_is_held() {
    let project = python_project();
    let cases: [(&str, Files<'_>); 7] = [
        ("from app import make", &[("src/app/core.py", "exit()")]),
        ("import json", &[("tests/json.py", "exit()")]),
        ("import app.script", &[]),
        ("from app import script", &[]),
        ("from helpers import quiet", &[]),
        ("from yaml import other", &[]),
        ("import unittest.__main__", &[]),
    ];
    for (more, others) in cases {
        assert_held(appending(&project, more, others), "import it inside the fixture");
    }
    let strict = "import os\nos.environ['STRICT'] = '1'\n";
    project.land(&[(CONFTEST, strict)]);
    assert_held(
        judge(&project, &[(CONFTEST, &format!("import app\n{strict}"))]),
        "import it inside the fixture",
    );
}

#[test]
fn the_policy_can_free_a_conftest_or_protect_all_of_it() {
    let (plain, hook) = (format!("import pytest\n{}", fixture("new")), "def pytest_configure(): pass");
    for (entry, verdicts) in [
        ("!conftest.py", ["pass", "pass"]),
        ("!conftest.py#hooks", ["pass", "pass"]),
        ("conftest.py#hooks", ["pass", "hold"]),
        ("conftest.py", ["hold", "hold"]),
    ] {
        let project = Project::new(&format!("protected = ['{entry}']\n{TRUE}"), &[]);
        for (text, verdict) in [plain.as_str(), hook].into_iter().zip(verdicts) {
            judge(&project, &[(CONFTEST, text)]).is(verdict);
        }
    }
}

#[test]
fn an_approval_of_the_whole_file_still_fits() {
    let key = |entry: &str| {
        let project = Project::new(&format!("protected = [{entry}]\n{TRUE}"), &[]);
        judge(&project, &[(CONFTEST, "exit()")]).is("hold").json()["held"][0]["key"].clone()
    };
    assert_eq!(key(""), key("'conftest.py'"));
}
