//! The string library.

use super::{Results, Translator};
use crate::abi::Name;
use crate::profile::Seen;
use crate::runtime::builtins::StringLib;
use crate::runtime::{REPEAT, SUBSTRING, SUBSTRING_IS};
use crate::schema::*;
use crate::translate::pacing::Allocation;
use crate::translate::slots::Wanted;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Reason, Value};

/// The real `byte` fails if the stack has no room, even for values that the caller drops.
const MAX_BYTES: i64 = 256;

impl Translator<'_, '_> {
    pub fn string_function(&mut self, function: StringLib, args: &[Value]) -> Option<Results> {
        use StringLib::*;
        let [one, last] = [1, -1].map(|position| self.b.int(position));
        Some(match (function, args) {
            (Len, &[string]) => {
                let string = self.string_argument(string);
                self.string_length(string).into()
            }
            (Char, &[code]) => {
                let code = self.integer_argument(code);
                let is_byte = self.b.op_int(Op::Ult, code, 256);
                let code = self.guard_for(code, is_byte, Reason::Range);
                Results::string(self.fixed_string(at::CHARACTERS, code))
            }
            (Byte, &[string]) => self.byte(string, one).into(),
            (Byte, &[string, position]) => self.byte(string, position).into(),
            (Byte, &[string, first, last]) if first == last => self.byte(string, first).into(),
            (Byte, &[string, first, last]) => self.bytes(string, first, last)?.into(),
            (Sub, &[string, first]) => self.substring(string, first, last),
            (Sub, &[string, first, last]) => self.substring(string, first, last),
            (Format, &[format, ref arguments @ ..]) => self.format(format, arguments)?,
            (Rep, &[string, count]) => {
                let args = [self.state, self.string_argument(string), self.integer_argument(count)];
                let repeated = self.b.call_routine(&REPEAT, &args);
                Results::string(self.new_string(repeated))
            }
            (Find, &[string, needle, start, plain]) if self.b.kinds(plain) == TRUE.into() => {
                self.find_substring([string, needle, start])?
            }
            (Find | Match, &[string, pattern]) => self.search(function, [string, pattern, one])?,
            (Find | Match, &[string, pattern, start]) => {
                self.search(function, [string, pattern, start])?
            }
            _ => return None,
        })
    }

    /// Guards that the first argument is a string. Short and long ones take the same code.
    pub fn string_argument(&mut self, string: Value) -> Value {
        self.guard_operand(string, 1, STRINGS)
    }

    /// The byte at a position, which counts from the end if it is negative.
    fn byte_at(&mut self, string: Value, position: Value, outside: Otherwise) -> Value {
        let (length, minus_one) = (self.string_length(string), self.b.int(-1));
        let is_from_end = self.b.op_int(Op::Ilt, position, 0);
        let origin = self.b.select(is_from_end, length, minus_one);
        let offset = self.b.op(Op::Iadd, &[position, origin]);
        let is_inside = self.b.op(Op::Ult, &[offset, length]);
        let offset = self.b.require_for(offset, is_inside, outside);
        let address = self.b.op(Op::Iadd, &[string, offset]);
        self.b.load(address, at::BYTE)
    }

    fn byte(&mut self, string: Value, position: Value) -> Value {
        let (string, position) = (self.string_argument(string), self.integer_argument(position));
        let missing = self.b.label();
        let outside = match self.wanted_results() {
            Some(Wanted::First(_)) => {
                self.exit_or(missing, Reason::Bounds, self.has_returned_nil())
            }
            _ => self.b.otherwise(Reason::Bounds),
        };
        let byte = self.byte_at(string, position, outside);
        self.or_nil(byte, missing)
    }

    fn bytes(&mut self, string: Value, first: Value, last: Value) -> Option<Vec<Value>> {
        let (wanted, string) = (self.wanted_results()?, self.string_argument(string));
        let [first, last] = [first, last].map(|position| {
            let position = self.integer_argument(position);
            let is_from_start = self.is_positive(position);
            self.guard(is_from_start, Reason::Range);
            position
        });
        let (length, skipped) = (self.string_length(string), self.b.op_int(Op::Iadd, first, -1));
        let last = self.lesser(last, length);
        let count = self.b.op(Op::Isub, &[last, skipped]);
        let is_short = self.b.op_int(Op::Ile, count, MAX_BYTES);
        self.guard(is_short, Reason::Range);
        let start = self.b.op(Op::Iadd, &[string, skipped]);
        Some(self.take_list(start, count, wanted, |this, start, index| {
            this.b.load(start, at::BYTE.plus(index as i32))
        }))
    }

    fn substring(&mut self, string: Value, first: Value, last: Value) -> Results {
        let is_one_position =
            first == last || !self.saw(Seen::RANGE) && self.b.may_speculate(Reason::Range);
        let string = self.string_argument(string);
        let [first, last] = [first, last].map(|position| self.integer_argument(position));
        if is_one_position {
            self.require_equal([first, last], Otherwise::Exit(Reason::Range));
            return Results::string(self.character(string, first));
        }
        if let Some(expected) = self.only_compared_with() {
            let constant = self.string_constant(expected);
            let answer = self.b.call_routine(&SUBSTRING_IS, &[string, first, last, constant]);
            let is_expected = self.b.op_int(Op::Ieq, answer, 1);
            let values = vec![self.placeholder(is_expected, expected)];
            return Results { values, allocation: Some(Allocation::Elided) };
        }
        let part = self.b.call_routine(&SUBSTRING, &[self.state, string, first, last]);
        Results::string(self.new_string(part))
    }

    fn character(&mut self, string: Value, position: Value) -> Value {
        let outside = self.b.label();
        let byte = self.byte_at(string, position, Otherwise::Cold(outside));
        let character = self.fixed_string(at::CHARACTERS, byte);
        let empty = self.jit.global.name(Name::Empty);
        self.or_else(character, outside, |this| this.string_constant(empty))
    }
}
