//! Starts the sandbox, and runs a command in it.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, process, thread};

use mergegate_core::{Digest, plain_text};
use tokio_util::sync::CancellationToken;

use crate::bubblewrap::{self, Bubblewrap, Start, View};
use crate::ending::Ending;
use crate::folders::{Scratch, copy_beneath};
use crate::launch::{Launch, Ran};
use crate::limits::Limits;
use crate::loopback::{self, Channel};
use crate::prefix::Prefix;
use crate::proxy::{self, Proxy, ProxySettings, ProxySite};
use crate::recent::Recent;
use crate::secrets::Secrets;
use crate::toolchains::Toolchains;
use crate::workspace::Workspace;
use crate::{services, shell, supervise};

const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
#[error("the sandbox cannot start: {0}. {remedy}", remedy = Self::REMEDY)]
pub struct SandboxUnavailable(String);

impl SandboxUnavailable {
    pub const REMEDY: &str = "Install bubblewrap (`apt-get install bubblewrap`) and let it create user namespaces: \
        Ubuntu 24.04 and later need an AppArmor profile for it, and Docker needs `--privileged`";
}

pub struct Sandbox {
    /// `None` runs commands straight on this machine.
    bubblewrap: Option<Bubblewrap>,
    toolchains: Toolchains,
    exact_toolchains: Recent<Digest>,
    /// Without one, `setup` has no network either.
    proxy: Option<Box<dyn Proxy>>,
    limits: Limits,
    secrets: Secrets,
}

impl Sandbox {
    /// Proves that a sandbox starts here. `hidden` paths stay invisible even below a visible folder.
    pub fn start(
        data_dir: &Path,
        hidden: &[PathBuf],
        limits: Limits,
        secrets: Secrets,
    ) -> Result<Self, SandboxUnavailable> {
        Self::untried(data_dir, hidden, limits, secrets)?.tried(data_dir)
    }

    /// As [`start`](Self::start), but takes the word of one that has lately started here.
    pub fn resume(
        data_dir: &Path,
        hidden: &[PathBuf],
        limits: Limits,
        secrets: Secrets,
    ) -> Result<Self, SandboxUnavailable> {
        let sandbox = Self::untried(data_dir, hidden, limits, secrets)?;
        match sandbox.bubblewrap.as_ref().and_then(|bubblewrap| bubblewrap.probe_cache.read()) {
            Some(overlays) => Ok(sandbox.with_overlays(overlays)),
            None => sandbox.tried(data_dir),
        }
    }

    fn untried(
        data_dir: &Path,
        hidden: &[PathBuf],
        limits: Limits,
        secrets: Secrets,
    ) -> Result<Self, SandboxUnavailable> {
        let hidden: Vec<PathBuf> =
            hidden.iter().map(PathBuf::as_path).chain([data_dir]).flat_map(fs::canonicalize).collect();
        let sandbox = Self::new(Toolchains::find(&hidden), limits, secrets);
        let mut bubblewrap = Bubblewrap::find(data_dir, hidden)
            .ok_or_else(|| SandboxUnavailable("`bwrap` is not on PATH".into()))?;
        bubblewrap.hide_also(&sandbox.toolchains.settings_files().collect::<Vec<_>>());
        Ok(Self { bubblewrap: Some(bubblewrap), ..sandbox })
    }

    fn tried(mut self, data_dir: &Path) -> Result<Self, SandboxUnavailable> {
        // They could have filled the disk.
        Scratch::remove_abandoned(data_dir);
        let (limits, mut why) = (self.limits, String::new());
        self.limits.time = PROBE_TIMEOUT;
        // Old versions of bubblewrap lack overlays, and some hosts forbid them.
        for overlays in [true, false] {
            self = self.with_overlays(overlays);
            match self.probe(data_dir) {
                Ok(Ran { ending: Ending::Exited(0), .. }) => {
                    self.bubblewrap.iter().for_each(|bubblewrap| bubblewrap.probe_cache.write(overlays));
                    return Ok(Self { limits, ..self });
                }
                Ok(ran) if ran.log.plain.trim().is_empty() => {
                    why = "bubblewrap ended without running the command".into()
                }
                Ok(ran) => why = ran.log.plain.trim().to_owned(),
                Err(error) => why = error.to_string(),
            }
        }
        Err(SandboxUnavailable(why))
    }

