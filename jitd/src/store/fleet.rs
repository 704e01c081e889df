//! Shares profiles with other hosts through Valkey or Redis. Agents are always served from the
//! local store, so the server only ever adds to what they get.
//!
//! A service is a hash of records by key. A write merges with what the server has, in a transaction
//! that fails if another host wrote first.

use super::database::{Changes, Database};
use super::folder::Problem;
use super::keeper::{self, profiles_in};
use super::retention::Retention;
use super::{Health, Service, Tallies};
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
/// Further changes wait for the next pull to find them.
const MAX_UNPUSHED_SERVICES: usize = 1024;
const MAX_UNPUSHED_KEYS: usize = 10_000;

pub enum Errand {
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
enum Fault {
    Down(String),
    /// The server is there, and may well take another request.
    Refused(String),
    Local(String),
}

impl From<redis::RedisError> for Fault {
    fn from(error: redis::RedisError) -> Fault {
        let is_down = error.is_io_error() || error.is_unrecoverable_error();
        if is_down { Fault::Down(error.to_string()) } else { Fault::Refused(error.to_string()) }
    }
}

type Result<T, E = Fault> = std::result::Result<T, E>;

pub struct Fleet {
    client: redis::Client,
    connection: Option<redis::Connection>,
    last_attempt: Option<Instant>,
    health: Health,
    local: keeper::Handle,
    retention: Retention,
    tallies: Arc<Tallies>,
    unpushed: Changes,
    pulls: BTreeMap<Service, Instant>,
}

/// A user's name has no colon.
fn hash_of(Service { user, name }: &Service) -> String {
    format!("jitd:{FORMAT}:{user}:{name}")
}

fn decode(key: u64, record: &[u8]) -> Option<Profile> {
    Profile::decode(record).ok().filter(|profile| profile.key == key)
}

impl Fleet {
    pub fn new(
        client: redis::Client,
        local: keeper::Handle,
        retention: Retention,
        tallies: Arc<Tallies>,
    ) -> Fleet {
        // The address alone has no password.
        let health = Health::of(client.get_connection_info().addr());
        let (connection, last_attempt, unpushed, pulls) = Default::default();
        Fleet {
            client,
            connection,
            last_attempt,
            health,
            local,
            retention,
            tallies,
            unpushed,
            pulls,
        }
    }

    pub fn run(mut self, errands: Receiver<Errand>) {
        let mut next_push = Instant::now();
        loop {
            match errands.recv_timeout(next_push.saturating_duration_since(Instant::now())) {
                Ok(Errand::Push(changes)) => changes
                    .into_iter()
                    .for_each(|(service, keys)| self.note_unpushed(&service, keys)),
                Ok(Errand::Refresh(service)) if self.pulls.contains_key(&service) => {}
                Ok(Errand::Refresh(service)) => {
                    _ = self.attempt(|it, server| it.pull(server, &service))
                }
                Ok(Errand::Pull(service, _done)) => {
                    _ = self.attempt(|it, server| it.pull(server, &service))
                }
                Ok(Errand::Clear { user, service, done }) => {
                    let outcome = self.attempt(|it, server| it.clear(server, user, service));
                    _ = done.send(outcome.map_err(
                        |(Fault::Down(why) | Fault::Refused(why) | Fault::Local(why))| why,
                    ));
                }
                Ok(Errand::Stop) | Err(RecvTimeoutError::Disconnected) => return self.push_all(),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if next_push <= Instant::now() {
                self.push_all();
                self.pulls.retain(|_, at| at.elapsed() < PULL_INTERVAL);
                next_push = Instant::now() + PUSH_INTERVAL.mul_f32(0.5 + fastrand::f32());
            }
        }
    }

    fn note_unpushed(&mut self, service: &Service, keys: BTreeSet<u64>) {
        let has_room =
            self.unpushed.len() < MAX_UNPUSHED_SERVICES || self.unpushed.contains_key(service);
        if has_room && !keys.is_empty() {
            let unpushed = self.unpushed.entry(service.clone()).or_default();
            unpushed.extend(keys.into_iter().take(MAX_UNPUSHED_KEYS - unpushed.len()));
        }
    }

    fn connect(&mut self) -> redis::RedisResult<redis::Connection> {
        self.last_attempt = Some(Instant::now());
        let connection = self.client.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        Ok(connection)
    }

    fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut Fleet, &mut redis::Connection) -> Result<T>,
    ) -> Result<T> {
        let is_too_soon = self.last_attempt.is_some_and(|at| at.elapsed() < RECONNECT_INTERVAL);
        if self.connection.is_none() && is_too_soon {
            return Err(Fault::Down("it is down".into()));
        }
        let server = self.connection.take().map_or_else(|| self.connect(), Ok);
        let outcome =
            server.map_err(|error| Fault::Down(error.to_string())).and_then(|mut server| {
                let outcome = work(self, &mut server);
                self.connection = matches!(outcome, Ok(_) | Err(Fault::Local(_))).then_some(server);
                outcome
            });
        match &outcome {
            Ok(_) => self.health.note(&self.tallies.fleet, Ok(())),
            Err(Fault::Local(_)) => {}
            Err(fault @ (Fault::Down(why) | Fault::Refused(why))) => {
                self.last_attempt = matches!(fault, Fault::Down(_)).then(Instant::now);
                self.health.note(&self.tallies.fleet, Err(why.clone()));
            }
        }
        outcome
    }

    /// With nothing to push, it still finds out now and then whether the server is up.
    fn push_all(&mut self) {
        let is_due = self.last_attempt.is_none_or(|at| at.elapsed() >= PULL_INTERVAL);
        if self.unpushed.is_empty()
            && (is_due || self.connection.is_none())
            && self.attempt(|_, server| Ok(server.ping::<()>()?)).is_ok()
        {
            self.last_attempt = Some(Instant::now());
        }
        for (service, keys) in std::mem::take(&mut self.unpushed) {
            // What is refused waits for the next pull, so that it holds up no other service.
            if let Ok(false) | Err(Fault::Down(_)) =
                self.attempt(|it, server| it.push(server, &service, &keys))
            {
                self.note_unpushed(&service, keys);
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
        self.unpushed.retain(|service, _| !is_cleared(hash_of(service).as_bytes()));
        let hashes: Vec<Vec<u8>> = match is_one {
            true => vec![start.clone().into()],
            false => server.scan_match(format!("jitd:{FORMAT}:*"))?.collect::<Result<_, _>>()?,
        };
        Ok(hashes.into_iter().filter(|it| is_cleared(it)).try_for_each(|it| server.del(it))?)
    }

    fn ask_local<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T> {
        let reply = self.local.call(work).blocking_recv();
        reply.unwrap_or_else(|_| Err("the local store is busy".into())).map_err(Fault::Local)
    }

    fn local_profiles(&self, service: &Service) -> Result<BTreeMap<u64, Profile>> {
        let service = service.clone();
        let records = self.ask_local(move |database| database.read(&service))?;
        Ok(profiles_in(&records, &self.tallies).map(|profile| (profile.key, profile)).collect())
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
        self.tallies.pushed.fetch_add(if is_done { count } else { 0 }, Relaxed);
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
        self.tallies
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
