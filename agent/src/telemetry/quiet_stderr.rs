//! Writes to stderr in a program that did not ask for it, and that must not come to harm.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::stdio::stderr;

/// Which file was stderr when the agent started. Any other with its number is the program's own.
pub(crate) struct QuietStderr(Option<(u64, u64)>);

fn identity() -> Option<(u64, u64)> {
    rustix::fs::fstat(stderr()).ok().map(|status| (status.st_dev, status.st_ino))
}

impl QuietStderr {
    pub fn new() -> QuietStderr {
        QuietStderr(identity())
    }

    /// Drops the line if writing it would wait, or if no one can read it.
    pub fn offer(&self, line: &str) {
        let mut file = [PollFd::from_borrowed_fd(stderr(), PollFlags::OUT)];
        let has_room = poll(&mut file, Some(&Timespec::default())).is_ok()
            && file[0].revents() == PollFlags::OUT;
        if has_room && self.0.is_some() && self.0 == identity() {
            // A pipe that has room has it for this much.
            let bytes = &line.as_bytes()[..line.len().min(libc::PIPE_BUF)];
            without_sigpipe(|| rustix::io::write(stderr(), bytes) == Err(rustix::io::Errno::PIPE));
        }
    }
}

/// The reader can go between the poll and the write. `write` says whether it raised the signal.
fn without_sigpipe(write: impl FnOnce() -> bool) {
    // SAFETY: the sets and the zero timeout are plain data, and the mask is put back.
    unsafe {
        let (mut pipe, mut original) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigaddset(&mut pipe, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &pipe, &mut original);
        if write() {
            libc::sigtimedwait(&pipe, std::ptr::null_mut(), &std::mem::zeroed());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &original, std::ptr::null_mut());
    }
}
