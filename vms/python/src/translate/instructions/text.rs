//! Methods of `str`, f-strings and slices, as leaf calls to `csrc/text.c`.
//!
//! None of these has an effect. So where a routine gives up, even for an exception, the interpreter
//! or the general case can do the instruction again.

use crate::translate::prelude::*;
use crate::translate::routines::{FORMAT_INT, JOIN_PIECES, TRY_SLICE, TRY_TEXT_METHOD};

/// With the string itself.
const MAX_ARGUMENTS: usize = 4;

impl Translator<'_, '_> {
    pub fn complete_unless_null(&mut self, address: Value, class: Option<Class>) {
        self.require_unequal(address, 0, Reason::Override);
        let result = self.owned_instance_at(address, class);
        self.complete(&[result]);
    }

    pub fn call_text_method(&mut self, method: Object, args: &[Value]) {
        if args.len() > MAX_ARGUMENTS || self.site().saw(Seen::UNUSUAL) {
            return self.b.fall_back();
        }
        let mut operands = [&[self.address_of(method)], args].concat();
        operands.resize(1 + MAX_ARGUMENTS, self.b.int(0));
        let result = self.b.call_routine(&TRY_TEXT_METHOD, &operands);
        self.complete_unless_null(result, None);
    }

    /// `{value}` in an f-string, and `str(value)`.
    pub fn format(&mut self, value: Value) {
        self.by_type(value, &[TypeTag::Str, TypeTag::Int], |this, ty| {
            if ty == TypeTag::Str {
                return this.complete(&[value]);
            }
            let number = this.int_of(value);
            let text = this.b.call_routine(&FORMAT_INT, &[number]);
            let text = this.require_allocated(text, Some(Class::str()));
            this.complete(&[text]);
        });
    }

    /// The pieces are passed where the interpreter's stack would have them.
    pub fn join_pieces(&mut self) {
        let (place, field, count) = (self.place(), self.operand_fields(), self.i().arg);
        for (index, piece) in (0..).zip(self.operands_from(0)) {
            place.write(self.b, field(index), piece);
        }
        let frame = place.address(self.b);
        let args = [self.b.op_int(Op::Iadd, frame, field(0) as i64), self.b.int(count.into())];
        let text = self.b.call_routine(&JOIN_PIECES, &args);
        let text = self.require_allocated(text, Some(Class::str()));
        self.complete(&[text]);
    }

    pub fn slice(&mut self, sequence: Value, [start, stop]: [Value; 2]) {
        if !self.site().saw(Seen::SLICES) {
            return self.b.fall_back();
        }
        let part = self.b.call_routine(&TRY_SLICE, &[sequence, start, stop]);
        let class = self.class_of(sequence).filter(|it| it.is_static());
        self.complete_unless_null(part, class);
    }
}
