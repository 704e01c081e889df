//! When to profile, compile, enter and discard.
//!
//! Recompiles converge for three reasons. The profile only widens. A speculation that has cost a
//! unit its place twice is not made again. And an entry that keeps losing its code waits ever
//! longer, and at last speculates on nothing. The last two are [`Penalty`]s, which fade.

use crate::base::threads::NoThread;
use crate::code::compilation::Status;
use crate::code::lifecycle::Failure;
use crate::code::native_stacks;
use crate::compile::pool;
use crate::ir::Pc;
use crate::vm::Compiled;
use crate::{Agent, Entry, Function, Obstacle, Options, Penalty, Vm};
use jitd_proto::counters::{Counter, Gauge};
use jitd_proto::message::Switches;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::time::Duration;

/// Failures at one site, for one reason, after which it takes the generic path.
pub(crate) const FAILURES_TO_GIVE_UP: u32 = 2;
/// Exits at one guard after which the unit is discarded, unless the threshold is lower. They cost
/// less than a compile does, and each adds to the profile.
const EXITS_TO_DISCARD: u32 = 100;
/// A large unit takes more of them, as its next compile costs more.
const BYTES_PER_EXIT: usize = 16;
const MOST_EXITS_TO_DISCARD: usize = 2_000;
/// After a warm start, code is compiled before the program has settled, and is known to stay hot.
const WARM_EXITS_TO_DISCARD: u32 = 16;
/// Each setback past this many doubles the wait before the next compile.
const SETBACKS_BEFORE_BACKING_OFF: u32 = 8;
pub(crate) const SETBACKS_BEFORE_CAUTION: u32 = 16;
/// What forgiving a site's first failure, or an entry's first setback, takes. It is far longer than a
/// recompile takes to come about, or else none would add up.
pub(crate) const FIRST_TERM: Duration = Duration::from_secs(10);
/// Each eviction up to this many doubles the wait, so that a program too large for the limit does
/// not spend its time on compiles.
const EVICTIONS_TO_BACK_OFF: u32 = 12;
/// No unit is built while so many of the agent's wait for each thread. A unit in the queue takes
/// memory and grows stale, and the entry that ticks most is the likeliest to find a free place.
const MAX_QUEUED_PER_THREAD: u64 = 2;
/// A translation runs on the VM's stack, and so does a compile that gets no thread.
const STACK_FOR_A_COMPILE: usize = 64 << 10;
/// A profiled instruction costs about ten that are not.
const MAX_PROFILE_WINDOW: u32 = 200;
/// What is enough to add the addresses that an inherited profile lacks.
const WARM_PROFILE_WINDOW: u32 = 50;
/// An entry that waits for something else than its count looks again after this part of a window.
const POLLS_PER_WINDOW: u32 = 8;
/// Whoever sets a lower threshold wants compiles, whether they pay or not.
const LOWEST_DELAYED_THRESHOLD: u32 = 200;
const SCORE_PER_FACTOR: u32 = 16;
const MAX_COLD_FACTOR: u32 = 64;
/// A host may shorten a longer rest, and the count would then be too high.
const MAX_ADVISED_REST: u32 = 127;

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
    /// Translate the function from this pc with [`Vm::compile`], then tick again.
    Compile,
    /// Run this code, with [`crate::enter`].
    Enter(Entry),
}

/// Why an entry lost its code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loss {
    /// The program reached new code, which it can only do so often.
    Discovery,
    Setback,
    /// There was no room for it.
    Eviction,
    Forced,
    /// The builder learned something that the unit has to start from.
    Unbuilt,
}

enum Stage {
    /// So many more ticks until a compile, of which the last are profiled.
    Warming(u32),
    /// Queued or installed.
    Compiled(Rc<Compiled>),
    /// With the reason, unless the option `only` leaves it out.
    Abandoned(Option<String>),
}

/// The start of a function, or one of its loops.
pub(crate) struct EntryPoint {
    stage: Stage,
    pub setbacks: Penalty,
    evictions: u32,
    forced_invalidations: u32,
}

impl EntryPoint {
    fn new(options: &Options, cold_counts: u32) -> EntryPoint {
        let delay = cold_count(options).saturating_mul(cold_counts);
        let stage = Stage::Warming(delay.saturating_add(profile_window(options)));
        EntryPoint { stage, setbacks: Penalty::default(), evictions: 0, forced_invalidations: 0 }
    }

    fn hasten(&mut self) {
        if let Stage::Warming(left) = &mut self.stage {
            *left = WARM_PROFILE_WINDOW.min(*left);
        }
    }

