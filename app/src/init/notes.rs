//! What `init` owes its user an account of.

use std::cell::RefCell;

use mergegate_core::one_line;
use mergegate_core::text::cut;

#[derive(Default)]
pub struct Notes {
    left_out: RefCell<Vec<String>>,
    assumed: RefCell<Vec<String>>,
}

impl Notes {
    /// Something that the repository says, and the policy does not.
    pub fn leave_out(&self, note: impl AsRef<str>) {
        add(&self.left_out, note.as_ref());
    }

    /// Something that the policy says, and the repository does not.
    pub fn assume(&self, note: impl AsRef<str>) {
        add(&self.assumed, note.as_ref());
    }

    /// Each heading that has notes, with them.
    pub fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let all = [("Assumed", self.assumed.borrow().clone()), ("Left out", self.left_out.borrow().clone())];
        all.into_iter().filter(|(_, notes)| !notes.is_empty()).collect()
    }
}

fn add(notes: &RefCell<Vec<String>>, note: &str) {
    let (mut notes, note) = (notes.borrow_mut(), one_line(note));
    if !notes.contains(&note) {
        notes.push(note);
    }
}

/// The start of a command or a message, in backticks.
pub fn excerpt(text: &str) -> String {
    format!("`{}`", cut(&Vec::from_iter(text.split_whitespace()).join(" "), 60))
}
