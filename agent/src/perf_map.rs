//! Names compiled code for `perf report`, in `/tmp/perf-PID.map`.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::sync::{Mutex, Once, PoisonError};

/// The process whose map has been started. A map left by an earlier owner of the PID is stale.
static STARTED_BY: Mutex<u32> = Mutex::new(0);
static WARNED: Once = Once::new();

pub(crate) fn add(address: usize, length: usize, name: &str) {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    if let Err(error) =
        append(&path, &format!("{address:x} {length:x} {}\n", jitd_proto::printable(name)))
    {
        WARNED.call_once(|| crate::log::warn(format!("cannot write the perf map {path}: {error}")));
    }
}

fn append(path: &str, line: &str) -> io::Result<()> {
    let mut started_by = STARTED_BY.lock().unwrap_or_else(PoisonError::into_inner);
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let mut file =
        File::options().append(true).create(true).mode(0o600).custom_flags(flags).open(path)?;
    // Anyone can plant a file in /tmp.
    let found = file.metadata()?;
    if !found.is_file() || found.nlink() != 1 || found.uid() != rustix::process::geteuid().as_raw()
    {
        return Err(io::Error::other("it is not a plain file of this user"));
    }
    if std::mem::replace(&mut *started_by, std::process::id()) != std::process::id() {
        file.set_len(0)?;
    }
    file.write_all(line.as_bytes())
}