    fn holds(&self, compiled: &Compiled) -> bool {
        matches!(&self.stage, Stage::Compiled(held) if std::ptr::eq(&**held, compiled))
    }

    fn has_code(&self) -> bool {
        matches!(&self.stage, Stage::Compiled(held) if held.body.lifecycle.code().is_some())
    }

    /// How many ticks from now would only be counted.
    fn idle_ticks(&self, options: &Options) -> u32 {
        let poll = profile_window(options) / POLLS_PER_WINDOW;
        match &self.stage {
            Stage::Warming(0) => poll,
            Stage::Warming(left) => left.saturating_sub(profile_window(options)),
            Stage::Compiled(it) if matches!(it.body.lifecycle.status(), Status::Compiling) => poll,
            Stage::Compiled(_) => 0,
            Stage::Abandoned(_) => u32::MAX,
        }
    }

    fn pass(&mut self, ticks: u32) {
        if let Stage::Warming(left) = &mut self.stage {
            *left = left.saturating_sub(ticks);
        }
    }

    /// Counts a tick if it is one of those that are profiled.
    fn take_sample(&mut self, options: &Options) -> bool {
        let is_wanted =
            matches!(self.stage, Stage::Warming(left @ 1..) if left <= profile_window(options));
        self.pass(is_wanted.into());
        is_wanted
    }

    /// Patchpoints that a new unit passes before `invalidate-every` breaks it. The number grows so
    /// that a long run still ends.
    pub fn forced_invalidation_interval(&self, every: u32) -> i64 {
        i64::from(every).saturating_mul(i64::from(self.forced_invalidations + 1).pow(2))
    }

    pub fn abandon(&mut self) {
        self.stage = Stage::Abandoned(None);
    }

    pub fn queue(&mut self, compiled: Rc<Compiled>) {
        self.stage = Stage::Compiled(compiled);
    }

    fn lose_code(&mut self, loss: Loss, agent: &Agent) {
        if loss == Loss::Unbuilt {
            return self.stage = Stage::Warming(0);
        }
        self.evictions +=
            u32::from(loss == Loss::Eviction && self.evictions < EVICTIONS_TO_BACK_OFF);
        if loss == Loss::Setback {
            self.setbacks.strike(agent.context().now(), FIRST_TERM);
        }
        self.forced_invalidations += u32::from(loss == Loss::Forced);
        let setbacks = self.setbacks.strikes(agent.context().now());
        let doublings = setbacks.saturating_sub(SETBACKS_BEFORE_BACKING_OFF) + self.evictions;
        let window = profile_window(agent.options());
        self.stage = Stage::Warming(window.saturating_mul(2u32.saturating_pow(doublings)));
    }
}

/// How many ticks before a compile are profiled.
pub(crate) fn profile_window(options: &Options) -> u32 {
    (options.threshold.get() / 4).clamp(1, MAX_PROFILE_WINDOW)
}

/// A program that keeps loading and dropping code gains nothing from compiling it. So while units
/// die with their objects, most functions stay cold for longer. A few do not, to show when it ends.
#[derive(Default)]
pub(crate) struct Churn {
    score: Cell<u32>,
    turn: Cell<u32>,
}

impl Churn {
    pub fn note_orphan(&self) {
        self.score.update(|score| (score + 2).min(MAX_COLD_FACTOR * SCORE_PER_FACTOR));
    }

    pub fn note_compile(&self) {
        self.score.update(|score| score.saturating_sub(1));
    }

    /// How many more cold counts the next function waits.
    fn next_delay(&self) -> u32 {
        let delay = self.score.get() / SCORE_PER_FACTOR;
        self.turn.update(|turn| (turn + 1) % (delay + 1));
        if self.turn.get() == 0 { 0 } else { delay }
    }
}

/// What a function's entries have in common while they wait for code.
#[derive(Default)]
pub(crate) struct Warmth {
    /// The ticks that it was short of warm when a caller had it profiled.
    owed: Cell<u32>,
    /// The back edges since the last call that was interpreted. Those that follow an exit or a yield
    /// add up.
    iterations: Cell<u32>,
    /// The last rest of a function that gets advice for staying interpreted.
    advised_rest: Cell<u32>,
    /// The entries that were compiled, in this process or an earlier one.
    pub hot_entries: RefCell<FxHashSet<Pc>>,
}

fn cold_count(options: &Options) -> u32 {
    options.threshold.get().saturating_sub(1 + profile_window(options))
}

impl Vm {
    /// How many calls and back edges of a function pass before the host starts to call
    /// [`Vm::tick`]. None if it need not, because the JIT is off or has been switched off.
    pub fn cold_count(&self) -> Option<u32> {
        (!self.agent().context().is_on(Switches::OFF)).then(|| cold_count(self.agent().options()))
    }

