//! The type and branch profile of one instruction, which is called a *site*.
//!
//! The interpreter records into it during a function's profile window, and after side exits. A translation then
//! speculates on what it finds. A profile only ever widens.
//!
//! Most instructions never run while they are profiled, or have nothing to observe. So a site is two words until
//! its [`Observations`] are first used.

use super::footprint;
use crate::base::memory;
use crate::ir::{Kind, KindSet};
use std::cell::{Cell, OnceCell};
use std::ops::Deref;

const ENTRIES: usize = jitd_proto::profile::MAX_SEEN;
/// An inherited count is capped, so that live samples can still change the order of what was seen.
const MAX_INHERITED_COUNT: u16 = 1 << 10;
/// Inherited runs are capped, so that a host can add them up without overflow.
const MAX_INHERITED_RUNS: u32 = 1 << 20;

/// A guest value, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuestValue {
    /// What sort of value it is.
    pub kind: Kind,
    /// An integer, the bits of a float, or an address.
    pub payload: u64,
}

/// The first few distinct things that were seen, with counts.
#[derive(Debug, Default)]
pub struct Distribution<T: Copy> {
    items: [Cell<T>; ENTRIES],
    counts: [Cell<u16>; ENTRIES],
    overflowed: Cell<bool>,
    /// How many distinct things an earlier process saw.
    expected: Cell<u8>,
}

impl<T: Copy + PartialEq> Distribution<T> {
    /// Counts one more, and returns whether it has one of the four entries.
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

    fn clear(&self) {
        self.counts.iter().for_each(|count| count.set(0));
        self.overflowed.set(false);
        self.expected.set(0);
    }

    pub(crate) fn inherit(&self, seen: T, count: u16) {
        self.record(seen);
        if let Some(index) = self.items.iter().position(|item| item.get() == seen) {
            self.counts[index].update(|ours| ours.max(count.min(MAX_INHERITED_COUNT)));
        }
    }

    /// Notes how many distinct things an earlier process saw.
    pub(crate) fn expect(&self, distinct: u8) {
        self.expected.set(distinct.min(ENTRIES as u8));
        self.overflowed.update(|overflowed| overflowed || usize::from(distinct) > ENTRIES);
    }

    /// How many distinct things are known to come, which is one more than the entries if there are too many.
    pub(crate) fn distinct(&self) -> u8 {
        match self.is_megamorphic() {
            true => ENTRIES as u8 + 1,
            false => self.expected.get().max(self.counted().count() as u8),
        }
    }

    pub(crate) fn counted(&self) -> impl Iterator<Item = (T, u16)> {
        let entries =
            self.items.iter().zip(&self.counts).map(|(item, count)| (item.get(), count.get()));
        entries.filter(|&(_, count)| count > 0)
    }

    /// Whether things are known to come that have no entry: there were too many, or an earlier
    /// process saw more than this one has.
    pub fn has_others(&self) -> bool {
        usize::from(self.distinct()) > self.counted().count()
    }

    /// Whether more distinct things were seen than there are entries.
    pub fn is_megamorphic(&self) -> bool {
        self.overflowed.get()
    }

    /// Whether nothing has been recorded.
    pub fn is_empty(&self) -> bool {
        self.counts[0].get() == 0
    }

    /// The one thing that was seen, if there was no other.
    pub fn only(&self) -> Option<T> {
        (!self.is_empty() && self.distinct() == 1).then(|| self.items[0].get())
    }

    /// The thing that was seen at least twice as often as all others together, if few enough were seen to tell.
    pub fn usual(&self) -> Option<T> {
        let total: u32 = self.counted().map(|(_, count)| u32::from(count)).sum();
        let (item, _) = self.counted().find(|&(_, count)| 3 * u32::from(count) >= 2 * total)?;
        (!self.is_megamorphic()).then_some(item)
    }

    /// What was seen, most frequent first.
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
        (!self.is_empty() && !self.has_others()).then(|| self.ranked().collect())
    }
}

/// The profile of one bytecode instruction. It dereferences to its [`Observations`], which allocates them.
#[derive(Debug, Default)]
pub struct SiteProfile {
    runs: Cell<u32>,
    flags: Cell<u16>,
    own_runs: Cell<u8>,
    observations: OnceCell<Box<Observations>>,
}

