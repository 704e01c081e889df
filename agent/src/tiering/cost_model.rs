//! Whether a compile will pay, for a host that can say where its time goes.
//!
//! **Problem.** A count of calls says little about a function that spends its time in the runtime or in native
//! libraries, since compiling it gains little. And a large program can have thousands of functions that each
//! reach any threshold at last.
//!
//! **Approach.** This is the ski-rental rule: code is compiled once it has been interpreted for longer than the
//! compile will take, and for longer still the less there is to gain. The same rule, with a smaller cost, first
//! decides when code is worth counting and profiling at all. Time comes from samples, and from counted ticks.
//!
//! **Invariant.** What a program can lose to compiles is bounded by what it has spent in the interpreter, however
//! flat its profile is.
//!
//! A host that reports no time gets the same policy with counts alone, where the option `threshold` stands for
//! the cost of a compile.

use super::policy::Policy;
use crate::compile::request::Request;
use crate::ir::Pc;
use crate::profile::function::Function;
use crate::profile::site::SiteProfile;
use std::cell::Cell;
use std::time::Duration;

/// What profiling takes, for each word of bytecode and at most.
const PROFILE_COST_PER_WORD: Duration = Duration::from_micros(7);
const MAX_PROFILE_COST: Duration = Duration::from_millis(14);
/// What a compile takes: for each instruction that has run, and as a multiple of the last translation.
const COMPILE_COST_PER_INSTRUCTION: Duration = Duration::from_micros(25);
const COMPILE_COST_PER_BUILD: u32 = 5;
/// Code that has paid for one compile is likely to go on running.
const RECOMPILE_DISCOUNT: f32 = 0.2;
/// What the interpreter takes for a word of bytecode, and how many it runs in a call of a large function.
const TIME_PER_WORD: Duration = Duration::from_nanos(1);
const WORDS_PER_TICK: u32 = 200;
/// With so many instructions, a unit gains half as much, since it no longer fits the caches.
pub(super) const BULKY_UNIT: f32 = 400.0;
/// A call of the runtime takes as long as so many other instructions, compiled or not.
const RUNTIME_CALL_WEIGHT: f32 = 16.0;
/// Any code may be hit once or twice, so those samples do not count.
const CHANCE_SAMPLES: u8 = 2;
/// The interpreter runs fewer instructions faster than a hook can enter a unit for them.
const SMALLEST_ENTERED: u32 = 30;

/// The time that some code has been interpreted, against the cost of its next tier. It is small, so that a host can
/// keep one for all code that a [`Sampler`](crate::Sampler) has hit, long before that has a [`Function`].
#[derive(Debug)]
pub struct CostModel {
    words: u32,
    samples: Cell<u8>,
    is_worth_profiling: Cell<bool>,
    time_interpreted: Cell<Duration>,
    /// At first that of profiling, and then that of a compile.
    cost: Cell<Duration>,
    last_build_time: Cell<Duration>,
}

/// What a host that samples reports of a function whose compile is due by its count.
pub trait Sampled {
    /// The one that the function's samples were charged to.
    fn cost_model(&self) -> &CostModel;

    /// Whether the instruction has called the runtime, in a way that compiled code would have to as well.
    fn calls_runtime(&self, site: &SiteProfile) -> bool;

    /// Whether the instruction suspends the frame, as a `yield` does.
    fn suspends(&self, pc: Pc) -> bool;

    /// False if the profile began in a loop, and lacks the way there from the function's start.
    fn has_profile_of_start(&self) -> bool;
}

/// Why a compile that is due by its count is not made.
pub(crate) enum Objection {
    /// The loop suspends in most iterations, so its code would be left as soon as it is entered.
    LoopSuspends,
    IncompleteProfile,
    NotYetPaid,
}

impl CostModel {
    /// `words` is the length of the bytecode, with its operands and inline caches.
    pub fn new(words: u32) -> CostModel {
        let cost = Cell::new(MAX_PROFILE_COST.min(PROFILE_COST_PER_WORD * words));
        let (samples, is_worth_profiling, time_interpreted, last_build_time) = Default::default();
        CostModel { words, samples, is_worth_profiling, time_interpreted, cost, last_build_time }
    }

    /// Whether any sample has been charged to it.
    pub fn has_samples(&self) -> bool {
        self.samples.get() > 0
    }

