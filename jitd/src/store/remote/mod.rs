//! Shares profiles with other hosts through Valkey or Redis. Agents are always served from the
//! local store, so the server only ever adds to what they get.
//!
//! A service is a hash of records by key. A write merges with what the server has, in a transaction
//! that fails if another host wrote first.
//!
//! A server may answer, and even read, while it refuses every write. So any failure marks it as
//! down, and only a probe that makes every kind of request marks it as up again.

use super::database::{Changes, Database};
use super::folder::StoreError;
use super::retention::Retention;
use super::writer::{self, decode_profiles};
use super::{Health, Service, StoreMetrics};
use jitd_proto::profile::{FORMAT, MAX_FILE, Profile};
use redis::Commands;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

const TIMEOUT: Duration = Duration::from_secs(2);
/// Changes gather for so long, on average. The wait is random, so that hosts that collide part.
const PUSH_INTERVAL: Duration = Duration::from_millis(500);
const RECONNECT_INTERVAL: Duration = Duration::from_secs(2);
/// For a service that this host has profiles of.
const PULL_INTERVAL: Duration = Duration::from_secs(10);
/// While the server is up. Otherwise it is probed at each `RECONNECT_INTERVAL`.
const PROBE_INTERVAL: Duration = Duration::from_secs(10);
/// Further changes wait for the next pull to find them.
const MAX_UNPUSHED_SERVICES: usize = 1024;
const MAX_UNPUSHED_KEYS: usize = 10_000;

pub enum SyncRequest {
    Push(Changes),
    Refresh(Service),
    /// The sender is dropped when it is done.
    Pull(Service, oneshot::Sender<()>),
    /// With no service, all of the user's.
    Clear {
        user: String,
        service: Option<String>,
        done: oneshot::Sender<Result<(), String>>,
    },
    Stop,
}

/// Why an exchange with the server came to nothing.
enum SyncError {
    Down(String),
    /// The server is there, and may well take another request.
    Refused(String),
    /// Someone else has put a value under a service's key, which says nothing of the server.
    WrongType(String),
    Local(String),
}

impl SyncError {
    fn why(&self) -> &str {
        let (SyncError::Down(why)
        | SyncError::Refused(why)
        | SyncError::WrongType(why)
        | SyncError::Local(why)) = self;
        why
    }
}

impl From<redis::RedisError> for SyncError {
    fn from(error: redis::RedisError) -> SyncError {
        let why = error.to_string();
        if error.is_io_error() || error.is_unrecoverable_error() {
            return SyncError::Down(why);
        }
        // A transaction has an error for each command, and the first tells the cause.
        match error.into_server_errors().as_deref() {
            Some([(_, first), ..]) if first.code() == "WRONGTYPE" => {
                SyncError::WrongType(first.to_string())
            }
            Some([(_, first), ..]) => SyncError::Refused(first.to_string()),
            _ => SyncError::Refused(why),
        }
    }
}

type Result<T, E = SyncError> = std::result::Result<T, E>;

pub struct RemoteSync {
    client: redis::Client,
    connection: Option<redis::Connection>,
    next_connect: Instant,
    next_probe: Instant,
    health: Health,
    local: writer::Handle,
    retention: Retention,
    metrics: Arc<StoreMetrics>,
    unpushed: Changes,
    /// The services that the server has refused, and their changes. They wait for a probe to pass.
    refused: Changes,
    pulls: BTreeMap<Service, Instant>,
}

/// A user's name has no colon.
fn hash_of(Service { user, name }: &Service) -> String {
    format!("jitd:{FORMAT}:{user}:{name}")
}

fn note(changes: &mut Changes, service: &Service, keys: BTreeSet<u64>) {
    if changes.len() < MAX_UNPUSHED_SERVICES || changes.contains_key(service) {
        let noted = changes.entry(service.clone()).or_default();
        noted.extend(keys.into_iter().take(MAX_UNPUSHED_KEYS - noted.len()));
    }
}

/// Makes each kind of request that a push and a pull make, and leaves the hash's fields as they were.
fn probe(server: &mut redis::Connection, hash: &str, retention: Retention) -> Result<()> {
    const FIELD: &str = "probe";
    redis::cmd("WATCH").arg(hash).exec(server)?;
    redis::cmd("HMGET").arg(hash).arg(FIELD).exec(server)?;
    let mut writes = redis::pipe();
    writes.hset(hash, FIELD, "").expire(hash, retention.seconds() as i64).hdel(hash, FIELD).ping();
    // If another host has written first, the server has still agreed to each command.
    writes.atomic().exec(server)?;
    Ok(redis::cmd("HGETALL").arg(hash).exec(server)?)
}

