//! Where packages come from. Only the operator chooses that.

use std::io;
use std::path::Path;

use mergegate_sandbox::InstallSite;
use serde::Deserialize;
use url::Url;

use crate::program;

pub(crate) struct Channel {
    /// For the proxy alone.
    pub(crate) with_login: String,
    pub(crate) plain: String,
}

impl Channel {
    pub(crate) fn parse(text: &str) -> io::Result<Self> {
        let bad =
            || io::Error::other("MERGEGATE_TOOLS_CHANNEL must be a URL that starts with https:// or http://");
        let url = Url::parse(text.trim())
            .ok()
            .filter(|url| ["https", "http"].contains(&url.scheme()))
            .ok_or_else(bad)?;
        let mut plain = url.clone();
        plain.set_username("").and_then(|()| plain.set_password(None)).map_err(|()| bad())?;
        Ok(Self { with_login: url.into(), plain: plain.as_str().trim_end_matches('/').to_owned() })
    }

    /// conda-forge, at the server that the operator's `.condarc` names as `channel_alias`, or else at micromamba's own.
    pub(crate) fn usual(micromamba: &Path, site: &InstallSite<'_>) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Settings {
            channel_alias: String,
        }
        let said = program::ask(micromamba, &["config", "list", "channel_alias", "--all", "--json"], site)?;
        let settings: Settings = serde_json::from_slice(&said).map_err(|_| {
            io::Error::other(
                "this micromamba does not name its channel; use version 2, or set MERGEGATE_TOOLS_CHANNEL",
            )
        })?;
        Self::parse(&format!("{}/conda-forge", settings.channel_alias.trim_end_matches('/')))
    }
}