    /// Reports a call (at pc 0) or a back edge to `pc`, in a function that is no longer cold.
    /// Code may be freed here, so an [`Entry`] that an earlier tick gave must not be used after it.
    pub fn tick(&self, function: &Function, pc: Pc) -> Tick {
        self.reclaim_if_due();
        self.keep_up();
        let options = self.agent().options();
        if !function.is_enabled() {
            let why =
                || ["the program has switched it off", "Switch it on again."].map(String::from);
            return self.give_up(function, Tick::Rest(options.threshold.get()), why);
        }
        let mut entries = function.entries().borrow_mut();
        let may_delay = entries.is_empty() && options.threshold.get() >= LOWEST_DELAYED_THRESHOLD;
        let delay = if may_delay { self.0.churn.next_delay() } else { 0 };
        let warmth = function.warmth();
        let entry = entries.entry(pc).or_insert_with(|| {
            let mut entry = EntryPoint::new(options, delay);
            if function.was_hot(Some(pc)) {
                entry.hasten();
            }
            entry
        });
        warmth.iterations.update(|count| match pc {
            0 if entry.has_code() => count,
            0 => 0,
            _ => count.saturating_add(1),
        });
        let compiled = match &entry.stage {
            Stage::Compiled(compiled) => compiled.clone(),
            _ if self.agent().context().is_on(Switches::OFF) => return Tick::Rest(u32::MAX),
            _ if crate::base::memory::is_exhausted(self.agent().context()) => {
                return Tick::Rest(options.threshold.get());
            }
            Stage::Warming(0) if self.is_due(warmth, pc) => return Tick::Compile,
            Stage::Abandoned(why) => {
                let (why, tick) = (why.clone(), wait(&mut entries, pc, warmth, options));
                return self.give_up(function, tick, || match why {
                    Some(why) => [why, "Move its hot loop into a smaller function.".into()],
                    None => {
                        ["the option `only` leaves it out", "Drop that option."].map(String::from)
                    }
                });
            }
            Stage::Warming(_) => {
                // The unit for calls has the loops in it too.
                let is_sample = entry.take_sample(options)
                    | (pc != 0 && entries.get_mut(&0).is_some_and(|it| it.take_sample(options)));
                return if is_sample {
                    Tick::Profile
                } else {
                    wait(&mut entries, pc, warmth, options)
                };
            }
        };
        match compiled.body.lifecycle.status() {
            Status::Compiling => {
                compiled.body.raise_priority();
                if pool::has_no_thread()
                    && matches!(pool::start_thread(), Err(NoThread::Refused(_)))
                {
                    // The job has no thread, so have it built again and compiled on this one.
                    compiled.body.lifecycle.cancel();
                }
                return wait(&mut entries, pc, warmth, options);
            }
            Status::Failed(Failure::Permanent) => {
                let why = compiled.body.problem.get().cloned().unwrap_or_default();
                entry.stage = Stage::Abandoned(Some(why));
            }
            Status::Failed(Failure::NoRoom) => entry.lose_code(Loss::Eviction, self.agent()),
            Status::Invalid => {
                drop(entries);
                self.discard(&compiled, Loss::Setback);
            }
            Status::Installed(installed)
                if !compiled.is_adopted.get() && !installed.memory.make_unwindable() =>
            {
                return Tick::Rest(options.threshold.get());
            }
            Status::Installed(installed) => {
                drop(entries);
                self.prepare_to_enter(&compiled, installed.entry);
                self.agent()
                    .context()
                    .counters
                    .add(if pc == 0 { Counter::CallEntries } else { Counter::OsrEntries }, 1);
                return Tick::Enter(installed.entry);
            }
        }
        Tick::Interpret
    }

    /// Charges the ticks since the last to the advice on a function that stays interpreted.
    fn give_up(&self, function: &Function, tick: Tick, why: impl FnOnce() -> [String; 2]) -> Tick {
        let (Tick::Rest(ticks), true) = (tick, self.agent().wants_advice()) else { return tick };
        let ticks = ticks.min(MAX_ADVISED_REST);
        let passed = 1 + function.warmth().advised_rest.replace(ticks);
        self.agent().advise_interpreted(function, passed.into(), why);
        Tick::Rest(ticks)
    }

