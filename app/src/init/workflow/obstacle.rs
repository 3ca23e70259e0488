//! Why a part of a workflow cannot run here.

use super::expression::Unknown;
use crate::init::notes::excerpt;

#[derive(Debug, thiserror::Error)]
pub enum JobObstacle {
    #[error("it calls the workflow `{0}`, which is not in this repository")]
    CallsOutside(String),
    #[error("it does not run for a pull request")]
    NotForChanges,
    #[error("its matrix {0}")]
    UnknownMatrix(Unknown),
    #[error("its matrix is larger than GitHub allows")]
    HugeMatrix,
    #[error("it is allowed to fail")]
    MayFail,
    #[error("it runs on {}", .0.join(", "))]
    OtherSystems(Vec<String>),
    #[error("by its name, it publishes")]
    Publishes,
    #[error("conda-forge does not have its version")]
    UnavailableVersion,
    #[error("the whole job, since {} {why}", excerpt(.step))]
    Step { step: String, why: &'static str },
    /// With the first thing that its cell leaves out.
    #[error("the whole job, for {0}")]
    Incomplete(String),
    #[error("it runs no test or linter that `init` knows")]
    ChecksNothing,
}

/// Each reads as the end of a sentence about the step.
#[derive(Debug, thiserror::Error)]
pub enum StepObstacle {
    #[error(transparent)]
    Unknown(#[from] Unknown),
    #[error("is allowed to fail")]
    MayFail,
    #[error("is written for {}", excerpt(.0))]
    OtherShell(String),
    #[error("runs outside the repository")]
    Outside,
    #[error("holds a NUL")]
    Nul,
    #[error("cannot be followed past {}", excerpt(.0))]
    LostAt(String),
    #[error("is an action that only GitHub can run")]
    NotComposite,
    #[error("takes a version that only GitHub knows")]
    UnknownVersion,
    #[error("takes its version from {}, which `tools` cannot follow", excerpt(.0))]
    VersionFile(String),
}
