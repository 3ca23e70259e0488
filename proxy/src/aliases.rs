//! Names for the registries on the host's loopback, since go never asks a proxy for such an address.

use url::Url;

#[derive(Default)]
pub(crate) struct Aliases(Vec<(String, String)>);

impl Aliases {
    pub(crate) fn give(&mut self, mut url: Url) -> Url {
        let alias = format!("loopback-{}.invalid", self.0.len());
        self.0.push((alias.clone(), url.host_str().unwrap_or_default().into()));
        // It fails only for a URL that can have no host.
        let _ = url.set_host(Some(&alias));
        url
    }

    pub(crate) fn resolve(&self, mut url: Url) -> Url {
        if let Some((_, host)) = self.0.iter().find(|(alias, _)| url.domain() == Some(alias)) {
            let _ = url.set_host(Some(host));
        }
        url
    }
}
