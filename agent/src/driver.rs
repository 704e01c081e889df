//! The short way to drive the JIT, for an interpreter whose frames are an array of values. It keeps
//! the counters, answers the ticks and writes an exit's slots back.

use crate::ir::{Encoding, Kind, Pc, Reason, Slot};
use crate::vm::State;
use crate::{Entry, Exit, Function, GuestValue, Outcome, Request, SiteProfile, Tick, Vm};
use std::cell::Cell;

/// What a unit returns after an exit. It may also be a true result.
pub(crate) const HANDED_BACK: u64 = i32::MIN as u64 + 1;

#[derive(Default)]
pub(crate) struct Pace {
    rest: Cell<u32>,
    has_begun: Cell<bool>,
    is_profiled: Cell<bool>,
    /// Where compiled calls go, or zero.
    pub call_entry: Cell<usize>,
}

impl Pace {
    pub fn wake(&self) {
        self.rest.set(0);
    }
}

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

/// Where a frame is, and what it runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FrameState {
    /// That of its function.
    pub token: usize,
    /// The last frame is about to run this instruction. Each other waits on the call at its `pc`.
    pub pc: Pc,
    /// Its slot 0, counted from the first frame's.
    pub base: Slot,
    /// See [`set_note`](crate::build::Builder::set_note).
    pub note: u32,
}

pub(crate) struct HandedBack {
    exited: Exited,
    slots: Vec<(Slot, GuestValue)>,
}

impl State {
    /// Writes the slots of the exit that has just been made, if there is one.
    ///
    /// # Safety
    ///
    /// `slots` is slot 0 of its unit's frame, as for [`Vm::run`].
    #[inline]
    pub unsafe fn take_exit(&self, slots: *mut u64) -> Option<Exited> {
        let (HandedBack { exited, slots: values }, model) =
            (self.handed_back.take()?, &self.schema.values);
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

impl Function {
    /// For a host that uses [`Vm::count`], before each instruction. While the function is profiled, it
    /// counts the run, and returns the place to record what the instruction sees.
    #[inline]
    pub fn record(&self, pc: Pc) -> Option<&SiteProfile> {
        let site = self.pace().is_profiled.get().then(|| self.profile().get(pc as usize))??;
        site.record_run();
        Some(site)
    }

    #[doc(hidden)]
    pub fn profiling_flag(&self) -> &Cell<bool> {
        &self.pace().is_profiled
    }
}

impl Vm {
    /// Counts a call (at pc 0) or a back edge to `pc`, and returns the code to [run](Vm::run) there
    /// if there is some. When a compile is due, `translate` builds the unit.
    ///
    /// This does all that [`Vm::cold_count`], [`Vm::tick`] and [`Vm::compile`] leave to the host. Code
    /// may be freed here, so an earlier entry must not be used afterwards.
    #[inline]
    pub fn count(
        &self,
        function: &Function,
        pc: Pc,
        translate: impl FnOnce(&mut Request),
    ) -> Option<Entry> {
        let rest = &function.pace().rest;
        match rest.get().checked_sub(1) {
            Some(left) => {
                rest.set(left);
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
        let Pace { rest, has_begun, is_profiled, .. } = function.pace();
        if !has_begun.replace(true) && !function.was_hot(None) {
            rest.set(self.cold_count().unwrap_or(u32::MAX));
            return self.count(function, pc, translate);
        }
        let mut tick = self.tick(function, pc);
        if tick == Tick::Compile {
            self.compile(function, pc, translate);
            tick = self.tick(function, pc);
        }
        is_profiled.set(tick == Tick::Profile);
        match tick {
            Tick::Enter(entry) => return Some(entry),
            Tick::Rest(ticks) => rest.set(ticks),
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
    /// As for [`enter`](crate::enter). Also, `slots` can be written through, stays where it is, and has
    /// room for all frames that the unit inlines, which [`Request::frames`] can keep within bounds.
    pub unsafe fn run<S, C>(
        &self,
        entry: Entry,
        slots: *const S,
        context: *const C,
    ) -> Result<u64, Exited> {
        // SAFETY: the caller's promise.
        unsafe {
            let result = crate::enter(slots as usize, context as usize, entry);
            self.0.take_exit(slots.cast_mut().cast()).map_or(Ok(result), Err)
        }
    }

    /// Takes a value of one word apart. For a tag that the schema lacks, and for
    /// [`Encoding::Pair`], the result has the first kind and the word as it is.
    pub fn decode(&self, word: u64) -> GuestValue {
        let (kind, payload) = self.0.schema.values.decode(&[word]).unwrap_or((Kind(0), word));
        GuestValue { kind, payload }
    }

    pub(crate) fn hand_back(&self, exit: &Exit) -> Outcome {
        let (mut frames, mut slots) = (Vec::new(), Vec::new());
        for frame in exit.frames() {
            if exit.reason().is_failed_speculation() {
                // The next compile has to know what made this one fail.
                frame.function.pace().is_profiled.set(true);
                frame.function.pace().wake();
            }
            slots.extend(frame.slots().map(|(slot, value)| (frame.base + slot.0, value)));
            let token = frame.function.token();
            frames.push(FrameState { token, pc: frame.pc, base: frame.base, note: frame.note });
        }
        let exited = Exited { reason: exit.reason(), frames, tally: exit.tally() };
        self.0.handed_back.set(Some(HandedBack { exited, slots }));
        Outcome::Leave(HANDED_BACK)
    }
}
