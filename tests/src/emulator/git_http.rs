//! Fetching over HTTP, served by `git http-backend`.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use super::auth::{self, IssuedToken};
use super::git;
use super::http::{Reply, Request};
use super::state::RepoState;
use super::world::World;

/// A path of git's smart HTTP protocol.
pub struct GitPath<'a> {
    owner: &'a str,
    name: &'a str,
    endpoint: &'a str,
}

impl<'a> GitPath<'a> {
    pub fn parse(path: &'a str) -> Option<Self> {
        let (owner, rest) = path.strip_prefix('/')?.split_once('/')?;
        let (name, endpoint) = rest.split_once('/')?;
        let name = name.strip_suffix(".git").unwrap_or(name);
        matches!(endpoint, "info/refs" | "git-upload-pack" | "git-receive-pack").then_some(Self {
            owner,
            name,
            endpoint,
        })
    }
}

pub fn answer(world: &World, request: &Request, path: &GitPath, token: Option<&IssuedToken>) -> Reply {
    let mut state = world.state();
    if token.is_some() && auth::require_unsuspended(&state).is_err() {
        return Reply::raw(403, "This installation has been suspended");
    }
    let repo = state.find_repo(path.owner, path.name);
    if repo.as_ref().is_some_and(|repo| repo.git_unavailable) {
        return Reply::raw(503, "Service unavailable");
    }
    let bad_credentials = token.is_none() && request.header("authorization").is_some();
    let permitted =
        |repo: &RepoState| token.is_some_and(|token| token.require(repo, "contents", "read").is_ok());
    let Some(repo) = repo.filter(|repo| permitted(repo) || (repo.public && !bad_credentials)) else {
        return Reply::raw(401, "Authentication failed")
            .with_header("www-authenticate", "Basic realm=\"GitHub\"");
    };
    if !repo.name.eq_ignore_ascii_case(path.name) {
        let url = format!("{}/{}.git/{}?{}", world.url, repo.full_name(), path.endpoint, request.query);
        return Reply::raw(301, "").with_header("location", url);
    }
    let service = if path.endpoint == "info/refs" { request.query("service") } else { None };
    if service.as_deref().unwrap_or(path.endpoint) != "git-upload-pack" {
        return Reply::raw(403, "Write access to repository not granted.");
    }
    let git_dir = repo.git.dir.clone();
    drop(state);
    parse_cgi_output(&run_backend(&git_dir, path.endpoint, request))
}

/// `Git-Protocol` is not passed on: version 2 would serve commits that no ref reaches.
fn run_backend(git_dir: &Path, endpoint: &str, request: &Request) -> Vec<u8> {
    let mut backend = git::command()
        .args(["-c", "uploadpack.allowTipSHA1InWant=true", "-c", "uploadpack.allowReachableSHA1InWant=true"])
        .arg("http-backend")
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("GIT_PROJECT_ROOT", git_dir)
        .env("PATH_INFO", format!("/{endpoint}"))
        .env("REQUEST_METHOD", &request.method)
        .env("QUERY_STRING", &request.query)
        .env("CONTENT_LENGTH", request.body.len().to_string())
        .env("CONTENT_TYPE", request.header("content-type").unwrap_or_default())
        .env("HTTP_CONTENT_ENCODING", request.header("content-encoding").unwrap_or_default())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .expect("run git http-backend");
    let mut stdin = backend.stdin.take().expect("stdin is piped");
    std::thread::scope(|scope| {
        // The backend may refuse without reading, or answer before it has read everything.
        scope.spawn(move || stdin.write_all(&request.body).is_ok());
        backend.wait_with_output().expect("wait for git http-backend").stdout
    })
}

fn parse_cgi_output(output: &[u8]) -> Reply {
    let Some(end) = output.windows(4).position(|window| window == b"\r\n\r\n") else {
        return Reply::raw(500, "git http-backend sent no headers");
    };
    let mut reply = Reply::raw(200, &output[end + 4..]);
    for (name, value) in
        String::from_utf8_lossy(&output[..end]).lines().filter_map(|line| line.split_once(": "))
    {
        match name {
            "Status" => reply.status = value[..3].parse().expect("a CGI status starts with its code"),
            _ => reply = reply.with_header(name, value),
        }
    }
    reply
}
