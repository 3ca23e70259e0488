//! Packages of conda-forge, as a lock file and a worker's order name them.

use serde::{Deserialize, Serialize};

use crate::digest::Digest;

/// conda's name for this machine's kind.
pub const PLATFORM: &str = cfg_select! {
    target_arch = "x86_64" => "linux-64",
    target_arch = "aarch64" => "linux-aarch64",
    target_arch = "powerpc64" => "linux-ppc64le",
    _ => "linux-other",
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub build: String,
    pub sha256: Digest,
    /// Its path within the channel, such as `noarch/tzdata-2025b-h78e105d_0.conda`.
    pub file: String,
}

/// The packages that meet a list of specs on one platform, each after those that it needs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Solution {
    pub specs: Vec<String>,
    pub platform: String,
    pub packages: Vec<Package>,
}

/// The package's name in a spec such as `python>=3.12`.
pub fn package_name(spec: &str) -> &str {
    spec.split(['=', '<', '>', '!', '~', ' ']).next().unwrap_or(spec)
}

impl Solution {
    pub fn package(&self, name: &str) -> Option<&Package> {
        self.packages.iter().find(|package| package.name == name)
    }

    /// Whether it has the spec's package, and that in the version of a plain `name=1.2`. Ranges are the solver's business.
    pub fn meets(&self, spec: &str) -> bool {
        let name = package_name(spec);
        let is_plain = |version: &&str| version.chars().all(|c| c.is_ascii_digit() || c == '.');
        let wanted = spec[name.len()..].strip_prefix('=').filter(is_plain);
        self.package(name).is_some_and(|package| {
            let version = format!("{}.0", package.version);
            let goes_on = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
            wanted.is_none_or(|wanted| version.strip_prefix(wanted).is_some_and(|rest| !goes_on(rest)))
        })
    }
}
