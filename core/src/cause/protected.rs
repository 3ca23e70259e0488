//! What is held in a file of which only a part is protected.

use derive_more::Display;
use serde::Serialize;

use crate::path::RepoPath;
use crate::words::some_of;

/// What a change does to one script of a `package.json`.
#[derive(Debug, Clone, PartialEq, Serialize, Display)]
pub enum ScriptEdit {
    #[display("sets {}", some_of(&[_0]))]
    Set(Script),
    #[display("removes {}", some_of(&[_0]))]
    Removed(String),
    #[display("adds {}, {_1}", some_of(&[_0]))]
    Added(Script, Trigger),
}

/// A name and its command, as in the file. A long one is cut.
type Script = String;

/// How a new script would come to run.
#[derive(Debug, Clone, PartialEq, Serialize, Display)]
pub enum Trigger {
    #[display("a name that npm itself knows")]
    Lifecycle,
    #[display("which npm runs with {}", some_of(&[_0]))]
    HookOf(String),
    #[display("which {} calls", some_of(&[_0]))]
    CalledBy(RepoPath),
    #[display("in a new package")]
    NewPackage,
}

/// Why an edit of a `conftest.py` is more than a new, plain fixture.
#[derive(Debug, Clone, PartialEq, Serialize, Display)]
pub enum ConftestEdit {
    #[display("it edits or removes what stood at line {_0}")]
    Edits(usize),
    #[display("line {_0} is no plain fixture, and runs when pytest loads the file")]
    Runs(usize),
    #[display("{} is a name that pytest or a plugin uses", some_of(&[_0]))]
    Reserved(String),
    #[display("{} is a name that {} already uses", some_of(&[_0]), some_of(&[_1]))]
    Shadows(String, RepoPath),
    #[display("pytest would then import {} ahead of any other module of that name", some_of(&[_0]))]
    Exposes(RepoPath),
}

/// An approval accepts them all, so a few more are named than elsewhere.
pub(super) fn list(edits: &[ScriptEdit]) -> String {
    const SHOWN: usize = 6;
    let more = (edits.len() > SHOWN).then(|| format!("and {} more", edits.len() - SHOWN));
    edits.iter().take(SHOWN).map(ToString::to_string).chain(more).collect::<Vec<_>>().join("; ")
}
