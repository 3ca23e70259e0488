//! How the gate and its workers reach each other.

use std::fs;

use mergegate_sandbox::Secrets;
use mergegate_workers::{Link, LinkSettings, NatsAddress};

use crate::exit::{Failure, OrFail};

/// Plain text, and parsed later: clap would quote a bad value, and these are secret.
#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Workers")]
pub struct Nats {
    /// The NATS server between the gate and its workers, as nats://USER:PASSWORD@HOST:PORT
    #[arg(long, env = "MERGEGATE_NATS_URL", value_name = "URL", hide_env_values = true)]
    nats_url: Option<String>,
    /// The secret that the gate and its workers share: at least 32 characters
    #[arg(long, env = "MERGEGATE_WORKER_KEY", value_name = "KEY", hide_env_values = true)]
    worker_key: Option<String>,
}

impl Nats {
    /// `None` without a URL.
    pub fn link_settings(&self, role: &str, secrets: &mut Secrets) -> Result<Option<LinkSettings>, Failure> {
        let Some(url) = self.nats_url.as_ref().filter(|url| !url.is_empty()) else { return Ok(None) };
        let address = url.parse::<NatsAddress>().or_usage("MERGEGATE_NATS_URL")?;
        let secret = self.worker_key.as_ref().ok_or_else(|| {
            Failure::usage(
                "MERGEGATE_NATS_URL needs MERGEGATE_WORKER_KEY, the same on the gate and on every worker; \
                 `openssl rand -hex 32` makes one",
            )
        })?;
        let key = secret.parse().or_usage("MERGEGATE_WORKER_KEY")?;
        secrets.add(secret);
        address.add_secrets(secrets);
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let name = format!("{role}-{}@{}", std::process::id(), host.trim());
        Ok(Some(LinkSettings { address, key, version: env!("CARGO_PKG_VERSION").into(), name }))
    }
}

pub async fn connect(settings: LinkSettings) -> Result<Link, Failure> {
    Link::open(settings).await.or_usage("MERGEGATE_NATS_URL")
}
