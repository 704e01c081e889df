//! The general case of an instruction: the frames are written back, and `luaJ_execute` runs it as
//! the interpreter would.

use super::translator::Translator;
use crate::bytecode::{Instruction, Opcode};
use crate::deopt::Note;
use crate::runtime::EXECUTE;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Pc, Value};

impl Translator<'_, '_> {
    pub fn general_case(&mut self, i: Instruction) {
        use Opcode::*;
        if matches!(i.op, Call | TailCall | TForCall) {
            return self.call_through_runtime(i);
        }
        let call_infos = self.reserve_call_infos(0);
        self.store_top(self.current().note.top);
        self.write_back_frames(&call_infos);
        let outcome = self.b.call_routine(&EXECUTE, &[self.state]);
        self.reload_frames(&call_infos);
        match i.op {
            op if op.is_test() => {
                self.resume_either(outcome, i.destination(true), i.destination(false))
            }
            ForPrep => {
                self.b.forget_from(i.ra());
                self.resume_either(outcome, i.target().unwrap_or(i.next()), i.next());
            }
            TForPrep => {
                self.uncount_first_call();
                self.resume_and_continue(i.target().unwrap_or(i.next()));
            }
            // The to-be-closed variables are closed now, so an exit can safely run the return
            // again.
            Return => {
                let before = self.current().note;
                self.set_note(Note { is_partly_run: true, ..before });
                self.resume_after_call(i.pc);
                self.set_note(before);
                self.return_values(i);
            }
            SetTabUp | SetTable | SetI | SetField | SetList | Close | Tbc => {
                self.resume_and_continue(i.next())
            }
            Concat => {
                self.b.forget_from(i.ra());
                self.resume_and_continue(i.next());
            }
            _ => {
                self.b.forget(i.ra());
                if i.op == Method {
                    self.b.forget(i.ra() + 1);
                }
                self.resume_after_call(i.next());
                let result = self.b.get(i.ra());
                self.speculate_result(result);
                self.continue_at(i.next());
            }
        }
    }

    /// Exits to `pc` if the call has invalidated the code, set a hook, or used up a hook's budget.
    pub fn resume_after_call(&mut self, pc: Pc) {
        self.b.resume_at(pc);
        self.poll();
        self.require_budget_within_block(pc);
    }

    fn resume_and_continue(&mut self, pc: Pc) {
        self.with_top(self.current().next_top, |this| this.resume_after_call(pc));
        self.continue_at(pc);
    }

    fn resume_either(&mut self, outcome: Value, if_nonzero: Pc, if_zero: Pc) {
        let (zero, is_zero) = (self.b.label(), self.is_zero(outcome));
        self.b.require_not(is_zero, Otherwise::Goto(zero));
        self.resume_and_continue(if_nonzero);
        self.b.bind(zero);
        self.resume_and_continue(if_zero);
    }
}