    /// No isolation at all. Only the time and log limits hold.
    pub fn none(limits: Limits, secrets: Secrets) -> Self {
        Self::new(Toolchains::find(&[]), limits, secrets)
    }

    fn new(toolchains: Toolchains, limits: Limits, secrets: Secrets) -> Self {
        Self {
            bubblewrap: None,
            toolchains,
            exact_toolchains: Recent::default(),
            proxy: None,
            limits,
            secrets,
        }
    }

    /// Gives `setup` its network. From now on each sandbox starts this very program first, whose `main` must
    /// therefore begin with [`run_as_sandbox_helper`].
    pub fn with_proxy(mut self, proxy: impl Proxy + 'static) -> Self {
        let (files, secrets) = proxy.files_and_secrets();
        self.bubblewrap.iter_mut().for_each(|bubblewrap| bubblewrap.hide_also(&files));
        secrets.iter().for_each(|secret| self.secrets.add(secret));
        Self { proxy: Some(Box::new(proxy)), ..self }
    }

    fn probe(&self, data_dir: &Path) -> io::Result<Ran> {
        let (layer, workspace) = (Workspace::new(data_dir)?, Workspace::new(data_dir)?);
        fs::write(layer.tree().join("probe"), "")?;
        let cancel = CancellationToken::new();
        self.run(&Launch {
            layer: Some(layer.root()),
            ..Launch::new("rm probe", PROBE_TIMEOUT, &workspace, &cancel)
        })
    }

    pub fn isolates(&self) -> bool {
        self.bubblewrap.is_some()
    }

    pub fn has_overlays(&self) -> bool {
        self.bubblewrap.as_ref().is_some_and(Bubblewrap::has_overlays)
    }

    /// Copies files where it would have mounted an overlay. That is slower, but gives a plain file system.
    pub fn without_overlays(self) -> Self {
        self.with_overlays(false)
    }

    fn with_overlays(mut self, overlays: bool) -> Self {
        self.bubblewrap.iter_mut().for_each(|bubblewrap| bubblewrap.use_overlays(overlays));
        self
    }

    pub fn tree_as_seen(&self, workspace: &Workspace) -> String {
        if self.isolates() { bubblewrap::TREE.into() } else { workspace.tree().display().to_string() }
    }

