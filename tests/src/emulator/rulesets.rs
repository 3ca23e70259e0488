//! Rulesets, kept as the JSON that created them.

use serde_json::{Value, json};

use super::merging::MergeMethod;
use super::model::next_id;
use super::rules::{RequiredCheck, Rules};
use super::schema::elements;
use super::state::RepoState;

pub struct Ruleset {
    pub id: u64,
    pub definition: Value,
}

impl Ruleset {
    fn covers(&self, branch: &str, default_branch: &str) -> bool {
        let reference = format!("refs/heads/{branch}");
        let listed = |list: &str| {
            let mut patterns =
                elements(&self.definition["conditions"]["ref_name"][list]).filter_map(Value::as_str);
            patterns.any(|pattern| match pattern {
                "~ALL" => true,
                "~DEFAULT_BRANCH" => branch == default_branch,
                _ => fnmatch(pattern.as_bytes(), reference.as_bytes()),
            })
        };
        self.definition["enforcement"] == "active"
            && self.definition["target"] == "branch"
            && listed("include")
            && !listed("exclude")
    }

    /// The rules that merges obey. Those of other types are only listed.
    pub fn rules(&self) -> Rules {
        let bypass_actors = elements(&self.definition["bypass_actors"]).cloned().collect();
        let mut rules = Rules { bypass_actors, ..Rules::default() };
        for rule in elements(&self.definition["rules"]) {
            let parameters = &rule["parameters"];
            match rule["type"].as_str() {
                Some("required_status_checks") => {
                    rules.strict = parameters["strict_required_status_checks_policy"] == true;
                    rules.checks.extend(elements(&parameters["required_status_checks"]).map(|check| {
                        RequiredCheck {
                            name: check["context"].as_str().unwrap_or_default().to_owned(),
                            app_id: check["integration_id"].as_u64(),
                        }
                    }));
                }
                Some("pull_request") => {
                    rules.approvals = parameters["required_approving_review_count"].as_u64().unwrap_or(0);
                    rules.resolved_conversations = parameters["required_review_thread_resolution"] == true;
                }
                Some("merge_queue") => {
                    rules.merge_queue = Some(MergeMethod::named(&parameters["merge_method"]))
                }
                _ => {}
            }
        }
        rules
    }
}

/// GitHub's patterns: `*` stops at a slash, and `**/` spans folders.
fn fnmatch(pattern: &[u8], name: &[u8]) -> bool {
    match pattern {
        [] => name.is_empty(),
        [b'*', b'*', b'/', rest @ ..] => {
            (0..=name.len()).any(|at| (at == 0 || name[at - 1] == b'/') && fnmatch(rest, &name[at..]))
        }
        [b'*', rest @ ..] => {
            (0..=name.len()).any(|at| !name[..at].contains(&b'/') && fnmatch(rest, &name[at..]))
        }
        [first, rest @ ..] => name.first() == Some(first) && fnmatch(rest, &name[1..]),
    }
}

/// The JSON that creates a ruleset with these rules on one branch.
pub fn definition(name: &str, branch: &str, rules: &Rules) -> Value {
    let mut listed = Vec::new();
    let mut add =
        |kind: &str, parameters: Value| listed.push(json!({ "type": kind, "parameters": parameters }));
    if !rules.checks.is_empty() {
        let checks = rules.checks.iter().map(|check| match check.app_id {
            Some(id) => json!({ "context": check.name, "integration_id": id }),
            None => json!({ "context": check.name }),
        });
        let parameters = json!({
            "required_status_checks": checks.collect::<Value>(),
            "strict_required_status_checks_policy": rules.strict,
        });
        add("required_status_checks", parameters);
    }
    if rules.approvals > 0 || rules.resolved_conversations {
        let parameters = json!({
            "dismiss_stale_reviews_on_push": false,
            "require_code_owner_review": rules.code_owner_review,
            "require_last_push_approval": false,
            "required_approving_review_count": rules.approvals,
            "required_review_thread_resolution": rules.resolved_conversations,
        });
        add("pull_request", parameters);
    }
    if let Some(method) = rules.merge_queue {
        let parameters = json!({
            "check_response_timeout_minutes": 60,
            "grouping_strategy": "ALLGREEN",
            "max_entries_to_build": 5,
            "max_entries_to_merge": 5,
            "merge_method": method.name().to_uppercase(),
            "min_entries_to_merge": 1,
            "min_entries_to_merge_wait_minutes": 5,
        });
        add("merge_queue", parameters);
    }
    json!({
        "name": name,
        "enforcement": "active",
        "bypass_actors": rules.bypass_actors,
        "conditions": { "ref_name": { "include": [format!("refs/heads/{branch}")], "exclude": [] } },
        "rules": listed,
    })
}

impl RepoState {
    /// Stores a definition that fits the schema, and returns the ruleset.
    pub fn add_ruleset(&mut self, mut definition: Value) -> Result<&Ruleset, String> {
        if self.rulesets.iter().any(|other| other.definition["name"] == definition["name"]) {
            return Err("Name must be unique".to_owned());
        }
        let fields = definition.as_object_mut().expect("the schema wants an object");
        for (name, default) in
            [("target", json!("branch")), ("bypass_actors", json!([])), ("rules", json!([]))]
        {
            fields.entry(name).or_insert(default);
        }
        Ok(self.rulesets.push_mut(Ruleset { id: next_id(), definition }))
    }

    pub fn rulesets_on(&self, branch: &str) -> impl Iterator<Item = &Ruleset> {
        self.rulesets.iter().filter(move |ruleset| ruleset.covers(branch, &self.default_branch))
    }
}
