use mergegate_tests::harness::{assert_has, assert_lacks};

use super::{WORKFLOW, assert_writes, policy, policy_of, repository};

const TEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass\n");
const PROJECT: &str = "[project]\nname = 'app'\nversion = '1.0'\n";

#[test]
fn uv_installs_from_its_lock_and_follows_the_version_file() {
    let manifest = format!("{PROJECT}[dependency-groups]\ntest = ['pytest>=8']\n[tool.uv]\n");
    let files = [
        ("pyproject.toml", &*manifest),
        ("uv.lock", ""),
        ("poetry.lock", ""),
        (".python-version", "3.12\n"),
        TEST,
    ];
    assert_writes("uv", &files);
}

#[test]
fn a_declared_poetry_wins_over_a_stale_lock_of_uv() {
    let manifest =
        "[tool.poetry]\nname = 'app'\nversion = '1'\n[tool.poetry.group.test.dependencies]\npytest = '*'\n";
    let files = [
        ("pyproject.toml", manifest),
        ("uv.lock", ""),
        ("poetry.lock", ""),
        (".tool-versions", "python 3.11.9\n"),
        TEST,
    ];
    assert_writes("poetry", &files);
}

#[test]
fn tox_gives_versions_dependencies_and_the_command() {
    let tox = "[tox]\nenvlist = py3{9,10,13}-django{4,5}, pypy3, lint\n[base]\ndeps = freezegun>=1\n\
               [testenv]\nextras = fast\nsetenv =\n  MODE = strict\n  OUT = {envtmpdir}\n\
               deps =\n  {[base]deps}\n  -r{toxinidir}/ci/tests.txt\n  django4: Django<5\n\
               commands =\n  python tools/check.py\n  {envpython} -m pytest --basetemp {envtmpdir} -W error {posargs:tests}\n";
    let files = [
        ("pyproject.toml", PROJECT),
        ("tox.ini", tox),
        ("ci/tests.txt", "-r base.txt\n"),
        ("ci/base.txt", "six\n"),
        TEST,
    ];
    assert_writes("tox", &files);
}

#[test]
fn djangos_tests_run_under_pytest() {
    let manage = "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'site.settings')\n";
    assert_writes(
        "django",
        &[("manage.py", manage), ("requirements.txt", "django\npsycopg\n"), ("shop/tests.py", "")],
    );
}

#[test]
fn a_version_from_tags_keeps_its_shape() {
    let manifest =
        "[build-system]\nrequires = ['hatch-vcs']\n[project]\nname = 'app'\ndynamic = ['version']\n";
    let project = repository(&[("pyproject.toml", manifest), TEST]);
    assert_has(&policy_of(&project), "SETUPTOOLS_SCM_PRETEND_VERSION = \"0.1.0\"");
    project.git(&["tag", "py3-app-v2.14"]);
    assert_has(&policy_of(&project), "SETUPTOOLS_SCM_PRETEND_VERSION = \"2.14.0\"");
}

#[test]
fn a_package_beside_the_project_comes_from_the_tree() {
    let api = format!("{PROJECT}dependencies = ['Our_Lib']\n");
    let files = [
        ("api/pyproject.toml", &*api),
        ("api/test_a.py", ""),
        ("lib/pyproject.toml", "[project]\nname = 'our-lib'\n"),
    ];
    assert_has(&policy(&files), "pip install --quiet -e . -e ../lib pytest");
}

#[test]
fn a_workflows_install_of_the_tree_is_never_a_copy() {
    let workflow = "on: push\njobs:\n  test:\n    steps:\n    - run: pip install '.[a,b]' ./plugin app dist/*.whl && pytest\n";
    let files = [("pyproject.toml", PROJECT), ("plugin/setup.py", ""), (WORKFLOW, workflow), TEST];
    assert_has(&policy(&files), "pip install --quiet -e '.[a,b]' -e ./plugin pytest\n");
}

#[test]
fn the_tests_of_each_member_run() {
    let manifest = format!(
        "{PROJECT}[tool.uv.workspace]\nmembers = ['libs/*']\n[tool.pytest.ini_options]\ntestpaths = ['tests']\n"
    );
    let files = [
        ("pyproject.toml", &*manifest),
        ("libs/a/pyproject.toml", "[project]\nname = 'a'\n"),
        ("libs/a/test_a.py", ""),
        TEST,
    ];
    let policy = policy(&files);
    assert_has(
        &policy,
        "\npython -m pytest --junitxml=mergegate-junit-1.xml\n(cd ./libs/a; pytest --junitxml=mergegate-junit-2.xml)\n",
    );
    assert_lacks(&policy, "[environment.");
}
