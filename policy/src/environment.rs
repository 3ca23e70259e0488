//! `[setup]` and `[environment.NAME]`: the tools, variables and dependencies that a job has.

use std::collections::BTreeMap;
use std::time::Duration;

use mergegate_core::Hosts;
use mergegate_core::shell::Shell;

use crate::patterns::Patterns;
use crate::reader::{ID_FORM, Table, Value, is_id};
use crate::tools::{Tool, ToolsProblem, Toolset, VersionFiles, read_tools};

/// The name of `[setup]`. It can always be named, and has only the host's tools if the policy has no such table.
pub const DEFAULT_ENVIRONMENT: &str = "default";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const MAX_ENVIRONMENTS: usize = 50;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Environment {
    pub name: String,
    pub tools: Vec<Tool>,
    pub env: BTreeMap<String, String>,
    pub setup: Option<Setup>,
}

/// The command that installs dependencies.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setup {
    pub run: String,
    pub dir: Option<String>,
    pub shell: Shell,
    pub inputs: Option<Patterns>,
    /// `None` allows every public host.
    pub hosts: Option<Hosts>,
    pub timeout: Duration,
}

impl Environment {
    /// `None` without tools. `files` are those of the commit that it is for.
    pub fn toolset(&self, files: &VersionFiles) -> Option<Result<Toolset, ToolsProblem>> {
        let key = match self.name.as_str() {
            DEFAULT_ENVIRONMENT => "setup.tools".to_owned(),
            name => format!("environment.{name}.tools"),
        };
        (!self.tools.is_empty()).then(|| Toolset::of(key, Toolset::MAIN, &self.tools, files))
    }

    pub fn version_files(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().filter_map(|tool| Some(tool.file()?.as_str()))
    }
}

pub(crate) fn read_environments(policy: &mut Table<'_>) -> BTreeMap<String, Environment> {
    let mut tables = Vec::from_iter(policy.get("setup").map(|value| (DEFAULT_ENVIRONMENT, value)));
    for value in policy.get("environment").into_iter().flat_map(|value| value.entries("[environment.web]")) {
        match value.key() {
            DEFAULT_ENVIRONMENT => value.report("the default environment is written as [setup]"),
            name if !is_id(name) => value.report(format!("an environment's name must be {ID_FORM}")),
            _ if tables.len() == MAX_ENVIRONMENTS => {
                value.report(format!("there are more environments than the limit of {MAX_ENVIRONMENTS}"));
            }
            name => tables.push((name, value)),
        }
    }
    let read = |(name, value): (&str, Value<'_>)| {
        Some((name.to_owned(), value.table(|table| Some(read_environment(table, name)))?))
    };
    tables.into_iter().filter_map(read).collect()
}

fn read_environment(table: &mut Table<'_>, name: &str) -> Environment {
    let run = match table.has("tools") || table.has("env") {
        true => table.get("run"),
        false => table.require("run", "run = \"npm ci\""),
    };
    let [inputs, timeout, hosts, dir, shell] = ["inputs", "timeout", "hosts", "dir", "shell"].map(|key| {
        let value = table.get(key)?;
        let is_idle = run.is_none() && (table.has("tools") || table.has("env"));
        if is_idle { value.reject(format!("`{key}` is about `run`, and there is none")) } else { Some(value) }
    });
    let setup = Setup {
        run: run.and_then(Value::command).unwrap_or_default(),
        dir: dir.and_then(Value::dir),
        shell: shell.and_then(Value::shell).unwrap_or_default(),
        inputs: inputs.and_then(Value::patterns),
        hosts: hosts.map(read_hosts),
        timeout: timeout.and_then(Value::timeout).unwrap_or(DEFAULT_TIMEOUT),
    };
    Environment {
        name: name.to_owned(),
        tools: table.get("tools").map(read_tools).unwrap_or_default(),
        env: table.get("env").map(Value::variables).unwrap_or_default(),
        setup: run.map(|_| setup),
    }
}

fn read_hosts(value: Value<'_>) -> Hosts {
    let read =
        |item: Value<'_>| Hosts::of([item.text()?.as_str()]).ok().or_else(|| item.expected(Hosts::FORM));
    value.items("[\"example.com\"]").into_iter().filter_map(read).collect()
}