fn decode(key: u64, record: &[u8]) -> Option<Profile> {
    Profile::decode(record).ok().filter(|profile| profile.key == key)
}

impl RemoteSync {
    pub fn new(
        client: redis::Client,
        local: writer::Handle,
        retention: Retention,
        metrics: Arc<StoreMetrics>,
    ) -> RemoteSync {
        // The address alone has no password.
        let health = Health::of(client.get_connection_info().addr());
        let (connection, unpushed, refused, pulls) = Default::default();
        RemoteSync {
            client,
            connection,
            next_connect: Instant::now(),
            next_probe: Instant::now(),
            health,
            local,
            retention,
            metrics,
            unpushed,
            refused,
            pulls,
        }
    }

    pub fn run(mut self, errands: Receiver<SyncRequest>) {
        let mut next_push = Instant::now();
        loop {
            match errands.recv_timeout(next_push.saturating_duration_since(Instant::now())) {
                Ok(SyncRequest::Push(changes)) => changes
                    .into_iter()
                    .for_each(|(service, keys)| self.note_unpushed(&service, keys)),
                Ok(SyncRequest::Refresh(service)) if self.pulls.contains_key(&service) => {}
                Ok(SyncRequest::Refresh(service)) => self.attempt_pull(&service),
                Ok(SyncRequest::Pull(service, _done)) => self.attempt_pull(&service),
                Ok(SyncRequest::Clear { user, service, done }) => {
                    let outcome = self.attempt(|it, server| it.clear(server, user, service));
                    _ = done.send(outcome.map_err(|fault| fault.why().into()));
                }
                Ok(SyncRequest::Stop) | Err(RecvTimeoutError::Disconnected) => {
                    return self.push_all();
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if self.next_probe <= Instant::now() {
                self.check_health();
            }
            if next_push <= Instant::now() {
                self.push_all();
                self.pulls.retain(|_, at| at.elapsed() < PULL_INTERVAL);
                next_push = Instant::now() + PUSH_INTERVAL.mul_f32(0.5 + fastrand::f32());
            }
        }
    }

    fn note_unpushed(&mut self, service: &Service, keys: BTreeSet<u64>) {
        if !keys.is_empty() {
            note(&mut self.unpushed, service, keys);
        }
    }

    fn connect(&self) -> redis::RedisResult<redis::Connection> {
        let connection = self.client.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        Ok(connection)
    }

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
            Err(fault) => {
                let soon = Instant::now() + RECONNECT_INTERVAL;
                self.next_probe = self.next_probe.min(soon);
                if let SyncError::Down(_) = fault {
                    (self.next_connect, self.next_probe) = (soon, soon);
                }
                self.health.note(&self.metrics.fleet, Err(fault.why().into()));
            }
        }
        outcome
    }

    /// A cluster's node or a user's rights may refuse only some keys, so each service that has been
    /// refused is probed as well.
    fn check_health(&mut self) {
        self.next_probe = Instant::now() + PROBE_INTERVAL;
        let outcome = self.attempt(|it, server| {
            while let Some((service, keys)) = it.refused.pop_first() {
                match probe(server, &hash_of(&service), it.retention) {
                    Ok(()) => it.note_unpushed(&service, keys),
                    Err(fault @ SyncError::WrongType(_)) => return Err(fault),
                    Err(fault) => {
                        it.refused.insert(service, keys);
                        return Err(fault);
                    }
                }
            }
            // No user has an empty name.
            let own = Service { user: String::new(), name: "probe".into() };
            probe(server, &hash_of(&own), it.retention)
        });
        if outcome.is_ok() {
            self.health.note(&self.metrics.fleet, Ok(()));
        }
    }

    fn attempt_pull(&mut self, service: &Service) {
        if let Err(SyncError::Refused(_)) = self.attempt(|it, server| it.pull(server, service)) {
            note(&mut self.refused, service, BTreeSet::new());
        }
    }

    fn push_all(&mut self) {
        for (service, keys) in std::mem::take(&mut self.unpushed) {
            match self.attempt(|it, server| it.push(server, &service, &keys)) {
                Ok(false) | Err(SyncError::Down(_)) => self.note_unpushed(&service, keys),
                Err(SyncError::Refused(_)) => note(&mut self.refused, &service, keys),
                Ok(true) | Err(SyncError::WrongType(_) | SyncError::Local(_)) => {}
            }
        }
    }

