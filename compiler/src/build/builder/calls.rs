//! Calls and returns.

use super::Builder;
use super::guards::Otherwise;
use crate::build::labels::Label;
use crate::build::moving_gc;
use crate::ir::*;
use crate::x64;
use smallvec::SmallVec;

impl Builder {
    /// Calls `target` with `args`, which are boxed or unboxed as `params` says. If the callee can
    /// see the frames, their slots are first written back to memory, and borrowed references are
    /// retained. The result may also be C's `bool`, or a guest value that is one word and does not move.
    pub fn call(
        &mut self,
        callee: Callee,
        target: Value,
        params: &[Operand],
        args: &[Value],
    ) -> Value {
        let for_word = Callee { result: Type::Int, ..callee };
        match callee.result {
            Type::Bool => {
                let word = self.call_for_register(for_word, target, params, args);
                let byte = self.op_int(Op::Iand, word, 0xFF);
                let is_false = self.op_int(Op::Ieq, byte, 0);
                self.not(is_false)
            }
            Type::Guest(kinds) => {
                let word = self.call_for_register(for_word, target, params, args);
                self.decode_result(word, kinds & self.emitter.model().all())
            }
            _ => self.call_for_register(callee, target, params, args),
        }
    }

    fn decode_result(&mut self, word: Value, kinds: KindSet) -> Value {
        // An exit may decode the word later, and a collector would not have updated it by then.
        let may_move = kinds.intersects(self.emitter.unit().schema.moving_kinds);
        if may_move || self.emitter.model().encoding.stride() != 8 {
            let problem = "only a guest value that is one word and does not move can be returned; store it in a slot";
            self.misuse("call", problem);
            return word;
        }
        self.emit(Node::new(Op::Pack, Type::Guest(kinds), Imm::None, &[word]))
    }

    fn call_for_register(
        &mut self,
        callee: Callee,
        target: Value,
        params: &[Operand],
        args: &[Value],
    ) -> Value {
        if params.len() != args.len() {
            self.misuse(
                "call",
                format!("a callee of {} parameters got {} arguments", params.len(), args.len()),
            );
        }
        let mut operands = SmallVec::<[Value; 6]>::new();
        operands.push(self.coerce("call", target, Operand::Int));
        operands
            .extend(args.iter().zip(params).map(|(&arg, &param)| self.coerce("call", arg, param)));
        if callee.effects.intersects(Effects::SEE_FRAMES) {
            self.write_out();
            self.protect();
        }
        self.check_registers(callee, params);
        let callee = moving_gc::adjust_callee(self.emitter.unit(), callee);
        let result = self.emit(Node::new(Op::Call, callee.result, Imm::Callee(callee), &operands));
        self.path.note_effects(&self.emitter, callee.effects);
        result
    }

    fn check_registers(&mut self, callee: Callee, params: &[Operand]) {
        let count = |wanted| params.iter().filter(|&&it| it == wanted).count();
        let words = count(Operand::Guest) * self.emitter.model().encoding.stride() as usize / 8;
        if count(Operand::Bool) > 0 {
            self.misuse(
                "call",
                "a condition is no argument; turn it into an integer with `select`",
            );
        } else if !x64::fits_registers(callee, count(Operand::Int) + words, count(Operand::Float)) {
            let problem =
                "the arguments do not fit the registers of its convention; pass some in memory";
            self.misuse("call", problem);
        }
    }

    /// Emits a call that either makes a change that the guest can see, or changes nothing and
    /// returns a negative number. The failure goes to `failed`, which may be an exit. After a
    /// success, no guard is possible until the instruction is complete.
    pub fn try_change(&mut self, failed: Otherwise, call: impl FnOnce(&mut Builder) -> Value) {
        if let Otherwise::Exit(_) = failed {
            self.checkpoint();
        }
        let result = call(self);
        let negative = self.op_int(Op::Ilt, result, 0);
        // If the call has materialized an object, the state is captured again, after the change.
        // A forced exit there would make the change twice.
        self.without_forced_exits(|builder| builder.require_not(negative, failed));
        self.op(Op::Commit, &[]);
        self.path.states.note_visible_effect();
    }

    /// Jumps to `failed`, as a cold path, if the `result` of a call is negative.
    pub fn unless_failed(&mut self, result: Value, failed: Label) {
        let negative = self.op_int(Op::Ilt, result, 0);
        let succeeded = self.not(negative);
        self.require(succeeded, Otherwise::Cold(failed));
    }

    /// Returns from the unit with a result.
    pub fn ret(&mut self, result: Value) {
        self.op(Op::Return, &[result]);
    }

    /// Leaves the unit by jumping to another compiled entry, with its argument.
    pub fn tail_call(&mut self, entry: Value, argument: Value) {
        self.op(Op::TailCall, &[entry, argument]);
    }
}
