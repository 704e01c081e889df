//! Connects agents and `jitd store` to the store of profiles. A user can reach only their own
//! profiles, and root can reach all.

use super::registry::ROOT;
use super::session::{IDLE_TIMEOUT, Session};
use crate::store::Service;
use anyhow::{Result, bail, ensure};
use jitd_proto::Message;
use jitd_proto::message::{StoreAction, StoreRequest};
use jitd_proto::profile::{MAX_FILE, RecordReader};

/// How many bytes of profiles count as one message against a user's rate. Incoming ones cost more,
/// since they must be merged and written.
const BYTES_PER_MESSAGE_IN: usize = 256;
const BYTES_PER_MESSAGE_OUT: usize = 8 << 10;
/// What a `jitd store` request is charged, since it may read the whole store.
const MESSAGES_PER_REQUEST: u64 = 5_000;

/// Waits for one of the user's few permits, which bound the memory that slow readers can hold.
async fn acquire_permit(session: &Session) -> impl Sized + use<> {
    let permits = session.daemon.registry.borrow_mut().user(session.peer.uid).store_permits.clone();
    permits.acquire_owned().await
}

async fn send_records(session: &mut Session, records: &[u8]) -> Result<()> {
    session.charge((records.len() / BYTES_PER_MESSAGE_OUT) as u64).await;
    session.socket.send(&Message::pieces(records, Message::Profiles).collect::<Vec<_>>()).await
}

/// Answers an agent's `Recall` with its service's profiles.
pub async fn send_saved(session: &mut Session, service: &Service) -> Result<()> {
    let (daemon, _permit) = (session.daemon.clone(), acquire_permit(session).await);
    if let Some(store) = &daemon.store {
        let records = tokio::select! {
            records = store.load(service) => records,
            () = daemon.stopped() => Vec::new(),
        };
        send_records(session, &records).await?;
    }
    session.socket.send(&[Message::Recalled(daemon.store.is_some())]).await
}

/// Takes a piece of an agent's stream of profiles, and saves the records that it completes.
pub async fn save(
    session: &Session,
    service: &Service,
    reader: &mut RecordReader,
    piece: &[u8],
) -> Result<()> {
    let records = reader.feed(piece)?;
    if let Some(store) = session.daemon.store.as_ref().filter(|_| !records.is_empty()) {
        store.save(service, records);
    }
    session.charge((piece.len() / BYTES_PER_MESSAGE_IN) as u64).await;
    Ok(())
}

async fn receive_import(session: &mut Session) -> Result<Vec<u8>> {
    let mut records = Vec::new();
    loop {
        match session.next(Some(IDLE_TIMEOUT)).await? {
            Some(Message::Profiles(piece)) => records.extend(piece),
            Some(Message::Done(())) => return Ok(records),
            _ => bail!("it broke off an import"),
        }
        ensure!(records.len() <= MAX_FILE, "its import is over {} MiB", MAX_FILE >> 20);
    }
}

/// Checks that the client may make a `jitd store` request, and answers it.
pub async fn answer(session: &mut Session, mut request: StoreRequest) -> Result<()> {
    let (daemon, user, _permit) =
        (session.daemon.clone(), session.user_name(), acquire_permit(session).await);
    let records = if request.action == StoreAction::Import {
        receive_import(session).await?
    } else {
        Vec::new()
    };
    let is_root = session.peer.uid == ROOT;
    if !(is_root && request.action == StoreAction::List) {
        request.user.get_or_insert_with(|| user.clone());
    }
    let needs_service = matches!(request.action, StoreAction::Import | StoreAction::Export);
    let answer = match &daemon.store {
        _ if !is_root && request.user != Some(user) => {
            Err("only root may name another user".into())
        }
        _ if needs_service && request.service.is_none() => Err("that takes a service".into()),
        None => Err("this daemon keeps no profiles".into()),
        Some(store) => store.answer(request, records).await,
    };
    match answer {
        Ok(answer) => {
            send_records(session, &answer.records).await?;
            let services = answer.services.into_iter().map(Message::Stored);
            session.socket.send(&services.chain([Message::Done(())]).collect::<Vec<_>>()).await?;
        }
        Err(why) => session.socket.send(&[Message::Refused(why)]).await?,
    }
    session.charge(MESSAGES_PER_REQUEST).await;
    Ok(())
}
