//! The string library.

use super::{Results, Translator};
use crate::abi::Name;
use crate::profile::profiler::Seen;
use crate::runtime::builtins::Text;
use crate::runtime::routines::{SUBSTRING, SUBSTRING_IS};
use crate::schema::*;
use crate::translate::pacing::Allocation;
use crate::translate::varargs::Wanted;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Reason, Value};

/// The real `byte` fails if the stack has no room, even for values that the caller drops.
const MAX_BYTES: i64 = 256;

impl Translator<'_, '_> {
    pub(super) fn string_function(&mut self, function: Text, args: &[Value]) -> Option<Results> {
        let [one, last] = [1, -1].map(|position| self.b.int(position));
        Some(match (function, args) {
            (Text::Len, &[string]) => {
                let string = self.string_argument(string);
                self.string_length(string).into()
            }
            (Text::Char, &[code]) => {
                let code = self.integer_argument(code);
                let (is_byte, otherwise) =
                    (self.b.op_int(Op::Ult, code, 256), self.unhandled(Reason::Range, false));
                let code = self.b.require_for(code, is_byte, otherwise);
                Results::string(self.fixed_string(at::CHARACTERS, code))
            }
            (Text::Byte, &[string]) => self.byte(string, one).into(),
            (Text::Byte, &[string, position]) => self.byte(string, position).into(),
            (Text::Byte, &[string, first, last]) if first == last => {
                self.byte(string, first).into()
            }
            (Text::Byte, &[string, first, last]) => self.bytes(string, first, last)?.into(),
            (Text::Sub, &[string, first]) => self.substring(string, first, last),
            (Text::Sub, &[string, first, last]) => self.substring(string, first, last),
            (Text::Find, &[string, needle, start, plain]) if self.b.kinds(plain) == TRUE.into() => {
                self.find_plainly(string, needle, start)?
            }
            (Text::Find | Text::Match, &[string, pattern]) => {
                self.search(function, string, pattern, one)?
            }
            (Text::Find | Text::Match, &[string, pattern, start]) => {
                self.search(function, string, pattern, start)?
            }
            _ => return None,
        })
    }

    /// Short and long strings have the same code, so there is nothing to speculate on.
    pub(super) fn string_argument(&mut self, string: Value) -> Value {
        self.expect(string, 1, STRINGS)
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
        let (missing, done) = (self.b.label(), self.b.label());
        let outside = match self.wanted_results() {
            Some(Wanted::First(_)) => self.exit_or(missing, Reason::Bounds, self.has_given_nil()),
            _ => self.unhandled(Reason::Bounds, false),
        };
        let byte = self.byte_at(string, position, outside);
        self.b.goto(done, &[byte]);
        self.b.bind(missing);
        let nil = self.b.singleton(NIL);
        self.b.join(done, nil)
    }

    fn bytes(&mut self, string: Value, first: Value, last: Value) -> Option<Vec<Value>> {
        let (wanted, string) = (self.wanted_results()?, self.string_argument(string));
        let [first, last] = [first, last].map(|position| {
            let position = self.integer_argument(position);
            let is_from_start = self.is_positive(position);
            self.require_usual(is_from_start);
            position
        });
        let (length, skipped) = (self.string_length(string), self.b.op_int(Op::Iadd, first, -1));
        let last = self.lesser(last, length);
        let count = self.b.op(Op::Isub, &[last, skipped]);
        let is_short = self.b.op_int(Op::Ile, count, MAX_BYTES);
        self.require_usual(is_short);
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
            let is_same = self.b.op(Op::Ieq, &[first, last]);
            self.b.require(is_same, Otherwise::Exit(Reason::Range));
            return Results::string(self.character(string, first));
        }
        if let Some(expected) = self.only_compared_with() {
            let constant = self.string_constant(expected);
            let answer = self.b.call_routine(&SUBSTRING_IS, &[string, first, last, constant]);
            let is_expected = self.b.op_int(Op::Ieq, answer, 1);
            let values = vec![self.stand_in(is_expected, expected)];
            return Results { values, allocation: Some(Allocation::Elided) };
        }
        let part = self.b.call_routine(&SUBSTRING, &[self.state, string, first, last]);
        Results::string(self.new_string(part))
    }

    fn character(&mut self, string: Value, position: Value) -> Value {
        let (outside, done) = (self.b.label(), self.b.label());
        let byte = self.byte_at(string, position, Otherwise::Cold(outside));
        let character = self.fixed_string(at::CHARACTERS, byte);
        self.b.goto(done, &[character]);
        self.b.bind(outside);
        let empty = self.string_constant(self.jit.global.name(Name::Empty));
        self.b.join(done, empty)
    }
}
