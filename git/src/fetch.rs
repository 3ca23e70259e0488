//! One fetch, by the `git` program. libgit2 would be sent every ref of the remote each time, and with HTTPS
//! built in it reads the system's certificates at each start of every command.

use std::path::Path;
use std::time::Duration;
use std::{env, io};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::program::Git;

const FLAGS: &[&str] =
    &["--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules"];
/// The operator's variables, each with the name that git knows it by.
const PASSED_ON: &[(&str, &str)] = &[
    ("HTTP_PROXY", "http_proxy"),
    ("http_proxy", "http_proxy"),
    ("HTTPS_PROXY", "https_proxy"),
    ("https_proxy", "https_proxy"),
    ("ALL_PROXY", "all_proxy"),
    ("all_proxy", "all_proxy"),
    ("NO_PROXY", "no_proxy"),
    ("no_proxy", "no_proxy"),
    ("SSL_CERT_FILE", "GIT_SSL_CAINFO"),
    ("SSL_CERT_DIR", "GIT_SSL_CAPATH"),
];
const TOKEN_REFUSED: &str = "the remote refused the token";

/// Where to fetch from, with an empty password for a public repository. It has no `Debug`, so the password cannot slip into a log.
pub struct Remote {
    pub url: String,
    pub user: String,
    pub password: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{why}")]
pub struct FetchError {
    pub(crate) why: String,
    /// The remote answered, and does not have it or will not give it, so another try will not help.
    pub is_refusal: bool,
}

impl FetchError {
    /// Whether the cause could lie in the mirror.
    pub(crate) fn may_be_local(&self) -> bool {
        !self.is_refusal
            && !["unable to access", "git took over"].iter().any(|start| self.why.starts_with(start))
    }
}

pub(crate) fn fetch(
    git_dir: &Path,
    remote: &Remote,
    refspecs: &[String],
    timeout: Duration,
) -> Result<(), FetchError> {
    let mut git = Git::on(git_dir)?
        .env("GIT_ALLOW_PROTOCOL", "https:http:file")
        // A pack arrives whole or not at all. Loose objects could leave a commit without its files.
        .set("fetch.unpackLimit", "1")
        .set("pack.writeReverseIndex", "false")
        // Larger blobs are streamed.
        .set("core.bigFileThreshold", "8m")
        // The token is for this URL alone.
        .set("http.followRedirects", "false")
        .set("http.lowSpeedLimit", "1")
        .set("http.lowSpeedTime", "60");
    for (name, value) in PASSED_ON.iter().filter_map(|(name, for_git)| Some((for_git, env::var_os(name)?))) {
        git = git.env(name, value);
    }
    if !remote.password.is_empty() {
        let credentials = BASE64_STANDARD.encode(format!("{}:{}", remote.user, remote.password));
        git = git.set("http.extraHeader", format!("Authorization: Basic {credentials}"));
    }
    let refspecs: Vec<&str> = refspecs.iter().map(String::as_str).collect();
    match git.run(&[&["fetch"], FLAGS, &["--", &remote.url], &refspecs].concat(), timeout)? {
        said if said.succeeded => Ok(()),
        said if remote.password.is_empty() => Err(said.text.as_str().into()),
        said => Err(said.text.replace(&remote.password, "***").as_str().into()),
    }
}

impl From<io::Error> for FetchError {
    fn from(error: io::Error) -> Self {
        Self { why: error.to_string(), is_refusal: false }
    }
}

impl From<&str> for FetchError {
    /// Reads git's own lines, which are in English without a locale. The remote's could say anything.
    fn from(printed: &str) -> Self {
        let own =
            printed.lines().find_map(|line| line.strip_prefix("fatal: ").or(line.strip_prefix("error: ")));
        let why = own.unwrap_or("git gave no reason");
        if why.starts_with("could not read Username") || why.starts_with("Authentication failed") {
            return Self { why: TOKEN_REFUSED.into(), is_refusal: true };
        }
        let is_refusal = (why.starts_with("repository ") && why.ends_with(" not found"))
            || why.starts_with("couldn't find remote ref")
            || why.contains("upload-pack: not our ref");
        Self { why: why.into(), is_refusal }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;
    use crate::program::TIMEOUT;

    /// The outcome, and the requests' lines, against a server that always gives one answer.
    fn answered_with(status: &'static str) -> (FetchError, Vec<String>) {
        let (server, dir) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
        let url = format!("http://{}/repo.git", server.local_addr().unwrap());
        let (sender, lines) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            for mut stream in server.incoming().flatten() {
                let request = BufReader::new(&stream).lines().map_while(Result::ok);
                request.take_while(|line| !line.is_empty()).for_each(|line| sender.send(line).unwrap());
                write!(
                    stream,
                    "HTTP/1.0 {status}\r\nContent-Type: text/plain\r\n\r\nfatal: couldn't find remote ref"
                )
                .unwrap();
            }
        });
        git2::Repository::init_bare(dir.path()).unwrap();
        let remote = Remote { url, user: "user".into(), password: "token".into() };
        (fetch(dir.path(), &remote, &["HEAD".into()], TIMEOUT).unwrap_err(), lines.try_iter().collect())
    }

    #[test]
    fn only_a_clear_no_is_a_refusal() {
        assert_eq!(answered_with("401 No").0, FetchError { why: TOKEN_REFUSED.into(), is_refusal: true });
        assert!(answered_with("404 No").0.is_refusal);
        for status in ["403 Slow down", "500 Oops"] {
            let (failed, _) = answered_with(status);
            assert!(!failed.is_refusal && failed.why.ends_with(&status[..3]), "{failed:?}");
        }
    }

    #[test]
    fn the_token_follows_no_redirect() {
        let (failed, lines) =
            answered_with("302 Found\r\nLocation: /other.git/info/refs?service=git-upload-pack");
        assert!(failed.why.ends_with("302"), "{failed:?}");
        assert!(lines.contains(&"Authorization: Basic dXNlcjp0b2tlbg==".into()), "{lines:?}");
        assert_eq!(lines.iter().filter(|line| line.starts_with("GET ")).count(), 1);
    }
}
