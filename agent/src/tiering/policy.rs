//! Answers each tick: whether to go on interpreting, to profile, to compile or to enter code.

use super::churn::Churn;
use super::entry::{Discard, EntryPoint, FAILURES_BEFORE_CAUTION, Stage};
use super::state::{EntryPoints, FunctionState};
use super::thresholds::{cold_count, is_frugal, profile_window, tick_weight};
use crate::base::context::Context;
use crate::base::counters::FunctionCounts;
use crate::base::obstacle::Obstacle;
use crate::base::options::Options;
use crate::base::x64::trampolines::Entry;
use crate::base::{fork, memory};
use crate::code::compilation::{Compilation, Status};
use crate::code::lifecycle::Failure;
use crate::code::native_stacks;
use crate::code::units::{UnitRecord, Units};
use crate::compile::pool;
use crate::compile::request::{Request, VmParts};
use crate::ir::Pc;
use crate::profile::function::Function;
use jitd_proto::counters::{Counter, Gauge};
use jitd_proto::message::Switches;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// No unit is built while so many of the agent's wait for each thread. A unit in the queue takes
/// memory and grows stale, and the entry that ticks most is the likeliest to find a free place.
const MAX_QUEUED_PER_THREAD: u64 = 2;
/// A translation runs on the VM's stack, and so does a compile that gets no thread.
const STACK_FOR_A_COMPILE: usize = 64 << 10;
/// What a loop runs for each instruction of its function, before that is compiled once more for the loop's sake.
const ITERATIONS_PER_INSTRUCTION: u32 = 20;
/// So many candidates for inlining are profiled for as long as one hot function.
const CANDIDATES_PER_WINDOW: u32 = 4;
/// A host may shorten a longer countdown, and advice would then count too many calls.
const MAX_ADVISED_COUNTDOWN: u32 = 127;

/// What the interpreter should do at a call or a back edge of a warm function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tick {
    /// Interpret, and tick at the next call or back edge.
    Interpret,
    /// Interpret. The function's next so many ticks may be left out.
    Rest(u32),
    /// Interpret, and record a profile until the next tick.
    Profile,
    /// Translate the function from this pc with [`Vm::compile`](crate::Vm::compile), then tick again.
    Compile,
    /// Run this code, with [`crate::enter`].
    Enter(Entry),
}

/// The answer for an entry that is hot and yet will not be compiled.
pub(crate) struct NotCompiled {
    pub tick: Tick,
    /// A clause with the cause, and a sentence with the remedy.
    pub why: (Cause, &'static str),
}

type Cause = std::borrow::Cow<'static, str>;

impl NotCompiled {
    /// Adds the calls and back edges since the last tick to the function's advice, and returns the tick to give the host.
    /// Making advice takes longer than the interpreter does between two ticks, so `counter_for` is asked only once.
    pub fn count(
        self,
        function: &Function,
        counter_for: impl FnOnce([String; 2]) -> Option<Arc<AtomicU64>>,
    ) -> Tick {
        let Tick::Rest(ticks) = self.tick else { return self.tick };
        let (state, (cause, remedy)) = (function.state(), self.why);
        let ticks = ticks.min(MAX_ADVISED_COUNTDOWN);
        let calls = 1 + state.advised_countdown.replace(ticks);

        let mut advice = state.advice.borrow_mut();
        advice.take_if(|(known, _)| *known != remedy);
        let (_, counter) =
            advice.get_or_insert_with(|| (remedy, counter_for([cause.into(), remedy.into()])));
        if let Some(counter) = counter {
            counter.fetch_add(calls.into(), Relaxed);
        }
        Tick::Rest(ticks)
    }
}

/// The policy's state for one VM.
pub(crate) struct Policy {
    pub context: Arc<Context>,
    pub units: Rc<Units>,
    pub(super) churn: Churn,
    /// The earliest [`UnitRecord::recompile_at`].
    pub(super) next_recompile: Cell<Option<Duration>>,
    /// How many of the agent's shortages of code memory this VM has answered.
    pub(super) shortages_answered: Cell<usize>,
    /// How many units the last sweep left.
    pub(super) survivors: Cell<usize>,
    /// The next exit is for a callee whose code is on its way, and is not held against its unit.
    pub(super) awaits_callee: Cell<bool>,
}

impl Policy {
    pub fn new(units: Units) -> Policy {
        let (context, units) = (units.cache.context.clone(), Rc::new(units));
        let (churn, next_recompile, shortages_answered, survivors, awaits_callee) =
            Default::default();
        Policy {
            context,
            units,
            churn,
            next_recompile,
            shortages_answered,
            survivors,
            awaits_callee,
        }
    }

