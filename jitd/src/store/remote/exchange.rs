//! The commands that move profiles between the local store and a Valkey or Redis server.
//!
//! Each service is a hash of records, by function key. Several hosts may write one hash at once, so
//! a push is an optimistic transaction: it watches the hash, merges its records with the local
//! ones, and writes them back unless another host wrote first. Merging is idempotent, so a push
//! that loses is simply repeated.

use super::error::{Result, SyncError};
use crate::store::database::Database;
use crate::store::error::StoreError;
use crate::store::metrics::StoreMetrics;
use crate::store::retention::Retention;
use crate::store::service::Service;
use crate::store::writer::WriterHandle;
use jitd_proto::profile::{FORMAT, MAX_FILE, Profile};
use redis::Commands;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The server's key for a service. It is unambiguous because a user's name has no colon.
fn hash_of(Service { user, name }: &Service) -> String {
    format!("jitd:{FORMAT}:{user}:{name}")
}

/// Makes each kind of request that a push and a pull make, and leaves the hash's fields as they were.
pub fn probe(
    server: &mut redis::Connection,
    service: &Service,
    retention: Retention,
) -> Result<()> {
    const FIELD: &str = "probe";
    let hash = &hash_of(service);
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

/// Deletes one of the user's services from the server, or all of them if `name` is `None`.
pub fn clear(server: &mut redis::Connection, user: &str, name: Option<&str>) -> Result<()> {
    let prefix = hash_of(&Service { user: user.into(), name: name.unwrap_or_default().into() });
    if name.is_some() {
        return Ok(server.del(prefix)?);
    }
    // The user's name is not part of the pattern, in which some of its characters could be wildcards.
    let hashes: Vec<Vec<u8>> =
        server.scan_match(format!("jitd:{FORMAT}:*"))?.collect::<Result<_, _>>()?;
    Ok(hashes
        .into_iter()
        .filter(|it| it.starts_with(prefix.as_bytes()))
        .try_for_each(|it| server.del(it))?)
}

/// The local side of a push or a pull.
pub struct Exchange {
    pub local: WriterHandle,
    pub retention: Retention,
    pub metrics: Arc<StoreMetrics>,
}

impl Exchange {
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
        Ok(self
            .metrics
            .decode_counting_damage(&records)
            .map(|profile| (profile.key, profile))
            .collect())
    }

    /// Merges the local profiles with these keys into the server. Returns false if another host
    /// wrote first, in which case nothing was written.
    pub fn push(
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

    /// Merges the server's profiles of a service into the local store, and calls `on_fetched` once
    /// it has read them. Returns the keys whose records still differ, which need a push: the server
    /// may have missed them in an outage, or may hold expired or damaged ones.
    pub fn pull(
        &self,
        server: &mut redis::Connection,
        service: &Service,
        on_fetched: impl FnOnce(),
    ) -> Result<BTreeSet<u64>> {
        let hash = hash_of(service);
        let fields: Vec<(Vec<u8>, Vec<u8>)> = server.hgetall(&hash)?;
        let keyed =
            |(key, record): (Vec<u8>, _)| Some((str::from_utf8(&key).ok()?.parse().ok()?, record));
        let records: BTreeMap<u64, Vec<u8>> = fields.into_iter().filter_map(keyed).collect();
        on_fetched();
        let mut theirs: Vec<_> =
            records.iter().filter_map(|(&key, record)| decode(key, record)).collect();
        // Trim the service to `MAX_FILE` bytes on the server, keeping the newest profiles.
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
        // A service that was just trimmed has no room for what the server lacks.
        let missing = ours.keys().filter(|_| surplus.is_empty());
        let stale = records.keys().filter(|key| !surplus.contains(key));
        Ok(missing.chain(stale).filter(differs).copied().collect())
    }
}
