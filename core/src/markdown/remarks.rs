//! What advice can say on GitHub. Nothing here names a check, a conclusion or a kind of review.

use crate::CommitId;

pub struct Review {
    pub head: CommitId,
    pub body: String,
    pub comments: Vec<Comment>,
}

/// On lines of the head.
pub struct Comment {
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    pub body: String,
}

/// What the advisory check shows.
pub struct CheckText {
    pub title: String,
    pub summary: String,
    pub annotations: Vec<Annotation>,
}

/// Plain text, on lines of the head.
pub struct Annotation {
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    /// Otherwise it is a notice. It is never a failure.
    pub is_warning: bool,
    pub title: String,
    pub message: String,
}
