//! The files that `setup` writes. Each is private from its first byte, and none replaces another.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};

use mergegate_sandbox::folders::create_private_dir;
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

pub struct Reserved {
    config: NewFile,
    key: NewFile,
    ruleset: NewFile,
}

/// Removed when dropped, unless it was filled.
struct NewFile {
    path: PathBuf,
    file: File,
    is_filled: bool,
}

impl Paths {
    pub fn beside(config: Option<PathBuf>) -> Result<Self, Failure> {
        let config = config.or_else(|| Some(dirs::config_dir()?.join("mergegate/config.toml")));
        let config =
            config.ok_or_else(|| Failure::usage("this user has no home folder; add --config FILE"))?;
        let config = path::absolute(config).or_usage("--config")?;
        match config.to_str() {
            None => {
                Err(Failure::usage("the settings file's path is not UTF-8; choose another with --config"))
            }
            Some(text) if text.ends_with('/') || config.is_dir() => {
                Err(Failure::usage(format!("--config names a file, and {text} is a folder")))
            }
            Some(_) => Ok(Self {
                key: config.with_file_name("private-key.pem"),
                ruleset: config.with_file_name("ruleset.json"),
                config,
            }),
        }
    }

    pub fn reserve(&self) -> Result<Reserved, Failure> {
        let reserve = |path: &Path| {
            NewFile::create(path).map_err(|error| {
                let why = match error.kind() {
                    ErrorKind::AlreadyExists if path.symlink_metadata().is_ok() => {
                        "it exists, and setup replaces nothing".to_owned()
                    }
                    _ => error.to_string(),
                };
                Failure::usage(format!(
                    "cannot write {}: {why}. For another folder, add --config FOLDER/config.toml",
                    path.display()
                ))
            })
        };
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
            ("private_key_file", value(self.key.path.to_string_lossy().as_ref())),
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
            self.key.fill(&app.pem),
            self.config.fill(&settings),
            self.ruleset.fill(&format!("{:#}\n", manifest::ruleset(app.id))),
        ];
        written.into_iter().collect::<Result<(), Failure>>().map_err(|why| {
            Failure::error(format!(
                "the App was created, but {why}. GitHub gives its secrets out once: delete the App at {}, and run setup again",
                app.html_url
            ))
        })
    }
}

impl NewFile {
    fn create(path: &Path) -> io::Result<Self> {
        path.parent().map_or(Ok(()), create_private_dir)?;
        let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        let new = Self { path: path.to_owned(), file, is_filled: false };
        new.file.write_all_at(&ROOM, 0).and_then(|()| new.file.sync_all()).map(|()| new)
    }

    fn fill(&mut self, text: &str) -> Result<(), Failure> {
        let written = self.file.write_all_at(text.as_bytes(), 0);
        let written =
            written.and_then(|()| self.file.set_len(text.len() as u64)).and_then(|()| self.file.sync_all());
        self.is_filled = written.is_ok();
        written.or_error(format!("{} cannot be written", self.path.display()))
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if !self.is_filled {
            // If it stays, the next try names it.
            let _ = fs::remove_file(&self.path);
        }
    }
}