/// What an instruction has been seen to handle. A host uses the parts that it needs.
#[derive(Debug, Default)]
pub struct Observations {
    /// The kinds of up to two operands.
    pub operands: [Distribution<Kind>; 2],
    /// The kinds of the result.
    pub result: Distribution<Kind>,
    /// Addresses of callees, classes and the like. See [`crate::Vm::remember`].
    pub targets: Distribution<usize>,
    /// Numbers that mean something to the host, such as where a field was found.
    pub shapes: [Distribution<u32>; 2],
    branches: [Cell<u32>; 2],
    last: Cell<Option<u32>>,
}

impl Observations {
    fn clear(&self) {
        self.operands.iter().chain([&self.result]).for_each(Distribution::clear);
        self.shapes.iter().for_each(Distribution::clear);
        self.targets.clear();
        self.branches.iter().for_each(|count| count.set(0));
        self.last.set(None);
    }

    /// How many distinct things each distribution has had.
    pub(crate) fn distinct(&self) -> [u8; 6] {
        let [left, right] = self.operands.each_ref().map(Distribution::distinct);
        let [first, second] = self.shapes.each_ref().map(Distribution::distinct);
        [left, right, self.result.distinct(), self.targets.distinct(), first, second]
    }
}

impl Deref for SiteProfile {
    type Target = Observations;

    #[inline]
    fn deref(&self) -> &Observations {
        self.observations().unwrap_or_else(|| self.first_observations())
    }
}

impl Drop for SiteProfile {
    fn drop(&mut self) {
        if let Some(observations) = self.observations() {
            footprint::subtract(size_of_val(observations));
        }
    }
}

fn count(counter: &Cell<u32>) {
    counter.set(counter.get().saturating_add(1));
}

impl SiteProfile {
    /// None if nothing has used them. This is for a look at sites that may have none, since it allocates nothing.
    #[inline]
    pub fn observations(&self) -> Option<&Observations> {
        self.observations.get().map(|it| &**it)
    }

    /// While memory is short, what is recorded goes to a stand-in, which forgets it.
    #[cold]
    fn first_observations(&self) -> &Observations {
        thread_local!(static STAND_IN: Observations = Observations::default());
        if !memory::is_short() {
            footprint::add(size_of::<Observations>());
            return self.observations.get_or_init(Box::default);
        }
        // SAFETY: it has no destructor, so it lasts as long as its thread, which a reference to cells cannot leave.
        let stand_in = unsafe { &*STAND_IN.with(std::ptr::from_ref) };
        stand_in.clear();
        stand_in
    }

    /// Counts a run of the instruction. [`crate::Function::record`] does this.
    pub fn record_run(&self) {
        count(&self.runs);
        self.own_runs.update(|runs| runs.saturating_add(1));
    }

    /// The runs that were not inherited, up to 255.
    pub fn own_runs(&self) -> u32 {
        self.own_runs.get().into()
    }

    pub(crate) fn inherit(&self, runs: u32, branches: [u32; 2], flags: u16) {
        let raise = |counter: &Cell<u32>, saved: u32| {
            counter.update(|ours| ours.max(saved.min(MAX_INHERITED_RUNS)));
        };
        raise(&self.runs, runs);
        for (way, saved) in branches.into_iter().enumerate().filter(|&(_, saved)| saved > 0) {
            raise(&self.branches[way], saved);
        }
        self.record_flags(flags);
    }

    /// How often it has run while it was profiled.
    pub fn runs(&self) -> u32 {
        self.runs.get()
    }

    /// A number that grows whenever the profile widens.
    pub(crate) fn breadth(&self) -> u32 {
        let distinct = self.observations().map(Observations::distinct).unwrap_or_default();
        distinct.into_iter().map(u32::from).sum::<u32>() + self.flags().count_ones()
    }

    /// Counts the way that a branch went.
    pub fn record_branch(&self, taken: bool) {
        count(&self.branches[usize::from(taken)]);
    }

    /// How often it has gone that way.
    pub fn branches(&self, taken: bool) -> u32 {
        self.observations().map_or(0, |it| it.branches[usize::from(taken)].get())
    }

    /// Keeps a number until the next run, and returns the one that the previous run kept.
    pub fn replace_last(&self, number: u32) -> Option<u32> {
        self.last.replace(Some(number))
    }

    /// Sets bits that mean something to the host.
    pub fn record_flags(&self, flags: u16) {
        self.flags.set(self.flags.get() | flags);
    }

    /// All bits that have been recorded.
    pub fn flags(&self) -> u16 {
        self.flags.get()
    }
}
