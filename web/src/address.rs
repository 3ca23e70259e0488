//! Where browsers reach the pages, which decides how links and cookies are written.

use std::time::Duration;

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName};
use cookie::{Cookie, SameSite};
use mergegate_core::text::decode;
use url::Url;

pub struct Address {
    /// `/`, or a proxy's prefix with a slash at each end. Every link is relative to it.
    pub root: String,
    secure: bool,
}

impl Address {
    /// `None` if the URL's path cannot be the root of links and cookies.
    pub fn of(public_url: Option<&str>) -> Option<Self> {
        let Some(url) = public_url else { return Some(Self { root: "/".into(), secure: false }) };
        let is_plain = |url: &Url| {
            url.query().or(url.fragment()).is_none()
                && !url.path().contains(';')
                && !url.path().contains("//")
        };
        let url = Url::parse(url).ok().filter(is_plain)?;
        Some(Self { root: format!("{}/", url.path().trim_end_matches('/')), secure: url.scheme() == "https" })
    }

    pub fn under(folder: &str) -> Self {
        Self { root: format!("/{folder}/"), secure: false }
    }

    /// `__Host-` keeps a sibling subdomain from planting the cookie.
    fn full_name(&self, name: &str) -> String {
        format!("{}mergegate-{name}", if self.secure && self.root == "/" { "__Host-" } else { "" })
    }

    pub fn cookie(&self, headers: &HeaderMap, name: &str) -> Option<String> {
        let name = self.full_name(name);
        let lines = headers.get_all(COOKIE).iter().map(|line| decode(line.as_bytes()));
        let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
        cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
    }

    /// `Lax`, because people arrive by a link on GitHub. An age of zero removes the cookie.
    pub fn set_cookie(&self, name: &str, value: &str, age: Duration) -> (HeaderName, String) {
        let cookie = Cookie::build((self.full_name(name), value))
            .path(&self.root)
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(self.secure)
            .max_age(age.try_into().unwrap_or_default());
        (SET_COOKIE, cookie.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cookies_follow_the_public_url() {
        let cookie = |url| Address::of(url).unwrap().set_cookie("a", "b", Duration::from_secs(9)).1;
        assert_eq!(cookie(None), "mergegate-a=b; HttpOnly; SameSite=Lax; Path=/; Max-Age=9");
        assert_eq!(
            cookie(Some("https://gate.example")),
            "__Host-mergegate-a=b; HttpOnly; SameSite=Lax; Secure; Path=/; Max-Age=9"
        );
    }

    #[test]
    fn a_path_that_cannot_be_a_root_is_refused() {
        for url in
            ["https://a.example//b", "https://a.example/b;c", "https://a.example/?b", "https://a.example#b"]
        {
            assert!(Address::of(Some(url)).is_none(), "{url}");
        }
    }
}
