//! What mergegate's end-to-end tests and demo run against.

pub mod agent_model;
pub mod browser;
pub mod emulator;
pub mod harness;
pub mod models;
pub mod nats;
