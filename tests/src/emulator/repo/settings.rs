//! A repository's name, visibility and default branch, and whether the App is installed on it.

use serde_json::json;

use super::Repo;
use crate::emulator::model::Branch;
use crate::emulator::state::{MAINTAINER, RepoState};
use crate::emulator::{render, webhooks};

impl Repo {
    /// Anyone may read and fetch a public repository.
    pub fn set_private(&self, private: bool) {
        self.change(|repo| {
            if std::mem::replace(&mut repo.public, !private) == private {
                let action = if private { "privatized" } else { "publicized" };
                repo.emit("repository", MAINTAINER, json!({ "action": action }));
            }
        });
    }

    /// On that plan, a private repository has neither rulesets nor classic protection.
    pub fn move_to_free_plan(&self) {
        self.change(|repo| repo.on_free_plan = true);
    }

    /// Takes the name without the owner. The API and git both redirect the old name.
    pub fn rename(&self, name: &str) {
        self.change(|repo| {
            let old = std::mem::replace(&mut repo.name, name.to_owned());
            let changes = json!({ "repository": { "name": { "from": old } } });
            repo.emit("repository", MAINTAINER, json!({ "action": "renamed", "changes": changes }));
            repo.former_names.push(old);
        });
    }

    pub fn set_default_branch(&self, branch: &str) {
        self.change(|repo| set_default_branch(repo, branch));
    }

    /// Pull requests into the branch, its classic protection and the default follow. Those from it close.
    pub fn rename_branch(&self, old: &str, new: &str) {
        self.change(|repo| {
            repo.push(&Branch::own(new), &repo.tip(&Branch::own(old)));
            if repo.default_branch == old {
                set_default_branch(repo, new);
            }
            if let Some(rules) = repo.protection.remove(old) {
                repo.protection.insert(new.to_owned(), rules);
            }
            for stack in
                repo.pulls.iter_mut().flat_map(|pull| &mut pull.stack).filter(|stack| stack.base == old)
            {
                new.clone_into(&mut stack.base);
            }
            for number in repo.open_numbers(|pull| pull.base == old) {
                repo.retarget_pull(number, new);
            }
        });
        self.delete_branch(old);
    }

    pub fn remove_from_installation(&self) {
        self.set_installed(false);
    }

    pub fn add_to_installation(&self) {
        self.set_installed(true);
    }

    fn set_installed(&self, installed: bool) {
        let mut state = self.world.state();
        state.repos[self.index].uninstalled = !installed;
        let action = if installed { "added" } else { "removed" };
        let mut details = json!({ "action": action, "repository_selection": state.repository_selection() });
        details[format!("repositories_{action}")] =
            json!([render::repository_summary(&state.repos[self.index])]);
        let delivery = state.installation_webhook("installation_repositories", details);
        drop(state);
        webhooks::dispatch(&self.world, vec![delivery]);
    }
}

fn set_default_branch(repo: &mut RepoState, branch: &str) {
    assert!(repo.branches.contains_key(&Branch::own(branch)), "no branch {branch}");
    repo.git.run(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")]);
    let old = std::mem::replace(&mut repo.default_branch, branch.to_owned());
    let changes = json!({ "default_branch": { "from": old } });
    repo.emit("repository", MAINTAINER, json!({ "action": "edited", "changes": changes }));
}
