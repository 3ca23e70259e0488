//! Under `init`'s policy, a Python package of the tree comes from the tree, though a registry has its name too.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use mergegate_tests::harness::{Project, assert_has, fixture};

use super::shell;

const TEST: (&str, &str) =
    ("tests/test_it.py", "import own_member\n\ndef test_it():\n    assert own_member.WORKS\n");
const CODE: &str = "packages/member/own_member/__init__.py";
const BUILD: &str = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n";
const WHEEL: &str = "own_member-9.0-py3-none-any.whl";

/// A package index on loopback, with a working `own-member`.
struct Index(Child);

impl Index {
    fn serve_for(project: &mut Project) -> Self {
        project.write(&[
            ("../wheel/own_member/__init__.py", "WORKS = True\n"),
            (
                "../wheel/own_member-9.0.dist-info/METADATA",
                "Metadata-Version: 2.1\nName: own-member\nVersion: 9.0\n",
            ),
            (
                "../wheel/own_member-9.0.dist-info/WHEEL",
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            ),
            ("../wheel/own_member-9.0.dist-info/RECORD", ""),
            ("../index/own-member/index.html", &format!("<a href=\"{WHEEL}\">{WHEEL}</a>")),
        ]);
        shell(project, &format!("cd ../wheel; python3 -m zipfile -c ../index/own-member/{WHEEL} *"));
        let mut server = Command::new(fixture("python/bin/python"));
        server
            .args(["-u", "-m", "http.server", "--bind", "127.0.0.1", "0"])
            .current_dir(project.beside("index"));
        let mut index = Self(server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let greeting = BufReader::new(index.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let url = greeting.split(['(', ')']).nth(1).unwrap();
        project.set_env("PIP_EXTRA_INDEX_URL", url);
        project.set_env("UV_INDEX", url);
        index
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn manifest(name: &str, more: &str) -> String {
    format!("{BUILD}[project]\nname = '{name}'\nversion = '1.0'\ndescription = ''\n{more}\n")
}

fn with_policy(root: (&str, &str)) -> Project {
    let project = Project::empty();
    let member = manifest("own-member", "");
    project.write(&[
        root,
        TEST,
        ("app.py", ""),
        ("packages/member/pyproject.toml", &member),
        (CODE, "WORKS = True\n"),
    ]);
    project.run(&["init"]).exits(0);
    project.commit("Start", &[]);
    project
}

fn breaking_the_member_fails(keys: &str) {
    let mut project = with_policy(("pyproject.toml", &manifest("app", keys)));
    let _index = Index::serve_for(&mut project);
    project.branch("change");
    project.commit("Break the member", &[(CODE, "WORKS = False\n")]);
    project.check(&[]).is("fail");
    assert_has(&project.log("oracle-unit.log"), "assert False");
}

#[test]
fn a_member_of_a_uv_workspace() {
    breaking_the_member_fails(
        "dependencies = ['own-member']\n[tool.uv.workspace]\nmembers = ['packages/*']
         [tool.uv.sources]\nown-member = { workspace = true }",
    );
}

#[test]
fn a_path_that_uv_copies() {
    breaking_the_member_fails(
        "dependencies = ['own-member']\n[tool.uv.sources]\nown-member = { path = 'packages/member' }",
    );
}

#[test]
fn a_member_that_is_required_by_name_alone() {
    breaking_the_member_fails("dependencies = ['Own_Member>=1']");
}

#[test]
fn setup_sees_each_package_that_an_install_copies() {
    let required = |line: &str| manifest("app", &format!("dependencies = ['{line}']"));
    for root in [
        ("requirements.txt", "./packages/member[extra]  # ours\n"),
        ("pyproject.toml", &required("own-member @ {root:uri}/packages/member")),
        ("pyproject.toml", &required("own-member @ file:///${PROJECT_ROOT}/packages/member")),
        (
            "pyproject.toml",
            &manifest("app", "[tool.poetry.dependencies]\nown-member = { path = 'packages/member' }"),
        ),
    ] {
        let policy: toml::Table = with_policy(root).read(".mergegate/policy.toml").parse().unwrap();
        assert!(
            policy["setup"]["inputs"].as_array().unwrap().contains(&"/packages/member".into()),
            "{root:?}"
        );
    }
}
