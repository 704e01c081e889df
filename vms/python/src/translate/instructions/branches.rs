//! Jumps. A branch that has never been taken gets no code, only a side exit.

use crate::bytecode::Opcode::*;
use crate::translate::prelude::*;

impl Translator<'_, '_> {
    pub fn jump_pc(&self) -> Pc {
        self.pc_at(self.i().jump().expect("the instruction jumps").0)
    }

    fn has_run(&self, pc: Pc) -> bool {
        let analysis = self.current().analysis;
        match analysis.bytecode.at(pc) {
            // The profiler sees neither of these.
            i if matches!(i.op, RESUME | NOT_TAKEN) => self.has_run(self.pc_at(i.end)),
            _ => analysis.site(pc).has_run(),
        }
    }

    pub fn is_worth_code(&self, pc: Pc) -> bool {
        self.has_run(pc) || !self.b.may_speculate(Reason::Unreached)
    }

    /// Has `emit` end the path on which the condition holds, and goes on with the other.
    fn fork(&mut self, condition: Value, [yes, no]: [Pc; 2], emit: impl FnOnce(&mut Self)) {
        let (other, unreached) = (self.b.label(), Otherwise::Exit(Reason::Unreached));
        if !self.is_worth_code(yes) {
            return self.b.require_not(condition, unreached);
        }
        let otherwise = if self.is_worth_code(no) { Otherwise::Goto(other) } else { unreached };
        self.b.require(condition, otherwise);
        emit(self);
        self.b.bind(other);
    }

    pub fn branch(&mut self) {
        let (value, op) = (self.operand(0), self.i().op);
        let holds = match op {
            POP_JUMP_IF_TRUE | POP_JUMP_IF_FALSE => self.truth_of(value),
            _ => self.is(value, Object::none()),
        };
        let jumps_if_so = matches!(op, POP_JUMP_IF_TRUE | POP_JUMP_IF_NONE);
        let stays = if jumps_if_so { self.b.not(holds) } else { holds };
        self.fork(stays, [self.next_pc(), self.jump_pc()], |this| this.complete(&[]));
        self.pop_operands();
        self.go_to(self.jump_pc());
    }
}
