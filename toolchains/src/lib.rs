//! Solves and installs conda-forge packages, by running micromamba in the sandbox.
//!
//! It knows nothing of jobs, verdicts or GitHub, and keeps nothing but micromamba itself.

mod channel;
mod install;
mod program;
mod solve;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use mergegate_core::shell::{Shell, quote};
use mergegate_core::{Package, Solution};
use mergegate_sandbox::{Ending, InstallError, InstallSite, Installer, Launch, Log, Mount, Workspace};

use self::channel::Channel;

const PROGRAM_AT: &str = "/sandbox/micromamba";
/// With none of the settings that a package or an earlier command could have left.
const CREATE: &str =
    r#""$MICROMAMBA" create --no-rc --yes --root-prefix "$HOME/mamba" --ssl-verify "$SSL_CERT_FILE""#;

/// The operator's settings.
pub struct Micromamba {
    /// A path, or the URL of a copy of the pinned release.
    pub program: Option<String>,
    /// The URL of conda-forge or of a mirror, which may hold a user and a password.
    pub channel: Option<String>,
}

impl Installer for Micromamba {
    fn channel(&self) -> String {
        self.channel
            .as_deref()
            .and_then(|url| Channel::parse(url).ok())
            .map(|it| it.plain)
            .unwrap_or_default()
    }

    fn solve(&self, specs: &[String], site: &InstallSite<'_>) -> Result<Solution, InstallError> {
        let specs_as_words = specs.iter().map(|spec| quote(spec)).collect::<Vec<_>>().join(" ");
        let script = format!(
            r#"{CREATE} --prefix "$HOME/solved" --override-channels --channel "$CHANNEL" --dry-run --json {specs_as_words}"#
        );
        let said = self.run(&script, &Workspace::new(site.data_dir)?, Vec::new(), site)?;
        solve::read(specs, said)
    }

    fn install(
        &self,
        packages: &[Package],
        into: &Path,
        at: &Path,
        then: &str,
        site: &InstallSite<'_>,
    ) -> Result<BTreeMap<String, String>, InstallError> {
        install::run(self, packages, into, at, then, site)
    }
}

/// What a script with micromamba in it gave.
struct Said {
    ending: Ending,
    stdout: Vec<u8>,
    log: Log,
    /// The hosts that the proxy refused.
    refusals: Vec<String>,
}

impl Said {
    /// `cause` is micromamba's own, if it gave one. What the sandbox or the proxy knows comes first.
    fn failure(self, cause: Option<String>) -> InstallError {
        let why = match self.ending {
            Ending::NotRun(why) | Ending::Unready(why) => why,
            Ending::Stopped(limit) => format!("micromamba {limit}"),
            Ending::Exited(_) if !self.refusals.is_empty() => self.refusals.join(" "),
            Ending::Exited(code) => {
                cause.unwrap_or_else(|| format!("micromamba ended with exit code {code}"))
            }
        };
        InstallError { why, is_unsolvable: false, log: self.log }
    }
}

impl Micromamba {
    /// The script has `$MICROMAMBA` and `$CHANNEL`.
    fn run(
        &self,
        script: &str,
        workspace: &Workspace,
        mut mounts: Vec<Mount>,
        site: &InstallSite<'_>,
    ) -> io::Result<Said> {
        let program = program::find(self.program.as_deref(), site)?;
        let channel =
            self.channel.as_deref().map_or_else(|| Channel::usual(&program, site), Channel::parse)?;
        let seen_at = if site.sandbox.isolates() { Path::new(PROGRAM_AT) } else { &program };
        let env = [("MICROMAMBA", seen_at.display().to_string()), ("CHANNEL", channel.plain)];
        mounts.push(Mount { from: program.clone(), at: PROGRAM_AT.into(), is_writable: false });
        let stdout = workspace.root().join("stdout");
        let ran = site.sandbox.run(&Launch {
            shell: Shell::Bash,
            env: env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            mounts,
            network: true,
            registry: Some(&channel.with_login),
            stdout: Some(&File::create_new(&stdout)?),
            log: site.log.clone(),
            ..Launch::new(script, site.timeout, workspace, site.cancel)
        })?;
        Ok(Said { ending: ran.ending, stdout: fs::read(stdout)?, log: ran.log, refusals: ran.notes })
    }
}
