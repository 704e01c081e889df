//! Counts instructions for a count hook, so that it is called exactly where the interpreter would.
//!
//! The hook's budget is `L->hookcount`, and the builder's tally has the instructions that have run
//! since that was written. Each block starts with a guard that the budget outlasts it, so the
//! interpreter runs the last instructions and calls the hook. The count is written back before
//! anything that may run guest code.
//!
//! Under any hook the interpreter sets `L->oldpc` at each call and return, and so does this code.
//! If the count hook turns on line hooks, that decides whether the running line counts as a new
//! one.

use super::translator::Translator;
use crate::bytecode::{Instruction, Opcode};
use crate::flow::Blocks;
use crate::runtime::SPEND_BUDGET;
use crate::schema::at;
use crate::state::assumptions;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Pc, Reason};

impl Translator<'_, '_> {
    pub fn start_meter(&mut self) {
        match self.jit.global.is_metered() {
            true => self.b.start_tally(),
            false => self.b.assume(assumptions::no_count_hook(self.jit.global)),
        }
    }

    /// Counts an instruction, after a guard on the budget if it starts a block.
    pub fn meter(&mut self, i: Instruction) {
        let Some(Blocks { starts, costs }) = &self.current().blocks else { return };
        if starts[i.pc as usize] {
            self.require_budget(costs[i.pc as usize]);
        }
        // The interpreter runs these as a part of a call, or of the instruction before.
        let is_free =
            matches!(i.op, Opcode::VarargPrep | Opcode::TForLoop) || self.follows_tail_call(i);
        self.count_instructions((!is_free).into());
    }

    /// Guards on the budget again at `pc`, after an instruction that may have run guest code.
    pub fn require_budget_within_block(&mut self, pc: Pc) {
        let blocks = self.current().blocks.as_ref().filter(|it| !it.starts[pc as usize]);
        if let Some(cost) = blocks.map(|it| it.costs[pc as usize]) {
            self.b.resume_at(pc);
            self.require_budget(cost);
        }
    }

    /// The interpreter makes a loop's first call of its iterator as a part of preparing it.
    pub fn uncount_first_call(&mut self) {
        self.count_instructions(-1);
    }

    pub fn trace_pc(&mut self, pc: Pc) {
        if self.current().blocks.is_some() {
            let pc = self.b.int(pc.into());
            self.b.store(self.state, at::LAST_TRACED_PC, pc);
        }
    }

    /// Sets `L->oldpc` as a return does, for the innermost frame that no tail call has replaced.
    pub fn trace_return(&mut self) {
        if let Some(caller) = self.activations.iter().rfind(|it| !it.note.has_tail_called) {
            self.trace_pc(caller.instruction.calling_pc());
        }
    }

    pub fn count_instructions(&mut self, instructions: i64) {
        if self.current().blocks.is_some() {
            let tally = self.b.tally();
            let tally = self.b.op_int(Op::Iadd, tally, instructions);
            self.b.set_tally(tally);
        }
    }

    /// The budget is loaded each time, since a signal handler may set a hook with a smaller one.
    fn require_budget(&mut self, cost: u32) {
        let (tally, budget) = (self.b.tally(), self.b.load(self.state, at::HOOK_COUNT));
        let needed = self.b.op_int(Op::Iadd, tally, cost.into());
        let is_enough = self.b.op(Op::Ilt, &[needed, budget]);
        self.b.require(is_enough, Otherwise::Exit(Reason::Interrupt));
    }

    pub fn write_back_hook_count(&mut self) {
        let (tally, zero) = (self.b.tally(), self.b.int(0));
        if tally != zero {
            self.b.host_op(&SPEND_BUDGET, &[tally]);
            self.b.set_tally(zero);
        }
    }
}
