//! The short way to drive the JIT, for an interpreter whose frames are an array of values.

use super::drive::Decision;
use crate::base::activity::Activity;
use crate::base::x64::trampolines::{Entry, enter};
use crate::compile::request::Request;
use crate::deopt::frames::Exited;
use crate::ir::Pc;
use crate::profile::counters::CallCounters;
use crate::profile::function::Function;
use crate::vm::Vm;
use jitd_proto::costs::State;
use std::mem::ManuallyDrop;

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
        let countdown = &function.counters().countdown;
        match countdown.get().checked_sub(1) {
            Some(left) => {
                countdown.set(left);
                None
            }
            None => self.count_warm(function, pc, translate),
        }
    }

    #[inline(never)]
    fn count_warm(
        &self,
        function: &Function,
        pc: Pc,
        translate: impl FnOnce(&mut Request),
    ) -> Option<Entry> {
        let CallCounters { countdown, has_started, is_profiled, .. } = function.counters();
        if !has_started.replace(true) && !function.was_hot(None) {
            countdown.set(self.cold_count().unwrap_or(self.retry_countdown()));
            return self.count(function, pc, translate);
        }
        let decision = self.drive(function, pc, None, translate);
        is_profiled.set(decision == Decision::Profile);
        match decision {
            Decision::Enter(entry) => return Some(entry),
            Decision::Interpret(ticks) => countdown.set(ticks),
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
    /// As for [`enter`]. Also, `slots` can be written through, stays where it is, and has
    /// room for all frames that the unit inlines, which [`Request::frames`] can keep within bounds.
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
