//! The environments and services of a policy, which its oracles and tasks name.

use std::collections::{BTreeMap, BTreeSet};

use crate::environment::{DEFAULT_ENVIRONMENT, Environment, read_environments};
use crate::job::Command;
use crate::reader::{Table, Value};
use crate::service::{Service, read_services};
use crate::tools::{ToolsProblem, Toolset, VersionFiles};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Surroundings {
    pub environments: BTreeMap<String, Environment>,
    pub services: Vec<Service>,
}

impl Surroundings {
    pub(crate) fn read(policy: &mut Table<'_>) -> Self {
        let environments = read_environments(policy);
        Self { environments, services: policy.get("service").map(read_services).unwrap_or_default() }
    }

    /// The files that `tools` follow.
    pub fn version_files(&self) -> BTreeSet<&str> {
        self.environments.values().flat_map(Environment::version_files).collect()
    }

    /// All that a lock file has to cover.
    pub fn toolsets(&self, files: &VersionFiles) -> Vec<Result<Toolset, ToolsProblem>> {
        let own = self.environments.values().filter_map(|environment| environment.toolset(files));
        own.chain(self.services.iter().filter_map(Service::toolset).map(Ok)).collect()
    }

    /// Gives a command its services and variables. Its own win over a service's, and those over the environment's.
    pub(crate) fn equip(&self, mut command: Command, environment: &str, services: &[String]) -> Command {
        let environment = self.environments.get(environment);
        let named = services.iter().filter_map(|id| self.service(id));
        command.services = named.map(|service| service.within(environment)).collect();
        let given = environment.iter().map(|it| &it.env).chain(command.services.iter().map(|it| &it.env));
        command.env = given.chain([&command.env]).flat_map(Clone::clone).collect();
        command
    }

    fn service(&self, id: &str) -> Option<&Service> {
        self.services.iter().find(|service| service.id == id)
    }

    pub(crate) fn read_environment(&self, value: Value<'_>) -> Option<String> {
        let names = self.environments.keys().map(String::as_str).chain([DEFAULT_ENVIRONMENT]);
        value.one_of("environment has the name", names)
    }

    pub(crate) fn read_environments(&self, value: Value<'_>) -> Vec<String> {
        let names = value.distinct("[\"default\"]", |item| self.read_environment(item));
        if value.is_empty_list() {
            value.report("`environments` names none; add one, or remove the key");
        }
        names
    }

    pub(crate) fn read_services(&self, value: Value<'_>) -> Vec<String> {
        let ids = self.services.iter().map(|service| service.id.as_str());
        let named = value.distinct("[\"db\"]", |item| item.one_of("service has the id", ids.clone()));
        let mut ports = BTreeSet::new();
        if let Some(port) =
            named.iter().filter_map(|id| self.service(id)?.port()).find(|it| !ports.insert(*it))
        {
            value.report(format!(
                "`services`: two of them would listen on port {port}; give one another `port`"
            ));
        }
        named
    }
}
