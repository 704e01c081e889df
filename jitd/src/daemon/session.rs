//! One peer's connection. Every message is read through [`Session::next`], which holds the peer to
//! its user's rate limit and to a timeout.

use super::registry::{Peer, Refusal};
use super::socket::PeerSocket;
use super::state::Daemon;
use anyhow::{Result, bail};
use jitd_proto::Message;
use std::rc::Rc;
use std::time::{Duration, Instant};
use tokio::net::UnixStream;

/// How long a peer that is not an attached agent may stay silent.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Session {
    pub daemon: Rc<Daemon>,
    pub peer: Peer,
    pub socket: PeerSocket,
    /// Whether the daemon is stopping, and reads only what the peer has already sent.
    is_draining: bool,
}

impl Session {
    pub fn new(daemon: Rc<Daemon>, peer: Peer, stream: UnixStream) -> Session {
        Session { daemon, peer, socket: PeerSocket::new(stream), is_draining: false }
    }

    pub fn user_name(&self) -> String {
        self.daemon.registry.borrow_mut().user(self.peer.uid).name.clone()
    }

    pub fn refuse(&self, refusal: Refusal, why: &str) {
        self.daemon.registry.borrow_mut().refuse(self.peer, refusal, why);
        self.socket.refuse(why);
    }

    /// Charges work, measured in messages, to the peer's user, and sleeps if the user is over the
    /// rate.
    pub async fn charge(&self, messages: u64) {
        let wait = self.daemon.registry.borrow_mut().charge(self.peer.uid, messages);
        if !wait.is_zero() {
            tokio::select! {
                () = tokio::time::sleep(wait) => {}
                () = self.daemon.stopped() => {}
            }
        }
    }

    /// Returns the next message, or `None` at the end of the stream. It is cancel-safe. Time spent
    /// in the rate limiter does not count against `timeout`, since that is not the peer's silence.
    pub async fn next(&mut self, mut timeout: Option<Duration>) -> Result<Option<Message>> {
        loop {
            let skipped = self.socket.decoder.take_skipped();
            self.charge(1 + skipped).await;
            if let Some(message) = self.socket.decoder.next_message()? {
                return Ok(Some(message));
            }
            let started = Instant::now();
            tokio::select! {
                biased;
                () = self.daemon.stopped(), if !self.is_draining => {
                    self.is_draining = true;
                    self.socket.stop_receiving()?;
                }
                more = self.socket.fill() => if !more? { return Ok(None) },
                () = tokio::time::sleep(timeout.unwrap_or_default()), if timeout.is_some() => {
                    bail!("it sent no message for {IDLE_TIMEOUT:?}")
                }
            }
            timeout = timeout.map(|left| left.saturating_sub(started.elapsed()));
        }
    }
}
