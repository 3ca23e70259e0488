//! The services of a project that no workflow tests, from what its developers start for themselves.

use mergegate_core::json::entries;

use super::{COMPOSE_FILES, Service};
use crate::init::command::{Call, statements};
use crate::init::notes::excerpt;
use crate::init::project::Folder;

const MANIFESTS: [&str; 5] = ["package.json", "pyproject.toml", "requirements.txt", "Cargo.toml", "go.mod"];
/// The libraries that talk to each server.
const CLIENTS: &[(&str, &[&str])] = &[
    ("postgres", &["pg", "pgx", "psycopg", "psycopg2", "asyncpg", "postgres"]),
    ("redis", &["redis", "ioredis"]),
];
/// Parts of the name of a script that fills a database.
const SEEDING: &[&str] = &["create", "init", "load", "migrate", "schema", "seed", "setup"];

#[derive(Default)]
pub struct Implied {
    /// The servers that it has both a client and a container for.
    pub services: Vec<Service>,
    /// The commands that fill them.
    pub seeds: Vec<String>,
}

impl Implied {
    pub fn by(folder: &Folder<'_>) -> Self {
        let manifests = MANIFESTS.map(|file| folder.text(file)).concat();
        let words: Vec<&str> = manifests.split(|c: char| !c.is_alphanumeric()).collect();
        let (scripts, title, mut implied) = (script_calls(folder), folder.title(), Self::default());
        let containers = containers(folder, &scripts);
        for (server, clients) in CLIENTS {
            let Some(client) = clients.iter().find(|client| words.contains(client)) else { continue };
            let Some((file, service)) = containers.iter().find(|(_, service)| service.server == *server)
            else {
                folder.notes().assume(format!(
                    "that the tests of {title} need no {server}, though it uses `{client}`; if they do, add a [[service]]"
                ));
                continue;
            };
            folder.notes().assume(format!("that the tests of {title} need the {server} that {file} starts"));
            for (name, call) in
                scripts.iter().filter(|(name, _)| SEEDING.iter().any(|part| name.contains(part)))
            {
                if let Some(seed) = service.local_call(call) {
                    folder
                        .notes()
                        .assume(format!("that the script {} prepares {server} for them", excerpt(name)));
                    implied.seeds.push(seed);
                }
            }
            implied.services.push(service.clone());
        }
        implied
    }
}

/// The commands in the scripts of `package.json`, each with its script's name.
fn script_calls(folder: &Folder<'_>) -> Vec<(String, Call)> {
    let mut calls = Vec::new();
    for (name, script) in entries(&folder.data("package.json")["scripts"]) {
        let statements = statements(script.as_str().unwrap_or_default());
        calls.extend(
            statements.iter().filter_map(|statement| Some((name.clone(), statement.only()?.clone()))),
        );
    }
    calls
}

/// Each with the file that describes it, the nearest first.
fn containers(folder: &Folder<'_>, scripts: &[(String, Call)]) -> Vec<(String, Service)> {
    let started = scripts.iter().flat_map(|(_, call)| Service::of_docker(call, folder)).flatten();
    let mut found: Vec<_> = started.map(|service| (folder.locate("package.json"), service)).collect();
    for above in folder.upwards() {
        for file in COMPOSE_FILES {
            let compose = above.data(file);
            let services =
                entries(&compose["services"]).filter_map(|(_, container)| Service::of_container(container));
            found.extend(services.map(|service| (above.locate(file), service)));
        }
    }
    found
}
