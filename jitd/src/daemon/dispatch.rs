//! Runs one connection: admits the peer, agrees on a protocol version, and dispatches its requests.
//! An error closes this connection and affects no other.

use super::registry::{Peer, Refusal};
use super::session::{IDLE_TIMEOUT, Session};
use super::state::Daemon;
use super::{agent, profiles, queries};
use anyhow::{Context, Result, bail, ensure};
use jitd_proto::message::{Inspect, MAX_LIBRARIES, Sample};
use jitd_proto::{Message, VERSIONS};
use std::rc::Rc;
use tokio::net::UnixStream;

pub async fn serve(daemon: Rc<Daemon>, stream: UnixStream) {
    let Ok(credentials) = stream.peer_cred() else { return };
    let peer = Peer { uid: credentials.uid(), pid: credentials.pid().unwrap_or(0) as u32 };
    if !daemon.registry.borrow().knows(peer.uid) {
        // Looking up a name can block, since the user database may be on the network.
        let name = tokio::task::spawn_blocking(move || jitd_proto::user_name(peer.uid)).await;
        daemon
            .registry
            .borrow_mut()
            .add_user(peer.uid, name.unwrap_or_else(|_| peer.uid.to_string()));
    }
    let mut session = Session::new(daemon.clone(), peer, stream);
    let admitted = daemon.registry.borrow_mut().admit(peer);
    if let Err(why) = admitted {
        session.refuse(Refusal::Connections, &why);
        return session.socket.close().await;
    }
    if let Err(error) = handle_requests(&mut session).await {
        session.refuse(Refusal::BadMessage, &format!("{error:#}"));
    }
    session.socket.close().await;
    daemon.registry.borrow_mut().user(peer.uid).connections -= 1;
}

async fn handle_requests(session: &mut Session) -> Result<()> {
    let hello = match session.next(Some(IDLE_TIMEOUT)).await? {
        Some(Message::Hello(hello)) => hello,
        Some(_) => bail!("its first message is not a hello"),
        None => {
            ensure!(
                !session.socket.decoder.is_mid_message(),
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
    session.socket.send(&[Message::Welcome(version)]).await?;
    let mut about = None;
    while let Some(message) = session.next(Some(IDLE_TIMEOUT)).await? {
        match message {
            Message::About(mut it) => {
                it.libraries.truncate(MAX_LIBRARIES);
                about = Some(it);
            }
            Message::Attach(attach) => return agent::serve(session, about, attach).await,
            Message::List(list) => queries::list(session, list).await?,
            Message::Inspect(Inspect { pid, .. }) | Message::Sample(Sample { pid, .. }) => {
                queries::inspect(session, pid, message).await?
            }
            Message::Set(set) => queries::set(session, set).await?,
            Message::Store(request) => profiles::answer(session, request).await?,
            _ => bail!("it sent a message that only an attached agent or the daemon may send"),
        }
    }
    Ok(())
}