    pub fn mask(&self, text: &str) -> String {
        self.secrets.mask(text)
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn toolchain_fingerprint(&self) -> Digest {
        self.toolchains.fingerprint()
    }

    pub fn exact_toolchain_fingerprint(&self, asked_at: Instant) -> Digest {
        let look = || Ok::<_, Infallible>(self.toolchains.exact_fingerprint());
        let Ok(fingerprint) = self.exact_toolchains.since(asked_at, look);
        *fingerprint
    }

    pub fn run(&self, launch: &Launch<'_>) -> io::Result<Ran> {
        let Some(proxy) = self.proxy.as_ref().filter(|_| launch.network) else {
            return self.run_with(launch, None, |_| Ok(()));
        };
        let (home, certificates) = (launch.workspace.home(), launch.workspace.certificates());
        let on_the_host =
            (!self.isolates()).then(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).transpose()?;
        let (settings, mut session) = proxy.open(&ProxySite {
            hosts: launch.hosts,
            registry: launch.registry,
            address: on_the_host.as_ref().map_or(Ok(loopback::PROXY_ADDRESS), TcpListener::local_addr)?,
            is_shared: !self.isolates(),
            certificates_at: if self.isolates() {
                Path::new(bubblewrap::CERTIFICATES)
            } else {
                &certificates
            },
            path: self.toolchains.path(),
        })?;
        settings.write(&home, &certificates)?;
        on_the_host.map_or(Ok(()), |listener| session.serve(listener))?;
        let mut ran = self.run_with(launch, Some(&settings), |listener| session.serve(listener))?;
        settings.remove_from(&home);
        proxy::add_report(&*session, &mut ran);
        Ok(ran)
    }

    /// With `proxy`, `serve` gets a listener on the sandbox's own loopback.
    fn run_with(
        &self,
        launch: &Launch<'_>,
        proxy: Option<&ProxySettings>,
        serve: impl FnOnce(TcpListener) -> io::Result<()> + Send,
    ) -> io::Result<Ran> {
        let Some(bubblewrap) = &self.bubblewrap else {
            let process = self.unconfined_command(launch, proxy)?;
            return self.follow(
                Start { process, status: None, ready: None, mounts_overlays: false, _in_use: None },
                launch,
            );
        };
        let env = self.environment(launch, proxy, Path::new(bubblewrap::HOME));
        let view = View {
            launch,
            env,
            toolchains: &self.toolchains,
            limits: &self.limits,
            has_proxy: proxy.is_some(),
        };
        if self.proxy.is_none() {
            return self.follow(bubblewrap.command(&view, None)?, launch);
        }
        let (channel, helper) = Channel::open(proxy.is_some())?;
        let start = bubblewrap.command(&view, Some(helper))?;
        thread::scope(|scope| {
            let preparing = thread::Builder::new().spawn_scoped(scope, || channel.prepare(serve))?;
            let ran = self.follow(start, launch);
            channel.close();
            let (mut ran, prepared) =
                (ran?, preparing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            // The exit code is then the helper's.
            if let (Err(error), Ending::Exited(_)) = (prepared, &ran.ending) {
                ran.ending = Ending::NotRun(format!("the sandbox's network could not be prepared: {error}"));
            }
            Ok(ran)
        })
    }

    fn follow(&self, mut start: Start, launch: &Launch<'_>) -> io::Result<Ran> {
        launch.log.restart(self.limits.log.as_u64(), &self.secrets);
        let ready = start.ready.take();
        let mut output = launch.keeps_output.map(|_| Vec::new());
        let ending = supervise::run(start, launch, &self.limits, &mut |bytes| {
            launch.log.push(bytes);
            output.take_if(|all| Some((all.len() + bytes.len()) as u64) > launch.keeps_output);
            output.iter_mut().for_each(|all| all.extend_from_slice(bytes));
        })?;
        let log = launch.log.finish();
        let ending = ending.unwrap_or_else(|| {
            self.bubblewrap.iter().for_each(|bubblewrap| bubblewrap.probe_cache.withdraw());
            Ending::NotRun(format!(
                "the sandbox could not start: {}",
                log.plain.lines().last().unwrap_or("it gave no reason")
            ))
        });
        let (folder, limit) = (launch.workspace.services(), self.limits.log.as_u64());
        let services =
            ready.map(|ready| services::read(&launch.services, ready, &folder, limit, &self.secrets));
        let services = services.unwrap_or_default();
        Ok(Ran { ending, log, output: output.as_deref().map(plain_text), notes: Vec::new(), services })
    }

    fn unconfined_command(
        &self,
        launch: &Launch<'_>,
        proxy: Option<&ProxySettings>,
    ) -> io::Result<process::Command> {
        launch.git.map_or(Ok(()), |git| copy_beneath(git, &launch.workspace.tree(), |_| false))?;
        let words = shell::command_line("", launch.run, launch.shell, launch.dir);
        let mut process = process::Command::new(&words[0]);
        process.args(&words[1..]).current_dir(launch.workspace.tree()).process_group(0);
        process.env_clear().envs(self.environment(launch, proxy, &launch.workspace.home()));
        Ok(process)
    }

    fn environment(
        &self,
        launch: &Launch<'_>,
        proxy: Option<&ProxySettings>,
        home: &Path,
    ) -> BTreeMap<OsString, OsString> {
        let fixed = [
            ("CI", "true"),
            ("TZ", "UTC"),
            ("LANG", "C.UTF-8"),
            ("LC_ALL", "C.UTF-8"),
            ("TERM", "dumb"),
            ("USER", "sandbox"),
        ];
        let mut env: BTreeMap<OsString, OsString> =
            fixed.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        env.insert("HOME".into(), home.into());
        env.extend(self.toolchains.env.clone());
        env.extend(
            proxy.iter().flat_map(|proxy| &proxy.env).map(|(name, value)| (name.into(), value.into())),
        );
        let activated = launch.prefixes.iter().flat_map(Prefix::variables);
        env.extend(activated.chain(&launch.env).map(|(name, value)| (name.into(), value.into())));
        for prefix in launch.prefixes {
            env.entry("PATH".into()).and_modify(|path| *path = prefix.extend_path(path, home));
        }
        env
    }
}
