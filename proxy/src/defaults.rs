//! Asks the operator's package managers for the registries that they use when none is set.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use mergegate_core::text::decode;
use tokio::process::Command;
use tokio::sync::OnceCell;
use url::Url;

use crate::registry::{Kind, Registry};

const TIMEOUT: Duration = Duration::from_secs(60);
/// No command of pip names the host of its default index's files. A Python without pip has the wheel for `venv`.
const ASK_PIP: &str = "import glob, sys, sysconfig
wheels = sysconfig.get_config_var('WHEEL_PKG_DIR') or sysconfig.get_path('stdlib') + '/ensurepip/_bundled'
sys.path += glob.glob(wheels + '/pip-*.whl')
from pip._internal.models.index import PyPI
print(PyPI.simple_url, 'https://' + PyPI.file_storage_domain)";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manager {
    Cargo,
    Go,
    Npm,
    Pip,
    Uv,
}

pub(crate) struct Defaults {
    /// Those that the operator has not set to another registry.
    managers: Vec<Manager>,
    path: OsString,
    found: OnceCell<Vec<Registry>>,
}

impl Defaults {
    pub(crate) fn new(managers: Vec<Manager>, path: &OsStr) -> Self {
        Self { managers, path: path.into(), found: OnceCell::new() }
    }

    /// A package manager that is missing, or gives no answer, has none.
    pub(crate) async fn registries(&self) -> &[Registry] {
        let ask = || async {
            // An empty folder, so that no project's settings count.
            let Ok(folder) = tempfile::tempdir() else { return Vec::new() };
            let ask = |manager| self.ask(manager, folder.path());
            let python = async {
                let has_uv = std::env::split_paths(&self.path).any(|folder| folder.join("uv").is_file());
                let manager =
                    if has_uv && self.managers.contains(&Manager::Uv) { Manager::Uv } else { Manager::Pip };
                ask(manager).await
            };
            let found = tokio::join!(ask(Manager::Cargo), ask(Manager::Go), ask(Manager::Npm), python);
            <[_; 4]>::from(found).into_iter().flatten().collect()
        };
        self.found.get_or_init(ask).await
    }

    async fn ask(&self, manager: Manager, folder: &Path) -> Vec<Registry> {
        if !self.managers.contains(&manager) {
            return Vec::new();
        }
        let urls = match manager {
            Manager::Cargo => {
                // It names its index only when it cannot reach it. With such a proxy it connects to nothing.
                let mut cargo = self.command(folder, "cargo", &["search", "--registry", "crates-io", "any"]);
                cargo.envs([("CARGO_HTTP_PROXY", "none://none"), ("CARGO_NET_RETRY", "0")]);
                cargo.env_remove("CARGO_NET_OFFLINE").env_remove("NO_PROXY").env_remove("no_proxy");
                let (_, said) = output(cargo.env("CARGO_HOME", folder)).await;
                let indexes =
                    said.split('`').filter_map(|word| Url::parse(word.strip_suffix("config.json")?).ok());
                return indexes.map(|url| Registry::new(&url, Kind::Cargo, None)).collect();
            }
            Manager::Go => {
                let said = output(&mut self.command(folder, "go", &["env", "GOPROXY", "GOSUMDB"])).await.0;
                // The checksum database goes by its name and its key.
                let database = said.lines().nth(1).and_then(|line| line.split(['+', ' ']).next());
                let database =
                    database.filter(|name| name.contains('.')).map(|name| format!("https://{name}"));
                format!("{said} {}", database.unwrap_or_default())
            }
            Manager::Npm => output(&mut self.command(folder, "npm", &["config", "get", "registry"])).await.0,
            // The two have one default.
            Manager::Pip | Manager::Uv => {
                output(&mut self.command(folder, "python3", &["-c", ASK_PIP])).await.0
            }
        };
        let urls = urls.split([' ', '\n', ',', '|']).flat_map(Url::parse);
        urls.map(|url| Registry::new(&url, Kind::Other, None)).collect()
    }

    fn command(&self, folder: &Path, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
        command.env("PATH", &self.path);
        command.envs([("NPM_CONFIG_UPDATE_NOTIFIER", "false"), ("NPM_CONFIG_LOGS_MAX", "0")]);
        command.envs([("CARGO_TERM_COLOR", "never"), ("RUSTUP_AUTO_INSTALL", "0")]);
        command
    }
}

/// Standard output and standard error.
async fn output(command: &mut Command) -> (String, String) {
    let Ok(Ok(output)) = tokio::time::timeout(TIMEOUT, command.output()).await else {
        return Default::default();
    };
    (decode(&output.stdout).into(), decode(&output.stderr).into())
}
