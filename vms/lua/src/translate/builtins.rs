//! The usual cases of hot library functions, as inline code. Any other case makes the real call.

use super::Translator;
use super::returns::Destination;
use crate::abi::MULTRET;
use crate::builtins::Builtin;
use crate::bytecode::{Instruction, Opcode};
use crate::note::Top;
use crate::routines::{NEXT, SET_METATABLE};
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{KindSet, Op, Reason, Value};

impl Translator<'_, '_> {
    /// Returns false, with nothing emitted, if the function has no inline form for this call.
    pub(super) fn call_builtin(&mut self, i: Instruction, builtin: Builtin) -> bool {
        let call = self.describe_call(i);
        let is_loop = i.op == Opcode::TForCall;
        let arguments = match call.end {
            _ if is_loop => self.get_slots(i.ra() + 1, i.ra() + 3),
            Top::At(end) => self.get_slots(i.ra() + 1, end),
            _ => return false,
        };
        let count = if builtin == Builtin::Assert { arguments.len() as u32 } else { 1 };
        // Once the function has had its effect, it is too late to exit for another number of results.
        let is_expected = match (i.op, self.current().destination) {
            (Opcode::TailCall, Destination::Inlined { count: expected, .. }) => {
                self.current().note.results != MULTRET || count == expected
            }
            (Opcode::Call, _) => {
                call.results != MULTRET || self.current().next_top == Top::At(call.function + count)
            }
            _ => true,
        };
        if !is_expected {
            return false;
        }
        let mut results = match (builtin, arguments.as_slice()) {
            (Builtin::Abs | Builtin::Ceil | Builtin::Floor | Builtin::Sqrt, &[number]) => {
                vec![self.of_one_number(builtin, number)]
            }
            (Builtin::Max | Builtin::Min, &[left, right]) => {
                vec![self.extreme(builtin, left, right)]
            }
            (Builtin::SetMetatable, &[table, metatable]) => {
                vec![self.set_metatable(table, metatable)]
            }
            (Builtin::Assert, &[condition, ref rest @ ..]) => {
                [&[self.require_argument(condition, value_kinds() - FALSY)], rest].concat()
            }
            (Builtin::IpairsStep, &[table, index]) if is_loop => self.ipairs_step(table, index),
            (Builtin::Next, &[table, key]) if is_loop => self.next_entry(i, table, key),
            _ => return false,
        };
        if i.op == Opcode::TailCall {
            self.deliver(results);
            return true;
        }
        if call.results != MULTRET {
            results.resize(call.results as usize, self.b.singleton(NIL));
        }
        self.b.forget_from(call.function);
        self.set_slots(call.function, &results);
        self.continue_at(i.next());
        true
    }

    fn require_argument(&mut self, argument: Value, kinds: impl Into<KindSet>) -> Value {
        let otherwise = self.unhandled(Reason::Type, false);
        self.b.require_kind(argument, kinds, otherwise)
    }

    /// The profile has a call's first argument as its second operand.
    fn first_argument(&mut self, argument: Value, kinds: impl Into<KindSet>) -> Value {
        let argument = self.speculate_operand(argument, 1);
        self.expect(argument, 1, kinds)
    }

    fn of_one_number(&mut self, builtin: Builtin, number: Value) -> Value {
        let number = self.first_argument(number, NUMBERS);
        match builtin {
            Builtin::Sqrt => {
                let float = self.as_float_operand(number, |_, _| {});
                self.b.op(Op::Fsqrt, &[float])
            }
            Builtin::Abs => self.by_number_kind(number, Self::absolute, |this, float| {
                this.b.op(Op::Fabs, &[float])
            }),
            _ => {
                let rounding = if builtin == Builtin::Floor { Op::Ffloor } else { Op::Fceil };
                self.by_number_kind(
                    number,
                    |_, integer| integer,
                    |this, float| this.round_to_integer(rounding, float),
                )
            }
        }
    }

    fn absolute(&mut self, integer: Value) -> Value {
        let (is_negative, negated) = (self.b.op_int(Op::Ilt, integer, 0), self.negate(integer));
        self.b.select(is_negative, negated, integer)
    }

    fn round_to_integer(&mut self, rounding: Op, float: Value) -> Value {
        let rounded = self.b.op(rounding, &[float]);
        let integer = self.b.op(Op::FloatToInt, &[rounded]);
        let (is_out_of_range, otherwise) =
            (self.b.op_int(Op::Ieq, integer, i64::MIN), self.unhandled(Reason::Range, false));
        self.b.require_not(is_out_of_range, otherwise);
        integer
    }

    /// Handles two numbers of one kind. The first wins a tie.
    fn extreme(&mut self, builtin: Builtin, left: Value, right: Value) -> Value {
        let left = self.first_argument(left, NUMBERS);
        let pick = |kind, less| {
            move |this: &mut Self, left: Value| {
                let right = this.require_argument(right, kind);
                let right_wins = this
                    .b
                    .op(less, &if builtin == Builtin::Max { [left, right] } else { [right, left] });
                let [left, right] = [left, right].map(|number| this.b.unboxed(number));
                this.b.select(right_wins, right, left)
            }
        };
        self.by_number_kind(left, pick(INTEGER, Op::Ilt), pick(FLOAT, Op::Flt))
    }

    fn set_metatable(&mut self, table: Value, metatable: Value) -> Value {
        let (table, metatable) =
            (self.first_argument(table, TABLE), self.require_argument(metatable, TABLE));
        if self.set_virtual_metatable(table, metatable) {
            return table;
        }
        let otherwise = self.unhandled(Reason::Override, false);
        self.b.try_routine(&SET_METATABLE, &[self.state, table, metatable], otherwise);
        table
    }

    fn ipairs_step(&mut self, table: Value, index: Value) -> Vec<Value> {
        let (table, index) =
            (self.first_argument(table, TABLE), self.require_argument(index, INTEGER));
        let (elsewhere, ended, done) = (self.b.label(), self.b.label(), self.b.label());
        let index = self.b.op_int(Op::Iadd, index, 1);
        let place = self.place_in_array(table, index, Otherwise::Cold(elsewhere));
        let entry = self.b.load_value(place, at::ELEMENT, entry_kinds());
        let value = self.b.require_kind(entry, non_nil(), Otherwise::Cold(elsewhere));
        self.b.goto(done, &[index, value]);

        self.b.bind(elsewhere);
        let value = self.get_by_routine(table, index);
        let value = self.b.require_kind(value, non_nil(), Otherwise::Goto(ended));
        self.b.goto(done, &[index, value]);

        self.b.bind(ended);
        let nil = self.b.singleton(NIL);
        self.b.goto(done, &[nil, nil]);
        self.b.bind(done).unwrap_or_default().to_vec()
    }

    fn next_entry(&mut self, i: Instruction, table: Value, key: Value) -> Vec<Value> {
        let (table, entry) = (self.first_argument(table, TABLE), self.b.slot_address(i.ra() + 4));
        let status = self.b.call_routine(&NEXT, &[self.state, table, key, entry]);
        let otherwise = self.unhandled(Reason::Override, false);
        self.require_success(status, otherwise);
        self.b.forget_from(i.ra() + 4);
        self.get_slots(i.ra() + 4, i.ra() + 6)
    }
}
