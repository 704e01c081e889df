//! The listening sockets: handed over by systemd, or bound here.

use anyhow::{Context, Result, bail};
use std::fs::{self, File, Permissions, TryLockError};
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

/// The sockets that socket activation passed.
pub fn inherited() -> Result<(Option<UnixListener>, Option<TcpListener>)> {
    let (mut passed, mut socket, mut http) = (listenfd::ListenFd::from_env(), None, None);
    for index in 0..passed.len() {
        let is_new = match passed.take_unix_listener(index) {
            Ok(listener) => std::mem::replace(&mut socket, listener).is_none(),
            Err(_) => {
                let listener = passed
                    .take_tcp_listener(index)
                    .context("systemd passed a socket that is no Unix or TCP stream")?;
                std::mem::replace(&mut http, listener).is_none()
            }
        };
        if !is_new {
            bail!(
                "systemd passed two sockets of one kind; jitd takes one Unix socket and one TCP socket"
            );
        }
    }
    Ok((socket, http))
}

/// The right to a socket's path, which is removed when this is dropped.
pub struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Drop for Claim {
    fn drop(&mut self) {
        // The next daemon clears a socket that stays.
        let _ = fs::remove_file(&self.path);
    }
}

/// Clears a stale socket, but never a live one or another kind of file.
pub fn bind(path: &Path) -> Result<(UnixListener, Claim)> {
    try_bind(path).with_context(|| format!("cannot listen on {}", path.display()))
}

fn try_bind(path: &Path) -> Result<(UnixListener, Claim)> {
    const IN_USE: &str = "another daemon is serving it";
    let address = rustix::net::SocketAddrUnix::new(path)
        .context("a socket's path can be at most 108 bytes")?;
    fs::DirBuilder::new().recursive(true).mode(0o755).create(path.with_file_name(""))?;
    // Without the lock, two daemons that start together could both find the socket stale.
    let mut open = File::options();
    let lock = open
        .write(true)
        .create(true)
        .mode(0o600)
        .custom_flags(libc::O_NOFOLLOW)
        .open(path.with_added_extension("lock"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => bail!(IN_USE),
        other => other?,
    }
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Ok(found) if !found.file_type().is_socket() => {
            bail!("a file that is no socket is in the way")
        }
        found => {
            found?;
            // systemd holds no lock for the socket that it listens on.
            use rustix::net::{AddressFamily, SocketFlags, SocketType, connect, socket_with};
            let probe =
                socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::NONBLOCK, None)?;
            match connect(probe, &address) {
                Err(rustix::io::Errno::CONNREFUSED) => fs::remove_file(path)?,
                Ok(()) | Err(rustix::io::Errno::AGAIN) => bail!(IN_USE),
                Err(error) => return Err(error.into()),
            }
        }
    }
    let (listener, claim) = (UnixListener::bind(path)?, Claim { path: path.into(), _lock: lock });
    // Every user's processes may attach. The folder decides who can reach the socket.
    fs::set_permissions(path, Permissions::from_mode(0o666))?;
    Ok((listener, claim))
}
