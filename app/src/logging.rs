//! The server's log, on standard error.

use std::io::IsTerminal;

use tracing_subscriber::filter::{FilterExt, filter_fn};
use tracing_subscriber::{EnvFilter, Layer, Registry};

pub type Logs = Box<dyn Layer<Registry> + Send + Sync>;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    /// One object a line
    Json,
}

pub fn logs(format: Format) -> Logs {
    let filter = EnvFilter::try_from_env("MERGEGATE_LOG").unwrap_or_else(|_| EnvFilter::new("info"));
    // The client for NATS logs every try to connect. Its link logs only what changes.
    let is_logged = |target: &str| target != "spans" && !target.starts_with("async_nats");
    let filter = filter.and(filter_fn(move |metadata| is_logged(metadata.target())));
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr);
    match format {
        Format::Text => lines.with_ansi(std::io::stderr().is_terminal()).with_filter(filter).boxed(),
        Format::Json => lines.json().flatten_event(true).with_filter(filter).boxed(),
    }
}
