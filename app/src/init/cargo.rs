use super::project::Project;
use super::{Recipe, strings};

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
        protected: strings(&[".cargo/", "rust-toolchain", "rust-toolchain.toml"]),
        suggestions: vec![
            ("rustfmt", "cargo fmt --all --check"),
            ("clippy", "cargo clippy --workspace --all-targets --offline -- -D warnings"),
        ],
    })
}
