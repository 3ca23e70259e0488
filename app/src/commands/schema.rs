//! `mergegate schema`: JSON Schemas of the files in `.mergegate/`, for editors.

use std::fs;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use mergegate_advisory::CONFIG_FILE;
use mergegate_policy::{POLICY_FILE, Task};

use crate::exit::{Failure, OrFail};
use crate::terminal::{show, tell};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Args {
    /// The file whose schema to print
    file: Option<File>,
    /// Write all three into this folder, and print the rules for a .taplo.toml
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum File {
    Policy,
    Task,
    Advisory,
}

impl File {
    /// Its schema's name and text, and the pattern of the files that it describes.
    fn schema(self) -> (&'static str, &'static str, String) {
        match self {
            Self::Policy => ("policy.json", include_str!("../../schemas/policy.json"), POLICY_FILE.into()),
            Self::Task => ("task.json", include_str!("../../schemas/task.json"), Task::file("*")),
            Self::Advisory => {
                ("advisory.json", include_str!("../../schemas/advisory.json"), CONFIG_FILE.into())
            }
        }
    }
}

pub fn run(args: &Args) -> Result<(), Failure> {
    if let Some(file) = args.file {
        let (_, text, _) = file.schema();
        show(text.trim_end());
    }
    if let Some(dir) = &args.write {
        let rules = File::value_variants().iter().map(|file| write(*file, dir));
        let rules = rules.collect::<Result<Vec<String>, Failure>>()?;
        tell(format_args!(
            "Wrote the schemas to {}. For taplo, put these rules in ./.taplo.toml:\n",
            dir.display()
        ));
        show(rules.join("\n\n"));
    }
    Ok(())
}

/// Returns taplo's rule for it.
fn write(file: File, dir: &Path) -> Result<String, Failure> {
    let (name, text, pattern) = file.schema();
    let path = Path::new(".").join(dir).join(name);
    let written = fs::create_dir_all(dir).and_then(|()| fs::write(&path, text));
    written.or_usage(format!("cannot write {}", path.display()))?;
    let path = toml::Value::from(path.to_string_lossy().as_ref());
    Ok(format!("[[rule]]\ninclude = [\"**/{pattern}\"]\nschema.path = {path}"))
}
