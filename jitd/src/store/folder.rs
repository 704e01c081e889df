//! The state directory, in which `format` holds the version and `profiles.redb` the database.
//!
//! The version has a file of its own because merely opening a database can modify it, and a store
//! from a newer jitd must be left untouched.

use super::error::StoreError;
use jitd_proto::profile::FORMAT;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const DATABASE: &str = "profiles.redb";
const CACHE_BYTES: usize = 8 << 20;

/// The folder that systemd made for the service, or else one under the user's state directory.
pub fn default_folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
    let own =
        || variable("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    variable("STATE_DIRECTORY").or_else(|| Some(own()?.join("jitd")))
}

pub fn has_database(folder: &Path) -> io::Result<bool> {
    folder.join(DATABASE).try_exists()
}

/// Returns whether the version file exists. It is an error if this build cannot read that version.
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
    // A damaged store gets renamed, which must not happen while another process has it open.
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
    // Create the file with mode 0600 before redb does, since it holds every user's function names.
    fs::File::options().append(true).create(true).mode(0o600).open(folder.join(DATABASE))?;
    Ok(redb::Builder::new().set_cache_size(CACHE_BYTES).create(folder.join(DATABASE))?)
}

/// Renames a damaged database, replacing any earlier one, and returns its new path.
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
