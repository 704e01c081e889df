//! A peer's socket, which carries messages and at most one descriptor, that of a counter page.
//!
//! A peer can pass any descriptor, and closing one can block. So the daemon always makes room to
//! receive all that are sent, and closes unwanted ones on another thread.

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
/// The most descriptors that Linux passes at once. It would close any that did not fit, on our
/// thread.
const MAX_PASSED: usize = 253;
const CLOSER_STACK: usize = 64 << 10;

pub struct PeerSocket {
    stream: UnixStream,
    pub decoder: Decoder,
    /// The descriptors that the peer has passed, until the session maps one as a counter page.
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

    /// Reads once into the decoder, and returns false at the end of the stream. It is cancel-safe.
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
            // The peer has exited. That is no error, since what it sent must still be read.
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

    /// Closes the socket. Closing a descriptor that the peer passed can block for as long as the
    /// peer likes, as with a socket that has `SO_LINGER`, and so can closing a stream that still
    /// holds one. Those cases get a thread of their own.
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

    /// Tells the peer why the connection is closing, if that can be done without waiting.
    pub fn refuse(&self, why: &str) {
        let mut bytes = Vec::new();
        Message::Refused(why.into()).encode_to(&mut bytes);
        let _ = net::send(&self.stream, &bytes, net::SendFlags::NOSIGNAL);
    }
}
