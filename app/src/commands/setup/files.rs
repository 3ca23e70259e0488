//! The files that `setup` writes. Each is private from its first byte, and none replaces another.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};

use mergegate_sandbox::folders::create_private_dir;
use tempfile::{NamedTempFile, TempPath};
use toml_edit::{DocumentMut, value};
use uuid::Uuid;

use super::registration::Registered;
use crate::exit::{Failure, OrFail};
use crate::manifest;

/// More than any of the files needs. It is written first, so that a full disk shows in time.
const ROOM: [u8; 8192] = [b'\n'; 8192];

pub struct Paths {
    pub config: PathBuf,
    pub key: PathBuf,
    pub ruleset: PathBuf,
}

/// Each is removed when dropped, unless it was filled.
pub struct Reserved {
    config: NamedTempFile,
    key: NamedTempFile,
    ruleset: NamedTempFile,
}

impl Paths {
    pub fn beside(config: Option<PathBuf>) -> Result<Self, Failure> {
        let config = config.or_else(|| Some(dirs::config_dir()?.join("mergegate/config.toml")));
        let config =
            config.ok_or_else(|| Failure::usage("this user has no home folder; add --config FILE"))?;
        let config = path::absolute(config).or_usage("--config")?;
        let Some(text) = config.to_str() else {
            return Err(Failure::usage(
                "the settings file's path is not UTF-8; choose another with --config",
            ));
        };
        if text.ends_with('/') || config.is_dir() {
            return Err(Failure::usage(format!("--config names a file, and {text} is a folder")));
        }
        let [key, ruleset] = ["private-key.pem", "ruleset.json"].map(|name| config.with_file_name(name));
        Ok(Self { config, key, ruleset })
    }

    pub fn reserve(&self) -> Result<Reserved, Failure> {
        Ok(Reserved {
            config: reserve(&self.config)?,
            key: reserve(&self.key)?,
            ruleset: reserve(&self.ruleset)?,
        })
    }
}

impl Reserved {
    pub fn store(mut self, app: &Registered, public_url: &str, api_url: &str) -> Result<(), Failure> {
        let fresh_token = || format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
        let mut settings = DocumentMut::new();
        settings.extend([
            ("app_id", value(app.id.cast_signed())),
            ("private_key_file", value(self.key.path().to_string_lossy().as_ref())),
            ("webhook_secret", value(&app.webhook_secret)),
            ("github_api_url", value(api_url)),
            ("public_url", value(public_url)),
            ("client_id", value(&app.client_id)),
            ("client_secret", value(&app.client_secret)),
            ("admin_token", value(fresh_token())),
            ("ingest_token", value(fresh_token())),
        ]);
        let settings = format!(
            "# Any flag of `mergegate serve` can be a key here: `--sweep-interval` is `sweep_interval`.\n\
             # This file holds secrets. Keep it where no agent can read it.\n{settings}"
        );
        let written = [
            fill(&mut self.key, &app.pem),
            fill(&mut self.config, &settings),
            fill(&mut self.ruleset, &format!("{:#}\n", manifest::ruleset(app.id))),
        ];
        written.into_iter().collect::<Result<(), Failure>>().map_err(|why| {
            Failure::error(format!(
                "the App was created, but {why}. GitHub gives its secrets out once: delete the App at {}, and run setup again",
                app.html_url
            ))
        })
    }
}

fn reserve(path: &Path) -> Result<NamedTempFile, Failure> {
    create(path).map_err(|error| {
        let exists = error.kind() == ErrorKind::AlreadyExists && path.symlink_metadata().is_ok();
        let why = if exists { "it exists, and setup replaces nothing".into() } else { error.to_string() };
        let remedy = "For another folder, add --config FOLDER/config.toml";
        Failure::usage(format!("cannot write {}: {why}. {remedy}", path.display()))
    })
}

fn create(path: &Path) -> io::Result<NamedTempFile> {
    path.parent().map_or(Ok(()), create_private_dir)?;
    let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    let new = NamedTempFile::from_parts(file, TempPath::try_from_path(path)?);
    replace_content(new.as_file(), &ROOM).map(|()| new)
}

fn fill(file: &mut NamedTempFile, text: &str) -> Result<(), Failure> {
    let written = replace_content(file.as_file(), text.as_bytes());
    file.disable_cleanup(written.is_ok());
    written.or_error(format!("{} cannot be written", file.path().display()))
}

fn replace_content(file: &File, content: &[u8]) -> io::Result<()> {
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_all()
}
