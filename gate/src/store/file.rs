//! The database as a file: making it, telling a damaged or restored one, and noticing that it is gone.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};

use super::error::{Result, StoreError};

pub(super) const FILE: &str = "gate.sqlite";
const LOG: &str = "gate.sqlite-wal";
const LOG_INDEX: &str = "gate.sqlite-shm";
const HEADER_BYTES: usize = 100;
/// The header's byte that says whether the file has a write-ahead log, and its value if not.
const WRITE_VERSION: usize = 18;
const WITHOUT_LOG: u8 = 1;

type Migrate = fn(&mut Connection) -> Result<()>;

pub(super) enum Origin {
    /// A gate left it here, or none has run here.
    Own,
    /// A gate keeps its file in WAL mode, and no backup of any release is.
    Backup,
    /// It is new, though a gate has run here before.
    Replacement,
}

/// Makes sure that the folder has a database that SQLite can be given.
pub(super) fn prepare(data_dir: &Path, migrate: Migrate) -> Result<Origin> {
    if !data_dir.join(FILE).try_exists()? {
        if data_dir.join(LOG).try_exists()? {
            return Err(StoreError::Damaged(format!("it is missing, though {LOG} is there")));
        }
        create(data_dir, migrate)?;
        return Ok(if data_dir.join("runs").exists() { Origin::Replacement } else { Origin::Own });
    }
    if header(data_dir)?[WRITE_VERSION] != WITHOUT_LOG {
        return Ok(Origin::Own);
    }
    // These are of the file that the backup has replaced, and SQLite would mix the two.
    [LOG, LOG_INDEX].iter().try_for_each(|name| remove_if_there(&data_dir.join(name)))?;
    Ok(Origin::Backup)
}

/// It gets its name only when it is whole, so an empty file is always a damaged one.
fn create(data_dir: &Path, migrate: Migrate) -> Result<()> {
    let new = data_dir.join(FILE).with_added_extension("new");
    remove_if_there(&new)?;
    let mut connection = Connection::open(&new)?;
    migrate(&mut connection)?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.close().map_err(|(_, error)| error)?;
    fs::rename(new, data_dir.join(FILE))?;
    Ok(File::open(data_dir)?.sync_all()?)
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// SQLite would take an empty file for a new database, and delete its log.
pub(super) fn header(data_dir: &Path) -> Result<[u8; HEADER_BYTES], StoreError> {
    let mut header = [0; HEADER_BYTES];
    match File::open(data_dir.join(FILE))?.read_exact(&mut header) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Err(StoreError::Damaged("it is empty, or cut short".into()))
        }
        read => Ok(read.map(|()| header)?),
    }
}

/// Reads every page, so that damage shows now and not in the middle of a verdict.
pub(super) fn verify(connection: &Connection) -> Result<()> {
    let finding: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if finding != "ok" {
        return Err(StoreError::Damaged(finding.lines().last().unwrap_or_default().to_owned()));
    }
    match connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? {
        0 => Err(StoreError::Damaged("it holds no data of a gate".into())),
        _ => Ok(()),
    }
}

/// Copies one moment of any SQLite file that may be in use.
pub fn copy_database(from: &Path, to: &Path) -> Result<()> {
    let source = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    source.execute("VACUUM INTO CAST(? AS TEXT)", [to.as_os_str().as_encoded_bytes()])?;
    Ok(File::open(to)?.sync_all()?)
}

/// The files that SQLite has open. It goes on writing to them after they are removed.
pub(super) struct OpenFiles([(PathBuf, Identity); 2]);

type Identity = (u64, u64);

fn identity(file: &fs::Metadata) -> Identity {
    (file.dev(), file.ino())
}

impl OpenFiles {
    pub(super) fn note(data_dir: &Path) -> io::Result<Self> {
        let note = |name: &str| {
            let path = data_dir.join(name);
            fs::metadata(&path).map(|file| (path, identity(&file)))
        };
        Ok(Self([note(FILE)?, note(LOG)?]))
    }

    /// Whether the next start would find what is written now.
    pub(super) fn check(&self) -> Result<()> {
        let found = |(path, noted): &(PathBuf, Identity)| {
            fs::metadata(path).ok().filter(|file| identity(file) == *noted)
        };
        match self.0.each_ref().map(found) {
            [Some(database), Some(_)] if database.len() > 0 => Ok(()),
            _ => Err(StoreError::Gone),
        }
    }
}
