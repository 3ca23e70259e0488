//! Printing that survives a closed pipe, where `println!` would panic and so change the exit code.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use console::style;
use mergegate_core::plain_text;

static HAS_SHOWN: AtomicBool = AtomicBool::new(false);

/// Whether standard output holds a result already.
pub fn has_shown() -> bool {
    HAS_SHOWN.load(Ordering::Relaxed)
}

/// A command's result, on standard output.
pub fn show(text: impl Display) {
    HAS_SHOWN.store(true, Ordering::Relaxed);
    let _ = writeln!(io::stdout(), "{text}");
}

/// Anything else, on standard error.
pub fn tell(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn warn(text: impl Display) {
    tell(format_args!("{} {}", style("warning:").for_stderr().yellow().bold(), plain_text(text.to_string())));
}
