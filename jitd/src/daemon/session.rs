//! One connection, from its handshake to its end. A fault closes this connection and no other.

use super::Daemon;
use super::process::{Attachment, InspectRequest};
use super::registry::{Peer, Refusal};
use super::socket::PeerSocket;
use super::{profiles, queries};
use crate::store::Service;
use anyhow::{Context, Result, bail, ensure};
use jitd_proto::message::{Attach, Switches};
use jitd_proto::page::PageView;
use jitd_proto::profile::RecordReader;
use jitd_proto::{Message, VERSIONS};
use std::rc::Rc;
use std::time::{Duration, Instant};
use tokio::net::UnixStream;
use tokio::sync::{mpsc, watch};

/// A peer that is not an agent is cut off after so much silence.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Session {
    pub daemon: Rc<Daemon>,
    pub peer: Peer,
    pub socket: PeerSocket,
    is_draining: bool,
}

pub async fn serve(daemon: Rc<Daemon>, stream: UnixStream) {
    let Ok(credentials) = stream.peer_cred() else { return };
    let peer = Peer { uid: credentials.uid(), pid: credentials.pid().unwrap_or(0) as u32 };
    if !daemon.registry.borrow().knows(peer.uid) {
        // The user database may be on the network.
        let name = tokio::task::spawn_blocking(move || jitd_proto::user_name(peer.uid)).await;
        daemon
            .registry
            .borrow_mut()
            .add_user(peer.uid, name.unwrap_or_else(|_| peer.uid.to_string()));
    }
    let mut session = Session {
        daemon: daemon.clone(),
        peer,
        socket: PeerSocket::new(stream),
        is_draining: false,
    };
    let admitted = daemon.registry.borrow_mut().admit(peer);
    if let Err(why) = admitted {
        session.refuse(Refusal::Connections, &why);
        return session.socket.close().await;
    }
    if let Err(error) = session.converse().await {
        session.refuse(Refusal::BadMessage, &format!("{error:#}"));
    }
    session.socket.close().await;
    daemon.registry.borrow_mut().user(peer.uid).connections -= 1;
}

impl Session {
    fn refuse(&self, refusal: Refusal, why: &str) {
        self.daemon.registry.borrow_mut().refuse(self.peer, refusal, why);
        self.socket.refuse(why);
    }

    /// Holds the peer to its user's rate.
    pub async fn charge(&self, messages: u64) {
        let wait = self.daemon.registry.borrow_mut().charge(self.peer.uid, messages);
        if !wait.is_zero() {
            tokio::select! {
                () = tokio::time::sleep(wait) => {}
                () = self.daemon.stopped() => {}
            }
        }
    }

    /// None at the end of the stream. It can be cancelled. Only waits for the peer use up the
    /// `patience`, since a wait for its user's rate is no silence of its own.
    pub async fn next(&mut self, mut patience: Option<Duration>) -> Result<Option<Message>> {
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
                () = tokio::time::sleep(patience.unwrap_or_default()), if patience.is_some() => {
                    bail!("it sent no message for {IDLE_TIMEOUT:?}")
                }
            }
            patience = patience.map(|left| left.saturating_sub(started.elapsed()));
        }
    }

    async fn converse(&mut self) -> Result<()> {
        let hello = match self.next(Some(IDLE_TIMEOUT)).await? {
            Some(Message::Hello(hello)) => hello,
            Some(_) => bail!("its first message is not a hello"),
            None => {
                ensure!(
                    !self.socket.decoder.is_mid_message(),
                    "it ended in the middle of its hello"
                );
                return Ok(());
            }
        };
        let version = hello.common_version().with_context(|| {
            format!(
                "it speaks protocol {} to {}, and this daemon {} to {}",
                hello.oldest,
                hello.newest,
                VERSIONS.start(),
                VERSIONS.end()
            )
        })?;
        self.socket.send(&[Message::Welcome(version)]).await?;
        while let Some(message) = self.next(Some(IDLE_TIMEOUT)).await? {
            match message {
                Message::Attach(attach) => return self.serve_agent(attach).await,
                Message::List(list) => queries::list(self, list).await?,
                Message::Inspect(inspect) => queries::inspect(self, inspect).await?,
                Message::Set(set) => queries::set(self, set).await?,
                Message::Store(request) => profiles::answer(self, request).await?,
                _ => bail!("it sent a message that only an attached agent or the daemon may send"),
            }
        }
        Ok(())
    }

    async fn serve_agent(&mut self, attach: Attach) -> Result<()> {
        let file = self.socket.descriptors.last().context("it attached without a counter page")?;
        let page = PageView::open(file).context("its counter page is unusable")?;
        self.socket.descriptors.clear();
        let (switches, mut wanted) = watch::channel(Switches::default());
        let (instance, (inspect_requests, mut asked)) = (attach.instance, mpsc::channel(1));
        let service = Service { user: self.user(), name: attach.service.clone() };
        let serial = self.daemon.registry.borrow_mut().attach(
            self.peer,
            attach,
            Attachment {
                identity: crate::pids::identity(self.peer.pid),
                page,
                switches,
                inspect_requests,
            },
        );
        tracing::debug!(uid = self.peer.uid, pid = self.peer.pid, "attached");
        let outcome = self.follow_agent(instance, &service, &mut wanted, &mut asked).await;
        self.daemon.registry.borrow_mut().detach(self.peer.uid, instance, serial);
        tracing::debug!(uid = self.peer.uid, pid = self.peer.pid, "detached");
        outcome
    }

    async fn follow_agent(
        &mut self,
        instance: u64,
        service: &Service,
        wanted: &mut watch::Receiver<Switches>,
        asked: &mut mpsc::Receiver<InspectRequest>,
    ) -> Result<()> {
        let mut asker: Option<mpsc::Sender<Message>> = None;
        let (mut reader, mut has_recalled) = (RecordReader::default(), false);
        loop {
            tokio::select! {
                message = self.next(None) => match message? {
                    Some(Message::Function(report)) => self.daemon.registry.borrow_mut().record_function(self.peer, instance, report),
                    Some(Message::Site(report)) => self.daemon.registry.borrow_mut().record_site(self.peer, instance, report),
                    Some(Message::Finding(report)) => self.daemon.registry.borrow_mut().record_finding(self.peer, instance, report),
                    Some(Message::Recall(())) if !std::mem::replace(&mut has_recalled, true) => profiles::recall(self, service).await?,
                    Some(Message::Profiles(piece)) => profiles::learn(self, service, &mut reader, &piece).await?,
                    Some(answer @ (Message::Part(_) | Message::Done(()))) if let Some(waiting) = asker.take() => {
                        asker = matches!(answer, Message::Part(_)).then(|| waiting.clone());
                        // A client that has left no longer needs the rest.
                        let _ = waiting.send(answer).await;
                    }
                    Some(_) => bail!("it sent a message that an attached agent may not send"),
                    None => return Ok(()),
                },
                Some((question, waiting)) = asked.recv(), if asker.is_none() => {
                    asker = Some(waiting);
                    self.socket.send(&[Message::Inspect(question)]).await?;
                }
                changed = wanted.changed() => {
                    // The sender goes when a newer connection of the same agent takes over.
                    let Ok(switches) = changed.map(|()| *wanted.borrow()) else { return Ok(()) };
                    self.socket.send(&[Message::Switch(switches)]).await?;
                }
            }
            ensure!(self.socket.descriptors.is_empty(), "it passed a second descriptor");
        }
    }
}
