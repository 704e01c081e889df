//! Atomic replacement of a file that several processes may write at once.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

/// Fails if a file of this size would pass the process's limit. To write it would raise a signal that kills.
pub fn check_file_limit(bytes: usize) -> io::Result<()> {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
    if limit.is_some_and(|it| bytes as u64 > it) {
        Err(io::ErrorKind::FileTooLarge.into())
    } else {
        Ok(())
    }
}

/// Writes a temporary file and renames it to `path`, so that a reader sees the old contents or the
/// new. A symbolic link, a pipe or a device is written in place, since a rename would replace it.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    check_file_limit(bytes.len())?;
    if fs::symlink_metadata(path).is_ok_and(|it| !it.is_file()) {
        return fs::write(path, bytes);
    }
    // The name is not random, because this runs at exit, when a thread-local generator may be gone.
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let draft = path.with_file_name(format!(".jitd-{}-{}", std::process::id(), now.as_nanos()));
    let written =
        File::create_new(&draft)?.write_all(bytes).and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        _ = fs::remove_file(&draft);
    }
    written
}
