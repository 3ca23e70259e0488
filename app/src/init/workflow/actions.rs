//! What the well-known actions do.

use serde_json::Value;

use crate::init::command::Env;
use crate::init::project::text_of;
use crate::init::service::Service;
use crate::init::tool::{GO, JAVA, Language, NODE, PYTHON, RUST};

/// The gate does their work itself, or they change nothing that a test sees.
const NOT_NEEDED: &[&str] = &[
    "abatilo/actions-poetry",
    "actions/cache",
    "actions/checkout",
    "actions/upload-artifact",
    "codecov/",
    "coverallsapp/",
    "gradle/",
    "oven-sh/setup-bun",
    "pdm-project/setup-pdm",
    "pnpm/action-setup",
    "snok/install-poetry",
    "step-security/harden-runner",
    "swatinem/rust-cache",
];

pub enum Action {
    NotNeeded,
    /// A language, with a version or the file that holds one. Either may be empty.
    SetsUp {
        language: &'static Language,
        version: String,
        file: String,
    },
    Starts(Service),
    Unknown,
}

/// `with` holds its inputs.
pub fn action(uses: &str, with: &Value) -> Action {
    let (name, revision) = uses.split_once('@').unwrap_or((uses, ""));
    let input = |name: &str| text_of(&with[name]);
    let sets_up = |language, key: &str| Action::SetsUp {
        language,
        // YAML reads 3.10 as the number 3.1.
        version: match input(key).as_str() {
            "3.1" | "1.2" if with[key].is_number() => input(key) + "0",
            versions => versions.trim().lines().last().unwrap_or_default().to_owned(),
        },
        file: input(&format!("{key}-file")),
    };
    let starts = |server: &str, [version, port, user, database]: [&str; 4]| {
        let env = Env::from([("POSTGRES_USER".into(), input(user)), ("POSTGRES_DB".into(), input(database))]);
        let service = Service::of_image(&format!("{server}:{}", input(version)), &[input(port) + ":"], &env);
        service.map_or(Action::Unknown, Action::Starts)
    };
    match name.to_lowercase().as_str() {
        "actions/setup-python" | "astral-sh/setup-uv" => sets_up(&PYTHON, "python-version"),
        "actions/setup-node" => sets_up(&NODE, "node-version"),
        "actions/setup-go" => sets_up(&GO, "go-version"),
        "actions/setup-java" => sets_up(&JAVA, "java-version"),
        "dtolnay/rust-toolchain" if with["toolchain"].is_null() => {
            // Its branches are named after toolchains. A commit says nothing.
            let version = if revision.len() < 40 { revision } else { "" };
            Action::SetsUp { language: &RUST, version: version.into(), file: String::new() }
        }
        "dtolnay/rust-toolchain" | "actions-rs/toolchain" | "actions-rust-lang/setup-rust-toolchain" => {
            sets_up(&RUST, "toolchain")
        }
        "supercharge/redis-github-action" | "shogo82148/actions-setup-redis" => {
            starts("redis", ["redis-version", "redis-port", "", ""])
        }
        "ikalnytskyi/action-setup-postgres" | "ankane/setup-postgres" => {
            starts("postgres", ["postgres-version", "port", "username", "database"])
        }
        name if NOT_NEEDED.iter().any(|start| name.starts_with(start)) => Action::NotNeeded,
        _ => Action::Unknown,
    }
}
