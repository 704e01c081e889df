//! Rebuilds frames for a host that has no [`Host::exit`](crate::Host::exit) of its own.
//!
//! The exit handler does not know where the host's slots are. So it copies the values, and makes the unit return
//! [`HAS_EXITED`]. Whoever called the unit then has them written, or is a unit that adds its own frames and does
//! the same. So all compiled frames leave the native stack, and the host gets one list of them.

use super::exit::{Exit, Outcome};
use crate::compile::frame::FrameState;
use crate::ir::{Encoding, Reason, Slot};
use crate::profile::site::GuestValue;
use jitd_compiler::ir::ValueModel;
use std::cell::{Cell, RefCell};

/// What a unit returns after an exit. It may also be a true result, which a [`PendingExit`] tells apart.
pub(crate) const HAS_EXITED: u64 = i32::MIN as u64 + 1;

/// The room that is kept for the next exit.
const SPARE_FRAMES: usize = 64;

/// Compiled code has stopped, and its slots are in memory. The interpreter finishes the frames.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exited {
    /// Why it stopped.
    pub reason: Reason,
    /// The unit's own frame, and then that of each call that is under way.
    pub frames: Vec<FrameState>,
    /// See [`Exit::tally`].
    pub tally: i64,
}

/// Slots are counted from the frame of the innermost unit, and wrap around below that.
#[derive(Default)]
struct Unwound {
    /// Innermost first.
    frames: Vec<FrameState>,
    /// The values that are still to be written.
    values: Vec<(u32, GuestValue)>,
    /// Slot 0 of the outermost unit so far.
    origin: u32,
    tally: i64,
}

/// The exit that a VM's code has just taken, until its slots are written.
#[derive(Default)]
pub(crate) struct PendingExit {
    /// None if there is no such exit.
    reason: Cell<Option<Reason>>,
    unwound: RefCell<Unwound>,
}

impl PendingExit {
    pub fn save(&self, exit: &Exit) -> Outcome {
        let unwound = &mut *self.unwound.borrow_mut();
        for frame in exit.frames().rev() {
            if exit.reason().is_failed_speculation() {
                // The next compile has to know what made this one fail.
                frame.function.counters().start_profiling();
            }
            unwound
                .values
                .extend(frame.slots().map(|(slot, value)| (frame.base.0 + slot.0, value)));
            let token = frame.function.token();
            unwound.frames.push(FrameState {
                token,
                pc: frame.pc,
                base: frame.base,
                note: frame.note,
            });
        }
        unwound.tally = exit.tally();
        self.reason.set(Some(exit.reason()));
        Outcome::Leave(HAS_EXITED)
    }

    /// Starts with the frames of a unit whose slots are in memory. They come outermost first.
    pub fn suspend(&self, frames: &[FrameState]) {
        self.reason.set(Some(Reason::Suspended));
        self.add_callers(frames, Slot(0));
    }

    pub fn is_pending(&self) -> bool {
        self.reason.get().is_some()
    }

    /// Adds the frames of the unit that has called the last one, with that one's frame at its slot `callee`.
    pub fn add_callers(&self, frames: &[FrameState], callee: Slot) {
        let Unwound { frames: all, origin, .. } = &mut *self.unwound.borrow_mut();
        *origin = origin.wrapping_sub(callee.0);
        let placed = |frame: &FrameState| FrameState {
            base: Slot(origin.wrapping_add(frame.base.0)),
            ..*frame
        };
        all.extend(frames.iter().rev().map(placed));
    }

    /// Writes the slots of the exit, if there is one.
    ///
    /// # Safety
    ///
    /// `slots` is slot 0 of its unit's frame, as for [`Vm::run`](crate::Vm::run).
    #[inline]
    pub unsafe fn write_slots(&self, model: &ValueModel, slots: *mut u64) -> Option<Exited> {
        let reason = self.reason.take()?;
        // SAFETY: the caller's promise.
        Some(unsafe { self.finish(reason, model, slots) })
    }

    unsafe fn finish(&self, reason: Reason, model: &ValueModel, slots: *mut u64) -> Exited {
        let Unwound { frames, values, origin, tally } = &mut *self.unwound.borrow_mut();
        let origin = std::mem::take(origin);
        for (slot, GuestValue { kind, payload }) in values.drain(..) {
            let slot = Slot(slot.wrapping_sub(origin));
            // SAFETY: the unit has the slot, so the caller's promise covers it.
            unsafe {
                let place = slots.byte_add(slot.index() * model.encoding.stride() as usize);
                place.write(model.encode(kind, payload));
                if model.encoding == Encoding::Pair {
                    place.add(1).cast::<u8>().write(model.info(kind).tag as u8);
                }
            }
        }
        let placed = |frame: FrameState| FrameState {
            base: Slot(frame.base.0.wrapping_sub(origin)),
            ..frame
        };
        let exited = Exited {
            reason,
            frames: frames.drain(..).rev().map(placed).collect(),
            tally: std::mem::take(tally),
        };
        frames.shrink_to(SPARE_FRAMES);
        exited
    }
}
