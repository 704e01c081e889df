//! Whether a compile will pay, for a host that finds hot code by sampling.
//!
//! **Problem.** Samples are few, and much of the time that they find is spent in the runtime, where a compile gains
//! nothing. What it gains goes with the instructions that run. But to count those slows the interpreter.
//!
//! **Approach.** Samples only pick the code to count. A short count then *screens* it, by a `projection` of its ticks.
//! Code that runs too seldom is left alone until it has had twice the samples. The rest is profiled. That shows what
//! its compile will cost and save, and the ticks have to cover as much of the cost as the `budget` asks for.

use super::budget::{MOST_CAUTION, caution};
use super::policy::Policy;
use super::projection::Projection;
use crate::base::clock::cpu_time;
use crate::compile::request::Request;
use crate::ir::Pc;
use crate::profile::function::Function;
use crate::profile::site::SiteProfile;
use std::cell::Cell;
use std::time::Duration;

/// Any code may be hit once, so it is counted only after this much sampled time.
const TIME_TO_COUNT: Duration = Duration::from_micros(4_500);
/// A screening looks at the count so often in a threshold of ticks, and at least so often in all.
const CHECKS_PER_THRESHOLD: u32 = 5;
const LEAST_CHECKS: u32 = 3;
/// A process that has run long enough to be sampled is likely to go on for at least this.
const LIKELY_LIFE: Duration = Duration::from_millis(500);
/// The most that is asked of code whose size and gain are not known yet.
const MOST_CAUTION_UNSEEN: f32 = 8.0;
/// Compiled code calls interpreted code slowly, so its callees have to run less often than other code.
const CALLEE_DISCOUNT: f32 = 0.25;
/// What a compile takes: for each instruction that has run, and as a multiple of the last translation.
const COMPILE_COST_PER_INSTRUCTION: Duration = Duration::from_micros(25);
const COMPILE_COST_PER_BUILD: u32 = 5;
/// However well the budget stands, a compile that takes this long has to pay in full, and a shorter one in part.
const NO_CREDIT: Duration = Duration::from_millis(25);
/// Code that has paid for one compile is likely to go on running.
const RECOMPILE_DISCOUNT: f32 = 0.2;
/// What compiled code saves of an instruction that it runs in line.
const SAVED_PER_INSTRUCTION: Duration = Duration::from_nanos(5);
/// With so many instructions, a unit gains half as much, since it no longer fits the caches.
pub(super) const BULKY_UNIT: f32 = 400.0;
/// A call of the runtime takes as long as so many other instructions, compiled or not.
const RUNTIME_CALL_WEIGHT: f32 = 8.0;
/// Code that has been dropped is tried again when the process has run so many times as long.
const BACK_OFF: u32 = 8;
/// The interpreter runs fewer instructions faster than a hook can enter a unit for them.
const SMALLEST_ENTERED: u32 = 30;

/// How much some code runs, against the cost of its next compile. It is small, so that a host can keep one for all
/// code that a [`Sampler`](crate::Sampler) has hit, long before that has a [`Function`].
#[derive(Debug, Default)]
pub struct CostModel {
    time_sampled: Cell<Duration>,
    /// How often a count has been given up.
    refusals: Cell<u8>,
    ticks: Projection,
    /// It has passed the screening.
    is_hot: Cell<bool>,
    /// The instructions that had run when its last compile was weighed, and the ticks in which that would pay.
    size: Cell<u32>,
    ticks_to_pay: Cell<f32>,
    /// The ticks that earlier compiles have used up.
    ticks_spent: Cell<f32>,
    last_build_time: Cell<Duration>,
    /// The CPU time at which its code was last dropped.
    dropped_at: Cell<Duration>,
}

/// What a screening has found.
pub(crate) enum Screening {
    Hot,
    /// The count has to go on.
    Undecided,
    Cold,
}

/// What a host that samples reports of a function whose compile is due by its count.
pub trait Sampled {
    /// The one that the function's samples were charged to.
    fn cost_model(&self) -> &CostModel;

    /// Whether the instruction has called the runtime, in a way that compiled code would have to as well.
    fn calls_runtime(&self, site: &SiteProfile) -> bool;

    /// Whether the instruction suspends the frame, as a `yield` does.
    fn suspends(&self, pc: Pc) -> bool;

    /// How many calls and back edges the profile has recorded.
    fn recorded_ticks(&self) -> u32;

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
    /// Whether any sample has been charged to it.
    pub fn has_samples(&self) -> bool {
        !self.time_sampled.get().is_zero()
    }

    /// Spares code the screening, because an earlier process has compiled it.
    pub fn assume_hot(&self) {
        self.is_hot.set(true);
    }

    /// Returns whether the interpreter is to start counting the code.
    pub(super) fn add_sample(&self, time: Duration, is_counted: bool) -> bool {
        self.time_sampled.update(|total| total.saturating_add(time));
        let needed = TIME_TO_COUNT.saturating_mul(2u32.saturating_pow(self.refusals.get().into()));
        let starts = !is_counted && self.time_sampled.get() >= needed;
        if starts {
            self.ticks.pause();
        }
        starts
    }

    /// What its next compile is likely to take.
    fn compile_time(&self) -> Duration {
        (COMPILE_COST_PER_INSTRUCTION * self.size.get())
            .max(self.last_build_time.get() * COMPILE_COST_PER_BUILD)
    }

