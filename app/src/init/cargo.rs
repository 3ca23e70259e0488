use super::project::Project;
use super::recipe::{Recipe, strings};

const RUNNER_HOOKS: &[&str] = &[
    ".cargo/",
    "rust-toolchain",
    "rust-toolchain.toml",
    "build.rs",
    "/target/",
    "Cargo.toml#package.build",
    "Cargo.toml#profile.dev",
    "Cargo.toml#profile.test",
];

pub fn recipe(project: &Project) -> Option<Recipe> {
    project.has("Cargo.toml").then(|| Recipe {
        name: "cargo",
        setup: strings(&["cargo fetch"]),
        inputs: Some(strings(&[
            "Cargo.toml",
            "Cargo.lock",
            ".cargo/",
            "rust-toolchain",
            "rust-toolchain.toml",
        ])),
        run: "cargo test --workspace --offline --no-fail-fast".into(),
        tests: strings(&["tests/"]),
        // An oracle with a report fails where there is no test yet.
        report: project.mentions(&[".rs"], &["#[test]", "::test]"]).then_some("libtest"),
        protected: strings(RUNNER_HOOKS),
        suggestions: vec![
            ("rustfmt", "cargo fmt --all --check"),
            ("clippy", "cargo clippy --workspace --all-targets --offline -- -D warnings"),
        ],
    })
}
