//! The tick: what happens when a function's countdown expires, at a call or at a loop's back edge.
//!
//! The agent decides whether the frame is profiled, compiled, entered or left to the interpreter.
//! This carries the decision out, and is the only caller of the translator.

use crate::heap::Thread;
use crate::state::{FunctionRecord, Jit, warm};
use crate::{profile, translate};
use jitd_agent::ir::Pc;
use jitd_agent::{Decision, Entry};

/// Returns the code in which the running function goes on at `pc`, if there is any.
pub fn tick(jit: &Jit, thread: Thread, pc: Pc) -> Option<Entry> {
    let (frame, proto) = (thread.frame(), thread.frame().proto());
    if FunctionRecord::of(proto).is_none() && warm::stays_cold(&jit.vm, jit.global, proto) {
        return None;
    }
    let Some(record) = FunctionRecord::of(proto).or_else(|| jit.running_record(thread)) else {
        proto.set_countdown(jit.vm.retry_countdown());
        return None;
    };
    if frame.is_profiled() {
        profile::record_outcome(record, thread, pc);
    }
    let record_entry = || {
        record.record_entry(frame, pc);
        if proto.has_one_closure() {
            record.closure.set(jit.track(frame.closure()));
        }
    };
    let decision = jit.vm.drive(&record.function, pc, None, |request| {
        record_entry();
        translate::unit(jit, request, thread, pc);
    });
    frame.set_profiled(decision == Decision::Profile);
    match decision {
        Decision::Profile => {
            record_entry();
            // This tells the profiler that there is no earlier instruction whose outcome it must record.
            frame.set_next_pc(0);
        }
        Decision::Enter(entry) => return Some(entry),
        Decision::Interpret(ticks @ 1..) => proto.set_countdown(ticks),
        _ => {}
    }
    None
}
