//! Tells the builder which slots each instruction reads and writes, for its liveness and loop analysis.
//!
//! Every local is always live, since a traceback or a finalizer can tell if it is gone.

use crate::bytecode::{Instruction, Opcode::YIELD_VALUE};
use crate::jit::{Analysis, HEADER, Record, Seen, local_slot};
use jitd_agent::build::{Flow, Step};
use jitd_agent::ir::Pc;

/// A loop counts as one with reentrant calls if it makes one at least once in so many iterations.
const CALL_PERIOD: u32 = 4;

/// What a function is to the unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Outermost,
    Inlined,
    /// A fused generator that goes on after a yield.
    Drained,
}

pub fn analyze(record: &Record, analysis: &Analysis, role: Role) -> Flow {
    let (bytecode, locals) = (&analysis.bytecode, record.code.locals());
    let has_locals = role != Role::Outermost || !record.needs_real_frame.get();
    let mut iterations = 0;
    let stack = |depth: u32| local_slot(locals + depth);
    let step = |(pc, i): (usize, Instruction)| {
        let site = analysis.site(pc as Pc);
        iterations = if bytecode.starts_loop(pc as Pc) { site.0.runs() } else { iterations };
        let calls =
            site.saw(Seen::REENTRANT) && site.0.runs().saturating_mul(CALL_PERIOD) >= iterations;
        let mut step = Step::new().calling(calls);
        step.reads.insert_range(if has_locals { HEADER } else { stack(0) }..stack(i.depth));
        step.may_write.insert_range(stack(i.depth - i.popped)..stack(i.depth.max(i.depth_after())));
        i.assigned().filter(|_| has_locals).for_each(|it| step.may_write.insert(local_slot(it)));
        let handler = i.handler.filter(|_| role == Role::Outermost && record.catches_at(site));
        if let Some(handler) = handler {
            step.may_write.insert_range(stack(handler.depth)..stack(handler.depth + 2));
        }
        let mut ends = Vec::new();
        if let Some(handler) = i.handler {
            for body in bytecode.clauses(handler).into_iter().filter_map(|it| it.body) {
                step.may_write.insert(stack(handler.depth));
                body.stores
                    .iter()
                    .filter(|_| has_locals)
                    .for_each(|it| step.may_write.insert(local_slot(it.1)));
                ends.push(body.last.end);
            }
        }
        let next = (i.falls_through() && i.op != YIELD_VALUE).then_some(i.end);
        let offsets = next
            .into_iter()
            .chain(i.jump().map(|it| it.0))
            .chain(handler.map(|it| it.target))
            .chain(ends);
        let goes_on = i.op == YIELD_VALUE && role == Role::Drained;
        let resumption = goes_on.then(|| bytecode.pc_after_resume(i.end)).flatten();
        let successors = offsets.filter_map(|offset| bytecode.pc_at(offset)).chain(resumption);
        // What lies above the stack is dead, whatever the successors have there.
        let deepest = successors.clone().map(|next| bytecode.at(next).depth).max();
        step.writes.insert_range(stack(i.depth)..stack(deepest.unwrap_or(0)));
        step.going_to(successors)
    };
    Flow::new(&bytecode.instructions().enumerate().map(step).collect::<Vec<_>>())
}
