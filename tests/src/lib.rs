//! What mergegate's end-to-end tests and demo run against.

pub mod emulator;
pub mod harness;
pub mod models;
