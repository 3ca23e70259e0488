//! Which packages a job gets: the policy's tools, in the versions of its own side, as the lock file has them.

use super::{Planner, Side};
use crate::environment::Environment;
use crate::job::Command;
use crate::service::Service;
use crate::tools::{ToolsProblem, Toolset};

impl Planner<'_> {
    pub(super) fn tools_of(
        &self,
        environment: &Environment,
        side: Side,
    ) -> Result<Vec<Toolset>, ToolsProblem> {
        let versions = &self.change.versions;
        let files = match side {
            Side::Head => &versions.head,
            Side::Tip if self.change.tip == self.change.trusted => &versions.trusted,
            Side::Base | Side::Tip => &versions.base,
        };
        let Some(toolset) = environment.toolset(files).transpose()? else { return Ok(Vec::new()) };
        // The lock follows the trusted tip, which may have moved on to other versions since the branch began.
        let is_behind = environment.toolset(&versions.base) == Some(Ok(toolset.clone()))
            && environment.toolset(&versions.trusted) != Some(Ok(toolset.clone()));
        Ok(vec![self.locked(toolset, side != Side::Head || is_behind)?])
    }

    /// Adds the servers that need a prefix of their own.
    pub(super) fn with_servers(
        &self,
        mut tools: Vec<Toolset>,
        command: &Command,
    ) -> Result<Vec<Toolset>, ToolsProblem> {
        for toolset in command.services.iter().filter_map(Service::toolset) {
            if tools.iter().all(|other| other.folder != toolset.folder) {
                tools.push(self.locked(toolset, false)?);
            }
        }
        Ok(tools)
    }

    /// A change's own lock file chooses no package until it is approved. Meanwhile its tools are solved.
    fn locked(&self, toolset: Toolset, may_be_unlocked: bool) -> Result<Toolset, ToolsProblem> {
        let is_mended =
            self.change.versions.own_lock.as_ref().is_some_and(|own| !own.solutions(&toolset).is_empty());
        let locked = match &self.config.lock {
            None => return Ok(toolset),
            Some(Err(_)) if is_mended => return Ok(toolset),
            Some(Err(problems)) => {
                let first = problems.0.first().map(|it| format!("line {}: {}", it.line, it.message));
                return Err(ToolsProblem::BrokenLock {
                    key: toolset.key,
                    problem: first.unwrap_or_default(),
                });
            }
            Some(Ok(lock)) => lock.solutions(&toolset),
        };
        match locked.is_empty() && !may_be_unlocked && !is_mended {
            true => Err(toolset.not_locked()),
            false => Ok(Toolset { locked, ..toolset }),
        }
    }
}
