//! Printing that survives a closed pipe, where `println!` would panic and so change the exit code.

use std::fmt::Display;
use std::io::{self, Write};

use console::style;

/// A command's result, on standard output.
pub fn show(text: impl Display) {
    let _ = writeln!(io::stdout(), "{text}");
}

/// Anything else, on standard error.
pub fn tell(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn warn(text: impl Display) {
    tell(format_args!("{} {}", style("warning:").for_stderr().yellow().bold(), clean(&text.to_string())));
}

/// Text that others wrote, such as a file's name, with nothing in it that could steer the terminal.
pub fn clean(text: &str) -> String {
    mergegate_oracles::plain_text(text.as_bytes())
}

pub fn one_line(text: &str) -> String {
    clean(&text.replace(['\n', '\r'], " "))
}