    /// Lets the function be compiled or inlined, or keeps it interpreted. Then the code that has it
    /// in it is invalidated. The host ticks at the function's next call or back edge.
    pub fn set_enabled(&self, function: &Function, is_enabled: bool) {
        function.mark_enabled(is_enabled);
        function.pace().wake();
        for unit in self.0.units.with_code_of(function).iter().filter(|_| !is_enabled) {
            self.discard(unit, Loss::Discovery);
            let _no_fork = crate::base::fork::hold_off();
            unit.body
                .invalidate(self.agent().context(), &|| "a function in it was switched off".into());
        }
    }

    /// Counts a call for which the interpreter took the entry from
    /// [`crate::Host::call_entry_changed`], and made no tick.
    pub fn count_direct_call(&self) {
        self.agent().context().counters.add(Counter::CallEntries, 1);
        self.agent().telemetry().note_activity();
    }

    pub(crate) fn exits_to_discard(&self, code_bytes: usize) -> u32 {
        let options = self.agent().options();
        let least = EXITS_TO_DISCARD.min(profile_window(options));
        match options.threshold.get() {
            _ if self.expects_profiles() => least.min(WARM_EXITS_TO_DISCARD),
            ..LOWEST_DELAYED_THRESHOLD => least,
            _ => least.max((code_bytes / BYTES_PER_EXIT).min(MOST_EXITS_TO_DISCARD) as u32),
        }
    }

    /// Whether to compile an entry that has its profile. A loop needs a unit of its own only if one
    /// call runs it for long.
    fn is_due(&self, warmth: &Warmth, pc: Pc) -> bool {
        warmth.owed.get() == 0
            && (pc == 0 || warmth.iterations.get() >= profile_window(self.agent().options()))
            && !crate::base::fork::is_under_way()
            && self.has_room_in_queue()
            && self.has_room_on_stack()
    }

    fn has_room_on_stack(&self) -> bool {
        let has_room = native_stacks::room_left().is_none_or(|bytes| bytes >= STACK_FOR_A_COMPILE);
        if !has_room {
            self.agent().note_obstacle(Obstacle::NO_STACK);
        }
        has_room
    }

    fn has_room_in_queue(&self) -> bool {
        let threads = u64::from(self.agent().options().threads.get());
        let queued =
            self.agent().context().counters.gauge(Gauge::QueueLength).load(Ordering::Relaxed);
        // After a fork, it takes a new job to start a thread.
        queued < MAX_QUEUED_PER_THREAD * threads || pool::has_no_thread()
    }

    /// Stops new entries into `compiled`, and returns whether it was still in use.
    pub(crate) fn discard(&self, compiled: &Compiled, loss: Loss) -> bool {
        let mut entries = compiled.function.entries().borrow_mut();
        let Some(entry) = entries.get_mut(&compiled.pc).filter(|entry| entry.holds(compiled))
        else {
            return false;
        };
        entry.lose_code(loss, self.agent());
        drop(entries);
        self.unlink(compiled);
        self.0.units.note_change();
        true
    }
}

/// A tick costs more than interpreting an instruction, so the host makes none while no entry of the
/// function has a use for them.
fn wait(
    entries: &mut FxHashMap<Pc, EntryPoint>,
    pc: Pc,
    warmth: &Warmth,
    options: &Options,
) -> Tick {
    let idle = entries.values().map(|entry| entry.idle_ticks(options)).min().unwrap_or(0);
    let rest = idle.saturating_sub(1).min(options.threshold.get());
    entries.entry(pc).and_modify(|entry| entry.pass(1 + rest));
    warmth.owed.update(|owed| owed.saturating_sub(1 + rest));
    if rest == 0 { Tick::Interpret } else { Tick::Rest(rest) }
}

impl Compiled {
    /// Whether its entry point still has it.
    pub fn is_current(&self) -> bool {
        self.function.entries().borrow().get(&self.pc).is_some_and(|entry| entry.holds(self))
    }
}

impl Function {
    /// For a function that the host reports before it is warm, so that it has a profile when its
    /// caller is compiled. It gets no code of its own for so many more ticks.
    pub fn postpone(&self, ticks: u32) {
        self.warmth().owed.set(ticks);
    }

    /// Has an entry that was hot in an earlier process compiled soon.
    pub(crate) fn hasten(&self, pc: Pc) {
        self.warmth().hot_entries.borrow_mut().insert(pc);
        self.warmth().owed.set(0);
        self.pace().wake();
        self.entries().borrow_mut().entry(pc).and_modify(EntryPoint::hasten);
    }

    /// Cancels the function's compiles and lets go of its code. A host calls this for each function
    /// that the guest frees.
    pub fn retire(&self) {
        self.mark_retired();
        for (_, entry) in self.entries().take() {
            if let Stage::Compiled(compiled) = entry.stage {
                compiled.retire();
            }
        }
    }
}
