//! Passes profiles between the VMs of a process and its link or files.
//!
//! Only a VM's thread may touch its functions' profiles, so no other thread can push or pull them. Instead the
//! link starts a new *epoch* when saved profiles have come, and whenever it is time to send. Each VM notices that
//! at its next tick, and then takes what has come and flushes what has changed.

use super::saved::SavedProfiles;
use crate::base::fork;
use crate::base::options::Options;
use crate::base::options::expand_pid;
use crate::base::stderr;
use jitd_proto::profile::{MAX_FILE, Profile, write_file};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

/// Further functions are left out, until the link has taken some.
const MAX_WAITING: usize = 10_000;

#[derive(Default)]
pub(crate) struct ProfileExchange {
    epoch: AtomicU32,
    /// Whether the options let it take profiles from a daemon, and give them to one.
    asks_daemon: bool,
    tells_daemon: bool,
    has_file: bool,
    keeps_for_file: bool,
    is_expected: AtomicBool,
    daemon_stores: AtomicBool,
    shared: Mutex<Shared>,
}

#[derive(Default)]
struct Shared {
    saved: Option<Arc<SavedProfiles>>,
    for_daemon: BTreeMap<u64, Profile>,
    for_file: BTreeMap<u64, Profile>,
}

fn add_to(profiles: &mut BTreeMap<u64, Profile>, profile: &Profile) {
    if profiles.len() < MAX_WAITING || profiles.contains_key(&profile.key) {
        profiles
            .entry(profile.key)
            .and_modify(|it| it.merge(profile))
            .or_insert_with(|| profile.clone());
    }
}

impl ProfileExchange {
    pub fn new(options: &Options) -> ProfileExchange {
        // Under `sync` runs must repeat, but what a daemon has differs from run to run.
        let tells_daemon =
            !(options.sockets.is_empty() || options.off || options.sync || options.cold);
        let file = options.profile.as_deref().filter(|_| !options.off && !options.cold);
        let saved = file.and_then(|path| {
            let warn =
                |what: String| stderr::warn(format!("the profile {}: {what}", path.display()));
            match SavedProfiles::read(path) {
                Ok(saved) => {
                    if let Some(damage) = &saved.damage {
                        warn(format!("{damage}; using the others"));
                    }
                    Some(Arc::new(saved))
                }
                Err(error) => {
                    warn(format!("{error}; starting cold"));
                    None
                }
            }
        });
        ProfileExchange {
            epoch: 1.into(),
            asks_daemon: tells_daemon && saved.is_none(),
            tells_daemon,
            has_file: saved.is_some(),
            keeps_for_file: options.save_profile.is_some(),
            is_expected: saved.is_some().into(),
            daemon_stores: false.into(),
            shared: Mutex::new(Shared { saved, ..Shared::default() }),
        }
    }

    /// For a VM's thread. The link's is stopped around a `fork`, and must not hold one off.
    fn with_shared<T>(&self, work: impl FnOnce(&mut Shared) -> T) -> T {
        let _no_fork = fork::hold_off();
        self.with_shared_in_link(work)
    }

    fn with_shared_in_link<T>(&self, work: impl FnOnce(&mut Shared) -> T) -> T {
        work(&mut self.shared.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Whether functions need keys, since a daemon may come at any time.
    pub fn is_in_use(&self) -> bool {
        self.tells_daemon || self.has_file || self.keeps_for_file
    }

    /// Whether there are saved profiles, or an answer with some may still come.
    pub fn is_expected(&self) -> bool {
        self.is_expected.load(Relaxed)
    }

    /// Whether anything would keep a profile that is added.
    pub fn is_wanted(&self) -> bool {
        self.keeps_for_file || self.daemon_stores.load(Relaxed)
    }

    /// Whether this process takes profiles from others, or leaves its own to them.
    pub fn has_warm_starts(&self) -> bool {
        self.has_file || self.is_wanted()
    }

    pub fn epoch(&self) -> u32 {
        self.epoch.load(Relaxed)
    }

    pub fn start_epoch(&self) {
        self.epoch.fetch_add(1, Relaxed);
    }

    pub fn saved(&self) -> Option<Arc<SavedProfiles>> {
        self.with_shared(|shared| shared.saved.clone())
    }

    pub fn add(&self, profile: Profile) {
        self.with_shared(|shared| {
            if self.daemon_stores.load(Relaxed) {
                add_to(&mut shared.for_daemon, &profile);
            }
            if self.keeps_for_file {
                add_to(&mut shared.for_file, &profile);
            }
        });
    }

    /// The link has connected. Returns whether to ask that daemon for profiles.
    pub fn note_daemon(&self) -> bool {
        self.daemon_stores.store(self.tells_daemon, Relaxed);
        self.is_expected.fetch_or(self.asks_daemon, Relaxed);
        self.asks_daemon
    }

    pub fn note_answer(&self, saved: SavedProfiles, has_store: bool) {
        self.daemon_stores.fetch_and(has_store, Relaxed);
        self.is_expected.store(!saved.is_empty(), Relaxed);
        self.with_shared_in_link(|shared| shared.saved = Some(Arc::new(saved)));
        self.start_epoch();
    }

    pub fn take_for_daemon(&self) -> Option<Profile> {
        self.with_shared_in_link(|shared| Some(shared.for_daemon.pop_first()?.1))
    }

    pub fn has_more_for_daemon(&self) -> bool {
        self.with_shared_in_link(|shared| !shared.for_daemon.is_empty())
    }

    /// Writes the profiles, with those of the file that the process started from. It writes no empty file.
    pub fn write(&self, path: &Path) {
        let mut records = Vec::new();
        self.with_shared(|Shared { saved, for_file, .. }| {
            let earlier = saved.iter().filter(|_| self.has_file).flat_map(|it| it.profiles());
            earlier.for_each(|profile| add_to(for_file, &profile));
            for record in for_file.values().filter_map(Profile::encode) {
                if records.len() + record.len() <= MAX_FILE {
                    records.extend(record);
                }
            }
        });
        let path = expand_pid(path);
        if !records.is_empty()
            && let Err(error) = write_file(&path, &records)
        {
            stderr::warn(format!("cannot write the profile to {}: {error}", path.display()));
        }
    }
}
