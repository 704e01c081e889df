//! Answers a client's `List`, `Set`, `Inspect` and `Sample`. A user can reach only their own processes, and
//! root can reach all.

use super::registry::ProcessKey;
use super::session::Session;
use anyhow::Result;
use jitd_proto::Message;
use jitd_proto::message::{List, Set, Switches};
use std::time::{Duration, Instant};
use tokio::time::timeout;

/// How many processes or names can be examined for the price of one message against a user's rate.
const ITEMS_PER_MESSAGE: usize = 8;
/// How long an agent may take to apply a switch, or to send the next part of an answer.
const AGENT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_ANSWER_BYTES: usize = 256 << 20;
const SWITCH_POLL_INTERVAL: Duration = Duration::from_millis(20);

async fn charge_for_search(session: &Session) {
    let searched = session.daemon.registry.borrow().process_count(session.peer.uid);
    session.charge((searched / ITEMS_PER_MESSAGE) as u64).await;
}

pub async fn list(session: &mut Session, list: List) -> Result<()> {
    // One list at a time for each user, and one process at a time in it, bounds the memory that
    // slow readers hold.
    let list_lock = session.daemon.registry.borrow_mut().user(session.peer.uid).list_lock.clone();
    let _guard = list_lock.lock().await;
    let keys =
        session.daemon.registry.borrow().visible_to(session.peer.uid, list.pid, list.with_exited);
    charge_for_search(session).await;
    for key in keys {
        let (messages, ranked) = session.daemon.registry.borrow_mut().describe(key, list);
        session.charge((messages.len() + ranked / ITEMS_PER_MESSAGE) as u64).await;
        session.socket.send(&messages).await?;
        tokio::task::yield_now().await;
    }
    session.socket.send(&[Message::Done(())]).await
}

pub async fn set(session: &mut Session, set: Set) -> Result<()> {
    charge_for_search(session).await;
    let answer = switch(session, set).await.map_or_else(Message::Refused, Message::Done);
    session.socket.send(&[answer]).await
}

fn agents_in(session: &Session, pid: u32) -> Result<Vec<ProcessKey>, String> {
    let keys = session.daemon.registry.borrow().visible_to(session.peer.uid, Some(pid), false);
    // Zero stands for every process whose PID the daemon cannot see.
    match pid == 0 || keys.is_empty() {
        true => Err(format!("no process of yours with PID {pid} is attached to this daemon")),
        false => Ok(keys),
    }
}

/// Refuses what only a newer agent than the process has could do.
fn require_new_agent(
    session: &Session,
    keys: &[ProcessKey],
    pid: u32,
    what: &str,
) -> Result<(), String> {
    match keys.iter().all(|&key| session.daemon.registry.borrow().has_about(key)) {
        true => Ok(()),
        false => Err(format!(
            "the jitd in process {pid} is too old to {what}; upgrade it and restart the process"
        )),
    }
}

/// `request` is an `Inspect` or a `Sample`.
pub async fn inspect(session: &mut Session, pid: u32, request: Message) -> Result<()> {
    charge_for_search(session).await;
    let answer = relay(session, pid, request).await.map_or_else(Message::Refused, Message::Done);
    session.socket.send(&[answer]).await
}

/// Forwards the request to each agent in the process, and streams their answers to the client
/// without storing them.
async fn relay(session: &mut Session, pid: u32, request: Message) -> Result<(), String> {
    let (keys, mut bytes) = (agents_in(session, pid)?, 0);
    if matches!(request, Message::Sample(_)) {
        require_new_agent(session, &keys, pid, "sample stacks")?;
    }
    let silent = |_| format!("process {pid} has not answered in {AGENT_TIMEOUT:?}; is it stopped?");
    let gone = || format!("process {pid} exited or lost its connection before it answered");
    for key in keys {
        let inspect_requests =
            session.daemon.registry.borrow().attachment(key).map(|it| it.inspect_requests.clone());
        let (inspect_requests, (waiting, mut answers)) =
            (inspect_requests.ok_or_else(gone)?, tokio::sync::mpsc::channel(1));
        let asked =
            timeout(AGENT_TIMEOUT, inspect_requests.send((request.clone().into(), waiting))).await;
        asked.map_err(silent)?.map_err(|_| gone())?;
        while let Message::Part(part) =
            timeout(AGENT_TIMEOUT, answers.recv()).await.map_err(silent)?.ok_or_else(gone)?
        {
            bytes += jitd_proto::MAX_PAYLOAD / 2;
            if bytes > MAX_ANSWER_BYTES {
                return Err(format!(
                    "the answer of process {pid} is over {} MiB",
                    MAX_ANSWER_BYTES >> 20
                ));
            }
            session.socket.send(&[Message::Part(part)]).await.map_err(|error| error.to_string())?;
        }
    }
    Ok(())
}

/// Asks each agent in the process to turn the switches on, and waits until their pages show it.
async fn switch(session: &Session, Set { pid, switches }: Set) -> Result<(), String> {
    let (registry, started) = (&session.daemon.registry, Instant::now());
    let keys = agents_in(session, pid)?;
    if switches.contains(Switches::ON) {
        require_new_agent(session, &keys, pid, "be switched on")?;
    }
    if registry.borrow_mut().may_log(session.peer.uid) {
        let switches: Vec<&str> = switches.names().collect();
        tracing::info!(uid = session.peer.uid, pid, ?switches, "switching on");
    }
    for &key in &keys {
        registry.borrow_mut().request_switches(key, switches);
    }
    while !keys.iter().all(|&key| registry.borrow_mut().has_applied(key, switches)) {
        if !keys.iter().any(|&key| registry.borrow().attachment(key).is_some()) {
            return Err(format!("process {pid} exited or lost its connection before it obeyed"));
        }
        if started.elapsed() > AGENT_TIMEOUT {
            return Err(format!(
                "process {pid} has not answered in {AGENT_TIMEOUT:?}; if it is stopped, it will obey when it runs again"
            ));
        }
        tokio::time::sleep(SWITCH_POLL_INTERVAL).await;
    }
    Ok(())
}
