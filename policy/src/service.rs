//! `[[service]]`: a program that runs beside a job, on that job's own loopback.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::reader::{Table, Value};
use crate::tools::Toolset;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_SERVICES: usize = 50;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub id: String,
    pub program: Program,
    /// For the jobs that name it.
    pub env: BTreeMap<String, String>,
    /// How long it may take to get ready.
    pub timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Program {
    /// The gate installs and starts it.
    Server(Server),
    /// It may be the change's own code.
    Own { run: String, ready: String, dir: Option<String> },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Server {
    pub kind: ServerKind,
    pub version: Option<String>,
    pub port: u16,
    /// The [`Toolset::folder`] that has it.
    pub folder: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ServerKind {
    Postgres { user: String, database: String },
    Redis,
}

impl ServerKind {
    pub const POSTGRES_PACKAGE: &str = "postgresql";

    fn package(&self) -> &'static str {
        match self {
            Self::Postgres { .. } => Self::POSTGRES_PACKAGE,
            Self::Redis => "redis-server",
        }
    }
}

impl Service {
    /// A server with no `version` is the one among the environment's tools, if there is one.
    pub(crate) fn within(&self, environment: Option<&Environment>) -> Self {
        let mut service = self.clone();
        if let Program::Server(server @ Server { version: None, .. }) = &mut service.program
            && environment.iter().flat_map(|it| &it.tools).any(|tool| tool.name() == server.kind.package())
        {
            server.folder = Toolset::MAIN.into();
        }
        service
    }

    /// Given for a server that needs a prefix of its own.
    pub fn toolset(&self) -> Option<Toolset> {
        let Program::Server(Server { kind, version, folder, .. }) = &self.program else { return None };
        let specs =
            vec![version.iter().fold(kind.package().to_owned(), |name, version| format!("{name}={version}"))];
        (folder != Toolset::MAIN).then(|| Toolset {
            key: format!("service.{}.use", self.id),
            folder: folder.clone(),
            nearest: specs.clone(),
            specs,
            locked: Vec::new(),
        })
    }

    pub(crate) fn port(&self) -> Option<u16> {
        if let Program::Server(server) = &self.program { Some(server.port) } else { None }
    }
}

pub(crate) fn read_services(value: Value<'_>) -> Vec<Service> {
    let (sections, mut services) = (value.sections(), Vec::<Service>::new());
    if sections.len() > MAX_SERVICES {
        value.report(format!("there are {} services; the limit is {MAX_SERVICES}", sections.len()));
        return services;
    }
    for section in sections {
        match section.table(read_service) {
            Some(service) if services.iter().any(|other| other.id == service.id) => {
                section.report(format!("another service already has the id `{}`", service.id));
            }
            service => services.extend(service),
        }
    }
    services
}

fn read_service(table: &mut Table<'_>) -> Option<Service> {
    let id = table.require("id", "id = \"db\"").and_then(Value::id);
    let env = table.get("env").map(Value::variables).unwrap_or_default();
    let timeout = table.get("timeout").and_then(Value::timeout).unwrap_or(DEFAULT_TIMEOUT);
    let program = if table.has("run") && !table.has("use") { read_own(table) } else { read_server(table) };
    Some(Service { id: id?, program: program?, env, timeout })
}

fn read_own(table: &mut Table<'_>) -> Option<Program> {
    let run = table.get("run").and_then(Value::command);
    let ready = table.require("ready", "ready = \"curl -f localhost:8000\"").and_then(Value::command);
    let dir = table.get("dir").and_then(Value::dir);
    Some(Program::Own { run: run?, ready: ready?, dir })
}

fn read_server(table: &mut Table<'_>) -> Option<Program> {
    let used = table.require("use", "use = \"postgres\"");
    let is_postgres = used.and_then(|value| value.choice(&[("postgres", true), ("redis", false)]));
    let version = table.get("version").and_then(|value| {
        let is_version = |text: &String| {
            text.split('.').all(|part| part.parse::<u16>().is_ok_and(|it| it.to_string() == part))
        };
        value.string().and_then(|text| {
            Some(text).filter(is_version).or_else(|| value.expected("a version such as \"17\""))
        })
    });
    let port = table.get("port").and_then(|value| u16::try_from(value.integer(1024, u16::MAX.into())?).ok());
    let (kind, usual_port) = match is_postgres {
        Some(false) => (ServerKind::Redis, 6379),
        _ => {
            let [user, database] = ["user", "database"]
                .map(|key| table.get(key).and_then(Value::id).unwrap_or("postgres".into()));
            (ServerKind::Postgres { user, database }, 5432)
        }
    };
    let folder = version.iter().fold(kind.package().to_owned(), |name, version| format!("{name}-{version}"));
    is_postgres.map(|_| Program::Server(Server { kind, version, port: port.unwrap_or(usual_port), folder }))
}
