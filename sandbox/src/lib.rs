//! Runs a command in bubblewrap, within limits, on folders that it is given. It knows nothing of git, policy or verdicts.

mod bubblewrap;
mod ending;
mod etc;
pub mod folders;
mod launch;
mod limits;
mod log;
mod loopback;
mod mounts;
mod prefix;
mod probe;
mod programs;
mod proxy;
mod recent;
mod sandbox;
mod secrets;
mod services;
mod shell;
pub mod store;
mod supervise;
mod toolchains;
mod usage;
mod workspace;

pub use ending::{Ending, Limit};
pub use etc::ETC_COPIES;
pub use launch::{Launch, Mount, Ran};
pub use limits::{Limits, NoCgroup};
pub use log::{LiveLog, Log};
pub use loopback::run_as_sandbox_helper;
pub use prefix::{InstallError, InstallSite, Installer, PREFIXES, Prefix};
pub use proxy::{Proxy, ProxySession, ProxySettings, ProxySite};
pub use sandbox::{Sandbox, SandboxUnavailable};
pub use secrets::Secrets;
pub use services::{Served, Service};
pub use workspace::Workspace;
