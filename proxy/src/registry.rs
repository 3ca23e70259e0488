//! One of the operator's registries, and the requests that get its credential.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::HeaderValue;
use percent_encoding::percent_decode_str;
use tokio::sync::OnceCell;
use url::Url;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Npm,
    /// Its files lie beside its `simple` index.
    Python,
    /// A sparse index, whose `config.json` says where the files are.
    Cargo,
    /// A host of private Go modules.
    GoModules,
    Other,
}

pub(crate) struct Registry {
    /// With no user, password or query. The path ends with a slash.
    pub(crate) url: Url,
    pub(crate) kind: Kind,
    /// The value of `Authorization`.
    pub(crate) credential: Option<HeaderValue>,
    /// Of a cargo registry.
    pub(crate) downloads: OnceCell<Box<Registry>>,
}

impl Registry {
    pub(crate) fn new(url: &Url, kind: Kind, credential: Option<HeaderValue>) -> Self {
        let path = url.path().trim_end_matches('/');
        let root = ["/simple", "/+simple"].iter().find_map(|index| path.strip_suffix(index));
        let mut url = without_secrets(url);
        url.set_path(&format!("{}/", root.filter(|_| kind == Kind::Python).unwrap_or(path)));
        Self { url, kind, credential, downloads: OnceCell::new() }
    }

    pub(crate) fn has_origin_of(&self, url: &Url) -> bool {
        self.url.origin() == url.origin()
    }

    pub(crate) fn covers(&self, url: &Url) -> bool {
        self.has_origin_of(url)
            && format!("{}/", url.path()).starts_with(self.url.path())
            && !may_climb(url.path())
    }
}

/// Parsing has resolved plain `..`. A server may also read one behind an escaped slash, a `;` or a second escape.
fn may_climb(path: &str) -> bool {
    let path = percent_decode_str(path).decode_utf8_lossy();
    path.contains('%') || path.split(['/', '\\']).any(|segment| segment.starts_with(".."))
}

pub(crate) fn without_secrets(url: &Url) -> Url {
    let mut url = url.clone();
    // They fail only for a URL that can have neither.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_query(None);
    url.set_fragment(None);
    url
}

pub(crate) fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covers_only_its_own_origin_and_path() {
        let registry = Registry::new(&"https://one.example/team/simple".parse().unwrap(), Kind::Python, None);
        let covers = |url: &str| registry.covers(&url.parse().unwrap());
        for path in ["team", "team/simple/a/", "team/files/a..b.whl", "team/@scope%2fname"] {
            assert!(covers(&format!("https://ONE.example:443/{path}")), "{path}");
        }
        for path in
            ["", "teams", "team/../a", "team/%2e%2e/a", "team/..%2fa", "team/..;/a", "team/%252e%252e/a"]
        {
            assert!(!covers(&format!("https://one.example/{path}")), "{path}");
        }
        for origin in [
            "http://one.example",
            "http://one.example:443",
            "https://one.example:444",
            "https://a.one.example",
        ] {
            assert!(!covers(&format!("{origin}/team/")), "{origin}");
        }
    }
}
