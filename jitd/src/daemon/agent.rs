//! Serves an attached agent: records its reports, and forwards clients' switches and `Inspect`
//! requests to it.
//!
//! Only this task touches the agent's socket. A client's task reaches it through the channels in
//! the process's [`Attachment`]. An answer does not say which request it is for, so at most one
//! `Inspect` is outstanding at a time.

use super::process::{Attachment, InspectRequest};
use super::profiles;
use super::session::Session;
use crate::store::Service;
use anyhow::{Context, Result, bail, ensure};
use jitd_proto::Message;
use jitd_proto::message::{About, Attach, Switches};
use jitd_proto::page::PageView;
use jitd_proto::profile::RecordReader;
use tokio::sync::{mpsc, watch};

/// Registers the agent, serves it until its connection ends, and then marks its process as exited.
pub async fn serve(session: &mut Session, about: Option<About>, attach: Attach) -> Result<()> {
    let file = session.socket.descriptors.last().context("it attached without a counter page")?;
    let page = PageView::open(file).context("its counter page is unusable")?;
    session.socket.descriptors.clear();
    let (switches, mut wanted) = watch::channel(Switches::default());
    let (instance, (inspect_requests, mut requests)) = (attach.instance, mpsc::channel(1));
    let service = Service { user: session.user_name(), name: attach.service.clone() };
    let serial = session.daemon.registry.borrow_mut().attach(
        session.peer,
        (about, attach),
        Attachment {
            identity: crate::pids::identity(session.peer.pid),
            page,
            switches,
            inspect_requests,
        },
    );
    tracing::debug!(uid = session.peer.uid, pid = session.peer.pid, "attached");
    let outcome = handle_messages(session, instance, &service, &mut wanted, &mut requests).await;
    session.daemon.registry.borrow_mut().detach(session.peer.uid, instance, serial);
    tracing::debug!(uid = session.peer.uid, pid = session.peer.pid, "detached");
    outcome
}

async fn handle_messages(
    session: &mut Session,
    instance: u64,
    service: &Service,
    wanted: &mut watch::Receiver<Switches>,
    requests: &mut mpsc::Receiver<InspectRequest>,
) -> Result<()> {
    let (daemon, peer) = (session.daemon.clone(), session.peer);
    let registry = || daemon.registry.borrow_mut();
    // The client whose `Inspect` the agent is answering.
    let mut client: Option<mpsc::Sender<Message>> = None;
    let (mut reader, mut has_sent_profiles) = (RecordReader::default(), false);
    loop {
        tokio::select! {
            message = session.next(None) => match message? {
                Some(Message::Function(it)) => registry().record_function(peer, instance, it),
                Some(Message::Site(it)) => registry().record_site(peer, instance, it),
                Some(Message::Finding(it)) => registry().record_finding(peer, instance, it),
                Some(Message::Measured(it)) => registry().user(peer.uid).record_measured(instance, it),
                Some(Message::Recall(())) if !has_sent_profiles => {
                    has_sent_profiles = true;
                    profiles::send_saved(session, service).await?;
                }
                Some(Message::Profiles(piece)) => {
                    profiles::save(session, service, &mut reader, &piece).await?;
                }
                Some(answer @ (Message::Part(_) | Message::Done(())))
                    if let Some(waiting) = client.take() =>
                {
                    client = matches!(answer, Message::Part(_)).then(|| waiting.clone());
                    // A client that has left no longer needs the rest.
                    let _ = waiting.send(answer).await;
                }
                Some(_) => bail!("it sent a message that an attached agent may not send"),
                None => return Ok(()),
            },
            Some((request, waiting)) = requests.recv(), if client.is_none() => {
                client = Some(waiting);
                session.socket.send(&[*request]).await?;
            }
            changed = wanted.changed() => {
                // The sender is dropped when a newer connection of the same agent takes over.
                let Ok(switches) = changed.map(|()| *wanted.borrow()) else { return Ok(()) };
                session.socket.send(&[Message::Switch(switches)]).await?;
            }
        }
        ensure!(session.socket.descriptors.is_empty(), "it passed a second descriptor");
    }
}