    fn clear(
        &mut self,
        server: &mut redis::Connection,
        user: String,
        name: Option<String>,
    ) -> Result<()> {
        let (is_one, start) =
            (name.is_some(), hash_of(&Service { user, name: name.unwrap_or_default() }));
        let is_cleared =
            |hash: &[u8]| hash == start.as_bytes() || !is_one && hash.starts_with(start.as_bytes());
        for changes in [&mut self.unpushed, &mut self.refused] {
            changes.retain(|service, _| !is_cleared(hash_of(service).as_bytes()));
        }
        let hashes: Vec<Vec<u8>> = match is_one {
            true => vec![start.clone().into()],
            false => server.scan_match(format!("jitd:{FORMAT}:*"))?.collect::<Result<_, _>>()?,
        };
        Ok(hashes.into_iter().filter(|it| is_cleared(it)).try_for_each(|it| server.del(it))?)
    }

    fn ask_local<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T> {
        let reply = self.local.call(work).blocking_recv();
        reply.unwrap_or_else(|_| Err("the local store is busy".into())).map_err(SyncError::Local)
    }

    fn local_profiles(&self, service: &Service) -> Result<BTreeMap<u64, Profile>> {
        let service = service.clone();
        let records = self.ask_local(move |database| database.read(&service))?;
        Ok(decode_profiles(&records, &self.metrics).map(|profile| (profile.key, profile)).collect())
    }

    /// Returns false if another host wrote first.
    fn push(
        &self,
        server: &mut redis::Connection,
        service: &Service,
        keys: &BTreeSet<u64>,
    ) -> Result<bool> {
        let (hash, mut ours, mut writes) =
            (hash_of(service), self.local_profiles(service)?, redis::pipe());
        redis::cmd("WATCH").arg(&hash).exec(server)?;
        let theirs: Vec<Option<Vec<u8>>> =
            redis::cmd("HMGET").arg(&hash).arg(keys).query(server)?;
        let mut count = 0;
        for (&key, old) in keys.iter().zip(theirs) {
            let merged = self
                .retention
                .combine(old.as_deref().and_then(|it| decode(key, it)), ours.remove(&key));
            match merged.map(|it| it.encode()) {
                Some(Some(record)) if Some(&record) != old.as_ref() => {
                    _ = writes.hset(&hash, key, record).ignore()
                }
                None if old.is_some() => _ = writes.hdel(&hash, key).ignore(),
                _ => continue,
            }
            count += 1;
        }
        if count > 0 {
            writes.expire(&hash, self.retention.seconds() as i64).ignore();
        }
        // An empty transaction would not be sent, and the watch would stay.
        let is_done = writes.ping().ignore().atomic().query::<Option<()>>(server)?.is_some();
        self.metrics.pushed.fetch_add(if is_done { count } else { 0 }, Relaxed);
        Ok(is_done)
    }

    /// It also finds what the server lacks, as after an outage, and what it should not have.
    fn pull(&mut self, server: &mut redis::Connection, service: &Service) -> Result<()> {
        let hash = hash_of(service);
        let fields: Vec<(Vec<u8>, Vec<u8>)> = server.hgetall(&hash)?;
        let keyed =
            |(key, record): (Vec<u8>, _)| Some((str::from_utf8(&key).ok()?.parse().ok()?, record));
        let records: BTreeMap<u64, Vec<u8>> = fields.into_iter().filter_map(keyed).collect();
        self.pulls.insert(service.clone(), Instant::now());
        let mut theirs: Vec<_> =
            records.iter().filter_map(|(&key, record)| decode(key, record)).collect();
        theirs.sort_by_key(|profile| std::cmp::Reverse(profile.learned_at));
        let mut size = 0;
        let fitting = theirs.iter().take_while(|profile| {
            size += records[&profile.key].len();
            size <= MAX_FILE
        });
        let surplus: Vec<u64> =
            theirs.split_off(fitting.count()).iter().map(|profile| profile.key).collect();
        if !surplus.is_empty() {
            server.hdel::<_, _, ()>(&hash, &surplus)?;
        }

        let owner = service.clone();
        let changes = self
            .ask_local(move |database| database.merge(theirs.into_iter().map(|it| (&owner, it))))?;
        self.metrics
            .pulled
            .fetch_add(changes.values().map(|keys| keys.len() as u64).sum(), Relaxed);

        let ours = self.local_profiles(service)?;
        let differs =
            |key: &&u64| ours.get(key).and_then(Profile::encode).as_ref() != records.get(key);
        let missing = ours.keys().filter(|_| surplus.is_empty());
        let stale = records.keys().filter(|key| !surplus.contains(key));
        self.note_unpushed(service, missing.chain(stale).filter(differs).copied().collect());
        Ok(())
    }
}
