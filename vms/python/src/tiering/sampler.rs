//! Finds warm code. Counting every call would slow the code that stays interpreted, so the agent's
//! sampler has the interpreter say where it is, less and less often while that shows nothing new.

use crate::cpython::{Thread, runtime};
use crate::extension::callbacks::with_jit;
use crate::jit::Jit;
use crate::jit::obstacles;
use crate::tiering::stopwatch;
use jitd_agent::{Obstacle, Sampler};
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};

const FIRST_PERIOD: Duration = Duration::from_millis(2);
/// The longest while samples land in code that is not hot yet.
const SEARCHING_PERIOD: Duration = Duration::from_millis(3);
const LONGEST_PERIOD: Duration = Duration::from_millis(20);
const RETRY_AFTER_REFUSAL: Duration = Duration::from_millis(1);
/// So many callbacks between two samples are more than an idle event loop makes.
const SIGNS_TO_HURRY: u32 = 500;
/// A hot function's callers have its loop, or are worth inlining it into.
const SAMPLED_FRAMES: u32 = 3;

/// Under a tracer, calls and iterations are not counted, so advice estimates them from the time.
const NANOS_PER_ADVISED_TICK: u128 = 100;

#[derive(Default)]
pub struct Sampling {
    sampler: RefCell<Option<Sampler>>,
    period: Cell<Duration>,
    /// When the sampler was last refused a thread, if it has had none since.
    refused_at: Cell<Option<Instant>>,
    /// Callbacks since the last sample.
    signs_of_work: Cell<u32>,
}

impl Sampling {
    pub fn start(&self) {
        if self.sampler.borrow().is_some() {
            return;
        }
        let ask = || {
            stopwatch::note_request();
            runtime::jitd_add_pending_call(on_sample)
        };
        self.period.set(FIRST_PERIOD);
        self.sampler.replace(Some(Sampler::new(FIRST_PERIOD, ask)));
    }

    /// No sample is asked for once this has returned.
    pub fn stop(&self) {
        self.sampler.take();
    }

    /// For whenever the interpreter calls back. The process may have stopped being idle, or have the
    /// memory for a thread again.
    #[inline]
    pub fn note_callback(&self, jit: &Jit) {
        self.signs_of_work.update(|count| count.wrapping_add(1));
        if self.signs_of_work.get() == SIGNS_TO_HURRY
            && let Some(sampler) = &*self.sampler.borrow()
        {
            sampler.hurry();
        }
        if self.refused_at.get().is_some_and(|at| at.elapsed() > RETRY_AFTER_REFUSAL) {
            self.ask_for_next(jit);
        }
    }

    fn ask_for_next(&self, jit: &Jit) {
        let answer = self.sampler.borrow().as_ref().map(|it| it.answer(self.period.get()));
        self.refused_at.set(None);
        self.signs_of_work.set(0);
        if let Some(Err(error)) = answer {
            self.refused_at.set(Some(Instant::now()));
            let cause = format_args!("the thread that finds hot code cannot start: {error}");
            jit.vm.agent().note_obstacle(Obstacle::described("thread", cause));
        }
    }
}

extern "C" fn on_sample(_: *mut c_void) -> c_int {
    let is_searching = with_jit(take_sample);
    with_jit(|jit| {
        let longest = if is_searching { SEARCHING_PERIOD } else { LONGEST_PERIOD };
        jit.sampling.period.update(|period| longest.min(period / 8 * 9));
        jit.sampling.ask_for_next(jit);
    });
    0
}

/// Returns whether the innermost code is still to earn its compile.
fn take_sample(jit: &Jit) -> bool {
    jit.vm.keep_up();
    obstacles::look(jit);
    if !runtime::jitd_has_reserve() && runtime::jitd_refill_reserve() {
        jit.note_tool_change(None, false);
    }
    let Some(time) = stopwatch::note_answer() else { return false };
    let period = time.min(jit.sampling.period.get());
    let frames = Thread::current().frames().take_while(|_| jit.is_on());
    let mut is_wanted = false;
    for (depth, record) in
        (0..SAMPLED_FRAMES).zip(frames.filter_map(|frame| jit.warm(frame.code())))
    {
        if depth == 0 && jit.vm.agent().wants_advice() && runtime::jitd_is_monitored(record.code) {
            let why =
                ["a tracer, a profiler or a monitoring tool is on", "Switch that off around it."];
            let ticks = (period.as_nanos() / NANOS_PER_ADVISED_TICK) as u64;
            record.analysis().inspect(|it| {
                jit.vm.agent().advise_interpreted(&it.function, ticks, || why.map(String::from))
            });
        }
        if record.account.is_new() {
            // The code may be older than the profiles.
            jit.warm_if_profiled(record.code);
        }
        if record.account.earn_by_sample(period / (1 << depth)) {
            if !record.is_counted() {
                record.countdown.update(|rest| rest.saturating_sub(record.account.ticks_earned()));
            }
            record.set_counted(true);
        } else {
            is_wanted |= depth == 0 && !record.is_counted();
        }
    }
    is_wanted
}
