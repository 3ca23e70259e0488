//! The operator's settings that several commands share. Each is a flag, a variable and a key in a file.

pub mod file;
pub mod ingest_tokens;
mod judges;
mod nats;
mod parse;
mod proxy;
mod run;
mod tools;

pub use judges::JudgeSettings;
pub use nats::{Nats, connect};
pub use parse::{BadValue, duration, http_url, size};
pub use run::{RunSettings, secrets_in_environment};
