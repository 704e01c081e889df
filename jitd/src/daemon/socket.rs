//! Messages, and the one descriptor that may come with them, over a peer's socket.

use anyhow::{Context, Result, ensure};
use jitd_proto::{Decoder, Message};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags};
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::time::Duration;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;

const SEND_TIMEOUT: Duration = Duration::from_secs(10);
/// The most descriptors that Linux passes at once. It would close any that we had no room for.
const MAX_PASSED: usize = 253;
const CLOSER_STACK: usize = 64 << 10;

pub struct PeerSocket {
    stream: UnixStream,
    pub decoder: Decoder,
    /// What the peer has passed, and the session has not taken for a page.
    pub descriptors: Vec<OwnedFd>,
    has_ended: bool,
}

impl PeerSocket {
    pub fn new(stream: UnixStream) -> PeerSocket {
        PeerSocket {
            stream,
            decoder: Decoder::default(),
            descriptors: Vec::new(),
            has_ended: false,
        }
    }

    /// Feeds the decoder, and returns false at the end of the stream. It can be cancelled.
    pub async fn fill(&mut self) -> Result<bool> {
        let PeerSocket { stream, decoder, descriptors, .. } = self;
        let read = stream.async_io(Interest::READABLE, || {
            let (mut bytes, mut space) =
                ([0; 4096], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_PASSED))]);
            let mut rights = RecvAncillaryBuffer::new(&mut space);
            let got = net::recvmsg(
                &*stream,
                &mut [IoSliceMut::new(&mut bytes)],
                &mut rights,
                RecvFlags::CMSG_CLOEXEC,
            )?;
            decoder.feed(&bytes[..got.bytes]);
            for message in rights.drain() {
                if let RecvAncillaryMessage::ScmRights(files) = message {
                    descriptors.extend(files);
                }
            }
            Ok((got.bytes, got.flags.contains(ReturnFlags::CTRUNC) || descriptors.len() > 1))
        });
        let (length, has_surplus) = match read.await {
            // A peer that exits without reading our answer resets the connection.
            Err(error) if error.kind() == io::ErrorKind::ConnectionReset => (0, false),
            other => other?,
        };
        ensure!(!has_surplus, "it passed more descriptors than could be taken");
        self.has_ended = length == 0;
        Ok(!self.has_ended)
    }

    /// Makes the stream end after what the peer has sent so far.
    pub fn stop_receiving(&self) -> io::Result<()> {
        Ok(net::shutdown(&self.stream, net::Shutdown::Read)?)
    }

    pub async fn send(&mut self, messages: &[Message]) -> Result<()> {
        let mut bytes = Vec::new();
        messages.iter().for_each(|message| message.encode_to(&mut bytes));
        match tokio::time::timeout(SEND_TIMEOUT, self.stream.write_all(&bytes))
            .await
            .context("it does not read its answers")?
        {
            // What a peer sent before it exited is still to be read.
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset
                ) =>
            {
                Ok(())
            }
            other => Ok(other?),
        }
    }

    /// Closing a file that a peer has passed can take as long as the peer likes, as with a socket
    /// that lingers. So can closing a stream that still holds one. A thread waits for those.
    pub async fn close(self) {
        if self.has_ended && self.descriptors.is_empty() {
            return;
        }
        let (closed, is_closed) = tokio::sync::oneshot::channel::<()>();
        let files = (self.stream.into_std(), self.descriptors, closed);
        if std::thread::Builder::new().stack_size(CLOSER_STACK).spawn(move || drop(files)).is_ok() {
            let _sender_is_dropped_last = is_closed.await;
        }
    }

    /// Says why the connection closes, if that takes no waiting.
    pub fn refuse(&self, why: &str) {
        let mut bytes = Vec::new();
        Message::Refused(why.into()).encode_to(&mut bytes);
        let _ = net::send(&self.stream, &bytes, net::SendFlags::NOSIGNAL);
    }
}
