//! A file that is named by the process's ID, in a folder that others may write to.
//!
//! It is opened for each addition, so that the host never meets its descriptor.

use crate::base::stderr::WarnOnce;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

pub(super) struct ProcessFile {
    title: &'static str,
    /// The process that has started it. A file left by an earlier owner of the PID is stale.
    started_by: Mutex<u32>,
    /// It has other writers, or records with times, of which those from before an `exec` do no harm.
    keeps_old: bool,
    warning: WarnOnce,
}

impl ProcessFile {
    pub const fn new(title: &'static str) -> ProcessFile {
        ProcessFile { title, started_by: Mutex::new(0), keeps_old: false, warning: WarnOnce::new() }
    }

    pub const fn keeping_old(title: &'static str) -> ProcessFile {
        ProcessFile { title, started_by: Mutex::new(0), keeps_old: true, warning: WarnOnce::new() }
    }

    /// `content` gets the file, and whether this is the process's first addition. The caller holds off forks.
    pub fn append(&self, path: &Path, content: impl FnOnce(&File, bool) -> io::Result<Vec<u8>>) {
        let mut started_by = self.started_by.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = *started_by != std::process::id();
        let written = open(path).and_then(|mut file| {
            if is_new && !self.keeps_old {
                file.set_len(0)?;
            }
            file.write_all(&content(&file, is_new)?)
        });
        match written {
            Ok(()) => *started_by = std::process::id(),
            Err(error) => self.warning.warn(format!(
                "cannot write {} {}: {error}",
                self.title,
                path.display()
            )),
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let (mut options, flags) = (File::options(), libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let file =
        options.read(true).append(true).create(true).mode(0o600).custom_flags(flags).open(path)?;
    // Anyone can plant a file in /tmp.
    let (found, user) = (file.metadata()?, rustix::process::geteuid().as_raw());
    if !found.is_file() || found.nlink() != 1 || found.uid() != user {
        return Err(io::Error::other("it is not a plain file of this user"));
    }
    Ok(file)
}
