//! The operator's proxy, certificate and registry settings. Only `setup` gets them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use regex::Regex;

use crate::secrets::Secrets;

/// Compared in upper case.
const VARIABLES: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "GOPROXY",
    "GOPRIVATE",
    "GOSUMDB",
    "GONOSUMDB",
    "GONOPROXY",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST",
    "PIP_PROXY",
    "PIP_DEFAULT_TIMEOUT",
    "UV_DEFAULT_INDEX",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_NATIVE_TLS",
    "NPM_CONFIG_REGISTRY",
    "NPM_CONFIG_PROXY",
    "NPM_CONFIG_HTTPS_PROXY",
    "COREPACK_NPM_REGISTRY",
    "YARN_NPM_REGISTRY_SERVER",
    "CARGO_HTTP_PROXY",
    "CARGO_HTTP_TIMEOUT",
];
/// Variables that name a file or folder, which is then shown too.
const PATH_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "PIP_CONFIG_FILE",
    "NPM_CONFIG_CAFILE",
    "CARGO_HTTP_CAINFO",
];
const SYSTEM_FILES: &[&str] =
    &["/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/pip.conf", "/etc/npmrc"];
const HOME_FILES: &[&str] =
    &[".npmrc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".cargo/config.toml"];

static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)(?:token|password|_auth)\s*=\s*["']?([^\s"']+)|://(?:[^\s/:@]*:)?([^\s/@]+)@"#)
        .expect("the pattern is a valid constant")
});

pub(super) struct Registries {
    pub(super) env: Vec<(OsString, OsString)>,
    /// Shown at their own paths.
    pub(super) paths: Vec<PathBuf>,
    /// Each file, and its path below the sandbox's home.
    pub(super) home_files: Vec<(PathBuf, PathBuf)>,
}

impl Registries {
    /// Adds the credentials in these settings to `secrets`.
    pub(super) fn find(secrets: &mut Secrets) -> Self {
        let mut paths: Vec<PathBuf> = SYSTEM_FILES.iter().map(PathBuf::from).collect();
        let mut passed = Vec::new();
        for (name, value) in env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            let names_a_path = PATH_VARIABLES.contains(&upper.as_str());
            if names_a_path {
                paths.push(PathBuf::from(&value));
            }
            if names_a_path
                || VARIABLES.contains(&upper.as_str())
                || (upper.starts_with("CARGO_REGISTRIES_") && upper.ends_with("_INDEX"))
            {
                passed.push((name, value));
            }
        }
        paths.retain(|path| path.is_absolute() && path.exists());
        let home_files = env::home_dir()
            .into_iter()
            .flat_map(|home| HOME_FILES.iter().map(move |file| (home.join(file), file.into())));
        let home_files: Vec<(PathBuf, PathBuf)> = home_files.filter(|(file, _)| file.is_file()).collect();

        let is_certificate =
            |path: &&PathBuf| path.extension().is_some_and(|end| end == "crt" || end == "pem");
        let files =
            paths.iter().filter(|path| !is_certificate(path)).chain(home_files.iter().map(|(file, _)| file));
        let values = passed.iter().map(|(_, value)| value.to_string_lossy().into_owned());
        let may_hold_one = |text: &String| {
            let text = text.to_lowercase();
            ["token", "password", "_auth", "@"].iter().any(|sign| text.contains(sign))
        };
        // Building the pattern takes milliseconds.
        for text in files.flat_map(fs::read_to_string).chain(values).filter(may_hold_one) {
            for found in CREDENTIAL.captures_iter(&text) {
                secrets.add(found.extract::<1>().1[0]);
            }
        }
        Self { env: passed, paths, home_files }
    }
}
