//! Finds warm code. Counting every call would slow the code that stays interpreted, so the agent's
//! sampler has the interpreter say where it is, through a pending call.

use crate::cpython::{Thread, runtime};
use crate::jit::{Jit, Record, obstacles, with_jit};
use jitd_agent::Sample;
use std::ffi::{c_int, c_void};

pub fn start(jit: &Jit) {
    if jit.sampler.borrow().is_none() {
        let sampler = jit.vm.start_sampling(|| runtime::jitd_add_pending_call(on_sample));
        jit.sampler.replace(Some(sampler));
    }
}

extern "C" fn on_sample(_: *mut c_void) -> c_int {
    with_jit(|jit| {
        if let Some(sampler) = &*jit.sampler.borrow() {
            take_sample(jit, sampler.answer());
        }
    });
    0
}

fn take_sample(jit: &Jit, mut sample: Sample) {
    jit.vm.keep_up();
    obstacles::look(jit);
    if !runtime::jitd_has_reserve() && runtime::jitd_refill_reserve() {
        jit.note_tool_change(None, false);
    }
    let frames = Thread::current().frames().take_while(|_| jit.is_on());
    let records = frames.filter_map(|frame| jit.warm(frame.code()));
    for (depth, record) in records.take(sample.frames_wanted()).enumerate() {
        if depth == 0 {
            advise_if_traced(jit, record, &sample);
        }
        if !record.costs.has_samples() {
            // The code may have been made before the saved profiles came.
            jit.warm_if_profiled(record.code);
        }
        if sample.charge(&record.costs, record.is_counted()) {
            record.tick_soon();
        }
    }
}

/// Under a tracer nothing is counted, so only samples can show which code is hot.
fn advise_if_traced(jit: &Jit, record: &Record, sample: &Sample) {
    if jit.vm.agent().wants_advice()
        && runtime::jitd_is_monitored(record.code)
        && let Some(analysis) = jit.analyze(record)
    {
        let why = ["a tracer, a profiler or a monitoring tool is on", "Switch that off around it."];
        jit.vm
            .agent()
            .advise_interpreted(&analysis.function, sample.ticks(), || why.map(String::from));
    }
}
