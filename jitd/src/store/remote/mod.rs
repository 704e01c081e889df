//! The thread that shares profiles with other hosts (a fleet) through a Valkey or Redis server.
//!
//! Agents are always served from the local store, so the server can only add to what they get. This
//! module decides when to talk to it, and [`exchange`] holds the commands. Local changes gather for
//! a moment and are then pushed. A service is pulled when one of its processes starts. A pull also
//! finds whatever the server lacks, so a change that is dropped here is only delayed.
//!
//! A server may accept connections and reads while it refuses every write, as a replica does. So
//! any failure marks it as down, and only a probe that makes every kind of request marks it as up
//! again.

mod error;
mod exchange;

use super::health::Health;
use super::metrics::StoreMetrics;
use super::retention::Retention;
use super::service::{Changes, Service};
use super::writer::WriterHandle;
use crossbeam_channel::{Receiver, at, select};
use error::{Result, SyncError};
use exchange::{Exchange, probe};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

const TIMEOUT: Duration = Duration::from_secs(2);
/// The mean time between pushes. Each wait is random, so that two hosts do not keep colliding.
const PUSH_INTERVAL: Duration = Duration::from_millis(500);
const RECONNECT_INTERVAL: Duration = Duration::from_secs(2);
/// The least time between pulls of a service that this host already has profiles of.
const PULL_INTERVAL: Duration = Duration::from_secs(10);
/// The time between probes while the server is up. While it is down, [`RECONNECT_INTERVAL`]
/// applies.
const PROBE_INTERVAL: Duration = Duration::from_secs(10);
/// Bounds on the pending changes. Further ones are dropped, and the next pull finds them again.
const MAX_UNPUSHED_SERVICES: usize = 1024;
const MAX_UNPUSHED_KEYS: usize = 10_000;

pub enum SyncRequest {
    /// Adds these changes to the next push.
    Push(Changes),
    /// Pulls the service, unless it was pulled within [`PULL_INTERVAL`].
    Refresh(Service),
    /// Pulls the service, and then drops the sender to signal that.
    Pull(Service, oneshot::Sender<()>),
    /// Deletes a service from the server, or all of the user's if `service` is `None`.
    Clear { user: String, service: Option<String>, done: oneshot::Sender<Result<(), String>> },
    /// Pushes what is pending, and ends the thread.
    Stop,
}

pub struct RemoteSync {
    client: redis::Client,
    connection: Option<redis::Connection>,
    next_connect: Instant,
    next_probe: Instant,
    health: Health,
    exchange: Exchange,
    unpushed: Changes,
    /// The services that the server has refused, with their changes. They wait for a probe to pass.
    refused: Changes,
    recent_pulls: BTreeMap<Service, Instant>,
}

fn add_bounded(changes: &mut Changes, service: &Service, keys: BTreeSet<u64>) {
    if changes.len() < MAX_UNPUSHED_SERVICES || changes.contains_key(service) {
        let queued = changes.entry(service.clone()).or_default();
        queued.extend(keys.into_iter().take(MAX_UNPUSHED_KEYS - queued.len()));
    }
}

impl RemoteSync {
    pub fn new(
        client: redis::Client,
        local: WriterHandle,
        retention: Retention,
        metrics: Arc<StoreMetrics>,
    ) -> RemoteSync {
        // The log names the address and not the URL, which may hold a password.
        let health = Health::of(client.get_connection_info().addr());
        let (connection, unpushed, refused, recent_pulls) = Default::default();
        RemoteSync {
            client,
            connection,
            next_connect: Instant::now(),
            next_probe: Instant::now(),
            health,
            exchange: Exchange { local, retention, metrics },
            unpushed,
            refused,
            recent_pulls,
        }
    }

    pub fn run(mut self, requests: Receiver<SyncRequest>) {
        let mut next_push = Instant::now();
        loop {
            let (probe_timer, push_timer) = (at(self.next_probe), at(next_push));
            select! {
                recv(requests) -> request => match request.unwrap_or(SyncRequest::Stop) {
                    SyncRequest::Push(changes) => {
                        for (service, keys) in changes {
                            self.queue_push(&service, keys);
                        }
                    }
                    SyncRequest::Refresh(service) if self.recent_pulls.contains_key(&service) => {}
                    SyncRequest::Refresh(service) => self.pull(&service),
                    SyncRequest::Pull(service, _done) => self.pull(&service),
                    SyncRequest::Clear { user, service, done } => {
                        let outcome = self.clear(&user, service.as_deref());
                        _ = done.send(outcome.map_err(|error| error.why().into()));
                    }
                    SyncRequest::Stop => return self.push_all(),
                },
                recv(probe_timer) -> _ => self.check_health(),
                recv(push_timer) -> _ => {
                    self.push_all();
                    self.recent_pulls.retain(|_, pulled_at| pulled_at.elapsed() < PULL_INTERVAL);
                    next_push = Instant::now() + PUSH_INTERVAL.mul_f32(0.5 + fastrand::f32());
                }
            }
        }
    }

