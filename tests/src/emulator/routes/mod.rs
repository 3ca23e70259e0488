//! The REST operations that are emulated, and who may call each.

mod apps;
mod checks;
mod comments;
mod merge;
mod pulls;
mod repos;

use std::collections::HashMap;

use percent_encoding::percent_decode_str;

use super::auth::{self, IssuedToken};
use super::http::{Reply, Request};
use super::state::{RepoState, State};

/// Both sides are replies, so that `?` can refuse early.
type Outcome = Result<Reply, Reply>;

#[derive(Clone, Copy)]
enum Handler {
    /// Takes the App's JWT.
    App(fn(&mut State, &Call) -> Outcome),
    /// Takes any installation token.
    Installation(fn(&mut State, &Call, &IssuedToken) -> Outcome),
    /// Takes a token for the repository, with this permission: to read for a GET, else to write.
    Repository(&'static str, fn(&mut RepoState, &Call) -> Outcome),
    /// The permission is `pull_requests` or `issues`, according to what the number names.
    Conversation(fn(&mut RepoState, &Call) -> Outcome),
}

use Handler::{App, Conversation, Installation, Repository};

#[rustfmt::skip]
const ROUTES: &[(&str, &str, Handler)] = &[
    ("GET", "/app/installations", App(apps::list_installations)),
    ("POST", "/app/installations/{installation_id}/access_tokens", App(apps::create_token)),
    ("GET", "/installation/repositories", Installation(apps::list_repositories)),
    ("GET", "/repos/{owner}/{repo}", Repository("metadata", repos::get)),
    ("GET", "/repos/{owner}/{repo}/git/ref/{ref}", Repository("contents", repos::get_ref)),
    ("GET", "/repos/{owner}/{repo}/collaborators/{username}/permission", Repository("metadata", repos::get_role)),
    ("GET", "/repos/{owner}/{repo}/pulls", Repository("pull_requests", pulls::list)),
    ("GET", "/repos/{owner}/{repo}/pulls/{pull_number}", Repository("pull_requests", pulls::get)),
    ("GET", "/repos/{owner}/{repo}/pulls/{pull_number}/reviews", Repository("pull_requests", pulls::list_reviews)),
    ("PUT", "/repos/{owner}/{repo}/pulls/{pull_number}/merge", Repository("contents", merge::merge)),
    ("POST", "/repos/{owner}/{repo}/check-runs", Repository("checks", checks::create)),
    ("GET", "/repos/{owner}/{repo}/check-runs/{check_run_id}", Repository("checks", checks::get)),
    ("PATCH", "/repos/{owner}/{repo}/check-runs/{check_run_id}", Repository("checks", checks::update)),
    ("GET", "/repos/{owner}/{repo}/commits/{ref}/check-runs", Repository("checks", checks::list)),
    ("GET", "/repos/{owner}/{repo}/issues/{issue_number}/comments", Conversation(comments::list)),
    ("POST", "/repos/{owner}/{repo}/issues/{issue_number}/comments", Conversation(comments::create)),
];

type PathParameters = HashMap<&'static str, String>;

struct Call<'a> {
    request: &'a Request,
    path: PathParameters,
}

impl Call<'_> {
    fn number(&self, name: &str) -> Result<u64, Reply> {
        self.path[name].parse().map_err(|_| Reply::not_found())
    }

    /// The repository in the path. To a token for other repositories it does not exist.
    fn repo<'s>(&self, state: &'s mut State, token: &IssuedToken) -> Result<&'s mut RepoState, Reply> {
        let repo = state.find_repo(&self.path["owner"], &self.path["repo"]);
        repo.filter(|repo| token.reaches(repo.id)).ok_or_else(Reply::not_found)
    }
}

pub struct Route {
    pub template: &'static str,
    handler: Handler,
    path: PathParameters,
}

pub fn find(request: &Request) -> Option<Route> {
    ROUTES.iter().filter(|(method, ..)| *method == request.method).find_map(|&(_, template, handler)| {
        Some(Route { template, handler, path: match_path(template, &request.path)? })
    })
}

fn match_path(template: &'static str, path: &str) -> Option<PathParameters> {
    let mut segments = path.split('/');
    let surplus = path.split('/').count().checked_sub(template.split('/').count())?;
    let mut parameters = PathParameters::new();
    for expected in template.split('/') {
        // Only a ref may span segments.
        let span = if expected == "{ref}" { surplus + 1 } else { 1 };
        let actual = segments.by_ref().take(span).collect::<Vec<_>>().join("/");
        if let Some(name) = expected.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            parameters.insert(name, percent_decode_str(&actual).decode_utf8().ok()?.into_owned());
        } else if expected != actual {
            return None;
        }
    }
    segments.next().is_none().then_some(parameters)
}

impl Route {
    /// `invalid_body` is the answer for a caller who is allowed in, so that 401, 403 and 404 come first.
    pub fn run(
        self,
        state: &mut State,
        request: &Request,
        token: Option<&IssuedToken>,
        invalid_body: Option<Reply>,
    ) -> Outcome {
        let call = Call { request, path: self.path };
        let token = token.ok_or_else(|| Reply::error(401, "Bad credentials"));
        let valid_body = invalid_body.map_or(Ok(()), Err);
        let level = if request.method == "GET" { "read" } else { "write" };
        match self.handler {
            App(handle) => {
                auth::verify_app_jwt(request).and(valid_body)?;
                handle(state, &call)
            }
            Installation(handle) => handle(state, &call, token?),
            Repository(permission, handle) => {
                let token = token?;
                let repo = call.repo(state, token)?;
                token.require(permission, level).and(valid_body)?;
                handle(repo, &call)
            }
            Conversation(handle) => {
                let token = token?;
                let repo = call.repo(state, token)?;
                let number = call.number("issue_number")?;
                repo.find_issue(number).ok_or_else(Reply::not_found)?;
                let permission = if repo.find_pull(number).is_some() { "pull_requests" } else { "issues" };
                token.require(permission, level).and(valid_body)?;
                handle(repo, &call)
            }
        }
    }
}
