//! This host's profiles, in a redb table keyed by user, service and function.
//!
//! Every change is one transaction, so a daemon that is killed leaves the previous state. A write
//! merges with what is stored and never replaces it. The `bytes` and `entries` metrics are also the
//! database's running totals: `merge` adjusts them, and `prune` counts them afresh.

use super::error::StoreError;
use super::folder;
use super::metrics::StoreMetrics;
use super::retention::{Retention, now};
use super::service::{Changes, Service};
use jitd_proto::message::StoredService;
use jitd_proto::profile::{MAX_FILE, Profile, Record};
use redb::{ReadableDatabase, ReadableTable, TableDefinition};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A user, a service, and a function's key.
type Key<'a> = (&'a str, &'a str, u64);

/// Each value is the time of the last update, and a record.
const PROFILES: TableDefinition<Key, (u64, &[u8])> = TableDefinition::new("profiles");
/// The least number of seconds between two writes of an unchanged profile, which only renew its
/// time of update.
const REFRESH_INTERVAL: u64 = 60 * 60;
/// The bytes that an entry is charged besides its names and its record.
const ENTRY_OVERHEAD: usize = 32;

pub struct Database {
    redb: redb::Database,
    retention: Retention,
    metrics: Arc<StoreMetrics>,
}

fn entry_size((user, service, _): Key, record: &[u8]) -> u64 {
    (user.len() + service.len() + record.len() + ENTRY_OVERHEAD) as u64
}

fn key_range(Service { user, name }: &Service) -> RangeInclusive<Key<'_>> {
    (&**user, &**name, 0)..=(&**user, &**name, u64::MAX)
}

impl Database {
    pub fn open(
        folder: &Path,
        retention: Retention,
        metrics: Arc<StoreMetrics>,
    ) -> Result<Database, StoreError> {
        let mut redb = folder::open(folder)?;
        redb.check_integrity()?;
        let database = Database { redb, retention, metrics };
        database.prune()?;
        Ok(database)
    }

    /// Returns the service's records, the most recently updated first, up to [`MAX_FILE`] bytes.
    pub fn read(&self, service: &Service) -> Result<Vec<u8>, StoreError> {
        let (table, mut found) = (self.redb.begin_read()?.open_table(PROFILES)?, Vec::new());
        for entry in table.range(key_range(service))? {
            let (key, value) = entry?;
            found.push((Reverse(value.value().0), key.value().2));
        }
        found.sort_unstable();
        let mut records = Vec::new();
        for (_, key) in found {
            let Some(value) = table.get((&*service.user, &*service.name, key))? else { continue };
            match Record::new(value.value().1) {
                Ok(record) if records.len() + record.bytes.len() > MAX_FILE => break,
                Ok(Record { head, bytes })
                    if !self.retention.has_expired(head.key, head.learned_at) =>
                {
                    records.extend(bytes)
                }
                _ => {}
            }
        }
        Ok(records)
    }

    /// Merges the profiles in one transaction, and returns the functions whose records changed.
    pub fn merge<'a>(
        &self,
        given: impl Iterator<Item = (&'a Service, Profile)>,
    ) -> Result<Changes, StoreError> {
        let (transaction, mut changes) = (self.redb.begin_write()?, Changes::new());
        let [mut added, mut removed, mut new_entries, mut writes] = [0; 4];
        let mut table = transaction.open_table(PROFILES)?;
        for (service, profile) in given {
            let key = (&*service.user, &*service.name, profile.key);
            let old = table.get(key)?.map(|it| (it.value().0, it.value().1.to_vec()));
            let stored = old.as_ref().and_then(|(_, record)| Profile::decode(record).ok());
            let merged = self.retention.combine(stored.filter(|it| it.key == key.2), Some(profile));
            let Some(record) = merged.and_then(|it| it.encode()) else { continue };
            match &old {
                Some((at, old))
                    if *old == record && now().saturating_sub(*at) < REFRESH_INTERVAL =>
                {
                    continue;
                }
                Some((_, old)) => removed += entry_size(key, old),
                None => new_entries += 1,
            }
            table.insert(key, (now(), &*record))?;
            (added, writes) = (added + entry_size(key, &record), writes + 1);
            if old.is_none_or(|(_, old)| old != record) {
                changes.entry(service.clone()).or_default().insert(key.2);
            }
        }
        drop(table);
        if writes > 0 {
            transaction.commit()?;
        }
        self.metrics.writes.fetch_add(writes, Relaxed);
        self.metrics.entries.fetch_add(new_entries, Relaxed);
        let bytes = (self.metrics.bytes.load(Relaxed) + added).saturating_sub(removed);
        self.metrics.bytes.store(bytes, Relaxed);
        if bytes > self.retention.bytes {
            self.prune()?;
        }
        Ok(changes)
    }

