//! Peers that say exactly what a test tells them to.

use super::{Folder, PATIENCE};
use jitd_proto::counters::{Counter, Gauge};
use jitd_proto::message::{About, Attach, FunctionReport, Hello, Place, Site, SiteReport};
use jitd_proto::page::Page;
use jitd_proto::{Decoder, Message};
use rustix::fs::{self, MemfdFlags, SealFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use std::io::{ErrorKind, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub fn encoded(messages: &[Message]) -> Vec<u8> {
    let mut bytes = Vec::new();
    messages.iter().for_each(|message| message.encode_to(&mut bytes));
    bytes
}

pub fn frame(tag: u16, payload: &[u8]) -> Vec<u8> {
    [&tag.to_le_bytes()[..], &(payload.len() as u32).to_le_bytes(), payload].concat()
}

/// For a new instance.
pub fn attach(service: &str, vm: &str) -> Attach {
    static INSTANCES: AtomicU64 = AtomicU64::new(1);
    let instance = INSTANCES.fetch_add(1, Relaxed);
    Attach { instance, service: service.into(), vm: vm.into(), history: Vec::new() }
}

fn place(name: &str) -> Place {
    Place::new(name, format!("{name}.lua"), 7)
}

pub fn function(name: &str) -> Message {
    Message::Function(FunctionReport { place: place(name), compiles: 1, ..Default::default() })
}

pub fn site(name: &str, count: u64) -> Message {
    let site = Site { place: place(name), reason: "bounds".into(), ..Site::default() };
    Message::Site(SiteReport { site, count, history: 0 })
}

/// A counter page that need not be a good one.
pub fn memfd(words: &[u64], length: usize, seals: SealFlags) -> OwnedFd {
    let file = fs::memfd_create("page", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING).unwrap();
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    rustix::io::write(&file, &bytes).unwrap();
    fs::ftruncate(&file, length as u64).and_then(|()| fs::fcntl_add_seals(&file, seals)).unwrap();
    file
}

pub struct Peer {
    pub stream: UnixStream,
    decoder: Decoder,
}

impl Peer {
    pub fn over(stream: UnixStream) -> Peer {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Peer { stream, decoder: Decoder::default() }
    }

    pub fn connect(folder: &Folder) -> Peer {
        Peer::over(UnixStream::connect(folder.socket()).unwrap())
    }

    pub fn write(&self, bytes: &[u8], files: &[BorrowedFd]) {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(8))];
        let mut rights = SendAncillaryBuffer::new(&mut space);
        assert!(files.is_empty() || rights.push(SendAncillaryMessage::ScmRights(files)));
        let sent = sendmsg(&self.stream, &[IoSlice::new(bytes)], &mut rights, SendFlags::NOSIGNAL);
        (&self.stream).write_all(&bytes[sent.unwrap()..]).unwrap();
    }

    pub fn send(&self, messages: &[Message]) {
        self.write(&encoded(messages), &[]);
    }

    /// None once the other end has closed.
    pub fn receive(&mut self) -> Option<Message> {
        let mut buffer = [0; 4096];
        loop {
            if let Some(message) = self.decoder.next_message().unwrap() {
                return Some(message);
            }
            match self.stream.read(&mut buffer) {
                Ok(0) => return None,
                Ok(length) => self.decoder.feed(&buffer[..length]),
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return None,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => panic!("no message came: {error}"),
            }
        }
    }

    /// Reads until the daemon closes the connection, and returns the reason that it gave.
    #[track_caller]
    pub fn refusal(&mut self) -> String {
        match std::iter::from_fn(|| self.receive()).last() {
            Some(Message::Refused(why)) => why,
            other => panic!("the last message is {other:?}"),
        }
    }
}

pub struct FakeAgent {
    pub page: Page,
    file: OwnedFd,
    attach: Attach,
    /// Without it, the agent is one of the first release.
    about: Option<About>,
}

impl FakeAgent {
    pub fn new(service: &str, vm: &str) -> FakeAgent {
        let (page, file) = Page::shared().unwrap();
        FakeAgent { page, file, attach: attach(service, vm), about: None }
    }

    pub fn of_release(self, release: &str) -> FakeAgent {
        let libraries = vec!["/lib/".into()];
        let about =
            About { release: release.into(), command: "/usr/bin/fake --serve".into(), libraries };
        FakeAgent { about: Some(about), ..self }
    }

    pub fn attached(folder: &Folder, service: &str) -> (FakeAgent, Peer) {
        let agent = FakeAgent::new(service, "fake");
        let peer = agent.connect(folder);
        (agent, peer)
    }

    /// As a real agent does, it states its counts so far as history.
    pub fn connect(&self, folder: &Folder) -> Peer {
        let attach = Attach { history: self.page.read().slots().into(), ..self.attach.clone() };
        let (peer, mut greeting) = (Peer::connect(folder), vec![Message::Hello(Hello::OURS)]);
        greeting.extend(self.about.clone().map(Message::About));
        greeting.push(Message::Attach(attach));
        peer.write(&encoded(&greeting), &[self.file.as_fd()]);
        peer
    }

    pub fn set_compiles(&self, count: u64) {
        self.page.slot(Counter::Compiles as usize).store(count, Relaxed);
    }

    pub fn set_gauge(&self, gauge: Gauge, value: u64) {
        self.page.slot(gauge as usize).store(value, Relaxed);
    }
}
