//! Answers the command line. A user sees and changes their own processes, and root all.

use super::session::Session;
use anyhow::Result;
use jitd_proto::Message;
use jitd_proto::message::{List, Set};
use std::time::{Duration, Instant};

/// Looking at so many processes or names counts as one message against a user's rate.
const LOOKS_PER_MESSAGE: usize = 8;
const OBEY_TIMEOUT: Duration = Duration::from_secs(3);
const OBEY_POLL: Duration = Duration::from_millis(20);

pub async fn list(session: &mut Session, list: List) -> Result<()> {
    // One list at a time for each user, and one process at a time in it, bounds the memory that
    // slow readers hold.
    let listing = session.daemon.registry.borrow_mut().account(session.peer.uid).listing.clone();
    let _turn = listing.lock().await;
    let keys =
        session.daemon.registry.borrow().visible_to(session.peer.uid, list.pid, list.with_exited);
    let searched = session.daemon.registry.borrow().process_count(session.peer.uid);
    session.charge((searched / LOOKS_PER_MESSAGE) as u64).await;
    for key in keys {
        let (messages, ranked) = session.daemon.registry.borrow_mut().describe(key, list);
        session.charge((messages.len() + ranked / LOOKS_PER_MESSAGE) as u64).await;
        session.channel.send(&messages).await?;
        tokio::task::yield_now().await;
    }
    session.channel.send(&[Message::Done(())]).await
}

pub async fn set(session: &mut Session, set: Set) -> Result<()> {
    let searched = session.daemon.registry.borrow().process_count(session.peer.uid);
    session.charge((searched / LOOKS_PER_MESSAGE) as u64).await;
    let answer = switch(session, set).await.map_or_else(Message::Refused, Message::Done);
    session.channel.send(&[answer]).await
}

async fn switch(session: &Session, Set { pid, switches }: Set) -> Result<(), String> {
    let (registry, started) = (&session.daemon.registry, Instant::now());
    // Zero stands for every process whose PID the daemon cannot see.
    let keys = if pid == 0 {
        Vec::new()
    } else {
        registry.borrow().visible_to(session.peer.uid, Some(pid), false)
    };
    if keys.is_empty() {
        return Err(format!("no process of yours with PID {pid} is attached to this daemon"));
    }
    if registry.borrow_mut().may_log(session.peer.uid) {
        let switches: Vec<&str> = switches.names().collect();
        tracing::info!(uid = session.peer.uid, pid, ?switches, "switching on");
    }
    keys.iter().for_each(|&key| registry.borrow().request(key, switches));
    while !keys.iter().all(|&key| registry.borrow_mut().has_obeyed(key, switches)) {
        if !keys.iter().any(|&key| registry.borrow().attachment(key).is_some()) {
            return Err(format!("process {pid} exited or lost its connection before it obeyed"));
        }
        if started.elapsed() > OBEY_TIMEOUT {
            return Err(format!(
                "process {pid} has not answered in {OBEY_TIMEOUT:?}; if it is stopped, it will obey when it runs again"
            ));
        }
        tokio::time::sleep(OBEY_POLL).await;
    }
    Ok(())
}
