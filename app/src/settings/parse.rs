//! Parsers for the values of settings.

use std::fmt::Display;
use std::time::Duration;

use bytesize::ByteSize;

/// Says what would do, and not what was given, which may be secret.
#[derive(Debug, thiserror::Error)]
#[error("expected {0}")]
pub struct BadValue(String);

impl BadValue {
    pub fn expected(what: impl Display) -> Self {
        Self(what.to_string())
    }
}

pub fn duration(text: &str) -> Result<Duration, BadValue> {
    let duration = humantime::parse_duration(text).ok().filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| BadValue::expected("a duration such as 60s or 2h"))
}

pub fn size(text: &str) -> Result<ByteSize, BadValue> {
    let size = text.parse().ok().filter(|size| (ByteSize::kb(1)..ByteSize::pib(1)).contains(size));
    size.ok_or_else(|| BadValue::expected("a size of at least 1KB, such as 512MiB or 8GiB"))
}

pub fn http_url(text: &str) -> Result<String, BadValue> {
    let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(String::from).ok_or_else(|| BadValue::expected("a URL that starts with https:// or http://"))
}
