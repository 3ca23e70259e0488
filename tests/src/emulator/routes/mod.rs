//! The REST operations that are emulated, and who may call each.

mod apps;
mod checks;
mod comments;
mod hooks;
mod merge;
mod protection;
mod pulls;
mod repos;
mod reviews;

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::json;

use super::auth::{self, APP_LOGIN, IssuedToken};
use super::http::{Reply, Request};
use super::state::{RepoState, State};

/// Both sides are replies, so that `?` can refuse early.
type Outcome = Result<Reply, Reply>;

#[derive(Clone, Copy)]
enum Handler {
    /// Looks at the credentials itself, if it needs any.
    Open(fn(&mut State, &Call) -> Outcome),
    /// Takes the App's JWT.
    App(fn(&mut State, &Call) -> Outcome),
    /// Takes any installation token.
    Installation(fn(&mut State, &Call, &IssuedToken) -> Outcome),
    /// Takes a token for the repository, with this permission: to read for a GET, else to write.
    Repository(&'static str, fn(&mut RepoState, &Call) -> Outcome),
    /// The permission is `pull_requests` or `issues`, according to what the number names.
    Conversation(fn(&mut RepoState, &Call) -> Outcome),
}

use Handler::{App, Conversation, Installation, Open, Repository};

#[rustfmt::skip]
const ROUTES: &[(&str, &str, Handler)] = &[
    ("POST", "/app-manifests/{code}/conversions", Open(apps::convert_manifest)),
    ("GET", "/user", Open(apps::get_user)),
    ("GET", "/app", App(apps::get)),
    ("GET", "/app/hook/config", App(hooks::get_config)),
    ("GET", "/app/hook/deliveries", App(hooks::list_deliveries)),
    ("GET", "/repos/{owner}/{repo}/installation", App(apps::get_repository_installation)),
    ("GET", "/app/installations/{installation_id}", App(apps::get_installation)),
    ("GET", "/app/installations", App(apps::list_installations)),
    ("POST", "/app/installations/{installation_id}/access_tokens", App(apps::create_token)),
    ("GET", "/installation/repositories", Installation(apps::list_repositories)),
    ("GET", "/repos/{owner}/{repo}", Repository("metadata", repos::get)),
    ("GET", "/repos/{owner}/{repo}/git/ref/{ref}", Repository("contents", repos::get_ref)),
    ("GET", "/repos/{owner}/{repo}/git/matching-refs/{ref}", Repository("contents", repos::list_matching_refs)),
    ("GET", "/repos/{owner}/{repo}/contents/{path}", Repository("contents", repos::get_file)),
    ("GET", "/repos/{owner}/{repo}/branches", Repository("contents", protection::list_branches)),
    ("GET", "/repos/{owner}/{repo}/branches/{branch}/protection", Repository("administration", protection::get_protection)),
    ("GET", "/repos/{owner}/{repo}/branches/{branch}", Repository("contents", protection::get_branch)),
    ("GET", "/repos/{owner}/{repo}/rules/branches/{branch}", Repository("metadata", protection::list_rules)),
    ("GET", "/repos/{owner}/{repo}/rulesets", Repository("metadata", protection::list_rulesets)),
    ("POST", "/repos/{owner}/{repo}/rulesets", Repository("administration", protection::create_ruleset)),
    ("GET", "/repos/{owner}/{repo}/rulesets/{ruleset_id}", Repository("metadata", protection::get_ruleset)),
    ("GET", "/repos/{owner}/{repo}/collaborators/{username}/permission", Repository("metadata", repos::get_role)),
    ("GET", "/repos/{owner}/{repo}/pulls", Repository("pull_requests", pulls::list)),
    ("GET", "/repos/{owner}/{repo}/pulls/{pull_number}", Repository("pull_requests", pulls::get)),
    ("GET", "/repos/{owner}/{repo}/pulls/{pull_number}/reviews", Repository("pull_requests", reviews::list)),
    ("POST", "/repos/{owner}/{repo}/pulls/{pull_number}/reviews", Repository("pull_requests", reviews::create)),
    ("GET", "/repos/{owner}/{repo}/pulls/{pull_number}/comments", Repository("pull_requests", reviews::list_comments)),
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
    token: Option<&'a IssuedToken>,
    path: PathParameters,
}

impl Call<'_> {
    fn number(&self, name: &str) -> Result<u64, Reply> {
        self.path[name].parse().map_err(|_| Reply::not_found())
    }

