//! The App's key, permissions, events and installations.

use mergegate_core::json::{entries, items, text};
use mergegate_gate::github::{GitHubError, Inspection};
use serde_json::Value;

use super::findings::{CHECK_NETWORK, Checks, Finding, all_of};
use crate::manifest::{ADVICE_EVENT, EVENTS, PERMISSIONS, READ_PROTECTION};

const WHERE: &str = "in the App's settings, under Permissions & events";

pub fn refused(app_id: u64, error: &GitHubError) -> Finding {
    match error {
        GitHubError::Refused { message, .. } => Finding::problem(
            format!("GitHub does not accept this key for App {app_id}: {message}"),
            "Check `app_id`, `github_api_url` and this machine's clock. If they are right, generate a new key in the App's settings.",
        ),
        _ => Finding::unread(error, CHECK_NETWORK),
    }
}

pub async fn inspect(github: &Inspection, app: &Value) -> Checks {
    let key = format!("GitHub accepts it for `{}` (id {})", text(&app["name"]), github.app_id());
    let installations = match github.installations().await {
        Ok(all) if all.is_empty() => {
            let fix = format!("Install it at {}/installations/new", text(&app["html_url"]));
            vec![Finding::problem("the App is installed nowhere", fix)]
        }
        Ok(all) => all.iter().map(|found| installation(found, app)).collect(),
        Err(error) => vec![error.into()],
    };
    let mut checks = vec![("key", Finding::fine(key))];
    checks.extend(permissions(app).into_iter().map(|finding| ("permissions", finding)));
    checks.push(("events", events(app)));
    checks.extend(installations.into_iter().map(|finding| ("installations", finding)));
    checks
}

fn rank(level: &str) -> usize {
    ["", "read", "write"].iter().position(|known| *known == level).unwrap_or(usize::MAX)
}

/// What the gate needs, and this App or installation lacks.
fn lacking(holder: &Value) -> Vec<String> {
    let lacks = |name: &str, level| rank(text(&holder["permissions"][name])) < rank(level);
    let lacking = PERMISSIONS.iter().filter(|needed| lacks(needed.name, needed.level));
    lacking.map(|needed| format!("{}: {}", needed.name, needed.level)).collect()
}

fn unheard(holder: &Value) -> Vec<&'static str> {
    EVENTS.into_iter().filter(|event| !hears(holder, event)).collect()
}

fn hears(holder: &Value, event: &str) -> bool {
    items(&holder["events"]).any(|heard| heard == event)
}

fn permissions(app: &Value) -> Vec<Finding> {
    let mut findings = Vec::new();
    let lacking = lacking(app);
    if !lacking.is_empty() {
        let message = format!("the App lacks {}", all_of(lacking));
        findings.push(Finding::problem(message, format!("Grant that {WHERE}.")));
    }
    for (name, level) in entries(&app["permissions"]) {
        let used = PERMISSIONS.iter().chain([&READ_PROTECTION]).find(|used| used.name == name);
        if rank(text(level)) <= used.map_or(0, |used| rank(used.level)) {
            continue;
        }
        let has = format!("the App has `{name}: {}`", text(level));
        let fix =
            used.map_or(format!("Remove it {WHERE}."), |used| format!("Lower it to {} {WHERE}.", used.level));
        findings.push(match name.as_str() {
            "contents" => Finding::problem(format!("{has}, so its key can push and merge"), fix),
            "administration" => Finding::problem(format!("{has}, so its key can lift protection"), fix),
            _ => Finding::warning(format!("{has}, which the gate never uses"), fix),
        });
    }
    if findings.is_empty() {
        findings.push(Finding::fine("the App has what the gate needs, and no more"));
    }
    findings
}

fn events(app: &Value) -> Finding {
    let (unheard, fix) = (unheard(app), format!("Subscribe to that {WHERE}."));
    if !unheard.is_empty() {
        Finding::problem(format!("the App does not hear {}", all_of(unheard)), fix)
    } else if !hears(app, ADVICE_EVENT) {
        let message =
            format!("the App does not hear `{ADVICE_EVENT}`, so other bots' checks are not shown as advice");
        Finding::warning(message, fix)
    } else {
        Finding::fine("the App hears all that the gate acts on")
    }
}

/// An installation keeps what it once agreed to, until its owner accepts what the App has added since.
fn installation(installation: &Value, app: &Value) -> Finding {
    let account = &installation["account"];
    let owner = account["login"].as_str().unwrap_or(text(&account["slug"]));
    let page = text(&installation["html_url"]);
    let missing = |holder| lacking(holder).into_iter().chain(unheard(holder).into_iter().map(str::to_owned));
    let pending: Vec<String> =
        missing(installation).filter(|one| !missing(app).any(|other| other == *one)).collect();
    if !installation["suspended_at"].is_null() {
        Finding::problem(format!("suspended on `{owner}`"), format!("Unsuspend it at {page}"))
    } else if !pending.is_empty() {
        let message = format!("`{owner}` has not accepted {}", all_of(pending));
        Finding::problem(message, format!("Accept the App's request at {page}"))
    } else {
        Finding::fine(format!("installed on `{owner}`"))
    }
}
