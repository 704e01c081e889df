//! The saved profiles that a process was given. Each is decoded only when its function turns up.

use super::names::Key;
use jitd_proto::profile::{self, Damage, MAX_FILE, Profile};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// What the saved profiles say about a function that has not run much.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prospect {
    /// It was compiled. Make its [`Function`](crate::Function), and tick from now on.
    Hot,
    /// It has a profile, for the sake of its callers.
    Profiled,
    /// It has no profile.
    Cold,
    /// The profiles are still on their way.
    Unknown,
}

impl Prospect {
    /// While it is [`Unknown`](Prospect::Unknown), a function asks again after so many calls and back edges.
    pub const RETRY_COUNTDOWN: u32 = 200;
}

#[derive(Default)]
pub(crate) struct SavedProfiles {
    records: Vec<u8>,
    places: FxHashMap<Key, (Range<usize>, Prospect)>,
    name_hashes: FxHashSet<u64>,
    /// The first thing that was wrong with a record.
    pub damage: Option<Damage>,
}

impl SavedProfiles {
    pub fn new(records: Vec<u8>) -> SavedProfiles {
        let mut saved = SavedProfiles::default();
        for record in profile::records(&records) {
            match record {
                Ok(record) => {
                    let start = record.bytes.as_ptr().addr() - records.as_ptr().addr();
                    let prospect =
                        if record.head.entries > 0 { Prospect::Hot } else { Prospect::Profiled };
                    saved.places.insert(
                        Key(record.head.key),
                        (start..start + record.bytes.len(), prospect),
                    );
                    saved.name_hashes.insert(FxBuildHasher.hash_one(record.head.name));
                }
                Err(damage) => _ = saved.damage.get_or_insert(damage),
            }
        }
        SavedProfiles { records, ..saved }
    }

    pub fn read(path: &Path) -> io::Result<SavedProfiles> {
        // Opening a pipe would wait for its writer.
        let file = std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        file.take(2 * MAX_FILE as u64).read_to_end(&mut bytes)?;
        Ok(SavedProfiles::new(profile::open_file(&bytes).map_err(io::Error::other)?.to_vec()))
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn prospect(&self, key: Key) -> Prospect {
        self.places.get(&key).map_or(Prospect::Cold, |&(_, prospect)| prospect)
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.name_hashes.contains(&FxBuildHasher.hash_one(name))
    }

    pub fn profiles(&self) -> impl Iterator<Item = Profile> {
        self.places.keys().filter_map(|&key| self.get(key))
    }

    pub fn get(&self, key: Key) -> Option<Profile> {
        Profile::decode(&self.records[self.places.get(&key)?.0.clone()]).ok()
    }
}
