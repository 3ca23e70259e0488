//! Protecting branches, and merging into them.

use serde_json::{Value, json};

use super::Repo;
use crate::emulator::contract::Operation;
use crate::emulator::merging::{MergeMethod, Merger};
use crate::emulator::model::next_id;
use crate::emulator::rules::Rules;
use crate::emulator::rulesets;

/// What an exported ruleset has beyond its definition. GitHub's import page overlooks it.
const EXPORTED_KEYS: [&str; 3] = ["id", "source", "source_type"];

impl Repo {
    /// Adds a check to the classic protection, which only the App can satisfy.
    pub fn protect(&self, branch: &str, check_name: &str) {
        self.set_protection(branch, self.protection(branch).check(check_name));
    }

    /// Adds a check to the classic protection, which any App or commit status can satisfy.
    pub fn protect_unpinned(&self, branch: &str, check_name: &str) {
        self.set_protection(branch, self.protection(branch).unpinned_check(check_name));
    }

    fn protection(&self, branch: &str) -> Rules {
        self.read(|repo| repo.protection.get(branch).cloned().unwrap_or_default())
    }

    /// Replaces the branch's classic protection.
    pub fn set_protection(&self, branch: &str, rules: Rules) {
        assert!(rules.merge_queue.is_none() && rules.bypass_actors.is_empty(), "these need a ruleset");
        self.change(|repo| repo.protection.insert(branch.to_owned(), rules));
    }

    /// Adds an active ruleset for a branch or a pattern, and returns its id.
    pub fn add_ruleset(&self, branch: &str, rules: Rules) -> u64 {
        assert!(!rules.enforce_admins, "a ruleset binds admins unless it lets them bypass");
        let definition = rulesets::definition(&format!("Rules {}", next_id()), branch, &rules);
        self.import_ruleset(definition).expect("the rules are valid")
    }

    /// Imports a ruleset as an admin would. Returns its id, or how it departs from GitHub's description.
    pub fn import_ruleset(&self, mut definition: Value) -> Result<u64, String> {
        if let Some(fields) = definition.as_object_mut() {
            fields.retain(|name, _| !EXPORTED_KEYS.contains(&name.as_str()));
        }
        let violations =
            Operation::find("POST", "/repos/{owner}/{repo}/rulesets").check_json(&definition).violations;
        if !violations.is_empty() {
            return Err(violations.join("\n"));
        }
        self.change(|repo| repo.add_ruleset(definition).map(|ruleset| ruleset.id))
    }

    pub fn delete_ruleset(&self, id: u64) {
        self.change(|repo| repo.rulesets.retain(|ruleset| ruleset.id != id));
    }

    /// Merges through the REST API as a maintainer. Returns the merge commit, or GitHub's refusal.
    pub fn merge(&self, number: u64) -> Result<String, String> {
        self.merge_by(number, MergeMethod::Merge)
    }

    pub fn merge_by(&self, number: u64, method: MergeMethod) -> Result<String, String> {
        let url = format!("{}/repos/{}/pulls/{number}/merge", self.world.api_url, self.full_name());
        let request = self.world.client.put(url).bearer_auth(&self.world.maintainer_secret);
        let request = request.json(&json!({ "merge_method": method.name() }));
        // The reply waits for webhooks, each of which may use up the client's own timeout.
        let request = request.timeout(std::time::Duration::from_secs(120));
        let reply = self.world.wait_for(async move { request.send().await?.json::<Value>().await });
        let reply = reply.expect("the emulator is running").expect("the emulator answers with JSON");
        let field = |name: &str| reply[name].as_str().map(str::to_owned);
        field("sha").ok_or_else(|| field("message").unwrap_or_default())
    }

    /// Merges past every rule that `login` may skip, which takes the role `admin`.
    pub fn merge_bypassing(&self, number: u64, login: &str, method: MergeMethod) -> Result<String, String> {
        self.change(|repo| repo.merge(number, &Merger { login, bypass: true }, method))
    }

    /// The commit that landed the pull request, if it is merged.
    pub fn merge_commit(&self, number: u64) -> Option<String> {
        self.read(|repo| repo.pull(number).merge.as_ref().map(|merge| merge.sha.clone()))
    }
}
