//! Gives the sandbox its proxy, and holds the operator's settings for it.

use std::io;
use std::net::TcpListener;
use std::path::PathBuf;

use mergegate_core::Hosts;
use mergegate_proxy::{Proxy, Session, Site};
use mergegate_sandbox::{ProxySession, ProxySettings, ProxySite};

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct SetupProxy {
    /// The public hosts that `setup` may reach, with commas between them, or `none` [default: all]
    #[arg(long, env = "MERGEGATE_SETUP_HOSTS", value_name = "HOSTS", value_parser = hosts)]
    setup_hosts: Option<Hosts>,
    /// URLs that `setup` may read besides the package managers' registries, with spaces between them. The proxy
    /// holds any USER:PASSWORD@ in them
    // Plain text, and parsed later: clap would quote a bad value.
    #[arg(long, env = "MERGEGATE_SETUP_REGISTRIES", value_name = "URLS", hide_env_values = true)]
    setup_registries: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not {form}", form = Hosts::FORM)]
struct BadHost(String);

fn hosts(text: &str) -> Result<Hosts, BadHost> {
    let entries = text.split([',', ' ']).filter(|entry| !entry.is_empty() && text != "none");
    Hosts::of(entries).map_err(|entry| BadHost(entry.into()))
}

impl SetupProxy {
    fn proxy(&self) -> Proxy {
        let registries = self.setup_registries.iter().flat_map(|urls| urls.split_whitespace());
        Proxy { hosts: self.setup_hosts.clone(), registries: registries.map(String::from).collect() }
    }
}

impl mergegate_sandbox::Proxy for SetupProxy {
    fn files_and_secrets(&self) -> (Vec<PathBuf>, Vec<String>) {
        self.proxy().files_and_secrets()
    }

    fn open(&self, site: &ProxySite<'_>) -> io::Result<(ProxySettings, Box<dyn ProxySession>)> {
        let ProxySite { hosts, registry, address, is_shared, certificates_at, path } = *site;
        let mut proxy = self.proxy();
        proxy.registries.extend(registry.map(String::from));
        let session = proxy.open(&Site { hosts, address, is_shared, certificates_at, path })?;
        let files = || session.home_files.iter();
        let settings = ProxySettings {
            env: session.env.clone(),
            home_files: files().map(|file| (file.path.into(), file.text.clone())).collect(),
            for_setup_only: files().filter(|file| !file.stays).map(|file| file.path.into()).collect(),
            certificates: session.certificates.clone(),
        };
        Ok((settings, Box::new(Open(session))))
    }
}

struct Open(Session);

impl ProxySession for Open {
    fn serve(&mut self, listener: TcpListener) -> io::Result<()> {
        self.0.serve(listener)
    }

    fn notes(&self) -> Vec<String> {
        self.0.report().notes()
    }

    fn trouble(&self) -> Option<String> {
        self.0.report().trouble
    }
}
