//! The tick: what happens when the countdown of warm code expires, at a call or at a loop's back edge.
//!
//! The agent decides. This reports what it needs to know, and carries the decision out.

use crate::bytecode::Opcode::{JUMP_BACKWARD, YIELD_VALUE};
use crate::cpython::{Frame, runtime};
use crate::jit::{Analysis, Jit, Record, Seen, Site};
use crate::translate::{self, Scope};
use jitd_agent::ir::Pc;
use jitd_agent::{CostModel, Decision, Entry, ProfileCause, Request, Sampled, SiteProfile};

struct Report<'a>(&'a Record, &'a Analysis);

impl Sampled for Report<'_> {
    fn cost_model(&self) -> &CostModel {
        &self.0.costs
    }

    fn calls_runtime(&self, site: &SiteProfile) -> bool {
        Site(site).saw(Seen::REENTRANT)
    }

    fn suspends(&self, pc: Pc) -> bool {
        self.1.bytecode.at(pc).op == YIELD_VALUE
    }

    fn recorded_ticks(&self) -> u32 {
        let back_edges = self.1.reached().filter(|(i, _)| i.op == JUMP_BACKWARD);
        back_edges.fold(self.1.runs_of_start(), |sum, (_, site)| sum.saturating_add(site.0.runs()))
    }

    /// A generator is mostly entered where it has yielded, so its start does not matter.
    fn has_profile_of_start(&self) -> bool {
        self.0.code.is_generator() || self.1.has_profile_of_start()
    }
}

/// Returns the unit to enter, if there is one. `offset` is zero for a call, or else a loop's header.
pub fn tick(jit: &Jit, frame: Frame, offset: u32) -> Option<Entry> {
    let (vm, record) = (&jit.vm, jit.active_record_of(frame.code())?);
    // Compiled callers run the countdown down too, even of code that the interpreter does not count.
    if let Some(decision) = vm.screen(&record.costs, record.is_counted()) {
        return carry_out(record, decision);
    }
    let Some(analysis) = jit.is_enabled.get().then(|| jit.analyze(record)).flatten() else {
        record.countdown.set(vm.retry_countdown());
        return None;
    };
    let pc = if offset == 0 { 0 } else { analysis.bytecode.pc_at(offset)? };
    jit.update_switch(record, analysis);
    if runtime::jitd_has_greenlets() {
        vm.note_hidden_stacks();
    }
    let translate = |request: &mut Request| {
        let namespaces = frame.namespaces().filter(|_| !analysis.has_many_globals());
        let scope = Scope { namespaces, has_globals_for_locals: frame.has_globals_for_locals() };
        translate::unit(jit, request, record, scope, pc)
    };
    let decision = vm.drive(&analysis.function, pc, Some(&Report(record, analysis)), translate);
    if decision == Decision::Profile {
        jit.note_globals(analysis, frame);
    }
    carry_out(record, decision)
}

fn carry_out(record: &Record, decision: Decision) -> Option<Entry> {
    match decision {
        Decision::Enter(entry) => return Some(entry),
        Decision::Profile => record.profile(ProfileCause::Tick),
        Decision::Interpret(ticks) => record.countdown.set(ticks),
        Decision::StopCounting(ticks) => {
            record.countdown.set(ticks);
            record.set_counted(false);
        }
        Decision::IgnoreLoop => record.is_entry_useless.set(true),
        _ => {}
    }
    None
}
