//! When to look for dead code, and which code to evict when the agent is short of room.
//!
//! A *sweep* scans the native stacks, so it runs only after a number of units have come or gone, or in a shortage.
//! Eviction takes the least recently used units first.

use super::entry::Discard;
use super::policy::Policy;
use crate::code::units::UnitRecord;
use jitd_proto::counters::Counter;

/// Between sweeps, so many units are made or let go of, and half as many more as the last one left.
const CHANGES_BETWEEN_SWEEPS: usize = 16;
/// An epoch lasts until the VM has entered this part of the code limit in new code, or until a shortage.
const EPOCHS_PER_LIMIT: usize = 16;

impl Policy {
    #[inline]
    pub fn sweep_if_due(&self) {
        if self.units.new_bytes_in_epoch() > self.options().code_limit / EPOCHS_PER_LIMIT {
            self.units.start_epoch();
        }
        let shortages = self.units.cache.budget.shortages();
        let is_short = self.shortages_answered.replace(shortages) != shortages;
        if is_short || self.units.changes.get() > CHANGES_BETWEEN_SWEEPS + self.survivors.get() / 2
        {
            self.sweep(is_short);
        }
    }

    /// Frees dead code, and in a shortage also evicts live code.
    #[cold]
    pub fn sweep(&self, is_short: bool) {
        for unit in self.units.matching(|unit| unit.compilation.lifecycle.is_invalid()) {
            self.discard(&unit, Discard::FailedSpeculation);
        }
        self.units.find_frames();
        self.units.free_dead();
        if is_short {
            self.evict();
            self.units.free_dead();
            // Code that is never entered fills memory too, and has to grow old as well.
            self.units.start_epoch();
        }
        self.units.changes.set(0);
        // A stale word on a stack can keep a dead unit. Where runs must repeat, that must not move the next sweep.
        let counts = |unit: &UnitRecord| unit.is_current.get() || !self.options().sync;
        self.survivors.set(self.units.matching(counts).len());
    }

    /// Evicts whatever it takes for a refused unit to fit, and beyond that only code that is cold.
    fn evict(&self) {
        let mut units = self.units.matching(|unit| unit.compilation.size() > 0);
        let own_bytes: usize = units.iter().map(|unit| unit.compilation.size()).sum();
        // The excess may be that of another VM, which cannot be made to answer.
        let budget = &self.units.cache.budget;
        let (deficit, excess) = (budget.deficit(), budget.excess().min(own_bytes / 4));
        units.retain(|unit| unit.is_current.get() && !unit.may_have_frames.get());
        units.sort_by_key(|unit| unit.last_used.get());
        let mut evicted = 0;
        for unit in units {
            let is_cold = unit.last_used.get() < self.units.epoch();
            if evicted < deficit || is_cold && evicted < excess {
                self.discard(&unit, Discard::Evicted);
                let (name, size) = (&unit.compilation.name, unit.compilation.size());
                evicted += size;
                self.context.counters.add(Counter::Evictions, 1);
                self.context.log(|| format!("evict {name}: {size} bytes"));
            }
        }
    }
}
