//! Real projects: a verdict beside the plain test command, in a checkout that has all it needs.

use std::cell::Cell;
use std::process::Command;

use mergegate_tests::harness::{Outcome, Project, fixture, path_with};

use crate::measure::{medians, milliseconds, row, through};

const ROUNDS: usize = 3;

struct Contest {
    project: Project,
    /// In MB, of the largest process of any check.
    peak: Cell<f64>,
}

impl Contest {
    /// Lands the policy, and installs for the plain command.
    fn new(project: Project, install: &str) -> Self {
        project.commit("Add a policy", &[]);
        project.branch("change");
        let contest = Self { project, peak: Cell::new(0.0) };
        contest.shell(install, 0);
        contest
    }

    fn of(name: &str, policy: &str, install: &str) -> Self {
        let project = Project::copy_of(&fixture(&format!("bench/{name}")));
        project.write(&[(".mergegate/policy.toml", &format!("version = 1\n{policy}"))]);
        Self::new(project, install)
    }

    fn shell(&self, script: &str, code: i32) -> f64 {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.project.root()).env("TURBO_TELEMETRY_DISABLED", "1");
        if script.contains("pnpm") {
            shell.env("PATH", path_with(&fixture("bench/node/bin")));
        }
        milliseconds(|| drop(Outcome::of(&mut shell).exits(code)))
    }

    /// Appends to each file. `NAME` becomes a name that no run has seen.
    fn change(&self, additions: &[(&str, &str)]) {
        let name = format!("added_{}", uuid::Uuid::new_v4().simple());
        self.project.git(&["reset", "--hard", "main"]);
        for (path, text) in additions {
            self.project.write(&[(path, &(self.project.read(path) + &text.replace("NAME", &name)))]);
        }
        self.project.git(&["commit", "--all", "--message", "Change"]);
    }

    fn check(&self, flags: &[&str], code: i32) -> f64 {
        let check = self.project.command(&[&["check", "--head", "HEAD"], flags].concat());
        let (mut command, mut kib) = (through("/usr/bin/time", &["--format", "%M"], &check), String::new());
        let time = milliseconds(|| kib = Outcome::of(&mut command).exits(code).stderr);
        self.peak
            .set(self.peak.get().max(kib.lines().last().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6));
        time
    }

    fn compare(
        &self,
        work: &str,
        change: &[(&str, &str)],
        flags: &[&str],
        peers: &[(&str, &str)],
        code: i32,
    ) {
        let after_a_change = |run: &dyn Fn() -> f64| {
            self.change(change);
            run()
        };
        for (peer, script) in peers {
            let mut ours = || after_a_change(&|| self.check(flags, code));
            let [ours, theirs] =
                medians(ROUNDS, [&mut ours, &mut || after_a_change(&|| self.shell(script, code))]);
            row(&format!("{work}, peak {:.0} MB", self.peak.take()), ours, peer, theirs, "ms");
        }
    }
}

pub fn python() {
    let install =
        "python3 -m venv .venv && .venv/bin/pip install --quiet pytest==8.4.2 wcag-contrast-ratio==0.9";
    let run = ".venv/bin/python -m pytest --junitxml=junit.xml";
    let policy = format!(
        "[setup]\nrun = '{install}'\ninputs = ['/pyproject.toml']\n[[oracle]]\nid = 'unit'\nrun = '{run}'\nreport = 'junit.xml'"
    );
    let contest = Contest::of("pygments", &policy, install);
    let code = ("pygments/util.py", "\n\ndef NAME(text):\n    return len(text) * 2\n");
    let test = |value| format!("\n\ndef test_NAME():\n    assert util.NAME('abc') == {value}\n");
    let plain = [("pytest", run)];
    contest.compare("Pygments, code and a test", &[code, ("tests/test_util.py", &test(6))], &[], &plain, 0);
    let broken = [code, ("tests/test_util.py", &test(7))];
    contest.compare("Pygments, a failing test, `--fail-fast`", &broken, &["--fail-fast"], &plain, 1);
}

pub fn javascript() {
    let install = "npm ci --silent && npm install --no-save --silent jest-junit@17.0.0";
    let run = "npx jest";
    let policy = format!(
        "[setup]\nrun = '{install}'\ninputs = ['/package*.json']\n[[oracle]]\nid = 'unit'\nrun = '{run}'\nreport = 'junit.xml'"
    );
    let code = ("lib/argument.js", "\nexports.NAME = function (text) {\n  return text.length * 2;\n};\n");
    let test = "\ntest('NAME', () => {\n  expect(require('../lib/argument').NAME('abc')).toBe(6);\n});\n";
    let change = [code, ("tests/argument.chain.test.js", test)];
    let project = Project::copy_of(&fixture("bench/commander"));
    // Some of its tests parse the command line, and fail on jest's flags.
    project.replace(
        "jest.config.js",
        "const config = {",
        "const config = {\n  reporters: ['default', 'jest-junit'],",
    );
    project.write(&[(".mergegate/policy.toml", &format!("version = 1\n{policy}"))]);
    Contest::new(project, install).compare("Commander, code and a test", &change, &[], &[("jest", run)], 0);
}

pub fn rust() {
    let policy = "[setup]\nrun = 'cargo fetch --locked'\ninputs = ['Cargo.toml', 'Cargo.lock']\n\
                  [[oracle]]\nid = 'unit'\nrun = 'cargo test --frozen'\nreport = 'libtest'\ncache = ['target']";
    let contest = Contest::of("crate", policy, "cargo fetch --locked");
    contest.check(&["--base", "HEAD"], 0);
    let both = "\n#[allow(dead_code)]\nfn NAME(text: &str) -> usize {\n    text.len() * 2\n}\n\n\
                #[test]\nfn test_NAME() {\n    assert_eq!(NAME(\"abc\"), 6);\n}\n";
    let plain = [("`cargo test`", "cargo test --frozen --target-dir ../target")];
    contest.compare("hyperfine, code and a test, warm", &[("src/util/units.rs", both)], &[], &plain, 0);
}

pub fn workspace() {
    let project = Project::copy_of(&fixture("bench/remix"));
    // These tests need a browser.
    project.replace("packages/interaction/package.json", "\"test\": \"vitest run\",", "");
    let tasks =
        r#"{ "tasks": { "graph": { "dependsOn": ["^graph"] }, "test": { "dependsOn": ["graph"] } } }"#;
    // Turborepo would take its own logs for changed inputs.
    project.replace(".gitignore", "dist/", ".turbo/\ndist/");
    // One test expects a bug of this release of Node.
    project.commit("Add Turborepo", &[("turbo.json", tasks), (".node-version", "24.9\n")]);
    project.run(&["init"]).exits(0).says("it passes");
    let contest = Contest::new(project, "pnpm install --frozen-lockfile --silent");
    let leaf = [("packages/tar-parser/src/lib/utils.ts", "\nexport const NAME = 1\n")];
    let peers =
        [("`pnpm test`", "pnpm test"), ("Turborepo", "turbo run test --cache-dir ../turbo # with pnpm")];
    contest.compare("Remix, a leaf of 20 members", &leaf, &[], &peers, 0);
}
