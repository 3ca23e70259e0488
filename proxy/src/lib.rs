//! The HTTP proxy that is all of `setup`'s network.
//!
//! It admits public addresses and the operator's own registries, and adds the registries' credentials itself, so
//! that none enters a sandbox. It knows nothing of sandboxes, jobs or verdicts.

mod address;
mod aliases;
mod defaults;
mod outbound;
mod registry;
mod report;
mod rules;
mod server;
mod settings;
mod tls;

use std::ffi::OsStr;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, thread};

use mergegate_core::Hosts;
use tokio::sync::oneshot;

use self::defaults::Defaults;
use self::outbound::Outbound;
pub use self::report::Report;
use self::rules::Rules;
use self::server::Server;
pub use self::settings::HomeFile;
use self::settings::{Operator, Settings};
use self::tls::{Authority, CERTIFICATE_VARIABLES, Trust};

const PROXY_VARIABLES: &[&str] =
    &["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"];

/// What the operator has set for the gate itself. The package managers' settings are read anew for each session.
#[derive(Clone)]
pub struct Proxy {
    /// `None` allows every public host.
    pub hosts: Option<Hosts>,
    /// URLs of further registries, which may hold a user and a password.
    pub registries: Vec<String>,
}

/// Where one run of `setup` finds its proxy.
pub struct Site<'a> {
    /// The policy's. `None` allows every public host.
    pub hosts: Option<&'a Hosts>,
    pub address: SocketAddr,
    /// Whether others can connect to `address` too. The proxy then asks for a password.
    pub is_shared: bool,
    /// Where the run finds [`Session::certificates`].
    pub certificates_at: &'a Path,
    /// The `PATH` with the operator's package managers.
    pub path: &'a OsStr,
}

/// The proxy of one run. Dropping it ends every connection.
pub struct Session {
    /// These and the files point the run's package managers at the proxy and the registries, and hold no credential.
    pub env: Vec<(String, String)>,
    pub home_files: Vec<HomeFile>,
    /// The authorities that the run must trust, in PEM.
    pub certificates: String,
    server: Arc<Server>,
    stop: Option<oneshot::Sender<()>>,
}

impl Proxy {
    fn settings(&self) -> Settings {
        Settings::read(Operator::of_this_process(), &self.registries)
    }

    /// The files that the operator's settings are in, and the credentials in those settings.
    pub fn files_and_secrets(&self) -> (Vec<PathBuf>, Vec<String>) {
        let settings = self.settings();
        (settings.files, settings.secrets)
    }

    pub fn open(&self, site: &Site<'_>) -> io::Result<Session> {
        let mut settings = self.settings();
        if let Some(problem) = settings.problems.pop() {
            return Err(io::Error::other(problem));
        }
        let (trust, authority) = (Trust::load(&settings.certificates), Authority::new()?);
        let certificates = trust.pem_with(&authority);
        let outbound = Outbound::new(&settings, &trust)?;
        let password = site.is_shared.then(|| uuid::Uuid::new_v4().simple().to_string());
        let mut env = client_variables(site, password.as_deref());
        env.extend(settings.env);
        let rules = Rules {
            policy_hosts: site.hosts.cloned(),
            operator_hosts: self.hosts.clone(),
            registries: settings.registries,
            defaults: Defaults::new(settings.on_defaults, site.path),
            outbound,
        };
        let server = Arc::new(Server::new(rules, authority, settings.aliases, password.as_deref()));
        Ok(Session { env, home_files: settings.home_files, certificates, server, stop: None })
    }
}

fn client_variables(site: &Site<'_>, password: Option<&str>) -> Vec<(String, String)> {
    let login = password.map(|password| format!("{}:{password}@", server::USER)).unwrap_or_default();
    let (url, certificates) =
        (format!("http://{login}{}", site.address), site.certificates_at.to_string_lossy());
    let mut env: Vec<(&str, String)> = vec![("NODE_USE_ENV_PROXY", "1".into())];
    env.extend(PROXY_VARIABLES.iter().map(|name| (*name, url.clone())));
    env.extend(CERTIFICATE_VARIABLES.iter().map(|name| (*name, certificates.to_string())));
    // Java reads none of those, and gives a proxy no password.
    if password.is_none() {
        let (host, port) = (site.address.ip(), site.address.port());
        let [http, https] =
            ["http", "https"].map(|kind| format!("-D{kind}.proxyHost={host} -D{kind}.proxyPort={port}"));
        let maven = "-Daether.connector.http.useSystemProperties=true";
        env.push(("JAVA_TOOL_OPTIONS", format!("{http} {https} {maven}")));
    }
    env.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

impl Session {
    /// Answers on `listener`, from a thread of its own: a run cannot keep the gate's threads busy.
    pub fn serve(&mut self, listener: TcpListener) -> io::Result<()> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
        listener.set_nonblocking(true)?;
        let listener = {
            let _context = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        runtime.spawn(Arc::clone(&self.server).accept(listener));
        let (stop, stopped) = oneshot::channel::<()>();
        self.stop = Some(stop);
        let serve = move || {
            drop(runtime.block_on(stopped));
            runtime.shutdown_background();
        };
        thread::Builder::new().name("proxy".into()).spawn(serve).map(drop)
    }

    pub fn report(&self) -> Report {
        self.server.reporting().clone()
    }
}
