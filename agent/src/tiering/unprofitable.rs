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
use crate::deopt::frames::HAS_EXITED;
use crate::ir::{Access, AliasClass, Op, Pc, Reason, Symbol};
use crate::profile::function::Function;
use jitd_compiler::build::Otherwise;
use std::time::{Duration, Instant};

/// One exit in so many is timed. It counts against its unit if such exits take this part of all the time.
const EXITS_PER_BATCH: u32 = 1_024;
const COSTLY_SHARE: f32 = 0.25;
/// Any one exit may be held up by the scheduler.
const COSTLY_BATCHES: u32 = 3;
/// The interpreter runs about so many instructions in the time of an exit and the entry that follows.
const INSTRUCTIONS_PER_EXIT: u64 = 200;
/// An exit at an instruction that the host does not translate comes in every pass, and no recompile mends it. It has a
/// lower share, since the timed part of a host that uses `Vm::run` is only the start of its cost.
const UNSUPPORTED_SHARE: f32 = 0.05;
/// A suspension reads no table and reports nothing, and is too short to be timed. With the next entry it takes about so
/// long, in which the interpreter runs so many instructions.
const SUSPENSION_TIME: Duration = Duration::from_nanos(100);
const INSTRUCTIONS_PER_SUSPENSION: u64 = 60;
const MOST_SUSPENDED_FRAMES: usize = 4_096;

/// Whether the profile has few instructions between two runs of the one that exits.
fn leaves_soon((blamed, pc): (&Function, Pc), few: u64) -> bool {
    let exits = blamed.profile().get(pc as usize).map_or(0, |site| site.runs()).max(1);
    let instructions: u64 = blamed.profile().iter().map(|site| u64::from(site.runs())).sum();
    instructions <= few * u64::from(exits)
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
        if self.awaits_callee.take() || is_exempt || !self.ends_batch(unit) {
            return handle();
        }
        let (started, outcome) = (Instant::now(), handle());
        let is_simple = matches!(reason, Reason::Unsupported | Reason::Uncompiled)
            && outcome == Outcome::Leave(HAS_EXITED);
        let share = if is_simple { UNSUPPORTED_SHARE } else { COSTLY_SHARE };
        self.judge_batch(unit, started.elapsed().div_f32(share), || {
            outcome != Outcome::Resume
                && reason != Reason::Forced
                && leaves_soon(exit.blame(), INSTRUCTIONS_PER_EXIT)
        });
        outcome
    }

    /// Likewise for a unit that hands its frames to the interpreter at this instruction.
    pub fn weigh_suspension(&self, unit: &UnitRecord, blame: (&Function, Pc)) {
        if self.ends_batch(unit) {
            let period = SUSPENSION_TIME.div_f32(UNSUPPORTED_SHARE);
            self.judge_batch(unit, period, || leaves_soon(blame, INSTRUCTIONS_PER_SUSPENSION));
        }
    }

    /// Counts an exit, and returns whether it is the last of a batch.
    fn ends_batch(&self, unit: &UnitRecord) -> bool {
        unit.exits.update(|exits| exits.wrapping_add(1));
        unit.exits.get().is_multiple_of(EXITS_PER_BATCH) && !self.counts_all_code()
    }

    /// A batch is costly if its exits have come more often than once in a `period`, and the code gains little between them.
    fn judge_batch(
        &self,
        unit: &UnitRecord,
        period: Duration,
        gains_little: impl FnOnce() -> bool,
    ) {
        let now = Instant::now();
        let costly_batches = match unit.exit_batch.get() {
            Some((started, count))
                if now - started < period * EXITS_PER_BATCH && gains_little() =>
            {
                count + 1
            }
            _ => 0,
        };
        unit.exit_batch.set(Some((now, costly_batches)));
        if costly_batches >= COSTLY_BATCHES {
            self.drop_unit(unit, "it keeps leaving");
        }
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
