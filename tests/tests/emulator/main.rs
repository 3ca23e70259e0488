//! The emulator's own tests: a guard that cannot fail would prove nothing about the gate.

mod auth;
mod checks;
mod contract;
mod faults;
mod git;
mod merging;
mod reading;
mod support;
mod webhooks;
