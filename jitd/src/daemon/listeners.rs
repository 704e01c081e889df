//! The listening sockets: handed over by systemd, or bound here.

use anyhow::{Context, Result, bail};
use std::fs::{self, File, Permissions, TryLockError};
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Takes the sockets that systemd's socket activation passed, if any.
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

/// Holds the lock on a socket's path, and removes the socket when it is dropped.
pub struct SocketGuard {
    path: PathBuf,
    _lock: File,
}

impl Drop for SocketGuard {
    fn drop(&mut self) {
        // If this fails, the next daemon finds the socket stale and removes it.
        let _ = fs::remove_file(&self.path);
    }
}

/// Listens on `path`. It removes a stale socket that is there, but never a live one or another kind
/// of file.
pub fn bind(path: &Path) -> Result<(UnixListener, SocketGuard)> {
    try_bind(path).with_context(|| format!("cannot listen on {}", path.display()))
}

fn try_bind(path: &Path) -> Result<(UnixListener, SocketGuard)> {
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
            // Holding the lock does not prove the socket stale, because systemd listens without
            // taking it.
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
    let (listener, guard) =
        (UnixListener::bind(path)?, SocketGuard { path: path.into(), _lock: lock });
    // Every user's processes may attach. The folder decides who can reach the socket.
    fs::set_permissions(path, Permissions::from_mode(0o666))?;
    Ok((listener, guard))
}

/// Logs a failed `accept` and waits, since an immediate retry would spin while descriptors are short.
pub(super) async fn pause_after(error: std::io::Error) {
    tracing::warn!(%error, "cannot accept a connection");
    tokio::time::sleep(ACCEPT_PAUSE).await;
}