    pub(super) fn options(&self) -> &Options {
        &self.context.options
    }

    /// None if the JIT is off.
    pub fn cold_count(&self) -> Option<u32> {
        (!self.context.is_on(Switches::OFF)).then(|| cold_count(self.options()))
    }

    /// When to ask again after something that should be rare, such as a lack of memory, has got in the way.
    pub fn retry_countdown(&self) -> u32 {
        self.options().threshold.get()
    }

    pub fn counts_all_code(&self) -> bool {
        self.options().sync || !is_frugal(self.options())
    }

    #[inline]
    pub fn tick(&self, function: &Function, pc: Pc) -> Result<Tick, NotCompiled> {
        if !function.is_enabled() {
            let why = ("the program has switched it off".into(), "Switch it on again.");
            return Err(NotCompiled { tick: Tick::Rest(self.retry_countdown()), why });
        }
        let (state, options) = (function.state(), self.options());
        let mut entries = state.entries.borrow_mut();
        let entry = self.entry_point(&mut entries, function, pc);
        state.iterations.update(|count| match pc {
            0 if entry.has_code() => count,
            0 => 0,
            _ => count.saturating_add(1),
        });
        match entry.stage() {
            Stage::Compiled(unit) => {
                let unit = unit.clone();
                drop(entries);
                Ok(self.tick_compiled(&unit))
            }
            _ if self.context.is_on(Switches::OFF) => Ok(Tick::Rest(self.retry_countdown())),
            _ if memory::is_exhausted(&self.context) => Ok(Tick::Rest(self.retry_countdown())),
            Stage::Warming(0) if self.is_due(state, pc) && !state.has_short_profile.take() => {
                Ok(Tick::Compile)
            }
            Stage::Warming(0) if self.is_due(state, pc) => {
                entry.set_stage(Stage::Warming(profile_window(options)));
                Ok(Tick::Interpret)
            }
            &Stage::Warming(left) => {
                if self.has_profile_for_callers(function, left) {
                    entry.count_down(left);
                    state.has_short_profile.set(true);
                }
                // The unit for calls has the loops in it too, so their iterations count for its profile.
                let is_profiled = entry.count_profiled_tick(options, tick_weight(function, pc))
                    | (pc != 0
                        && entries
                            .get_mut(&0)
                            .is_some_and(|it| it.count_profiled_tick(options, 1)));
                Ok(if is_profiled { Tick::Profile } else { self.wait(state, &mut entries, pc) })
            }
            Stage::Abandoned(why) => {
                let why = match why.clone() {
                    Some(why) => (why.into(), "Move its hot loop into a smaller function."),
                    None => ("the option `only` leaves it out".into(), "Drop that option."),
                };
                Err(NotCompiled { tick: self.wait(state, &mut entries, pc), why })
            }
        }
    }

    /// Whether to cut the profile of a function short that is not warm itself, and so is only a candidate for inlining.
    /// Otherwise each hot function would have all that it calls profiled, and all that those call.
    fn has_profile_for_callers(&self, function: &Function, ticks_left: u32) -> bool {
        let window = profile_window(self.options());
        let ticks = window.saturating_sub(ticks_left);
        let is_candidate = function.state().postponed_ticks.get() > 0 && ticks_left > 0;
        is_candidate
            && !self.counts_all_code()
            && (ticks >= window / CANDIDATES_PER_WINDOW
                || (ticks.is_power_of_two() && !function.is_small_enough_to_inline()))
    }

