//! The tick: what happens when a function's countdown expires, at a call or at a loop's back edge.
//!
//! The agent decides whether the frame is profiled, compiled, entered or left to the interpreter.
//! This carries the decision out, and is the only caller of the translator.

use crate::heap::Thread;
use crate::state::{FunctionRecord, Jit, warm};
use crate::{profile, translate};
use jitd_agent::ir::Pc;
use jitd_agent::{Entry, Tick};

/// Returns the code in which the running function goes on at `pc`, if there is any.
pub fn tick(jit: &Jit, thread: Thread, pc: Pc) -> Option<Entry> {
    let (frame, proto) = (thread.frame(), thread.frame().proto());
    if FunctionRecord::of(proto).is_none() && warm::stays_cold(&jit.vm, jit.global, proto) {
        return None;
    }
    let Some(record) = FunctionRecord::of(proto).or_else(|| jit.running_record(thread)) else {
        proto.set_countdown(jit.vm.agent().options().threshold.get());
        return None;
    };
    if frame.is_profiled() {
        profile::record_outcome(record, thread, pc);
    }
    let mut tick = jit.vm.tick(&record.function, pc);
    if matches!(tick, Tick::Profile | Tick::Compile) {
        record.record_entry(frame, pc);
        if proto.has_one_closure() {
            record.closure.set(jit.track(frame.closure()));
        }
    }
    if tick == Tick::Compile {
        jit.vm.compile(&record.function, pc, |request| translate::unit(jit, request, thread, pc));
        tick = jit.vm.tick(&record.function, pc);
    }
    frame.set_profiled(tick == Tick::Profile);
    match tick {
        // This tells the profiler that there is no earlier instruction whose outcome it must record.
        Tick::Profile => frame.set_next_pc(0),
        Tick::Enter(entry) => {
            // A new coroutine has hardly any stack, so the code would exit at once.
            thread.reserve_stack(record.stack_needs.get());
            return Some(entry);
        }
        Tick::Rest(ticks) => proto.set_countdown(ticks),
        _ => {}
    }
    None
}
