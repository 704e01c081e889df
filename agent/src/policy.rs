//! When to profile, compile, enter and discard.
//!
//! Recompiles converge for three reasons. The profile only widens. A speculation that has cost a
//! unit its place twice is not made again. And an entry that keeps losing its code waits ever
//! longer, and at last speculates on nothing.

use crate::body::Status;
use crate::ir::Pc;
use crate::vm::Compiled;
use crate::{Entry, Function, Options, Vm, pool};
use jitd_proto::counters::Counter;
use jitd_proto::message::Switches;
use std::rc::Rc;

/// Failures at one site, for one reason, after which it takes the generic path.
pub(crate) const FAILURES_TO_GIVE_UP: u32 = 2;
/// Exits at one guard after which the unit is discarded, unless the threshold is lower.
const EXITS_TO_DISCARD: u32 = 8;
/// Each setback past this many doubles the wait before the next compile.
const SETBACKS_BEFORE_BACKING_OFF: u32 = 8;
const SETBACKS_BEFORE_CAUTION: u32 = 16;
/// A program that keeps loading and dropping code gains nothing from compiling it. So for each so
/// many units that die with their objects, new functions stay cold for one more usual count.
const ORPHANS_PER_STEP: u32 = 16;
const MAX_COLD_FACTOR: u32 = 64;

/// What the interpreter should do at a call or a back edge of a warm function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tick {
    Interpret,
    /// Interpret, and record a profile until the next tick.
    Profile,
    /// Translate the function from this pc with [`Vm::compile`], then tick again.
    Compile,
    Enter(Entry),
}

/// Why an entry lost its code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loss {
    /// The program reached new code, which it can only do so often.
    Discovery,
    Setback,
    Forced,
}

enum Stage {
    /// So many more ticks until a compile, of which the last are profiled.
    Warming(u32),
    Queued(Rc<Compiled>),
    Installed(Rc<Compiled>),
    Abandoned,
}

/// The start of a function, or one of its loops.
pub(crate) struct EntryPoint {
    stage: Stage,
    setbacks: u32,
    forced_invalidations: u32,
}

impl EntryPoint {
    pub fn is_cautious(&self) -> bool {
        self.setbacks >= SETBACKS_BEFORE_CAUTION
    }

    /// Patchpoints that a new unit passes before `invalidate-every` breaks it. The number grows so
    /// that a long run still ends.
    pub fn forced_invalidation_interval(&self, every: u32) -> i64 {
        i64::from(every).saturating_mul(i64::from(self.forced_invalidations + 1).pow(2))
    }

    pub fn abandon(&mut self) {
        self.stage = Stage::Abandoned;
    }

    pub fn queue(&mut self, compiled: Rc<Compiled>) {
        self.stage = Stage::Queued(compiled);
    }

    fn lose_code(&mut self, loss: Loss, window: u32) {
        self.setbacks += u32::from(loss == Loss::Setback);
        self.forced_invalidations += u32::from(loss == Loss::Forced);
        let doublings = self.setbacks.saturating_sub(SETBACKS_BEFORE_BACKING_OFF);
        self.stage = Stage::Warming(window.saturating_mul(2u32.saturating_pow(doublings)));
    }
}

/// How many ticks before a compile are profiled.
pub(crate) fn profile_window(options: &Options) -> u32 {
    (options.threshold.get() / 4).max(1)
}

pub(crate) fn exits_to_discard(options: &Options) -> u32 {
    EXITS_TO_DISCARD.min(profile_window(options))
}

impl Vm {
    /// How many calls and back edges of a function pass before the host starts to call
    /// [`Vm::tick`]. None if it need not, because the JIT is off or has been switched off.
    pub fn cold_count(&self) -> Option<u32> {
        let options = self.agent().options();
        let usual = options.threshold.get().saturating_sub(1 + profile_window(options));
        let factor = (1 + self.0.orphaned_units.get() / ORPHANS_PER_STEP).min(MAX_COLD_FACTOR);
        (!self.agent().is_on(Switches::OFF)).then(|| usual.saturating_mul(factor))
    }

    /// Reports a call (at pc 0) or a back edge to `pc`, in a function that is no longer cold.
    pub fn tick(&self, function: &Function, pc: Pc) -> Tick {
        let window = profile_window(self.agent().options());
        let mut entries = function.entries().borrow_mut();
        let fresh =
            || EntryPoint { stage: Stage::Warming(window), setbacks: 0, forced_invalidations: 0 };
        let entry = entries.entry(pc).or_insert_with(fresh);
        let compiled = match &mut entry.stage {
            Stage::Warming(_) if self.agent().is_on(Switches::OFF) => return Tick::Interpret,
            Stage::Warming(0) => return Tick::Compile,
            Stage::Warming(left) => {
                *left -= 1;
                return if *left < window { Tick::Profile } else { Tick::Interpret };
            }
            Stage::Abandoned => return Tick::Interpret,
            Stage::Queued(compiled) | Stage::Installed(compiled) => compiled.clone(),
        };
        match compiled.body.status() {
            Status::Compiling => {
                compiled.body.warm();
                if pool::was_stopped() && pool::start(1).is_err() {
                    // The job has no thread, so have it built again and compiled on this one.
                    compiled.body.cancel();
                }
            }
            Status::Failed => entry.stage = Stage::Abandoned,
            Status::Invalid => {
                drop(entries);
                self.discard(&compiled, Loss::Setback);
            }
            Status::Installed(installed) => {
                if matches!(entry.stage, Stage::Queued(_)) {
                    entry.stage = Stage::Installed(compiled.clone());
                    drop(entries);
                    self.adopt(&compiled, installed.entry);
                }
                self.agent()
                    .counters()
                    .add(if pc == 0 { Counter::CallEntries } else { Counter::OsrEntries }, 1);
                return Tick::Enter(installed.entry);
            }
        }
        Tick::Interpret
    }

    /// Stops new entries into `compiled`, and returns whether it was still in use.
    pub(crate) fn discard(&self, compiled: &Compiled, loss: Loss) -> bool {
        let mut entries = compiled.function.entries().borrow_mut();
        let holds_it = |entry: &&mut EntryPoint| matches!(&entry.stage, Stage::Queued(held) | Stage::Installed(held) if std::ptr::eq(&**held, compiled));
        let Some(entry) = entries.get_mut(&compiled.pc).filter(holds_it) else { return false };
        entry.lose_code(loss, profile_window(self.agent().options()));
        drop(entries);
        if compiled.pc == 0 {
            self.host().call_entry_changed(&compiled.function, None);
        }
        true
    }
}

impl Function {
    /// Cancels the function's compiles and lets go of its code. A host calls this for each function
    /// that the guest frees, at shutdown too.
    pub fn retire(&self) {
        for (_, entry) in self.entries().take() {
            if let Stage::Queued(compiled) = entry.stage {
                compiled.body.cancel();
            }
        }
    }
}