    /// Returns whether the time now covers the cost.
    fn add_time(&self, time: Duration) -> bool {
        self.time_interpreted.update(|total| total.saturating_add(time));
        self.time_interpreted.get() >= self.cost.get()
    }

    pub(super) fn add_sample(&self, time: Duration) -> bool {
        self.samples.update(|samples| samples.saturating_add(1));
        self.samples.get() > CHANCE_SAMPLES && self.add_time(time)
    }

    fn add_ticks(&self, ticks: u32) -> bool {
        self.add_time(TIME_PER_WORD * self.words.min(WORDS_PER_TICK) * ticks)
    }

    /// The calls or iterations that the time so far stands for.
    pub(super) fn time_in_ticks(&self) -> u32 {
        self.time_interpreted.get().div_duration_f32(TIME_PER_WORD * WORDS_PER_TICK) as u32
    }

    /// Spends the cost of a compile. What time is left over serves the function's other entries.
    pub(crate) fn note_compile(&self, build_time: Duration) {
        self.time_interpreted.update(|total| total.saturating_sub(self.cost.get()));
        self.last_build_time.set(build_time);
    }
}

/// The time that a compile takes, divided by the part of the function's time that it would save.
fn compile_cost(function: &Function, host: &dyn Sampled) -> Duration {
    let (mut inline, mut in_runtime) = (1.0, 0.0);
    for site in function.profile() {
        *if host.calls_runtime(site) { &mut in_runtime } else { &mut inline } += site.runs() as f32;
    }
    let (size, last_build) =
        (function.reached_instructions(), host.cost_model().last_build_time.get());
    let gain: f32 =
        inline / (inline + RUNTIME_CALL_WEIGHT * in_runtime) / (1.0 + size as f32 / BULKY_UNIT);
    let time = (COMPILE_COST_PER_INSTRUCTION * size).max(last_build * COMPILE_COST_PER_BUILD);
    let discount = if last_build.is_zero() { 1.0 } else { RECOMPILE_DISCOUNT };
    time.mul_f32(discount / gain)
}

fn suspends_in_most_iterations(function: &Function, header: Pc, host: &dyn Sampled) -> bool {
    let runs = |site: &SiteProfile| u64::from(site.runs());
    let sites = (0..).zip(function.profile());
    let suspensions: u64 =
        sites.filter(|&(pc, _)| host.suspends(pc)).map(|(_, site)| runs(site)).sum();
    2 * suspensions > function.profile().get(header as usize).map_or(0, runs)
}

impl Policy {
    /// For code that the interpreter does not count, and whose countdown compiled callers have run down.
    pub fn is_worth_profiling(&self, costs: &CostModel) -> bool {
        if !costs.is_worth_profiling.get() {
            costs.is_worth_profiling.set(costs.add_ticks(self.retry_countdown()));
        }
        costs.is_worth_profiling.get()
    }

    /// Weighs a compile for which the entry's countdown has ended.
    pub fn objection_to(
        &self,
        function: &Function,
        pc: Pc,
        host: &dyn Sampled,
    ) -> Option<Objection> {
        if pc != 0 && suspends_in_most_iterations(function, pc, host) {
            return Some(Objection::LoopSuspends);
        }
        if pc == 0 && !host.has_profile_of_start() {
            return Some(Objection::IncompleteProfile);
        }
        // What an earlier process compiled has paid. But the unit for calls will have the loops in it, so if there
        // was one of those, a unit for a loop has to pay again.
        if function.was_hot(Some(pc)) && (pc == 0 || !function.was_hot(Some(0))) {
            return None;
        }
        let costs = host.cost_model();
        costs.cost.set(compile_cost(function, host));
        (!costs.add_ticks(self.retry_countdown())).then_some(Objection::NotYetPaid)
    }
}

impl Request<'_> {
    /// For a host whose interpreter enters code through a hook, once the unit is translated: whether a call of it
    /// gains more than the hook costs, even if it has no loop. What it has inlined counts too.
    pub fn is_worth_entering(&self) -> bool {
        let function = &self.unit.function;
        let inlined = self.inlined.1 * function.instructions_per_operation();
        function.reached_instructions() + inlined as u32 >= SMALLEST_ENTERED
    }
}