    /// Makes the entry point at its first tick.
    fn entry_point<'a>(
        &self,
        entries: &'a mut EntryPoints,
        function: &Function,
        pc: Pc,
    ) -> &'a mut EntryPoint {
        let may_delay = entries.is_empty() && is_frugal(self.options());
        let delay = if may_delay { self.churn.next_delay() } else { 0 };
        entries.entry(pc).or_insert_with(|| {
            let mut entry = EntryPoint::new(self.options(), delay);
            if function.was_hot(Some(pc)) {
                entry.hasten();
            }
            entry
        })
    }

    /// The tick of an entry whose unit is queued or installed.
    fn tick_compiled(&self, unit: &Rc<UnitRecord>) -> Tick {
        let compilation = &unit.compilation;
        match compilation.lifecycle.status() {
            Status::Installed(code) => {
                if !unit.was_entered.get() && !code.memory.make_unwindable() {
                    return Tick::Rest(self.retry_countdown());
                }
                self.units.note_entry(unit, code.entry);
                let counter = if unit.pc == 0 { Counter::CallEntries } else { Counter::OsrEntries };
                self.context.counters.add(counter, 1);
                return Tick::Enter(code.entry);
            }
            Status::Compiling => {
                compilation.raise_priority();
                pool::resume_after_fork(compilation);
                let state = unit.function.state();
                return self.wait(state, &mut state.entries.borrow_mut(), unit.pc);
            }
            Status::Failed(Failure::Permanent) => {
                let why = compilation.problem.get().cloned().unwrap_or_default();
                with_entry_of(unit, |entry| entry.set_stage(Stage::Abandoned(Some(why))));
            }
            Status::Failed(Failure::NoRoom) => self.discard(unit, Discard::Evicted),
            Status::Invalid => self.discard(unit, Discard::FailedSpeculation),
        }
        Tick::Interpret
    }

    /// A tick costs more than interpreting an instruction, so the host makes none while no entry of the
    /// function has a use for them.
    fn wait(&self, state: &FunctionState, entries: &mut EntryPoints, pc: Pc) -> Tick {
        let postponed = state.postponed_ticks.get();
        let mut idle = entries.values().map(|entry| entry.idle_ticks(self.options(), postponed));
        let most = self.options().threshold.get();
        let skipped =
            idle.try_fold(most, |most, it| Some(most.min(it.checked_sub(1)?))).unwrap_or(0);
        if let Some(entry) = entries.get_mut(&pc) {
            entry.count_down(1 + skipped);
        }
        if pc != 0 {
            state.iterations.update(|count| count.saturating_add(skipped));
        }
        state.postponed_ticks.update(|ticks| ticks.saturating_sub(1 + skipped));
        if skipped == 0 { Tick::Interpret } else { Tick::Rest(skipped) }
    }

    /// Whether to compile an entry that has its profile. A loop needs a unit of its own only if one
    /// call runs it for long.
    fn is_due(&self, state: &FunctionState, pc: Pc) -> bool {
        state.postponed_ticks.get() == 0
            && (pc == 0 || state.iterations.get() >= self.iterations_for_loop(state))
            && !fork::is_under_way()
            && self.has_room_in_queue()
            && self.has_room_on_stack()
    }

    /// A loop's unit has much of its function in it. If that has been compiled before, the loop has to pay for the copy.
    fn iterations_for_loop(&self, state: &FunctionState) -> u32 {
        let size = if self.counts_all_code() { 0 } else { state.compiled_size.get() };
        profile_window(self.options()).max(size.saturating_mul(ITERATIONS_PER_INSTRUCTION))
    }

    fn has_room_on_stack(&self) -> bool {
        let has_room = native_stacks::room_left().is_none_or(|bytes| bytes >= STACK_FOR_A_COMPILE);
        if !has_room {
            self.context.note_obstacle(Obstacle::NO_STACK);
        }
        has_room
    }

    fn has_room_in_queue(&self) -> bool {
        let threads = u64::from(self.options().threads.get());
        let queued = self.context.counters.gauge(Gauge::QueueLength).load(Ordering::Relaxed);
        // After a fork, it takes a new job to start a thread.
        queued < MAX_QUEUED_PER_THREAD * threads || pool::has_no_thread()
    }

    /// Readies the entry for calls to be compiled from an inherited profile alone. Returns false if it is not to be.
    pub fn skip_warm_up(&self, function: &Function) -> bool {
        let state = function.state();
        if !function.was_hot(Some(0)) || !function.is_enabled() || !self.has_room_on_stack() {
            return false;
        }
        let mut entries = state.entries.borrow_mut();
        let entry = self.entry_point(&mut entries, function, 0);
        if !state.was_compiled.get() {
            entry.count_down(u32::MAX);
        }
        matches!(entry.stage(), Stage::Warming(0))
    }

    /// Gives the entry a new unit, and returns the request that builds it. None if the entry has never ticked,
    /// or is not to be compiled. `counts` is asked for the function's counters only if there is a unit.
    pub fn start_unit<'vm>(
        &self,
        vm: VmParts<'vm>,
        function: &Function,
        pc: Pc,
        counts: impl FnOnce() -> Option<Arc<FunctionCounts>>,
    ) -> Option<Request<'vm>> {
        let mut entries = function.state().entries.borrow_mut();
        let entry = entries.get_mut(&pc)?;
        let (number, name) = (self.units.cache.next_unit_number(), function.describe_entry(pc));
        if !self.options().only.contains(&number) {
            self.context.log(|| format!("skip {name}: left out by `only` (unit {number})"));
            entry.set_stage(Stage::Abandoned(None));
            return None;
        }
        let unit = self.units.add(function, pc, Compilation::new(number, name, counts()));
        self.churn.note_compile();
        function.state().was_compiled.set(true);
        function.state().compiled_size.set(function.reached_instructions());
        function.state().iterations.set(0);
        // This is for the next time that it has no code.
        function.unsettle_profile();
        if let Some(every) = self.options().invalidate_every {
            unit.invalidation_countdown.set(entry.forced_invalidation_interval(every.get()));
        }
        entry.set_stage(Stage::Compiled(unit.clone()));
        let mut request = Request::new(vm, unit)?;
        request.speculates_on_nothing =
            request.is_penalized(&entry.failures, FAILURES_BEFORE_CAUTION);
        Some(request)
    }

    /// Stops new entries into `unit`, if there could still be any. Its running frames go on.
    pub fn discard(&self, unit: &UnitRecord, why: Discard) {
        if unit.is_current.get() {
            with_entry_of(unit, |entry| entry.lose_code(why, &self.context));
            self.units.unlink(unit);
            self.units.note_change();
        }
    }

    /// Keeps the function interpreted, or lets it be compiled again.
    pub fn set_enabled(&self, function: &Function, is_enabled: bool) {
        function.mark_enabled(is_enabled);
        function.counters().expire();
        if is_enabled {
            return;
        }
        let has_it = |unit: &UnitRecord| unit.functions.borrow().iter().any(|it| it.is(function));
        for unit in self.units.matching(has_it) {
            self.discard(&unit, Discard::Outdated);
            self.units.invalidate(&unit, "a function in it was switched off");
        }
    }

    /// An object has died, and so many units with it.
    pub fn note_orphaned_units(&self, count: usize) {
        for _ in 0..count {
            self.churn.note_orphaned_unit();
            self.units.note_change();
        }
    }
}

fn with_entry_of(unit: &UnitRecord, change: impl FnOnce(&mut EntryPoint)) {
    if let Some(entry) = unit.function.state().entries.borrow_mut().get_mut(&unit.pc) {
        change(entry);
    }
}

impl Drop for Policy {
    fn drop(&mut self) {
        // A function and its units refer to each other.
        for unit in self.units.matching(|_| true) {
            drop(unit.function.state().entries.take());
        }
    }
}
