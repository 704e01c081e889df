//! Finds warm code by sampling, for a host whose interpreter is too slow at counting all calls.
//!
//! **Approach.** A timer has the interpreter say where it is. The time since the last sample is charged to the
//! [`CostModel`] of the innermost few frames, and code that has taken enough is counted from then on. Samples come
//! less and less often, but stay frequent while they land in code that is not counted yet.
//!
//! **Invariant.** Only time that a compile could shorten is charged: not that of a thread that waits, nor that of
//! a long call to native code.

use super::cost_model::CostModel;
use crate::base::context::Context;
use crate::base::obstacle::Obstacle;
use crate::base::stopwatch::Stopwatch;
use crate::base::threads::timer::{SLACK, SampleTimer};
use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

const FIRST_PERIOD: Duration = Duration::from_millis(2);
/// The longest while samples land in code that is not counted yet, and the longest otherwise.
const SEARCHING_PERIOD: Duration = Duration::from_millis(3);
const LONGEST_PERIOD: Duration = Duration::from_millis(20);
const RETRY_AFTER_REFUSAL: Duration = Duration::from_millis(1);
/// So many callbacks between two samples are more than an idle event loop makes.
const CALLBACKS_TO_HURRY: u32 = 500;
/// A hot function's callers have its loop, or are worth inlining it into. Each gets half as much as its callee.
const SAMPLED_FRAMES: usize = 3;
/// What a call or an iteration is taken to last where none is counted.
const TIME_PER_TICK: Duration = Duration::from_nanos(100);

/// Asks a host for samples, on a thread that the agent owns and that exists only while the host answers. In a
/// process that is nearly idle, it asks only once a second. [`Vm::start_sampling`](crate::Vm::start_sampling) makes
/// one, and dropping it ends the requests.
pub struct Sampler {
    context: Arc<Context>,
    timer: SampleTimer,
    stopwatch: Arc<Stopwatch>,
    period: Cell<Duration>,
    /// When the timer was last refused a thread, if it has had none since.
    refused_at: Cell<Option<Instant>>,
    /// How often the interpreter has called the host's JIT since the last sample.
    callbacks: Cell<u32>,
}

/// The answer to one request of a [`Sampler`]. Dropping it schedules the next request.
pub struct Sample<'a> {
    sampler: &'a Sampler,
    /// None if the interpreter was in native code.
    time: Option<Duration>,
    frames_charged: usize,
    is_searching: bool,
    is_in_code: bool,
}

impl Sampler {
    pub(crate) fn new(context: Arc<Context>, ask: impl Fn() -> bool + Send + 'static) -> Sampler {
        let stopwatch = Arc::new(Stopwatch::default());
        let shared = stopwatch.clone();
        let timer = SampleTimer::new(FIRST_PERIOD, move || {
            shared.note_request();
            ask()
        });
        let (refused_at, callbacks) = Default::default();
        Sampler { context, timer, stopwatch, period: FIRST_PERIOD.into(), refused_at, callbacks }
    }

    /// The interpreter calls this as soon as it sees the request, and charges its frames to the sample.
    pub fn answer(&self) -> Sample<'_> {
        let time = self.stopwatch.note_answer().map(|time| time.min(self.period.get() + SLACK));
        Sample { sampler: self, time, frames_charged: 0, is_searching: false, is_in_code: false }
    }

    /// For whenever the interpreter calls the host's JIT. The process may have stopped being idle, or have the
    /// memory for a thread again.
    #[inline]
    pub fn note_callback(&self) {
        self.callbacks.update(|count| count.wrapping_add(1));
        if self.callbacks.get() == CALLBACKS_TO_HURRY {
            self.timer.hurry();
        }
        if self.refused_at.get().is_some_and(|at| at.elapsed() > RETRY_AFTER_REFUSAL) {
            self.schedule_next();
        }
    }

    fn schedule_next(&self) {
        let scheduled = self.timer.answer(self.period.get());
        self.callbacks.set(0);
        self.refused_at.set(scheduled.is_err().then(Instant::now));
        if let Err(error) = scheduled {
            let cause = format_args!("the thread that finds hot code cannot start: {error}");
            self.context.note_obstacle(Obstacle::described("thread", cause));
        }
    }
}

impl Sample<'_> {
    /// How many frames to [charge](Sample::charge), from the innermost one outwards.
    pub fn frames_wanted(&self) -> usize {
        if self.time.is_some() { SAMPLED_FRAMES } else { 0 }
    }

    /// The calls and iterations that the sample stands for, for advice on code that is not counted.
    pub fn ticks(&self) -> u64 {
        self.time.unwrap_or_default().div_duration_f64(TIME_PER_TICK) as u64
    }

    /// Charges the next frame's code, which the interpreter may be counting already. Returns whether it is to be
    /// counted from now on, with a countdown of zero.
    pub fn charge(&mut self, costs: &CostModel, is_counted: bool) -> bool {
        let (Some(time), depth) = (self.time, self.frames_charged.min(SAMPLED_FRAMES)) else {
            return false;
        };
        self.frames_charged += 1;
        // The innermost frame may be one that is inlined.
        if depth <= 1 && costs.was_compiled() && !std::mem::replace(&mut self.is_in_code, true) {
            self.sampler.context.compile_costs.add_time_in_code(time);
        }
        let starts = costs.add_sample(time / (1 << depth), is_counted);
        self.is_searching |= depth == 0 && !starts && !is_counted;
        starts
    }
}

impl Drop for Sample<'_> {
    fn drop(&mut self) {
        let longest = if self.is_searching { SEARCHING_PERIOD } else { LONGEST_PERIOD };
        self.sampler.period.update(|period| longest.min(period / 8 * 9));
        self.sampler.schedule_next();
    }
}
