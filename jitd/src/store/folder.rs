//! The state directory: `format` has the version, and `profiles.redb` the database.
//!
//! The version has a file of its own since opening a database can change it.

use jitd_proto::profile::FORMAT;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const DATABASE: &str = "profiles.redb";
const CACHE_BYTES: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("it is locked by another process, and is left untouched")]
    Locked,
    #[error("it has format {0}, and this jitd reads up to {FORMAT}, so it is left untouched")]
    Newer(u64),
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    Other(String),
}

impl<E: Into<redb::Error>> From<E> for StoreError {
    fn from(error: E) -> StoreError {
        use redb::Error::*;
        match error.into() {
            DatabaseAlreadyOpen | LockProtocolMismatch => StoreError::Locked,
            Io(error)
                if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) =>
            {
                StoreError::Damaged(error.to_string())
            }
            error @ (Corrupted(_) | UpgradeRequired(_) | TableTypeMismatch { .. }) => {
                StoreError::Damaged(error.to_string())
            }
            error => StoreError::Other(error.to_string()),
        }
    }
}

/// Where systemd says, or else the user's own place.
pub fn default_folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
    let own =
        || variable("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    variable("STATE_DIRECTORY").or_else(|| Some(own()?.join("jitd")))
}

pub fn has_database(folder: &Path) -> io::Result<bool> {
    folder.join(DATABASE).try_exists()
}

/// Returns whether the file is there and right.
fn check_format(file: &Path) -> Result<bool, StoreError> {
    let mut text = String::new();
    match fs::File::open(file).and_then(|file| file.take(64).read_to_string(&mut text)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        other => other?,
    };
    match text.trim_start_matches('\u{feff}').trim().parse::<u64>() {
        Ok(version) if version > FORMAT.into() => Err(StoreError::Newer(version)),
        Ok(1..) => Ok(true),
        _ => Err(StoreError::Damaged("its file `format` has no version".into())),
    }
}

pub fn open(folder: &Path) -> Result<redb::Database, StoreError> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let format = check_format(&folder.join("format"));
    if matches!(format, Err(StoreError::Damaged(_)))
        && matches!(
            redb::ReadOnlyDatabase::open(folder.join(DATABASE)).map_err(StoreError::from),
            Err(StoreError::Locked)
        )
    {
        return Err(StoreError::Locked);
    }
    if !format? {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(draft, "{FORMAT}")?;
        draft.as_file().sync_all()?;
        draft.persist(folder.join("format")).map_err(io::Error::from)?;
    }
    // One user's function names are not for the others.
    fs::File::options().append(true).create(true).mode(0o600).open(folder.join(DATABASE))?;
    Ok(redb::Builder::new().set_cache_size(CACHE_BYTES).create(folder.join(DATABASE))?)
}

/// It replaces the last one that was set aside. Returns where it is now.
pub fn set_aside(folder: &Path) -> io::Result<PathBuf> {
    let (database, aside) =
        (folder.join(DATABASE), folder.join(DATABASE).with_added_extension("damaged"));
    for outcome in [fs::rename(database, &aside), fs::remove_file(folder.join("format"))] {
        outcome.or_else(
            |error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) },
        )?;
    }
    Ok(aside)
}
