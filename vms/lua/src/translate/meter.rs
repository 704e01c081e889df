//! Keeps the budget of a count hook exact, so that the hook is called where the interpreter would
//! call it.
//!
//! The builder's tally has the instructions that have run since `L->hookcount` was last written. Each
//! block begins with a test that the budget outlasts it, and otherwise leaves it to the interpreter.
//! Anything that can run other Lua code gets the budget written first.
//!
//! Under any hook the interpreter also sets `L->oldpc` at each call and return, and so does this code.
//! If the count hook turns on line hooks, that decides whether the running line counts as a new one.

use super::Translator;
use crate::bytecode::{Instruction, Opcode};
use crate::heap::Proto;
use crate::schema::at;
use jitd_agent::build::{HostOp, Otherwise};
use jitd_agent::ir::{AliasClass, Callee, Op, Operand, Pc, Reason, Type};

/// A longer run of instructions is split, so that little of a budget is left to the interpreter.
const LONGEST_BLOCK: u32 = 24;

/// Like `Thread::charge`. With no hook it writes nothing, or it could undo a signal handler's `lua_sethook`.
const SPEND_BUDGET: HostOp = HostOp::new(
    "spend_budget",
    &[Operand::Int],
    Callee::pure(Type::Void).writing(&[AliasClass::FRAME]),
    |b, args| {
        let (&[tally], state, done) = (args.as_array()?, b.context(), b.label());
        let hooks = b.load(state, at::HOOK_MASK);
        let has_none = b.op_int(Op::Ieq, hooks, 0);
        b.require_not(has_none, Otherwise::Goto(done));
        let (budget, one) = (b.load(state, at::HOOK_COUNT), b.int(1));
        let left = b.op(Op::Isub, &[budget, tally]);
        let is_overdrawn = b.op(Op::Ilt, &[left, one]);
        let left = b.select(is_overdrawn, one, left);
        b.store(state, at::HOOK_COUNT, left);
        b.rejoin(done);
        None
    },
);

pub(super) struct Blocks {
    starts: Vec<bool>,
    /// The most that the instructions from each to the end of its block can count for.
    costs: Vec<u32>,
}

impl Blocks {
    pub fn of(proto: Proto) -> Blocks {
        let length = proto.code().len();
        let instructions = || (0..length as Pc).map(|pc| proto.instruction(pc));
        let within = |pc: Pc| length.min(pc as usize);
        let (mut starts, mut costs) = (vec![false; length + 1], vec![0; length + 1]);
        starts[0] = true;
        for i in instructions() {
            i.target().inspect(|&target| starts[within(target)] = true);
            starts[within(i.next())] |=
                i.target().is_some() || matches!(i.op, Opcode::Call | Opcode::TForCall);
        }
        for i in instructions().rev() {
            let next = within(i.next());
            starts[next] |= costs[next] >= LONGEST_BLOCK;
            let is_last =
                starts[next] || matches!(i.op, Opcode::Return | Opcode::Return0 | Opcode::Return1);
            costs[i.pc as usize] = i.next() - i.pc + if is_last { 0 } else { costs[next] };
        }
        Blocks { starts, costs }
    }
}

impl Translator<'_, '_> {
    pub(super) fn start_meter(&mut self) {
        match self.jit.global.is_metered() {
            true => self.b.start_tally(),
            false => self.b.assume(crate::state::jit::is_unmetered(self.jit.global)),
        }
    }

    /// For the start of each instruction.
    pub(super) fn meter(&mut self, i: Instruction) {
        let Some(Blocks { starts, costs }) = &self.current().blocks else { return };
        if starts[i.pc as usize] {
            self.require_budget(costs[i.pc as usize]);
        }
        // The interpreter runs these as a part of a call, or of the instruction before.
        let is_free =
            matches!(i.op, Opcode::VarargPrep | Opcode::TForLoop) || self.follows_tail_call(i);
        self.charge((!is_free).into());
    }

    /// For the instruction after one that has run other Lua code.
    pub(super) fn require_budget_within_block(&mut self, pc: Pc) {
        let blocks = self.current().blocks.as_ref().filter(|it| !it.starts[pc as usize]);
        if let Some(cost) = blocks.map(|it| it.costs[pc as usize]) {
            self.b.resume_at(pc);
            self.require_budget(cost);
        }
    }

    /// The interpreter makes a loop's first call of its iterator as a part of preparing it.
    pub(super) fn waive_first_call(&mut self) {
        self.charge(-1);
    }

    pub(super) fn trace_pc(&mut self, pc: Pc) {
        if self.current().blocks.is_some() {
            let pc = self.b.int(pc.into());
            self.b.store(self.state, at::LAST_TRACED_PC, pc);
        }
    }

    /// For a return to the innermost frame that no tail call has replaced.
    pub(super) fn trace_return(&mut self) {
        if let Some(caller) = self.activations.iter().rfind(|it| !it.note.is_gone) {
            self.trace_pc(caller.instruction.waiting_pc());
        }
    }

    pub(super) fn charge(&mut self, instructions: i64) {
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

    pub(super) fn settle_budget(&mut self) {
        let (tally, zero) = (self.b.tally(), self.b.int(0));
        if tally != zero {
            self.b.host_op(&SPEND_BUDGET, &[tally]);
            self.b.set_tally(zero);
        }
    }
}
