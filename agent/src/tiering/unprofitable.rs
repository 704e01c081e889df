//! Drops code that is slower than the interpreter, though no speculation of its own has failed.
//!
//! Two things make it so. A unit may leave so often, and so soon, that its exits cost more than it saves between
//! them. And a VM that switches between many stacks copies the native frames that wait on them, which are far larger
//! than the interpreter's. Either way the entry backs off, and is tried again later, since programs have phases.

use super::entry::Discard;
use super::policy::Policy;
use crate::code::units::UnitRecord;
use crate::compile::request::Request;
use crate::deopt::exit::{Exit, Outcome};
use crate::ir::{Access, AliasClass, Op, Reason, Symbol};
use jitd_compiler::build::Otherwise;
use std::time::Instant;

/// One exit in so many is timed. It counts against its unit if such exits take this part of all the time.
const EXITS_PER_BATCH: u32 = 1_024;
const COSTLY_SHARE: f32 = 0.25;
/// Any one exit may be held up by the scheduler.
const COSTLY_BATCHES: u32 = 3;
/// The interpreter runs about so many instructions in the time of an exit and the entry that follows.
const INSTRUCTIONS_PER_EXIT: u64 = 200;
const MOST_SUSPENDED_FRAMES: usize = 4_096;

/// Whether the profile has few instructions between two runs of the one that exits.
fn leaves_soon(exit: &Exit) -> bool {
    let (blamed, pc) = exit.blame();
    let exits = blamed.profile().get(pc as usize).map_or(0, |site| site.runs()).max(1);
    let instructions: u64 = blamed.profile().iter().map(|site| u64::from(site.runs())).sum();
    instructions <= INSTRUCTIONS_PER_EXIT * u64::from(exits)
}

impl Policy {
    /// Has `handle` deal with an exit, and drops the unit if its exits are too costly.
    pub fn weigh_exit(&self, exit: &Exit, handle: impl FnOnce() -> Outcome) -> Outcome {
        let (unit, reason) = (exit.unit, exit.reason());
        if reason == Reason::Stack && self.has_too_many_frames(unit) {
            self.drop_unit(unit, "too many of its frames are suspended");
        }
        // The interpreter too would have to stop for an interrupt.
        let is_exempt = reason.is_failed_speculation() || reason == Reason::Interrupt;
        unit.exits.update(|exits| exits.wrapping_add((!is_exempt).into()));
        if is_exempt || !unit.exits.get().is_multiple_of(EXITS_PER_BATCH) || self.counts_all_code()
        {
            return handle();
        }
        let (started, outcome, ended) = (Instant::now(), handle(), Instant::now());
        let (batch_started, costly_batches) = unit.exit_batch.get().unwrap_or((ended, 0));
        let is_costly = batch_started < started
            && (ended - started) * EXITS_PER_BATCH
                > (started - batch_started).mul_f32(COSTLY_SHARE)
            && outcome != Outcome::Resume
            && reason != Reason::Forced
            && leaves_soon(exit);
        let costly_batches = if is_costly { costly_batches + 1 } else { 0 };
        unit.exit_batch.set(Some((ended, costly_batches)));
        if costly_batches >= COSTLY_BATCHES {
            self.drop_unit(unit, "it keeps leaving");
        }
        outcome
    }

    fn has_too_many_frames(&self, unit: &UnitRecord) -> bool {
        unit.frame_count.get().is_some_and(|count| count.get() >= MOST_SUSPENDED_FRAMES)
    }

    fn drop_unit(&self, unit: &UnitRecord, cause: &str) {
        if unit.is_current.get() {
            self.context.log(|| format!("drop {}: {cause}", unit.compilation.name));
            unit.function.state().was_dropped.set(true);
            self.discard(unit, Discard::Unprofitable);
        }
    }
}

impl Request<'_> {
    /// For the start of a unit that keeps a [`Request::frame_count`]. It exits if thousands of its frames are
    /// suspended already, and the function then goes back to the interpreter.
    pub fn limit_suspended_frames(&mut self, frame_count: Symbol) {
        let address = self.address_of(frame_count);
        let count = self.load(address, Access::of(AliasClass::FRAME));
        let has_room = self.op_int(Op::Ult, count, MOST_SUSPENDED_FRAMES as i64);
        self.require(has_room, Otherwise::Exit(Reason::Stack));
    }
}
