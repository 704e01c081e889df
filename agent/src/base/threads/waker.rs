//! Wakes a thread that waits in `poll`, by writing a byte to a socket that it also polls.
//!
//! An eventfd would not do. Only sockets have an identity that tells them from a file that the host has
//! opened under the same number, and closing them wakes the thread too.

use crate::base::descriptor::Descriptor;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use std::os::fd::{BorrowedFd, RawFd};
use std::time::Duration;

const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(200);

pub(super) struct Waker {
    reader: Descriptor,
    writer: Descriptor,
}

impl Waker {
    pub fn new() -> Option<Waker> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let (reader, writer) =
            net::socketpair(AddressFamily::UNIX, SocketType::STREAM, flags, None).ok()?;
        Some(Waker { reader: Descriptor::new(reader).ok()?, writer: Descriptor::new(writer).ok()? })
    }

    pub fn is_intact(&self) -> bool {
        self.reader.is_ours() && self.writer.is_ours()
    }

    pub fn number(&self) -> RawFd {
        self.reader.number()
    }

    pub fn wake(&self) {
        if let Ok(writer) = self.writer.get() {
            _ = net::send(writer, &[0], SendFlags::NOSIGNAL);
        }
    }

    pub fn drain(&self) {
        if let Ok(reader) = self.reader.get() {
            _ = net::recv(reader, &mut [0u8; 256], RecvFlags::empty());
        }
    }
}

/// Waits until a waker is woken, the socket has these events, or the time has passed. It may return early.
pub(super) fn wait(reader: RawFd, socket: RawFd, events: PollFlags, time: Option<Duration>) {
    // SAFETY: either may be closed meanwhile, but polling a number does nothing to its file.
    let [reader, socket] = [reader, socket].map(|number| unsafe { BorrowedFd::borrow_raw(number) });
    let mut files = [PollFd::new(&reader, PollFlags::IN), PollFd::new(&socket, events)];
    if poll(&mut files, time.and_then(|time| time.try_into().ok()).as_ref()).is_err() {
        // A sandbox may refuse the call every time.
        std::thread::sleep(PAUSE_AFTER_REFUSAL);
    }
}
