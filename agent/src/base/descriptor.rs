//! A descriptor that lives in a host which knows nothing of it.

use rustix::fs::fstat;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};

/// Above the standard streams, which may be closed, and the numbers that shell scripts name.
const LOWEST_NUMBER: i32 = 10;

/// A host that closes every descriptor may get this one's number for a file of its own. That file
/// must then be neither used nor closed.
pub(crate) struct Descriptor {
    file: Option<OwnedFd>,
    identity: (u64, u64),
}

fn identity(file: &OwnedFd) -> io::Result<(u64, u64)> {
    Ok(fstat(file).map(|status| (status.st_dev, status.st_ino))?)
}

impl Descriptor {
    pub fn new(file: OwnedFd) -> io::Result<Descriptor> {
        let file = rustix::io::fcntl_dupfd_cloexec(file, LOWEST_NUMBER)?;
        Ok(Descriptor { identity: identity(&file)?, file: Some(file) })
    }

    pub fn is_ours(&self) -> bool {
        let is_same = |file| identity(file).is_ok_and(|found| found == self.identity);
        self.file.as_ref().is_some_and(is_same)
    }

    /// For `poll`, which does no harm to another file.
    pub fn number(&self) -> RawFd {
        self.file.as_ref().map_or(-1, AsRawFd::as_raw_fd)
    }

    pub fn get(&self) -> io::Result<BorrowedFd<'_>> {
        let ours = self.file.as_ref().filter(|_| self.is_ours());
        ours.map(AsFd::as_fd)
            .ok_or_else(|| io::Error::other("the host closed the agent's descriptor"))
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if !self.is_ours() {
            let _not_ours = self.file.take().map(IntoRawFd::into_raw_fd);
        }
    }
}
