//! The servers that a workflow starts in Docker or with an action, and that the gate can start itself.

mod implied;

use mergegate_core::file_name;
use mergegate_core::json::{entries, items};
use mergegate_core::words::owned;
use serde_json::Value;

pub use self::implied::Implied;
use super::command::{Call, Env, line};
use super::project::{Folder, text_of};

const COMPOSE_FILES: &[&str] = &["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];

#[derive(Clone, PartialEq)]
pub struct Service {
    /// The value of `use`.
    pub server: &'static str,
    /// Each is `None` for the default.
    pub version: Option<u32>,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub database: Option<String>,
}

impl Service {
    /// `ports` are as Docker takes them. `None` for an image that the gate has no server for.
    pub fn of_image(image: &str, ports: &[String], env: &Env) -> Option<Self> {
        let image = file_name(image.split('@').next().unwrap_or(image));
        let (name, tag) = image.split_once(':').unwrap_or((image, ""));
        let (server, usual_port) = match name {
            "postgres" | "postgresql" => ("postgres", 5432),
            "redis" => ("redis", 6379),
            _ => return None,
        };
        let published = ports.iter().find_map(|ports| ports.rsplit(':').nth(1)?.parse().ok());
        let setting = |name: &str| {
            env.get(name).filter(|value| server == "postgres" && !value.is_empty() && !value.contains('$'))
        };
        let unusual = |value: Option<&String>| value.filter(|value| *value != "postgres").cloned();
        let user = setting("POSTGRES_USER");
        Some(Self {
            server,
            version: tag.split(['.', '-']).next().and_then(|major| major.parse().ok()),
            port: published.filter(|port| *port != usual_port),
            user: unusual(user),
            database: unusual(setting("POSTGRES_DB").or(user)),
        })
    }

    pub fn listens_on(&self) -> u16 {
        self.port.unwrap_or(if self.server == "postgres" { 5432 } else { 6379 })
    }

    /// An entry of `services`, in a workflow or a Compose file.
    pub fn of_container(container: &Value) -> Option<Self> {
        let variables = entries(&container["env"]).chain(entries(&container["environment"]));
        let mut env: Env = variables.map(|(name, value)| (name.clone(), text_of(value))).collect();
        env.extend(assignments(items(&container["environment"]).filter_map(Value::as_str)));
        let ports: Vec<String> = items(&container["ports"]).map(text_of).collect();
        Self::of_image(container.as_str().or(container["image"].as_str())?, &ports, &env)
    }

    /// For `docker exec … psql` or `… redis-cli`: the same call, of this server on localhost.
    pub fn local_call(&self, call: &Call) -> Option<String> {
        let client = if self.server == "postgres" { "psql" } else { "redis-cli" };
        let runs_inside = call.program().starts_with("docker") && call.has("exec");
        let at = call.position(&[client]).filter(|_| runs_inside)?;
        let port = self.port.map(|port| format!(" -p {port}")).unwrap_or_default();
        Some(line(&format!("{client} -h localhost{port}"), &call.written[at + 1..]))
    }

    /// What `docker run` or `docker compose up` starts, with `None` for each container that is no known server.
    pub fn of_docker(call: &Call, folder: &Folder<'_>) -> Vec<Option<Self>> {
        if call.program() == "docker" && call.word(1) == "run" {
            let ports = owned(&call.values(&["-p", "--publish"]));
            let env = assignments(call.values(&["-e", "--env"]));
            return vec![Self::of_image(call.word(call.words.len() - 1), &ports, &env)];
        }
        let up = call.position(&["compose", "docker-compose"]).and(call.position(&["up"]));
        let mut files = call.values(&["-f", "--file"]).into_iter().chain(COMPOSE_FILES.iter().copied());
        let Some((up, file)) = up.zip(files.find(|file| folder.has(file))) else { return Vec::new() };
        let compose = folder.data(file);
        let is_named = |name: &String| call.words[up..].contains(name);
        let names_some = entries(&compose["services"]).any(|(name, _)| is_named(name));
        let started = entries(&compose["services"]).filter(|(name, _)| !names_some || is_named(name));
        started.map(|(_, container)| Self::of_container(container)).collect()
    }
}

fn assignments<'a>(lines: impl IntoIterator<Item = &'a str>) -> Env {
    let pairs = lines.into_iter().filter_map(|line| line.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
