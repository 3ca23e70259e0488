//! Rulesets and classic branch protection.

use serde_json::{Value, json};

use super::{Call, Outcome};
use crate::emulator::http::Reply;
use crate::emulator::model::Branch;
use crate::emulator::rules::Rules;
use crate::emulator::rulesets::Ruleset;
use crate::emulator::schema::elements;
use crate::emulator::state::RepoState;

fn require_plan(repo: &RepoState) -> Result<(), Reply> {
    let message = "Upgrade to GitHub Pro or make this repository public to enable this feature.";
    if repo.on_free_plan && !repo.public { Err(Reply::error(403, message)) } else { Ok(()) }
}

/// The branch need not exist, and classic protection never shows here.
pub fn list_rules(repo: &mut RepoState, call: &Call) -> Outcome {
    require_plan(repo)?;
    let mut rules = Vec::new();
    for ruleset in repo.rulesets_on(&call.path["branch"]) {
        for mut rule in elements(&ruleset.definition["rules"]).cloned() {
            rule["ruleset_id"] = json!(ruleset.id);
            rule["ruleset_source_type"] = json!("Repository");
            rule["ruleset_source"] = json!(repo.full_name());
            rules.push(rule);
        }
    }
    Ok(call.request.page(&rules, |page| json!(page)))
}

pub fn list_rulesets(repo: &mut RepoState, call: &Call) -> Outcome {
    require_plan(repo)?;
    let summary = |ruleset| render(repo, ruleset, &["bypass_actors", "conditions", "rules"]);
    let summaries: Vec<_> = repo.rulesets.iter().map(summary).collect();
    Ok(call.request.page(&summaries, |page| json!(page)))
}

pub fn get_ruleset(repo: &mut RepoState, call: &Call) -> Outcome {
    let id = call.number("ruleset_id")?;
    let ruleset = repo.rulesets.iter().find(|ruleset| ruleset.id == id).ok_or_else(Reply::not_found)?;
    let may_edit = call.token.is_some_and(|token| token.require(repo, "administration", "write").is_ok());
    Ok(Reply::json(200, render(repo, ruleset, if may_edit { &[] } else { &["bypass_actors"] })))
}

pub fn create_ruleset(repo: &mut RepoState, call: &Call) -> Outcome {
    require_plan(repo)?;
    repo.add_ruleset(call.request.json.clone()).map_err(|reason| Reply::error(422, reason))?;
    Ok(Reply::json(201, render(repo, repo.rulesets.last().expect("one was just added"), &[])))
}

fn render(repo: &RepoState, ruleset: &Ruleset, omitted: &[&str]) -> Value {
    let fields = ruleset.definition.as_object().into_iter().flatten();
    let shown = fields.filter(|(name, _)| !omitted.contains(&name.as_str()));
    let mut rendered: Value = shown.map(|(name, value)| (name.clone(), value.clone())).collect();
    rendered["id"] = json!(ruleset.id);
    rendered["source_type"] = json!("Repository");
    rendered["source"] = json!(repo.full_name());
    rendered
}

fn branch_in_path<'a>(repo: &'a RepoState, call: &Call) -> Result<(&'a Branch, &'a String), Reply> {
    let found = repo.branches.get_key_value(&Branch::own(&call.path["branch"]));
    found.ok_or_else(|| Reply::error(404, "Branch not found"))
}

pub fn list_branches(repo: &mut RepoState, call: &Call) -> Outcome {
    let own = repo.branches.iter().filter(|(branch, _)| !branch.in_fork);
    let branches: Vec<_> = own.map(|(branch, sha)| short_branch(repo, &branch.name, sha)).collect();
    Ok(call.request.page(&branches, |page| json!(page)))
}

fn short_branch(repo: &RepoState, name: &str, sha: &str) -> Value {
    let protected = repo.protection.contains_key(name) || repo.rulesets_on(name).next().is_some();
    json!({ "name": name, "commit": { "sha": sha }, "protected": protected })
}

/// `protected` counts rulesets too, but the summary is of classic protection alone.
pub fn get_branch(repo: &mut RepoState, call: &Call) -> Outcome {
    let (Branch { name, .. }, sha) = branch_in_path(repo, call)?;
    let classic = repo.protection.get(name);
    let mut branch = short_branch(repo, name, sha);
    branch["protection"] = json!({
        "enabled": classic.is_some(),
        "required_status_checks": required_checks(classic.unwrap_or(&Rules::default())),
    });
    Ok(Reply::json(200, branch))
}

pub fn get_protection(repo: &mut RepoState, call: &Call) -> Outcome {
    require_plan(repo)?;
    let rules = repo.protection.get(&branch_in_path(repo, call)?.0.name);
    let rules = rules.ok_or_else(|| Reply::error(404, "Branch not protected"))?;
    let mut protection = json!({
        "enforce_admins": { "enabled": rules.enforce_admins },
        "required_conversation_resolution": { "enabled": rules.resolved_conversations },
    });
    if !rules.checks.is_empty() {
        protection["required_status_checks"] = required_checks(rules);
        protection["required_status_checks"]["strict"] = json!(rules.strict);
    }
    if rules.approvals > 0 {
        protection["required_pull_request_reviews"] = json!({ "required_approving_review_count": rules.approvals, "require_code_owner_reviews": rules.code_owner_review });
    }
    Ok(Reply::json(200, protection))
}

fn required_checks(rules: &Rules) -> Value {
    let checks = || rules.checks.iter();
    let level = match (rules.checks.is_empty(), rules.enforce_admins) {
        (true, _) => "off",
        (false, true) => "everyone",
        (false, false) => "non_admins",
    };
    json!({
        "enforcement_level": level,
        "contexts": checks().map(|check| check.name.as_str()).collect::<Value>(),
        "checks": checks().map(|check| json!({ "context": check.name, "app_id": check.app_id })).collect::<Value>(),
    })
}
