//! What a process learned about a function, in a form that holds no address.
//!
//! Merging is a union, so its order does not matter and repeating it changes nothing. That lets any
//! number of processes and hosts write the same profile. `docs/warm-starts.md` states the format.

mod records;

pub use records::{
    Damage, FORMAT, FileError, Head, MAX_FILE, MAX_RECORD, Record, RecordReader, file_header,
    open_file, records, write_file,
};

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// How many distinct things a site tells apart.
pub const MAX_SEEN: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    /// A hash of the function's code.
    pub key: u64,
    pub name: String,
    /// When its oldest part was stored, in seconds since 1970. Zero until a store has it.
    pub learned_at: u64,
    /// The instructions at which it was compiled.
    pub entries: BTreeSet<u32>,
    pub sites: BTreeMap<u32, Site>,
    /// How often a speculation failed, by instruction and by index in [`crate::counters::REASONS`].
    pub failures: BTreeMap<(u32, u8), u32>,
    /// The allocations whose objects escape in a loop.
    pub escapes: BTreeSet<u32>,
    /// Facts that mean something to the host.
    pub marks: BTreeSet<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub runs: u32,
    pub branches: [u32; 2],
    pub flags: u16,
    pub seen: BTreeMap<Channel, Seen>,
}

/// One of the distributions that a site has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Channel {
    Operand(bool),
    Result,
    Targets,
    Shape(bool),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    /// Those that another process can tell, with how often they came.
    pub items: BTreeMap<u64, u16>,
    /// How many there were in all. Any number over [`MAX_SEEN`] stands for too many.
    pub distinct: u8,
}

fn keep_largest<K: Ord + Copy, V: Ord + Copy>(ours: &mut BTreeMap<K, V>, theirs: &BTreeMap<K, V>) {
    for (&key, &value) in theirs {
        ours.entry(key).and_modify(|kept| *kept = value.max(*kept)).or_insert(value);
    }
}

impl Profile {
    /// The profile must be for the same key.
    pub fn merge(&mut self, other: &Profile) {
        if other.name < self.name {
            self.name.clone_from(&other.name);
        }
        let times = [self.learned_at, other.learned_at];
        self.learned_at = times.into_iter().filter(|&time| time != 0).min().unwrap_or(0);
        self.entries.extend(&other.entries);
        self.escapes.extend(&other.escapes);
        self.marks.extend(&other.marks);
        keep_largest(&mut self.failures, &other.failures);
        for (&pc, site) in &other.sites {
            self.sites.entry(pc).or_default().merge(site);
        }
    }
}

impl Site {
    fn merge(&mut self, other: &Site) {
        self.runs = self.runs.max(other.runs);
        self.branches = [0, 1].map(|way| self.branches[way].max(other.branches[way]));
        self.flags |= other.flags;
        for (&channel, seen) in &other.seen {
            self.seen.entry(channel).or_default().merge(seen);
        }
    }
}

impl Seen {
    /// It keeps the lowest items, since a choice by count would depend on the order of merges.
    fn merge(&mut self, other: &Seen) {
        keep_largest(&mut self.items, &other.items);
        let count = self.items.len().min(MAX_SEEN + 1) as u8;
        self.distinct = self.distinct.max(other.distinct).max(count);
        while self.items.len() > MAX_SEEN {
            self.items.pop_last();
        }
    }
}