    pub fn list(
        &self,
        is_wanted: impl Fn(&str, &str) -> bool,
    ) -> Result<Vec<StoredService>, StoreError> {
        let mut services = BTreeMap::<(String, String), StoredService>::new();
        for entry in self.redb.begin_read()?.open_table(PROFILES)?.iter()? {
            let (key, value) = entry?;
            let (key @ (user, service, _), (updated_at, record)) = (key.value(), value.value());
            if is_wanted(user, service) {
                let sum = services.entry((user.into(), service.into())).or_default();
                sum.functions += 1;
                sum.bytes += entry_size(key, record);
                sum.updated_at = sum.updated_at.max(updated_at);
            }
        }
        Ok(services
            .into_iter()
            .map(|((user, service), sum)| StoredService { user, service, ..sum })
            .collect())
    }

    pub fn clear(&self, services: &[Service]) -> Result<(), StoreError> {
        let transaction = self.redb.begin_write()?;
        for service in services {
            transaction.open_table(PROFILES)?.retain_in(key_range(service), |_, _| false)?;
        }
        transaction.commit()?;
        self.prune()
    }

    /// Removes damaged and expired profiles. If the store is still over its limit, this evicts down
    /// to nine tenths of it. Each eviction takes the least recently updated profile of the user who
    /// has the most bytes, so that one user cannot push out another who has less.
    pub fn prune(&self) -> Result<(), StoreError> {
        let transaction = self.redb.begin_write()?;
        let mut table = transaction.open_table(PROFILES)?;
        let mut users = BTreeMap::<String, (u64, Vec<_>)>::new();
        let [mut damaged, mut expired, mut evicted] = [0; 3];
        table.retain(|key @ (user, service, function), (updated_at, record)| {
            match Record::new(record) {
                Ok(Record { head, .. })
                    if self.retention.has_expired(head.key, head.learned_at) =>
                {
                    expired += 1
                }
                Ok(Record { head, .. }) if head.key == function => {
                    let ((bytes, entries), size) =
                        (users.entry(user.into()).or_default(), entry_size(key, record));
                    entries.push((Reverse(updated_at), service.to_string(), function, size));
                    *bytes += size;
                    return true;
                }
                _ => damaged += 1,
            }
            false
        })?;
        users.values_mut().for_each(|(_, entries)| entries.sort());
        let mut total: u64 = users.values().map(|(bytes, _)| bytes).sum();
        let goal = if total > self.retention.bytes { self.retention.bytes / 10 * 9 } else { total };
        while total > goal
            && let Some((user, (bytes, entries))) =
                users.iter_mut().max_by_key(|(_, (bytes, _))| *bytes)
            && let Some((_, service, function, size)) = entries.pop()
        {
            table.remove((&**user, &*service, function))?;
            (*bytes, total, evicted) = (*bytes - size, total - size, evicted + 1);
        }
        drop(table);
        transaction.commit()?;
        if damaged > 0 {
            tracing::warn!(count = damaged, "removed damaged profiles from the store");
        }
        let StoreMetrics { bytes, entries, .. } = &*self.metrics;
        bytes.store(total, Relaxed);
        entries.store(users.values().map(|(_, entries)| entries.len() as u64).sum(), Relaxed);
        self.metrics.damaged.fetch_add(damaged, Relaxed);
        self.metrics.expired.fetch_add(expired, Relaxed);
        self.metrics.evicted.fetch_add(evicted, Relaxed);
        Ok(())
    }
}
