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

struct Schema {
    name: &'static str,
    text: &'static str,
    /// The files that it describes.
    pattern: String,
}

impl File {
    fn schema(self) -> Schema {
        let (name, text, pattern) = match self {
            Self::Policy => {
                ("policy.json", include_str!("../../schemas/policy.json"), POLICY_FILE.to_owned())
            }
            Self::Task => ("task.json", include_str!("../../schemas/task.json"), Task::file("*")),
            Self::Advisory => {
                ("advisory.json", include_str!("../../schemas/advisory.json"), CONFIG_FILE.to_owned())
            }
        };
        Schema { name, text, pattern }
    }
}

pub fn run(args: &Args) -> Result<(), Failure> {
    if let Some(file) = args.file {
        show(file.schema().text.trim_end());
    }
    if let Some(dir) = &args.write {
        let rules = File::value_variants().iter().map(|file| write(&file.schema(), dir));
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
fn write(schema: &Schema, dir: &Path) -> Result<String, Failure> {
    let path = Path::new(".").join(dir).join(schema.name);
    let written = fs::create_dir_all(dir).and_then(|()| fs::write(&path, schema.text));
    written.or_usage(format!("cannot write {}", path.display()))?;
    let path = toml::Value::from(path.to_string_lossy().as_ref());
    Ok(format!("[[rule]]\ninclude = [\"**/{}\"]\nschema.path = {path}", schema.pattern))
}
