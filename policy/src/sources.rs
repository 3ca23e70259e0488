//! The code that an oracle's tests are about.

use std::sync::LazyLock;

use mergegate_core::in_config_dir;
use mergegate_reports::Runner;

use crate::oracle::Oracle;
use crate::patterns::Patterns;
use crate::policy::Policy;

/// Code that nobody writes tests for: settings, examples, tools, and the work of others or of a generator.
const NOT_SOURCE: &[&str] = &[
    ".*",
    "*.config.*",
    "*.d.ts",
    "*.d.mts",
    "*.min.js",
    "*.pb.go",
    "*_pb2.py",
    "bench/",
    "benches/",
    "benchmark/",
    "benchmarks/",
    "build.rs",
    "conftest.py",
    "/dist/",
    "/doc/",
    "/docs/",
    "example/",
    "examples/",
    "/fuzz/",
    "node_modules/",
    "noxfile.py",
    "/scripts/",
    "setup.py",
    "third_party/",
    "vendor/",
];

static NOT_SOURCE_PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let lines = Vec::from_iter(NOT_SOURCE.iter().map(|line| (*line).to_owned()));
    lines.try_into().expect("the patterns are valid constants")
});

impl Policy {
    /// For a file with code in it. Where every oracle with tests has `sources`, those alone count.
    pub fn is_source(&self, path: &str) -> bool {
        let mut testing = self.oracles.iter().filter(|oracle| oracle.runs_tests()).peekable();
        let is_usual = || !NOT_SOURCE_PATTERNS.matches(path) && !self.unchecked.matches(path);
        let counts = |oracle: &Oracle| oracle.sources.as_ref().map_or_else(is_usual, |it| it.matches(path));
        !self.tests.matches(path)
            && !in_config_dir(path)
            && if testing.peek().is_none() { is_usual() } else { testing.any(counts) }
    }
}

impl Oracle {
    pub fn runs_tests(&self) -> bool {
        self.sources.is_some() || self.command.report.is_some() || Runner::is_called_by(&self.command.run)
    }

    /// For a file that [is source](Policy::is_source).
    pub fn is_about(&self, path: &str) -> bool {
        let is_usual = || !NOT_SOURCE_PATTERNS.matches(path) && self.is_near(path);
        self.sources.as_ref().map_or_else(is_usual, |sources| sources.matches(path))
    }

    /// Whether its command could run the code in `path`.
    pub(crate) fn is_near(&self, path: &str) -> bool {
        let is_in_dir =
            |dir: &String| path.strip_prefix(dir.trim_end_matches('/')).is_some_and(|it| it.starts_with('/'));
        Runner::may_run(&self.command.run, path)
            && self.inputs.iter().all(|inputs| inputs.matches(path))
            && self.paths.as_ref().map_or(self.command.dir.iter().all(is_in_dir), |paths| paths.matches(path))
    }
}
