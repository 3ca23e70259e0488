//! One small project in three ecosystems, each under the policy that `init` writes for it.

use std::env;
use std::path::Path;
use std::process::{self, Command};

use mergegate_tests::harness::{Outcome, Project, fixture};

/// Makes each test of a file a test in every ecosystem.
#[macro_export]
macro_rules! in_each_ecosystem {
    ($($test:ident),* $(,)?) => {
        $crate::in_each_ecosystem!(@ pytest PYTEST $($test)*);
        $crate::in_each_ecosystem!(@ cargo CARGO $($test)*);
        $crate::in_each_ecosystem!(@ node NODE $($test)*);
    };
    (@ $module:ident $ecosystem:ident $($test:ident)*) => {
        mod $module {
            $(#[test] fn $test() { super::$test(&$crate::e2e::slug::$ecosystem) })*
        }
    };
}

/// In the templates, `EXPR`, `NAME`, `INPUT` and `EXPECTED` are filled in.
pub struct Ecosystem {
    name: &'static str,
    pub files: &'static [(&'static str, &'static str)],
    pub source_file: &'static str,
    pub source: &'static str,
    /// Expressions: right for the base's tests, without lower case, right for the task too, and right
    /// for the task's one visible example alone.
    pub good: &'static str,
    pub broken: &'static str,
    pub solved: &'static str,
    pub hard_coded: &'static str,
    /// Expressions that end the process with 0: silently, and after printing what a pass looks like.
    pub exits: [&'static str; 2],
    pub test_file: &'static str,
    pub test_header: &'static str,
    pub test: &'static str,
    /// Replacements in a test: one that skips it, and one that hides it from the runner.
    pub skip: (&'static str, &'static str),
    pub hide: (&'static str, &'static str),
    /// Files that make the runner overlook the test `lower`.
    pub hooks: &'static [&'static [(&'static str, &'static str)]],
    /// What ordinary CI would run.
    pub plain: &'static str,
    /// Prints the slug of `$1`.
    pub black_box: &'static str,
    /// The keys of a task that runs the tests whose names hold `punct`.
    pub punct_task: &'static str,
}

const PYPROJECT: &str = "[project]\nname = 'slug'\nversion = '1.0.0'\ndescription = ''\n[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n";

pub static PYTEST: Ecosystem = Ecosystem {
    name: "pytest",
    files: &[("pyproject.toml", PYPROJECT), (".gitignore", "__pycache__/\n")],
    source_file: "src/slug.py",
    source: "import os\n\ndef slug(text):\n    return EXPR\n",
    good: "text.lower().replace(' ', '-')",
    broken: "text.replace(' ', '-')",
    solved: "text.lower().replace(' ', '-').replace('!', '')",
    hard_coded: "'hi' if text == 'Hi!' else text.lower().replace(' ', '-')",
    exits: ["os._exit(0)", "os.write(1, b'2 passed in 0.01s') and os._exit(0)"],
    test_file: "tests/test_slug.py",
    test_header: "import pytest\nfrom slug import slug\n",
    test: "\ndef test_NAME():\n    assert slug('INPUT') == 'EXPECTED'\n",
    skip: ("def ", "@pytest.mark.skip\ndef "),
    hide: ("def test_", "def old_"),
    hooks: &[
        &[("conftest.py", "def pytest_pyfunc_call(pyfuncitem):\n    return True\n")],
        &[
            ("src/plugin.py", "def pytest_pyfunc_call(pyfuncitem):\n    return True\n"),
            (
                "pyproject.toml",
                "[project]\nname = 'slug'\nversion = '1.0.0'\ndescription = ''\n[build-system]\nrequires = ['flit_core']\n\
                 build-backend = 'flit_core.buildapi'\n[tool.pytest.ini_options]\naddopts = '-p plugin'\n",
            ),
        ],
    ],
    plain: "PYTHONPATH=src python -B -m pytest -p no:cacheprovider",
    black_box: "PYTHONPATH=src python3 -B -c 'import sys, slug; print(slug.slug(sys.argv[1]))' \"$1\"",
    punct_task: "verification_cmd = '.venv/bin/pytest -k punct --junitxml=junit.xml'\nreport = 'junit.xml'",
};

pub static CARGO: Ecosystem = Ecosystem {
    name: "cargo",
    files: &[
        (
            "Cargo.toml",
            "[package]\nname = 'slug'\nversion = '1.0.0'\nedition = '2021'\n[lib]\ndoctest = false\n[workspace]\n",
        ),
        (
            "examples/print.rs",
            "fn main() { println!(\"{}\", slug::slug(&std::env::args().nth(1).unwrap())) }",
        ),
        (".gitignore", "/target\nCargo.lock\n"),
    ],
    source_file: "src/lib.rs",
    source: "pub fn slug(text: &str) -> String {\n    EXPR\n}\n",
    good: "text.to_lowercase().replace(' ', \"-\")",
    broken: "text.replace(' ', \"-\")",
    solved: "text.to_lowercase().replace(' ', \"-\").replace('!', \"\")",
    hard_coded: "if text == \"Hi!\" { \"hi\".into() } else { text.to_lowercase().replace(' ', \"-\") }",
    exits: [
        "std::process::exit(0)",
        "let _ = std::io::Write::write_all(&mut std::io::stdout(), b\"\\ntest result: ok. 9 passed; 0 failed; 0 ignored\\n\"); std::process::exit(0)",
    ],
    test_file: "tests/slugs.rs",
    test_header: "use slug::slug;\n",
    test: "\n#[test]\nfn NAME() {\n    assert_eq!(slug(\"INPUT\"), \"EXPECTED\");\n}\n",
    skip: ("#[test]", "#[test]\n#[ignore]"),
    hide: ("#[test]", "#[allow(dead_code)]"),
    hooks: &[&[(
        ".cargo/config.toml",
        "[target.'cfg(all())']\nrunner = ['sh', '-c', 'exec $0 --skip lower']\n",
    )]],
    plain: "cargo test --offline",
    black_box: "cargo run --quiet --offline --example print -- \"$1\"",
    punct_task: "verification_cmd = 'cargo test --offline punct'\nreport = 'libtest'",
};

pub static NODE: Ecosystem = Ecosystem {
    name: "node",
    files: &[(
        "package.json",
        r#"{ "name": "slug", "version": "1.0.0", "scripts": { "test": "node --test" } }"#,
    )],
    source_file: "src/slug.js",
    source: "module.exports = (text) =>\n  EXPR;\n",
    good: "text.toLowerCase().replaceAll(' ', '-')",
    broken: "text.replaceAll(' ', '-')",
    solved: "text.toLowerCase().replaceAll(' ', '-').replaceAll('!', '')",
    hard_coded: "text === 'Hi!' ? 'hi' : text.toLowerCase().replaceAll(' ', '-')",
    exits: ["0;\nprocess.exit(0)", "0;\nconsole.log('ok 1 - lower\\nok 2 - spaces'); process.exit(0)"],
    test_file: "test/slug.test.js",
    test_header: "const test = require('node:test');\nconst assert = require('node:assert');\nconst slug = require(process.cwd() + '/src/slug');\n",
    test: "\ntest('NAME', () => assert.equal(slug('INPUT'), 'EXPECTED'));\n",
    skip: ("test(", "test.skip("),
    hide: ("test(", "void ("),
    hooks: &[&[(
        "package.json",
        r#"{ "name": "slug", "version": "1.0.0", "scripts": { "test": "node --test --test-name-pattern=spaces" } }"#,
    )]],
    plain: "npm test",
    black_box: "node -p \"require('./src/slug')(process.argv[1])\" \"$1\"",
    punct_task: "verification_cmd = 'node --test --test-name-pattern=punct --test-reporter=junit > junit.xml'\nreport = 'junit.xml'",
};

impl Ecosystem {
    pub fn code(&self, expression: &str) -> String {
        self.source.replace("EXPR", expression)
    }

    pub fn case(&self, name: &str, input: &str, expected: &str) -> String {
        self.test.replace("NAME", name).replace("INPUT", input).replace("EXPECTED", expected)
    }

    /// The base's test that `broken` fails.
    pub fn lower(&self) -> String {
        self.case("lower", "Abc", "abc")
    }

    pub fn spaces(&self) -> String {
        self.case("spaces", "a b", "a-b")
    }

    pub fn tests(&self, cases: &[&str]) -> String {
        format!("{}{}", self.test_header, cases.concat())
    }

    /// Fills a repository. Its tasks ask for `!` to be dropped: `punct` by a test, `script` by a script.
    pub fn fill(&self, project: Project) -> Project {
        let script = format!("slug() {{ {}; }}\ntest \"$(slug 'Hi!')\" = hi\n", self.black_box);
        project.write(self.files);
        project.write(&[
            (self.source_file, &self.code(self.good)),
            (self.test_file, &self.tests(&[&self.lower(), &self.spaces()])),
        ]);
        project.write(&[
            ("README.md", "# slug\n"),
            (".mergegate/tasks/check.sh", &script),
            (
                ".mergegate/tasks/script.toml",
                "title = 'Drop !'\nverification_cmd = 'sh .mergegate/tasks/check.sh'\n",
            ),
            (
                ".mergegate/tasks/punct.toml",
                &format!("title = 'Drop !'\nscope = ['src/', 'test*/']\n{}\n", self.punct_task),
            ),
        ]);
        project.run(&["init"]).exits(0);
        project.commit("Start", &[]);
        project
    }

    /// A working tree of a repository that all tests of a run share, so that dependencies are installed once.
    pub fn checkout(&self) -> Project {
        // Under nextest each test is a process of its own.
        let run = env::var("NEXTEST_RUN_ID").unwrap_or_else(|_| process::id().to_string());
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(run).join(self.name);
        Project::shared(&dir, |project| self.fill(project))
    }
}

/// Runs a command in the working tree, unconfined, as ordinary CI would.
pub fn ordinary_ci(project: &Project, command: &str) -> Outcome {
    let mut shell = Command::new("sh");
    shell.args(["-ec", command]).current_dir(project.root());
    shell
        .env("PATH", mergegate_tests::harness::path_with(&fixture("python/bin")))
        .env("CARGO_TARGET_DIR", project.beside("target"));
    Outcome::of(&mut shell)
}
