//! Finds warm code. Counting every call would slow the code that stays interpreted, so the agent's
//! sampler has the interpreter say where it is, less and less often while that shows nothing new.

use super::stopwatch;
use crate::cpython::{Thread, runtime};
use crate::jit::{Jit, obstacles, with_jit};
use std::ffi::{c_int, c_void};
use std::time::Duration;

/// The longest while samples land in code that is not hot yet.
const SEARCHING_PERIOD: Duration = Duration::from_millis(3);
const LONGEST_PERIOD: Duration = Duration::from_millis(20);
/// A hot function's callers have its loop, or are worth inlining it into.
const SAMPLED_FRAMES: u32 = 3;

/// Under a tracer, calls and iterations are not counted, so advice estimates them from the time.
const NANOS_PER_ADVISED_TICK: u128 = 100;

pub fn start(jit: &Jit) {
    jit.sample_timer.start(|| {
        stopwatch::note_request();
        runtime::jitd_add_pending_call(on_sample)
    });
}

extern "C" fn on_sample(_: *mut c_void) -> c_int {
    let is_searching = with_jit(take_sample);
    with_jit(|jit| {
        let longest = if is_searching { SEARCHING_PERIOD } else { LONGEST_PERIOD };
        jit.sample_timer.period.update(|period| longest.min(period / 8 * 9));
        jit.sample_timer.ask_for_next(jit.vm.agent());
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
    let period = time.min(jit.sample_timer.period.get());
    let frames = Thread::current().frames().take_while(|_| jit.is_on());
    let mut is_wanted = false;
    for (depth, record) in
        (0..SAMPLED_FRAMES).zip(frames.filter_map(|frame| jit.warm(frame.code())))
    {
        if depth == 0 && jit.vm.agent().wants_advice() && runtime::jitd_is_monitored(record.code) {
            let why =
                ["a tracer, a profiler or a monitoring tool is on", "Switch that off around it."];
            let ticks = (period.as_nanos() / NANOS_PER_ADVISED_TICK) as u64;
            if let Some(it) = jit.analyze(record) {
                jit.vm.agent().advise_interpreted(&it.function, ticks, || why.map(String::from));
            }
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
