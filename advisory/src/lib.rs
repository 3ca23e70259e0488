//! Judges, and what becomes of their findings. All of it is advice: this crate does not know `gate`, holds
//! no GitHub token, and has no type that turns into a verdict.
//!
//! Advice is plain data, which anyone can make:
//! ```
//! fn praise() -> mergegate_advisory::Advice {
//!     mergegate_advisory::Advice::default()
//! }
//! fn blocks(_: mergegate_oracles::Verdict, _: mergegate_oracles::Evidence, _: &dyn mergegate_advisory::Forge) {}
//! ```
//! It does not become a verdict,
//! ```compile_fail,E0277
//! fn forge(advice: mergegate_advisory::Advice) -> mergegate_oracles::Verdict {
//!     advice.into()
//! }
//! ```
//! or evidence, directly or by way of JSON.
//! ```compile_fail,E0277
//! fn forge(finding: mergegate_advisory::Finding) -> mergegate_oracles::Evidence {
//!     finding.into()
//! }
//! ```
//! ```compile_fail,E0277
//! fn forge(advice: mergegate_advisory::Advice) -> mergegate_oracles::Evidence {
//!     serde_json::from_value(serde_json::to_value(advice).unwrap()).unwrap()
//! }
//! ```
//! A review has no way to approve, and the check no way to fail.
//! ```compile_fail,E0609
//! fn approve(review: &mut mergegate_advisory::Review) {
//!     review.event = "APPROVE".into();
//! }
//! ```
//! ```compile_fail,E0609
//! fn fail(check: &mut mergegate_advisory::CheckText) {
//!     check.conclusion = "failure".into();
//! }
//! ```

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
mod render;
mod service;
mod settings;
mod store;
mod telemetry;
mod tool;
mod triage;

pub use change::Subject;
pub use config::{CONFIG_FILE, Config, Judge, JudgeKind};
pub use finding::{Advice, Dropped, Finding, JudgeReport, Place, Severity, Unread};
pub use forge::{Annotation, Check, CheckText, Comment, Forge, ForgeError, Review};
pub use grade::{Case, Cases, Defect, Grade};
pub use opinion::Opinion;
pub use panel::Panel;
pub use render::review::is_advice;
pub use render::sarif;
pub use service::{News, Pull, Repository, Service};
pub use settings::{Api, Endpoint, Settings};
pub use store::{Round, RoundState, Store, StoreError};

#[cfg(test)]
mod walls {
    use mergegate_oracles::{Evidence, Executor, Verdict};
    use mergegate_policy::{Approval, Waiver};
    use static_assertions::assert_not_impl_any;

    use super::*;

    assert_not_impl_any!(Advice: Into<Verdict>, Into<Evidence>, Into<Approval>, Into<Waiver>);
    assert_not_impl_any!(Finding: Into<Verdict>, Into<Evidence>, Into<mergegate_policy::Finding>);
    assert_not_impl_any!(Grade: Into<Verdict>, Into<Evidence>);
    assert_not_impl_any!(Opinion: Into<Verdict>, Into<Evidence>, Into<Approval>);
    assert_not_impl_any!(Panel: Executor);
}
