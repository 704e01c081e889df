//! One connection to a daemon. No call here raises SIGPIPE, and only one waits.

use crate::base::descriptor::Descriptor;
use jitd_proto::message::{About, Attach, Hello};
use jitd_proto::{Decoder, Message};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use rustix::net::{SocketAddrUnix, SocketFlags, SocketType};
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Reports are dropped while so many bytes wait for room in the socket.
const MAX_UNSENT: usize = 64 << 10;

pub(super) struct Connection {
    socket: Descriptor,
    unsent: Vec<u8>,
    decoder: Decoder,
}

fn dial(path: &Path) -> io::Result<Descriptor> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    net::connect(&socket, &SocketAddrUnix::new(path)?)?;
    Descriptor::new(socket)
}

impl Connection {
    /// Attaches to the first daemon that takes the connection.
    pub fn open(
        paths: &[PathBuf],
        page: &Descriptor,
        attach: impl FnOnce() -> (About, Attach),
    ) -> Option<Connection> {
        let page = [page.get().ok()?];
        let socket = paths.iter().find_map(|path| dial(path).ok())?;
        let mut unsent = Vec::new();
        Message::Hello(Hello::OURS).encode_to(&mut unsent);
        let (about, attach) = attach();
        Message::About(about).encode_to(&mut unsent);
        Message::Attach(attach).encode_to(&mut unsent);

        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut rights = SendAncillaryBuffer::new(&mut space);
        rights.push(SendAncillaryMessage::ScmRights(&page));
        let sent = net::sendmsg(
            socket.get().ok()?,
            &[IoSlice::new(&unsent)],
            &mut rights,
            SendFlags::NOSIGNAL,
        )
        .ok()?;
        unsent.drain(..sent);
        Some(Connection { socket, unsent, decoder: Decoder::default() })
    }

    pub fn has_room(&mut self) -> bool {
        // An error here comes again from the flush that ends the round.
        self.unsent.len() < MAX_UNSENT || self.flush().is_ok() && self.unsent.len() < MAX_UNSENT
    }

    pub fn queue(&mut self, messages: impl IntoIterator<Item = Message>) {
        messages.into_iter().for_each(|message| message.encode_to(&mut self.unsent));
    }

    /// Returns whether the socket has room again within the time.
    pub fn wait_for_room(&self, time: Duration) -> bool {
        let (Ok(socket), Ok(time)) = (self.socket.get(), time.try_into()) else { return false };
        rustix::event::poll(&mut [PollFd::new(&socket, PollFlags::OUT)], Some(&time)) == Ok(1)
    }

    /// Queues a message, unless the daemon is too far behind.
    pub fn offer(&mut self, message: &Message) -> bool {
        let has_room = self.has_room();
        if has_room {
            message.encode_to(&mut self.unsent);
        }
        has_room
    }

    /// Queues an answer whatever its size. A daemon asks again only once it has read the last.
    pub fn answer(&mut self, stream: impl FnOnce() -> Vec<u8>) -> io::Result<()> {
        if self.unsent.len() > 4 * MAX_UNSENT {
            return Err(io::Error::other("it asks without reading the answers"));
        }
        self.queue(Message::pieces(&stream(), Message::Part).chain([Message::Done(())]));
        Ok(())
    }

    /// The socket, and what to wait for on it.
    pub fn events(&self) -> (RawFd, PollFlags) {
        let room = if self.has_unsent() { PollFlags::OUT } else { PollFlags::empty() };
        (self.socket.number(), PollFlags::IN | room)
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        while !self.unsent.is_empty() {
            match net::send(self.socket.get()?, &self.unsent, SendFlags::NOSIGNAL) {
                Ok(sent) => _ = self.unsent.drain(..sent),
                Err(Errno::AGAIN) => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Reads one buffer at most, so that a daemon that floods us costs little. Returns whether
    /// anything came.
    pub fn receive(&mut self, mut handle: impl FnMut(Message)) -> io::Result<bool> {
        let mut buffer = [0; 16 << 10];
        match net::recv(self.socket.get()?, &mut buffer, RecvFlags::empty()) {
            Ok((0, _)) => return Err(io::Error::other("it closed the connection")),
            Ok((length, _)) => self.decoder.feed(&buffer[..length]),
            Err(Errno::AGAIN) => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        while let Some(message) = self.decoder.next_message().map_err(io::Error::other)? {
            handle(message);
        }
        Ok(true)
    }
}
