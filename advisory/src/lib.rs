//! Judges, and what becomes of their findings. All of it is advice: this crate knows neither `oracles` nor
//! `gate`, and holds no GitHub token. It reads a change and runs tools through traits that `app` fills.
//! A review has no way to approve, and the check no way to fail.

mod budget;
mod change;
mod config;
mod failure;
mod finding;
mod forge;
mod generated;
mod grade;
mod model;
mod opinion;
mod panel;
mod prompt;
mod proposal;
mod render;
mod service;
mod settings;
mod snapshot;
mod store;
mod subject;
mod telemetry;
mod tool;
mod triage;

pub use config::{CONFIG_FILE, Config, Judge, JudgeKind};
pub use finding::{Advice, Dropped, Finding, JudgeReport, Place, Severity, Unread};
pub use forge::{Annotation, Check, CheckText, Comment, Forge, ForgeError, Review};
pub use grade::{Case, Cases, Defect, Grade};
pub use opinion::Opinion;
pub use panel::Panel;
pub use proposal::{Effect, NoProposal, Proposal, Unexpressed};
pub use render::review::is_advice;
pub use render::sarif;
pub use service::Service;
pub use settings::{Api, Endpoint, Mask, NoEndpoint, Settings};
pub use snapshot::{Pull, Repository, Snapshot};
pub use store::{Round, RoundState, Store, StoreError};
pub use subject::{OracleResult, ReadError, Reader, Results, Subject, ToolError, ToolOutput, Tools};

#[cfg(test)]
mod walls {
    use mergegate_policy::{Approval, Waiver};
    use static_assertions::assert_not_impl_any;

    use super::*;

    assert_not_impl_any!(Advice: Into<Approval>, Into<Waiver>);
    assert_not_impl_any!(Finding: Into<mergegate_policy::Finding>);
    assert_not_impl_any!(Opinion: Into<Approval>, Into<Waiver>);
}
