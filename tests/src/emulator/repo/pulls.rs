//! The life of a pull request.

use serde_json::{Value, json};

use super::Repo;
use crate::emulator::model::{BodyVersion, Branch, Issue, Pull, Stack, next_id, now};
use crate::emulator::render;
use crate::emulator::state::DEFAULT_BRANCH;

/// A pull request to open.
#[derive(Clone, Debug)]
pub struct NewPull {
    pub head: String,
    pub base: String,
    pub title: String,
    pub body: String,
    /// A login that ends in `[bot]` has the type `Bot`, as has `Copilot`.
    pub author: String,
    pub draft: bool,
    /// Takes `head` from the fork. If the fork lacks it, the branch moves there from this repository.
    pub fork: bool,
}

impl NewPull {
    /// A pull request by `contributor`, from this branch into the default one.
    pub fn new(head: &str) -> Self {
        Self {
            head: head.to_owned(),
            base: DEFAULT_BRANCH.to_owned(),
            title: format!("Merge {head}"),
            body: String::new(),
            author: "contributor".to_owned(),
            draft: false,
            fork: false,
        }
    }

    pub fn base(self, base: &str) -> Self {
        Self { base: base.to_owned(), ..self }
    }

    pub fn title(self, title: &str) -> Self {
        Self { title: title.to_owned(), ..self }
    }

    pub fn body(self, body: &str) -> Self {
        Self { body: body.to_owned(), ..self }
    }

    pub fn author(self, author: &str) -> Self {
        Self { author: author.to_owned(), ..self }
    }

    pub fn draft(self) -> Self {
        Self { draft: true, ..self }
    }

    pub fn fork(self) -> Self {
        Self { fork: true, ..self }
    }
}

impl Repo {
    /// Returns the number of the new pull request.
    pub fn open_pull(&self, new: NewPull) -> u64 {
        self.change(|repo| {
            let head = Branch { name: new.head, in_fork: new.fork };
            if head.in_fork && !repo.branches.contains_key(&head) {
                let tip = repo.remove_branch(&head.name);
                repo.move_branch(&head, &tip);
            }
            let number = repo.next_number();
            let pull = Pull {
                issue: Issue::new(number, &new.title, &new.body, &new.author),
                head_sha: repo.tip(&head),
                head,
                base_sha: repo.tip(&Branch::own(&new.base)),
                base: new.base,
                draft: new.draft,
                merge: None,
                stack: None,
                ref_frozen: false,
                reviews: Vec::new(),
                body_versions: Vec::new(),
                force_pushes: Vec::new(),
            };
            repo.emit_pull(&pull, &new.author, json!({ "action": "opened" }));
            repo.pulls.push(pull);
            repo.sync_pull_ref(number);
            number
        })
    }

    pub fn edit_pull_title(&self, number: u64, title: &str) {
        self.change(|repo| {
            let details = edited(json!({ "title": { "from": repo.pull(number).issue.title } }));
            repo.change_pull(number, details, |pull| pull.issue.title = title.to_owned());
        });
    }

    pub fn edit_pull_body_as(&self, number: u64, editor: &str, body: &str) {
        self.change(|repo| {
            let Pull { issue, body_versions, .. } = repo.pull_mut(number);
            if body_versions.is_empty() {
                let (editor, text) = (issue.author.clone(), Some(issue.body.clone()));
                body_versions.push(BodyVersion { editor, text, at: issue.created_at });
            }
            body_versions.push(BodyVersion {
                editor: editor.to_owned(),
                text: Some(body.to_owned()),
                at: now(),
            });
            let details =
                edited(json!({ "body": { "from": std::mem::replace(&mut issue.body, body.to_owned()) } }));
            issue.touch();
            repo.emit_pull(&repo.pull(number).clone(), editor, details);
        });
    }

    pub fn edit_pull_body(&self, number: u64, body: &str) {
        self.edit_pull_body_as(number, &self.read(|repo| repo.pull(number).issue.author.clone()), body);
    }

    /// Deletes the text of the body as it was opened from its history.
    pub fn delete_first_body_version(&self, number: u64) {
        self.change(|repo| repo.pull_mut(number).body_versions[0].text = None);
    }

    pub fn assign(&self, number: u64, login: &str) {
        let details = json!({ "action": "assigned", "assignee": render::user(login) });
        self.change_pull(number, details, |pull| pull.issue.assignees.push(login.to_owned()));
    }

    pub fn retarget_pull(&self, number: u64, base: &str) {
        self.change(|repo| repo.retarget_pull(number, base));
    }

    /// Makes a stack of pull requests, bottom first. Each must be based on the head of the one before.
    pub fn stack(&self, numbers: &[u64]) {
        self.change(|repo| {
            let chained = |pair: &[u64]| repo.pull(pair[0]).head == Branch::own(&repo.pull(pair[1]).base);
            assert!(numbers.windows(2).all(chained), "{numbers:?} do not build on each other");
            let last = repo.pulls.iter().flat_map(|pull| &pull.stack).map(|stack| stack.number).max();
            let (id, base) = (next_id(), repo.pull(numbers[0]).base.clone());
            for (&number, position) in numbers.iter().zip(1..) {
                let pull = repo.pull_mut(number);
                let size = numbers.len();
                pull.stack =
                    Some(Stack { id, number: last.unwrap_or(0) + 1, base: base.clone(), size, position });
                let stack = render::pull(repo, repo.pull(number))["stack"].take();
                repo.change_pull(number, json!({ "action": "stacked", "stack": stack }), |_| {});
            }
        });
    }

    pub fn mark_ready(&self, number: u64) {
        self.change_pull(number, json!({ "action": "ready_for_review" }), |pull| pull.draft = false);
    }

    pub fn close_pull(&self, number: u64) {
        self.change_pull(number, json!({ "action": "closed" }), |pull| pull.issue.open = false);
    }

    /// Reopens a pull request at wherever its branch has moved meanwhile.
    pub fn reopen_pull(&self, number: u64) {
        self.change(|repo| {
            let closed = repo.pull(number);
            assert!(closed.merge.is_none(), "pull request {number} is merged");
            let tip = repo.tip(&closed.head);
            repo.change_pull(number, json!({ "action": "reopened" }), |pull| {
                pull.issue.open = true;
                pull.head_sha = tip;
            });
            repo.sync_pull_ref(number);
        });
    }

    pub fn add_label(&self, number: u64, label: &str) {
        let details = json!({ "action": "labeled", "label": render::label(label) });
        self.change_pull(number, details, |pull| pull.issue.labels.push(label.to_owned()));
    }

    fn change_pull(&self, number: u64, details: Value, change: impl FnOnce(&mut Pull)) {
        self.change(|repo| repo.change_pull(number, details, change));
    }
}

fn edited(changes: Value) -> Value {
    json!({ "action": "edited", "changes": changes })
}
