//! How each runner is asked for JUnit, from outside the repository's files.

use crate::init::command::Call;

/// jest has no such reporter of its own, and the project's lock file stays as it is.
pub const JEST_SETUP: &str = "npm install --prefix ~/reporters jest-junit";

#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    Vitest,
    Jest,
    Mocha,
    Bun,
    /// With the number of the call's own reporters that it gives no destination.
    Node {
        reporters: usize,
    },
}

/// What goes before and after a command that ends in the runner's call.
pub struct Reporting {
    pub variables: String,
    pub arguments: Vec<String>,
}

impl Runner {
    pub fn of(call: &Call) -> Option<Self> {
        let names = |programs: &[&str]| {
            call.position(programs).is_some()
                && !["echo", "rm", "rimraf", "eslint", "prettier"].contains(&call.program())
        };
        let count = |option: &str| call.values(&[option]).len();
        if names(&["vitest"]) && !call.has("bench") {
            Some(Self::Vitest)
        } else if names(&["jest", "jest.js"]) || (names(&["react-scripts", "craco"]) && call.has("test")) {
            Some(Self::Jest)
        } else if names(&["mocha", "_mocha", "mocha.js", "ts-mocha"]) {
            Some(Self::Mocha)
        } else if names(&["node", "tsx"]) && call.has("--test") && !call.variables.contains("NODE_OPTIONS") {
            Some(Self::Node {
                reporters: count("--test-reporter").saturating_sub(count("--test-reporter-destination")),
            })
        } else {
            (call.program() == "bun" && call.word(1) == "test").then_some(Self::Bun)
        }
    }

    /// `file` is relative to the folder that the runner starts in.
    pub fn reporting(self, file: &str) -> Reporting {
        let (variables, arguments) = match self {
            Self::Vitest => {
                (String::new(), format!("--reporter=default --reporter=junit --outputFile.junit={file}"))
            }
            Self::Jest => (
                format!(
                    "JEST_JUNIT_OUTPUT_DIR=. JEST_JUNIT_OUTPUT_NAME={file} JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true "
                ),
                "--reporters=default --reporters=\"$HOME/reporters/node_modules/jest-junit\"".into(),
            ),
            Self::Mocha => (String::new(), format!("--reporter xunit --reporter-options output={file}")),
            Self::Bun => (String::new(), format!("--reporter=junit --reporter-outfile={file}")),
            // Behind its files, node would take an option for another file.
            Self::Node { reporters } => {
                let own = if reporters == 0 { " --test-reporter=spec" } else { "" };
                let shown = " --test-reporter-destination=stdout".repeat(reporters.max(1));
                let options = format!("--test-reporter=junit --test-reporter-destination={file}{own}{shown}");
                (format!("NODE_OPTIONS=\"$NODE_OPTIONS {options}\" "), String::new())
            }
        };
        Reporting { variables, arguments: Vec::from_iter((!arguments.is_empty()).then_some(arguments)) }
    }
}