    /// The account that a write is made by.
    fn login(&self) -> &str {
        self.token.and_then(IssuedToken::user).unwrap_or(APP_LOGIN)
    }

    /// The repository in the path. To a caller who may not see it, it does not exist.
    fn repo<'s>(
        &self,
        state: &'s mut State,
        visible: impl Fn(&RepoState) -> bool,
    ) -> Result<&'s mut RepoState, Reply> {
        let name = &self.path["repo"];
        let repo = state.find_repo(&self.path["owner"], name).filter(|repo| visible(repo));
        let repo = repo.ok_or_else(Reply::not_found)?;
        if repo.name.eq_ignore_ascii_case(name) { Ok(repo) } else { Err(self.redirect(repo)) }
    }

    fn redirect(&self, repo: &RepoState) -> Reply {
        let request = self.request;
        let rest =
            request.api_path().unwrap_or_default().split('/').skip(4).flat_map(|segment| ["/", segment]);
        let mut url = format!("{}/repositories/{}{}", request.api_url, repo.id, rest.collect::<String>());
        if !request.query.is_empty() {
            url = format!("{url}?{}", request.query);
        }
        let status = if request.method == "GET" { 301 } else { 307 };
        Reply::error(status, "Moved Permanently").with_field("url", json!(url)).with_header("location", url)
    }

    /// The repository in the path, if it is public or the token reaches it.
    fn visible_repo<'s>(&self, state: &'s mut State) -> Result<&'s mut RepoState, Reply> {
        if self.token.is_none() && self.request.header("authorization").is_some() {
            return Err(bad_credentials());
        }
        self.repo(state, |repo| repo.public || self.token.is_some_and(|token| token.reaches(repo)))
    }

    fn require(&self, repo: &RepoState, permission: &str) -> Result<(), Reply> {
        let level = if self.request.method == "GET" { "read" } else { "write" };
        let for_members = permission == "administration" || self.path.contains_key("username");
        if repo.public && level == "read" && !for_members {
            return Ok(());
        }
        self.token.ok_or_else(bad_credentials)?.require(repo, permission, level)
    }
}

fn bad_credentials() -> Reply {
    Reply::error(401, "Bad credentials")
}

pub struct Route {
    pub template: &'static str,
    handler: Handler,
    path: PathParameters,
}

pub fn find(state: &State, request: &Request) -> Option<Route> {
    let path = request.api_path()?;
    let path = by_name(state, path).unwrap_or_else(|| path.to_owned());
    ROUTES.iter().filter(|(method, ..)| *method == request.method).find_map(|&(_, template, handler)| {
        Some(Route { template, handler, path: match_path(template, &path)? })
    })
}

/// The usual form of a path that names its repository by id, as redirects do.
fn by_name(state: &State, path: &str) -> Option<String> {
    let rest = path.strip_prefix("/repositories/")?;
    let (id, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let repo = state.repos.iter().find(|repo| repo.id.to_string() == id)?;
    Some(format!("/repos/{}{rest}", repo.full_name()))
}

fn match_path(template: &'static str, path: &str) -> Option<PathParameters> {
    let mut segments = path.split('/');
    let surplus = path.split('/').count().checked_sub(template.split('/').count())?;
    let mut parameters = PathParameters::new();
    for expected in template.split('/') {
        // Only these may span segments.
        let span = if matches!(expected, "{ref}" | "{branch}" | "{path}") { surplus + 1 } else { 1 };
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
        let call = Call { request, token, path: self.path };
        let valid_body = invalid_body.map_or(Ok(()), Err);
        let installation_token = token.filter(|token| token.user().is_none());
        if installation_token.is_some() {
            auth::require_unsuspended(state)?;
        }
        match self.handler {
            Open(handle) => handle(state, &call),
            App(handle) => {
                auth::verify_app_jwt(request).and(valid_body)?;
                handle(state, &call)
            }
            Installation(handle) => handle(state, &call, installation_token.ok_or_else(bad_credentials)?),
            Repository(permission, handle) => {
                let repo = call.visible_repo(state)?;
                call.require(repo, permission).and(valid_body)?;
                handle(repo, &call)
            }
            Conversation(handle) => {
                let repo = call.visible_repo(state)?;
                let number = call.number("issue_number")?;
                repo.find_issue(number).ok_or_else(Reply::not_found)?;
                let permission = if repo.find_pull(number).is_some() { "pull_requests" } else { "issues" };
                call.require(repo, permission).and(valid_body)?;
                handle(repo, &call)
            }
        }
    }
}
