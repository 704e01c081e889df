//! Identifies processes across PID namespaces.
//!
//! A process has a different PID in each namespace that can see it, and none in the others. The
//! daemon uses the PIDs of its own namespace, while a user in a container types and expects the
//! container's. To translate, both sides look up the process's identity: the inode of a pidfd,
//! which is the same in every namespace and is never reused.

use anyhow::{Result, ensure};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use rustix::thread::{CpuSet, sched_setaffinity};
use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

/// The file system of pidfds since Linux 6.9. Before that, they all had one inode.
const PIDFS_MAGIC: rustix::fs::FsWord = 0x5049_4446;

fn open(pid: u32) -> Option<OwnedFd> {
    pidfd_open(Pid::from_raw(pid.try_into().ok()?)?, PidfdFlags::empty()).ok()
}

/// Returns `None` if the process is gone, or the kernel is older than 6.9.
pub fn identity(pid: u32) -> Option<u64> {
    let process = open(pid)?;
    if rustix::fs::fstatfs(&process).ok()?.f_type != PIDFS_MAGIC {
        return None;
    }
    Some(rustix::fs::fstat(&process).ok()?.st_ino)
}

/// The processes that `/proc` lists.
pub fn all() -> Vec<u32> {
    numbered_entries("/proc").unwrap_or_default()
}

pub fn threads(pid: u32) -> std::io::Result<Vec<u32>> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

fn numbered_entries(folder: &str) -> std::io::Result<Vec<u32>> {
    Ok(fs::read_dir(folder)?
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect())
}

/// Whether there is such a process, and it is no zombie.
pub fn is_running(pid: u32) -> bool {
    let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    !stat.is_empty() && !after_name.starts_with(b" Z")
}

/// Keeps a thread on one core, if it still belongs to the process and we may do that.
pub fn pin_thread(pid: u32, id: u32, core: usize) {
    let is_there = fs::exists(format!("/proc/{pid}/task/{id}")).unwrap_or(false);
    if let Some(thread) = Pid::from_raw(id as i32).filter(|_| is_there && core < CpuSet::MAX_CPU) {
        let mut cores = CpuSet::new();
        cores.set(core);
        _ = sched_setaffinity(Some(thread), &cores);
    }
}

/// The CPU time of a process that is still running.
#[allow(unsafe_code)]
pub fn cpu_time(pid: u32) -> Option<Duration> {
    // The clock that `clock_getcpuclockid` would give, without its system call.
    let (clock, mut time) =
        (!(pid as libc::clockid_t) << 3 | 2, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: it writes only to `time`.
    let has_read = pid != 0 && unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    has_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Reads the `NSpid` line of a file: a process's PIDs, from the namespace of `/proc` down to its
/// own.
fn numbers_in(path: &str) -> Option<Vec<u32>> {
    let text = fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&text);
    let line = text.lines().find_map(|line| line.strip_prefix("NSpid:"))?;
    line.split_whitespace().map(|number| number.parse().ok()).collect()
}

/// A process's `NSpid`. This prefers a pidfd, which works even where `/proc` hides the process or
/// belongs to an outer namespace.
fn numbers_of(pid: u32) -> Option<Vec<u32>> {
    match open(pid) {
        Some(process) => numbers_in(&format!("/proc/self/fdinfo/{}", process.as_raw_fd())),
        None => numbers_in(&folder(pid).ok()?.join("status").to_string_lossy()),
    }
}

/// How many namespaces ours is below that of `/proc`, plus one.
fn own_depth() -> Option<usize> {
    numbers_in("/proc/self/status").map(|numbers| numbers.len())
}

/// What `getpid` returns in a process that is still running.
pub fn own_number(pid: u32) -> Option<u32> {
    numbers_of(pid)?.pop()
}

/// The process's folder in `/proc`. It is an error if `/proc` belongs to another namespace.
pub fn folder(pid: u32) -> Result<PathBuf> {
    ensure!(
        own_depth().is_none_or(|depth| depth == 1) && fs::exists("/proc/self")?,
        "/proc does not show this PID namespace; mount one that does, as `unshare --mount-proc` would"
    );
    Ok(format!("/proc/{pid}").into())
}

/// The peer's PID, or zero if it is outside our namespace. This calls libc because rustix's `Pid`
/// cannot be zero.
#[allow(unsafe_code)]
fn peer_of(stream: &UnixStream) -> std::io::Result<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let (socket, value) = (stream.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `value` points to `size` bytes, of the type that this option has.
    match unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, value, &mut size) }
    {
        0 => Ok(peer.pid as u32),
        _ => Err(std::io::Error::last_os_error()),
    }
}

pub fn is_peer_in_other_namespace(stream: &UnixStream) -> Result<bool> {
    let peer = peer_of(stream)?;
    let is_deeper = || Some(numbers_of(peer)?.len() > own_depth()?);
    Ok(peer == 0 || is_deeper() == Some(true))
}
