//! How a command's text is given to the shell.

/// The program and its arguments. `prelude` shares the first line, so that messages give the command's own line numbers.
pub(super) fn command_line(prelude: &str, run: &str) -> [String; 3] {
    ["/bin/sh".into(), "-ec".into(), format!("{prelude}{run}")]
}
