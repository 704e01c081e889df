//! One function's saved profile, and how two of them merge.
//!
//! Many processes and hosts write the profile of one function, with no coordination, and a write
//! may be repeated. So [`Profile::merge`] is commutative, associative and idempotent: it takes the
//! union of sets and the maximum of counts, never a sum. A new field must keep those laws, which
//! `tests/profiles.rs` checks.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// How many distinct types, shapes or callees a site records before it is megamorphic.
pub const MAX_SEEN: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    /// A hash of the function's code.
    pub key: u64,
    pub name: String,
    /// When its oldest part was stored, in seconds since 1970. Zero until a store has it.
    pub learned_at: u64,
    /// The bytecode positions at which it was compiled: its start, and OSR entries.
    pub entries: BTreeSet<u32>,
    /// What each instruction saw, by its position.
    pub sites: BTreeMap<u32, Site>,
    /// How often a speculation failed, by instruction and by index in [`crate::counters::REASONS`].
    pub failures: BTreeMap<(u32, u8), u32>,
    /// The positions of allocations whose objects escape in a loop, and so are not worth sinking.
    pub escapes: BTreeSet<u32>,
    /// Facts that the host recorded about the function. Only the host knows what they mean.
    pub marks: BTreeSet<u64>,
}

/// The profile of one bytecode instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub runs: u32,
    /// How often its branch was not taken, and taken.
    pub branches: [u32; 2],
    /// Bits that the host defines.
    pub flags: u16,
    pub seen: BTreeMap<Channel, Seen>,
}

/// Names one of a site's value profiles. A `bool` is false for the first of two, and true for the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Channel {
    Operand(bool),
    Result,
    Targets,
    Shape(bool),
}

/// A value profile: the types, shapes or callees that one channel saw.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    /// The items that another process can identify, each with its count.
    pub items: BTreeMap<u64, u16>,
    /// How many distinct items there were, identifiable or not. Over [`MAX_SEEN`] means megamorphic.
    pub distinct: u8,
}

fn keep_largest<K: Ord + Copy, V: Ord + Copy>(ours: &mut BTreeMap<K, V>, theirs: &BTreeMap<K, V>) {
    for (&key, &value) in theirs {
        ours.entry(key).and_modify(|kept| *kept = value.max(*kept)).or_insert(value);
    }
}

impl Profile {
    /// Widens this profile by `other`, which must have the same key.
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
    /// When there are too many items, this keeps those with the lowest keys. Keeping the most frequent
    /// ones would make the result depend on the order of merges.
    fn merge(&mut self, other: &Seen) {
        keep_largest(&mut self.items, &other.items);
        let count = self.items.len().min(MAX_SEEN + 1) as u8;
        self.distinct = self.distinct.max(other.distinct).max(count);
        while self.items.len() > MAX_SEEN {
            self.items.pop_last();
        }
    }
}
