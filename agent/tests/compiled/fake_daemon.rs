//! The daemon's end of the link, one step at a time.

use crate::rig::wait_until;
use jitd_proto::message::{Attach, Hello, SiteReport};
use jitd_proto::page::PageView;
use jitd_proto::{Decoder, Message};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use std::io::{IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

pub struct FakeDaemon {
    listener: UnixListener,
    /// What makes an agent compile eagerly and attach here.
    pub options: String,
    _folder: tempfile::TempDir,
}

pub struct Peer {
    pub stream: UnixStream,
    pub attach: Attach,
    pub page: PageView,
    decoder: Decoder,
}

impl FakeDaemon {
    pub fn new() -> FakeDaemon {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("agent.sock");
        let listener = UnixListener::bind(&path).unwrap();
        listener.set_nonblocking(true).unwrap();
        FakeDaemon {
            listener,
            options: format!("sync,threshold=2,socket={}", path.display()),
            _folder: folder,
        }
    }

    pub fn accept(&self) -> Peer {
        let mut accepted = None;
        wait_until("an agent connects", || {
            std::thread::sleep(Duration::from_millis(1));
            accepted = self.listener.accept().ok();
            accepted.is_some()
        });
        let (stream, mut decoder) = (accepted.unwrap().0, Decoder::default());
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let (mut bytes, mut space) =
            ([0; 4096], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut rights = RecvAncillaryBuffer::new(&mut space);
        let got =
            recvmsg(&stream, &mut [IoSliceMut::new(&mut bytes)], &mut rights, RecvFlags::empty())
                .unwrap();
        decoder.feed(&bytes[..got.bytes]);
        let Some(RecvAncillaryMessage::ScmRights(mut files)) = rights.drain().next() else {
            panic!("no page came")
        };
        assert_eq!(decoder.next_message(), Ok(Some(Message::Hello(Hello::OURS))));
        assert!(matches!(decoder.next_message(), Ok(Some(Message::About(_)))));
        let Ok(Some(Message::Attach(attach))) = decoder.next_message() else {
            panic!("it did not attach")
        };
        Peer { stream, attach, page: PageView::open(files.next().unwrap()).unwrap(), decoder }
    }
}

impl Peer {
    pub fn next_site(&mut self) -> SiteReport {
        loop {
            match self.decoder.next_message().unwrap() {
                Some(Message::Site(report)) => return report,
                Some(_) => {}
                None => {
                    let mut bytes = [0; 4096];
                    let length = self.stream.read(&mut bytes).unwrap();
                    assert!(length > 0, "the agent closed the connection");
                    self.decoder.feed(&bytes[..length]);
                }
            }
        }
    }
}
