//! The short way to drive the JIT, for an interpreter whose frames are an array of values.
//!
//! The agent keeps the countdown, and does for the host what Lua and Python do for themselves. It has the cold callees
//! of a function profiled along with it, so that they can be inlined. And it enters code that it has just entered
//! without a tick, which would take longer than a small function does.

use super::drive::Decision;
use crate::base::activity::Activity;
use crate::base::x64::trampolines::{Entry, enter};
use crate::compile::request::Request;
use crate::deopt::frames::Exited;
use crate::ir::Pc;
use crate::profile::counters::Warmth;
use crate::profile::function::Function;
use crate::vm::Vm;
use jitd_proto::costs::State;
use std::mem::ManuallyDrop;

/// Each profiled call or iteration has up to so many cold callees profiled.
const CALLEES_PER_TICK: u32 = 16;
const ENTRIES_PER_TICK: u32 = 1_000;

impl Vm {
    /// Counts a call (at pc 0) or a back edge to `pc`, and returns the code to [run](Vm::run) there
    /// if there is some. When a compile is due, `translate` builds the unit.
    ///
    /// This is [`Vm::drive`] with a countdown and a profiling flag that the agent keeps. Code
    /// may be freed here, so an earlier entry must not be used afterwards.
    #[inline]
    pub fn count(
        &self,
        function: &Function,
        pc: Pc,
        translate: impl FnOnce(&mut Request),
    ) -> Option<Entry> {
        self.count_without_tick(function, pc)
            .unwrap_or_else(|| self.count_with_tick(function, pc, translate))
    }

    /// What [`Vm::count`] returns, unless that takes a tick. It cannot panic.
    #[doc(hidden)]
    #[inline]
    pub fn count_without_tick(&self, function: &Function, pc: Pc) -> Option<Option<Entry>> {
        let counters = function.counters();
        if let Some(left) = counters.countdown.get().checked_sub(1) {
            if pc == 0
                && self.0.callees_to_profile.get() > 0
                && counters.warmth.get() == Warmth::Cold
            {
                return None;
            }
            counters.countdown.set(left);
            return Some(None);
        }
        let (entry_pc, entry) =
            if pc == 0 { (0, counters.call_entry.get()) } else { counters.loop_entry.get() };
        let left = counters.direct_entries.get().checked_sub(1)?;
        if entry_pc != pc || entry == 0 || !self.0.policy.units.stacks.has_current() {
            return None;
        }
        counters.direct_entries.set(left);
        counters.is_profiled.set(false);
        self.count_direct_entry(pc);
        Some(Some(Entry::at(entry)))
    }

    #[inline(never)]
    fn count_with_tick(
        &self,
        function: &Function,
        pc: Pc,
        translate: impl FnOnce(&mut Request),
    ) -> Option<Entry> {
        let (counters, callees) = (function.counters(), &self.0.callees_to_profile);
        if counters.warmth.get() == Warmth::Uncalled && !function.was_hot(None) {
            counters.warmth.set(Warmth::Cold);
            counters.countdown.set(self.cold_count().unwrap_or(self.retry_countdown()));
            return self.count(function, pc, translate);
        }
        counters.warmth.set(Warmth::Warm);
        if let cold_ticks @ 1.. = counters.countdown.take() {
            callees.update(|count| count.saturating_sub(1));
            function.postpone(cold_ticks);
        }
        let decision = self.drive(function, pc, None, translate);
        counters.is_profiled.set(decision == Decision::Profile);
        match decision {
            Decision::Enter(entry) => {
                if pc != 0 {
                    counters.loop_entry.set((pc, entry.address()));
                }
                counters.direct_entries.set(ENTRIES_PER_TICK);
                return Some(entry);
            }
            Decision::Profile => callees.set(CALLEES_PER_TICK),
            Decision::Interpret(ticks) => counters.countdown.set(ticks),
            _ => {}
        }
        None
    }

    /// Runs compiled code on the frame whose slot 0 is at `slots`, and returns the unit's result.
    ///
    /// If the code exits instead, and the host has no [`Host::exit`](crate::Host::exit) of its own, the
    /// slots are written and the frames come back. Interpret at least one instruction before the next
    /// count, since code can exit at its own entry. A `longjmp` may cross this call.
    ///
    /// # Safety
    ///
    /// As for [`enter`]. Also, `slots` can be written through, and has room for all frames that the unit inlines,
    /// which [`Request::frames`] can keep within bounds. It stays where it is, unless the code is then
    /// [suspended](Request::suspend_at) at once.
    #[inline]
    pub unsafe fn run<S, C>(
        &self,
        entry: Entry,
        slots: *const S,
        context: *const C,
    ) -> Result<u64, Exited> {
        // SAFETY: the caller's promise.
        unsafe {
            // A frame that `longjmp` crosses may have nothing to drop.
            let activity = ManuallyDrop::new(Activity::enter(State::Compiled));
            let result = enter(slots as usize, context as usize, entry);
            drop(ManuallyDrop::into_inner(activity));
            self.0
                .pending_exit
                .write_slots(&self.0.schema.values, slots.cast_mut().cast())
                .map_or(Ok(result), Err)
        }
    }
}
