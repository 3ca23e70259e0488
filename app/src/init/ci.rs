//! Carries a workflow's jobs over: which one tests a project, on which versions, and with which steps.

mod account;
mod carried;
mod choice;
mod role;

pub use self::account::{Account, Check};
pub use self::carried::Carried;
pub use self::choice::{Target, Variant};
