//! F-strings and slices, as leaf calls to `csrc/text.c`.
//!
//! None of these has an effect. So where a routine gives up, even for an exception, the interpreter
//! or the general case can do the instruction again.

use crate::translate::prelude::*;
use crate::translate::routines::{FORMAT_INT, JOIN_PIECES, TRY_SLICE};

impl Translator<'_, '_> {
    pub fn complete_unless_null(&mut self, address: Value, class: Option<Class>) {
        self.require_unequal(address, 0, Reason::Override);
        let result = self.owned_instance_at(address, class);
        self.complete(&[result]);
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

    pub fn join_pieces(&mut self) {
        let pieces = self.operands_from(0);
        let args = [self.pass_on_stack(&pieces), self.b.int(pieces.len() as i64)];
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
