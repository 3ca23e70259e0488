//! `mergegate completions` and `mergegate man`, both made from the commands' own definitions.

use std::fs;
use std::path::PathBuf;

use clap::Command;
use clap_complete::Shell;
use mergegate_core::text::decode;

use crate::exit::{Failure, OrFail};
use crate::terminal::show;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    shell: Shell,
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// Write a page for each command into this folder
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
}

pub fn completions(args: &CompletionsArgs, mut command: Command) {
    // Not straight to standard output: the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "mergegate", &mut script);
    show(decode(&script).trim_end());
}

pub fn man(args: &ManArgs, command: Command) -> Result<(), Failure> {
    if let Some(dir) = &args.write {
        let written = fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(command, dir));
        written.or_usage(format!("cannot write to {}", dir.display()))?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(command.disable_help_subcommand(true))
            .render(&mut page)
            .map_err(Failure::error)?;
        show(decode(&page).trim_end());
    }
    Ok(())
}
