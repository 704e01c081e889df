//! An instruction's general case: a reentrant call to the routine for its opcode in `csrc/operations.c`.
//!
//! The operands are passed on the stack of the interpreter's frame, above its stack pointer, with a mask
//! of those that the routine is to release.

use super::prelude::*;
use super::routines::{OPERATION_PARAMS, REENTRANT};
use crate::abi::{ABSENT, SINCE_3_15};
use crate::bytecode::{Instruction, Opcode::*};

/// An instruction that reaches down the stack for its container does not read what lies between.
fn reads_operand(i: Instruction, index: u32) -> bool {
    let reaches_down =
        matches!(i.op, DICT_UPDATE | LIST_APPEND | LIST_EXTEND | MAP_ADD | SET_ADD | SET_UPDATE);
    !reaches_down || index == 0 || index >= i.staying()
}

fn result_class(i: Instruction) -> Option<Class> {
    Some(match i.op {
        COMPARE_OP if i.coerces_to_bool() => Class::bool(),
        CHECK_EXC_MATCH | CONTAINS_OP | MATCH_MAPPING | MATCH_SEQUENCE | TO_BOOL => Class::bool(),
        BUILD_LIST => Class::list(),
        BUILD_MAP => Class::dict(),
        BUILD_SET => Class::set(),
        MAKE_FUNCTION | SET_FUNCTION_ATTRIBUTE => Class::function(),
        _ => return None,
    })
}

impl Translator<'_, '_> {
    /// Where the routine finds an operand, and leaves a further result: on the frame's own stack.
    pub fn operand_fields(&self) -> impl Fn(u32) -> usize + use<> {
        let first = self.operand_slot(0).0 - 1;
        move |index| Frame::place(first + index)
    }

    pub fn general_case(&mut self) {
        let (i, place, field) = (self.i(), self.place(), self.operand_fields());
        let routine = runtime::jitd_operations[usize::from(i.number)];
        if routine == 0 {
            return self.b.exit(Reason::Size);
        } else if i.always_raises() && !self.catches() {
            return self.b.exit(Reason::Watched);
        }
        self.advise_on_general_case();
        self.count_general_case();
        let owned = self.pass_operands();
        let target = self.address(routine, || format!("opcode {}", i.number));
        let operands = place.address_of(self.b, field(0));
        let args = [self.thread, operands, self.b.int(i.arg.into()), self.b.int(owned)];
        let call = |this: &mut Self| this.b.call(REENTRANT, target, OPERATION_PARAMS, &args);
        let result = self.call_reentrant(None, call);
        if SINCE_3_15 && matches!(i.op, FOR_ITER | SEND) {
            let (index, slot) = (place.read(self.b, field(1)), self.operand_slot(1));
            self.b.set_uncounted(index);
            let index = self.any_value(index);
            self.b.set(slot, index);
        }
        self.catch_if_raised(result);
        match i.op {
            _ if !self.b.is_reachable() => {}
            FOR_ITER => self.take_item(result),
            SEND => self.take_reply(result),
            _ => self.take_results(result),
        }
    }

    /// Returns the mask of the operands whose references the routine takes over.
    fn pass_operands(&mut self) -> i64 {
        let (i, place, field) = (self.i(), self.place(), self.operand_fields());
        // This comes first, since it materializes the locals' virtual objects, which then hold their fields.
        self.b.write_out();
        let mut operands = Vec::new();
        for index in (0..i.popped).filter(|&index| reads_operand(i, index)) {
            let value = self.operand(index);
            operands.push((index, self.b.materialize(value)));
        }
        self.pop_operands();
        let mut owned = 0;
        for (index, value) in operands {
            if self.b.is_counted(value) && !self.b.is_held(value) {
                self.b.give(value);
                owned |= 1 << index;
            }
            place.write(self.b, field(index), value);
        }
        owned
    }

    /// Pushes the routine's results. If it has raised, the exit that follows sees NULLs in their place.
    fn take_results(&mut self, first: Value) {
        let (i, place, field) = (self.i(), self.place(), self.operand_fields());
        let mut results = Vec::new();
        for index in i.staying()..i.pushed {
            let value = match result_class(i) {
                Some(class) if class == Class::bool() => self.bool_at(first),
                class if results.is_empty() => self.owned_instance_at(first, class),
                _ if i.op == LOAD_GLOBAL => self.absent(),
                _ => {
                    let word = place.read(self.b, field(index));
                    let (absent, failed) =
                        (self.b.int(ABSENT as i64), self.test(first, Op::Ieq, 0));
                    let word = self.b.select(failed, absent, word);
                    let value = match i.op {
                        UNPACK_SEQUENCE | UNPACK_EX => self.object_at(word),
                        _ => self.any_value(word),
                    };
                    self.b.own(value);
                    value
                }
            };
            results.push(value);
        }
        self.replace_operands(&results);
        self.continue_after_call(self.next_pc());
    }

    /// Goes on from a FOR_ITER, whose routine returns ABSENT when the iterator is exhausted.
    fn take_item(&mut self, item: Value) {
        let exhausted = self.b.label();
        self.require_unequal(item, ABSENT as i64, Otherwise::Goto(exhausted));
        self.take_results(item);
        self.b.bind(exhausted);
        self.continue_after_call(self.jump_pc());
    }

    /// Goes on from a SEND, whose routine sets the lowest bit of a value that was returned and not yielded.
    fn take_reply(&mut self, reply: Value) {
        let (returned, mark) = (self.b.label(), self.b.op_int(Op::Iand, reply, 1));
        self.require_op(mark, Op::Ieq, 0, Otherwise::Goto(returned));
        self.take_results(reply);
        self.b.bind(returned);
        let result = self.untagged(reply);
        self.b.own(result);
        self.replace_operands(&[result]);
        self.continue_after_call(self.jump_pc());
    }
}
