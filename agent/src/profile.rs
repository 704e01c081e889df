//! What the interpreter saw at each instruction. Recording takes no lock and allocates nothing.

use crate::ir::{Kind, KindSet};
use std::cell::Cell;

const ENTRIES: usize = 4;

/// The first few distinct things that were seen, with counts.
#[derive(Debug, Default)]
pub struct Distribution<T: Copy> {
    items: [Cell<T>; ENTRIES],
    counts: [Cell<u16>; ENTRIES],
    overflowed: Cell<bool>,
}

impl<T: Copy + PartialEq> Distribution<T> {
    /// Returns whether the item has an entry.
    pub fn record(&self, seen: T) -> bool {
        for (item, count) in self.items.iter().zip(&self.counts) {
            if count.get() == 0 || item.get() == seen {
                item.set(seen);
                count.set(count.get().saturating_add(1));
                return true;
            }
        }
        self.overflowed.set(true);
        false
    }

    /// Whether more distinct things were seen than there are entries.
    pub fn is_megamorphic(&self) -> bool {
        self.overflowed.get()
    }

    pub fn is_empty(&self) -> bool {
        self.counts[0].get() == 0
    }

    /// The one thing that was seen, if there was no other.
    pub fn only(&self) -> Option<T> {
        (!self.is_empty() && self.counts[1].get() == 0).then(|| self.items[0].get())
    }

    /// Most frequent first.
    pub fn ranked(&self) -> impl Iterator<Item = T> + use<T> {
        let mut entries: [_; ENTRIES] =
            std::array::from_fn(|index| (self.counts[index].get(), self.items[index].get()));
        entries.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
        entries.into_iter().filter(|&(count, _)| count > 0).map(|(_, item)| item)
    }
}

impl Distribution<Kind> {
    /// The kinds that were seen, unless there were none or too many to list.
    pub fn kinds(&self) -> Option<KindSet> {
        (!self.is_empty() && !self.is_megamorphic()).then(|| self.ranked().collect())
    }
}

/// The profile of one bytecode instruction. A host uses the parts that it needs.
#[derive(Debug, Default)]
pub struct SiteProfile {
    pub operands: [Distribution<Kind>; 2],
    pub result: Distribution<Kind>,
    /// Addresses of callees, classes and the like. See [`crate::Vm::remember`].
    pub targets: Distribution<usize>,
    /// Numbers that mean something to the host, such as where a field was found.
    pub shapes: [Distribution<u32>; 2],
    runs: Cell<u32>,
    branches: [Cell<u32>; 2],
    flags: Cell<u16>,
    last: Cell<Option<u32>>,
}

fn count(counter: &Cell<u32>) {
    counter.set(counter.get().saturating_add(1));
}

impl SiteProfile {
    pub fn record_run(&self) {
        count(&self.runs);
    }

    pub fn runs(&self) -> u32 {
        self.runs.get()
    }

    pub fn record_branch(&self, taken: bool) {
        count(&self.branches[usize::from(taken)]);
    }

    pub fn branches(&self, taken: bool) -> u32 {
        self.branches[usize::from(taken)].get()
    }

    /// Keeps a number until the next run, and returns the one that the previous run kept.
    pub fn replace_last(&self, number: u32) -> Option<u32> {
        self.last.replace(Some(number))
    }

    /// Sets bits that mean something to the host.
    pub fn record_flags(&self, flags: u16) {
        self.flags.set(self.flags.get() | flags);
    }

    pub fn flags(&self) -> u16 {
        self.flags.get()
    }
}
