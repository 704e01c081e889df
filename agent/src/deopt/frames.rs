//! Rebuilds frames for a host that has no [`Host::exit`](crate::Host::exit) of its own.
//!
//! The exit handler does not know where the host's slots are. So it copies the values, and makes the unit return
//! [`HAS_EXITED`]. Whoever called the unit then has them written.

use super::exit::{Exit, Outcome};
use crate::compile::frame::FrameState;
use crate::ir::{Encoding, Reason, Slot};
use crate::profile::site::GuestValue;
use jitd_compiler::ir::ValueModel;
use std::cell::Cell;

/// What a unit returns after an exit. It may also be a true result, which a [`PendingExit`] tells apart.
pub(crate) const HAS_EXITED: u64 = i32::MIN as u64 + 1;

/// Compiled code has stopped, and its slots are in memory. The interpreter finishes the frames.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exited {
    /// Why it stopped.
    pub reason: Reason,
    /// The unit's own frame, and then each inlined one.
    pub frames: Vec<FrameState>,
    /// See [`Exit::tally`].
    pub tally: i64,
}

/// The values that are still to be written, by their slots in the outermost frame.
type SlotValues = Vec<(Slot, GuestValue)>;

/// The exit that a VM's code has just taken, until its slots are written.
#[derive(Default)]
pub(crate) struct PendingExit(Cell<Option<(Exited, SlotValues)>>);

impl PendingExit {
    pub fn save(&self, exit: &Exit) -> Outcome {
        let (mut frames, mut slots) = (Vec::new(), Vec::new());
        for frame in exit.frames() {
            if exit.reason().is_failed_speculation() {
                // The next compile has to know what made this one fail.
                frame.function.counters().is_profiled.set(true);
                frame.function.counters().expire();
            }
            slots.extend(frame.slots().map(|(slot, value)| (frame.base + slot.0, value)));
            let token = frame.function.token();
            frames.push(FrameState { token, pc: frame.pc, base: frame.base, note: frame.note });
        }
        self.0.set(Some((Exited { reason: exit.reason(), frames, tally: exit.tally() }, slots)));
        Outcome::Leave(HAS_EXITED)
    }

    /// Writes the slots of the exit, if there is one.
    ///
    /// # Safety
    ///
    /// `slots` is slot 0 of its unit's frame, as for [`Vm::run`](crate::Vm::run).
    #[inline]
    pub unsafe fn write_slots(&self, model: &ValueModel, slots: *mut u64) -> Option<Exited> {
        let (exited, values) = self.0.take()?;
        for (slot, GuestValue { kind, payload }) in values {
            // SAFETY: the unit has the slot, so the caller's promise covers it.
            unsafe {
                let place = slots.byte_add(slot.index() * model.encoding.stride() as usize);
                place.write(model.encode(kind, payload));
                if model.encoding == Encoding::Pair {
                    place.add(1).cast::<u8>().write(model.info(kind).tag as u8);
                }
            }
        }
        Some(exited)
    }
}
