//! The emulator's own tests: a guard that cannot fail would prove nothing about the gate.

mod addresses;
mod app;
mod auth;
mod checks;
mod contract;
mod faults;
mod git;
mod merging;
mod protection;
mod quota;
mod reading;
mod reviews;
mod sign_in;
mod support;
mod webhooks;
