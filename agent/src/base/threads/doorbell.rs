//! Wakes a thread that waits in `poll`.
//!
//! It is a pair of sockets and no eventfd. Only sockets have an identity that tells them from a file
//! of the host's, and closing them wakes the thread too.

use crate::base::descriptor::Descriptor;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use std::os::fd::{BorrowedFd, RawFd};
use std::time::Duration;

pub(super) struct Doorbell {
    bell: Descriptor,
    button: Descriptor,
}

impl Doorbell {
    pub fn new() -> Option<Doorbell> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let (bell, button) =
            net::socketpair(AddressFamily::UNIX, SocketType::STREAM, flags, None).ok()?;
        Some(Doorbell { bell: Descriptor::new(bell).ok()?, button: Descriptor::new(button).ok()? })
    }

    pub fn works(&self) -> bool {
        self.bell.is_ours() && self.button.is_ours()
    }

    pub fn number(&self) -> RawFd {
        self.bell.number()
    }

    pub fn ring(&self) {
        if let Ok(button) = self.button.get() {
            _ = net::send(button, &[0], SendFlags::NOSIGNAL);
        }
    }

    pub fn silence(&self) {
        if let Ok(bell) = self.bell.get() {
            _ = net::recv(bell, &mut [0u8; 256], RecvFlags::empty());
        }
    }
}

/// It may return early.
pub(super) fn wait(bell: RawFd, socket: RawFd, events: PollFlags, time: Option<Duration>) {
    // SAFETY: either may be closed meanwhile, but polling a number does nothing to its file.
    let [bell, socket] = [bell, socket].map(|number| unsafe { BorrowedFd::borrow_raw(number) });
    let mut files = [PollFd::new(&bell, PollFlags::IN), PollFd::new(&socket, events)];
    if poll(&mut files, time.and_then(|time| time.try_into().ok()).as_ref()).is_err() {
        // A sandbox may refuse the call every time.
        std::thread::sleep(super::LINGER);
    }
}