    fn queue_push(&mut self, service: &Service, keys: BTreeSet<u64>) {
        if !keys.is_empty() {
            add_bounded(&mut self.unpushed, service, keys);
        }
    }

    fn connect(&self) -> redis::RedisResult<redis::Connection> {
        let connection = self.client.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        Ok(connection)
    }

    /// Runs `work` on a connection, unless the server is known to be down. A failure on the
    /// server's side discards the connection, which may be in the middle of a transaction, and
    /// brings the next probe forward.
    fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut RemoteSync, &mut redis::Connection) -> Result<T>,
    ) -> Result<T> {
        if Instant::now() < self.next_connect {
            return Err(SyncError::Down("it is down".into()));
        }
        let server = self.connection.take().map_or_else(|| self.connect(), Ok);
        let outcome =
            server.map_err(|error| SyncError::Down(error.to_string())).and_then(|mut server| {
                let outcome = work(self, &mut server);
                self.connection =
                    matches!(outcome, Ok(_) | Err(SyncError::Local(_))).then_some(server);
                outcome
            });
        match &outcome {
            Ok(_) | Err(SyncError::Local(_)) => {}
            Err(error) => {
                let soon = Instant::now() + RECONNECT_INTERVAL;
                self.next_probe = self.next_probe.min(soon);
                if let SyncError::Down(_) = error {
                    (self.next_connect, self.next_probe) = (soon, soon);
                }
                self.health.record(&self.exchange.metrics.fleet, Err(error.why().into()));
            }
        }
        outcome
    }

    /// Probes the server. A cluster node or an access list may refuse only some keys, so this also
    /// probes each service that has been refused.
    fn check_health(&mut self) {
        self.next_probe = Instant::now() + PROBE_INTERVAL;
        let outcome = self.attempt(|it, server| {
            while let Some((service, keys)) = it.refused.pop_first() {
                match probe(server, &service, it.exchange.retention) {
                    Ok(()) => it.queue_push(&service, keys),
                    Err(error @ SyncError::WrongType(_)) => return Err(error),
                    Err(error) => {
                        it.refused.insert(service, keys);
                        return Err(error);
                    }
                }
            }
            // No user has an empty name, so this key is not any service's.
            let own = Service { user: String::new(), name: "probe".into() };
            probe(server, &own, it.exchange.retention)
        });
        if outcome.is_ok() {
            self.health.record(&self.exchange.metrics.fleet, Ok(()));
        }
    }

    fn pull(&mut self, service: &Service) {
        let outcome = self.attempt(|it, server| {
            it.exchange.pull(server, service, || {
                _ = it.recent_pulls.insert(service.clone(), Instant::now())
            })
        });
        match outcome {
            Ok(differing) => self.queue_push(service, differing),
            Err(SyncError::Refused(_)) => add_bounded(&mut self.refused, service, BTreeSet::new()),
            Err(_) => {}
        }
    }

    fn push_all(&mut self) {
        for (service, keys) in std::mem::take(&mut self.unpushed) {
            match self.attempt(|it, server| it.exchange.push(server, &service, &keys)) {
                Ok(false) | Err(SyncError::Down(_)) => self.queue_push(&service, keys),
                Err(SyncError::Refused(_)) => add_bounded(&mut self.refused, &service, keys),
                Ok(true) | Err(SyncError::WrongType(_) | SyncError::Local(_)) => {}
            }
        }
    }

    fn clear(&mut self, user: &str, name: Option<&str>) -> Result<()> {
        self.attempt(|it, server| {
            for changes in [&mut it.unpushed, &mut it.refused] {
                changes.retain(|service, _| {
                    service.user != user || name.is_some_and(|name| name != service.name)
                });
            }
            exchange::clear(server, user, name)
        })
    }
}