    pub(super) fn was_compiled(&self) -> bool {
        !self.last_build_time.get().is_zero()
    }

    pub(crate) fn note_compile(&self, build_time: Duration) {
        self.ticks_spent.set(self.ticks_to_pay.get());
        self.last_build_time.set(build_time);
    }
}

/// The ticks in which the function's next compile saves as much time as it takes.
fn ticks_to_pay(function: &Function, host: &dyn Sampled) -> f32 {
    let (mut inline, mut in_runtime) = (1.0, 0.0);
    for site in function.profile() {
        *if host.calls_runtime(site) { &mut in_runtime } else { &mut inline } += site.runs() as f32;
    }
    let (size, costs) = (function.reached_instructions(), host.cost_model());
    let gain: f32 =
        inline / (inline + RUNTIME_CALL_WEIGHT * in_runtime) / (1.0 + size as f32 / BULKY_UNIT);
    let saved =
        SAVED_PER_INSTRUCTION.as_secs_f32() * gain * inline / host.recorded_ticks().max(1) as f32;
    let discount = if costs.was_compiled() { RECOMPILE_DISCOUNT } else { 1.0 };
    costs.compile_time().as_secs_f32() * discount / saved
}

fn suspends_in_most_iterations(function: &Function, header: Pc, host: &dyn Sampled) -> bool {
    let runs = |site: &SiteProfile| u64::from(site.runs());
    let sites = (0..).zip(function.profile());
    let suspensions: u64 =
        sites.filter(|&(pc, _)| host.suspends(pc)).map(|(_, site)| runs(site)).sum();
    2 * suspensions > function.profile().get(header as usize).map_or(0, runs)
}

impl Policy {
    pub fn screening_countdown(&self) -> u32 {
        self.retry_countdown() / CHECKS_PER_THRESHOLD
    }

    fn caution_for(&self, costs: &CostModel, now: Duration) -> f32 {
        // The first compiles have no measured cost to go by.
        let cost = self.context.compile_costs.expected(costs.size.get()).max(costs.compile_time());
        let for_size = MOST_CAUTION * cost.div_duration_f32(NO_CREDIT).min(1.0);
        caution(&self.context, cost, Duration::ZERO, now).max(for_size)
    }

    pub fn screen(&self, costs: &CostModel, is_counted: bool) -> Screening {
        if costs.is_hot.get() || self.counts_all_code() {
            return Screening::Hot;
        }
        let (now, countdown) = (cpu_time(), self.screening_countdown());
        if (costs.dropped_at.get()..costs.dropped_at.get() * BACK_OFF).contains(&now) {
            return Screening::Cold;
        }
        if !costs.ticks.count(countdown, now) {
            return Screening::Undecided;
        }
        let (caution, least) = (self.caution_for(costs, now), (LEAST_CHECKS * countdown) as f32);
        let discount = if is_counted { 1.0 } else { CALLEE_DISCOUNT };
        let needed = (least * (caution.min(MOST_CAUTION_UNSEEN) * discount).max(1.0))
            .max(costs.ticks_to_pay.get() * caution / MOST_CAUTION);
        if is_counted && !costs.ticks.may_reach(needed, now + LIKELY_LIFE) {
            costs.refusals.update(|count| count.saturating_add(1));
            costs.ticks.pause();
            return Screening::Cold;
        }
        costs.is_hot.set(
            (costs.ticks.counted() >= least || !is_counted)
                && costs.ticks.reaches(needed, now + LIKELY_LIFE),
        );
        if costs.is_hot.get() { Screening::Hot } else { Screening::Undecided }
    }

    /// Returns whether the function's code has just been dropped. It is then no longer counted either.
    pub fn back_off_if_dropped(&self, function: &Function, costs: &CostModel) -> bool {
        let was_dropped = function.state().was_dropped.take() && !self.counts_all_code();
        if was_dropped {
            costs.is_hot.set(false);
            costs.dropped_at.set(cpu_time());
        }
        was_dropped
    }

    /// Weighs a compile for which the entry's countdown has ended.
    pub fn objection_to(
        &self,
        function: &Function,
        pc: Pc,
        host: &dyn Sampled,
    ) -> Option<Objection> {
        if pc != 0 && suspends_in_most_iterations(function, pc, host) {
            function.end_profile_of_calls();
            return Some(Objection::LoopSuspends);
        }
        if pc == 0 && !host.has_profile_of_start() {
            return Some(Objection::IncompleteProfile);
        }
        // What an earlier process compiled has paid. But the unit for calls will have the loops in it, so if there
        // was one of those, a unit for a loop has to pay again.
        let has_paid = function.was_hot(Some(pc)) && (pc == 0 || !function.was_hot(Some(0)));
        if has_paid && !function.state().was_compiled.get() {
            return None;
        }
        let (costs, now) = (host.cost_model(), cpu_time());
        costs.size.set(function.reached_instructions());
        costs.ticks_to_pay.set(costs.ticks_spent.get() + ticks_to_pay(function, host));
        let needed = costs.ticks_to_pay.get() * self.caution_for(costs, now) / MOST_CAUTION;
        // If not, it is screened again.
        costs.is_hot.set(costs.ticks.reaches(needed, now + LIKELY_LIFE));
        costs.ticks.pause();
        (!costs.is_hot.get()).then_some(Objection::NotYetPaid)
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
