//! Operations that reuse the memory of an operand that nothing else refers to.
//!
//! The interpreter has two such tricks. Programs count on both, so they must survive whatever a site has
//! seen before: a loop of `text += more` would take quadratic time, and numpy would copy large arrays.

use super::locals::local_at;
use crate::translate::host_ops::RELEASE_LEAF;
use crate::translate::prelude::*;
use crate::translate::routines::{APPEND_STRING, MAY_BE_REUSED};

impl Translator<'_, '_> {
    /// Tries both tricks before an instruction's general case. The path goes on if neither applies.
    pub fn try_in_place(&mut self) {
        if self.site().saw(Seen::TEMPORARY_ARRAY) {
            for operand in self.operands_from(0) {
                self.exit_if_reusable(operand);
            }
        }
        let (bytecode, pc) = (&self.bytecode(), self.current().pc);
        if bytecode.local_of_sum(pc).is_none() {
            return;
        }
        let (other, text, more) = (self.b.label(), self.operand(0), self.operand(1));
        self.require_class(text, Class::str(), Otherwise::Goto(other));
        self.require_class(more, Class::str(), Otherwise::Goto(other));
        if self.b.is_reachable() {
            self.append_in_place(text, more);
        }
        self.b.goto(other, &[]);
        self.b.bind(other);
    }

    fn exit_if_reusable(&mut self, operand: Value) {
        if self.class_of(operand).is_none() {
            let answer = self.b.call_routine(&MAY_BE_REUSED, &[operand]);
            self.require_op(answer, Op::Ieq, 0, Otherwise::Exit(Reason::Watched));
        }
    }

    /// Emits `text += more` for two strings. It unbinds the local first, so that the text has one reference
    /// and can grow. The path goes on if the sum does not replace the text in a local.
    pub fn append_in_place(&mut self, text: Value, more: Value) {
        let activation = self.current();
        let Some(local) = activation.analysis.bytecode.local_of_sum(activation.pc) else { return };
        let (other, absent) = (self.b.label(), self.absent());
        if self.has_locals_in_memory() {
            let frame = self.b.argument();
            let bits = self.b.load(frame, local_at(local));
            self.require_op(bits, Op::Ieq, text, Otherwise::Goto(other));
            self.b.store(frame, local_at(local), absent);
            self.b.own(text);
        } else {
            // Where a unit is entered within the expression, one object is two values.
            let held = self.local(local, false);
            if self.b.virtual_object(held).is_some() {
                return;
            } else if held != text {
                self.require_op(held, Op::Ieq, text, Otherwise::Goto(other));
            }
            self.set_local(local, absent);
        }
        if self.b.is_reachable() {
            self.grow_text(text, more, absent);
        }
        self.b.bind(other);
    }

    /// This is a leaf call. Without memory it raises, and the unit exits.
    fn grow_text(&mut self, text: Value, more: Value, absent: Value) {
        let slot = self.operand_slot(0);
        self.b.set(slot, absent);
        self.b.give(text);
        // The routine may move it.
        self.current_mut().dropped.order.retain(|it| *it != text);
        self.protect_from(Some(Class::str()));
        // These are further references to the text, so none is the last.
        for dead in self.b.take_spare_counts() {
            self.host_op(&RELEASE_LEAF, &[dead]);
        }
        let (place, offset) = (self.place(), self.i().offset);
        place.write_position(self.b, offset);
        let address = self.b.call_routine(&APPEND_STRING, &[text, more]);
        let joined = self.owned_instance_at(address, Some(Class::str()));
        self.replace_operands(&[joined]);
        self.order_releases();
        let next = self.next_pc();
        self.b.resume_at(next);
        self.require_unequal(address, 0, Otherwise::Exit(Reason::Watched));
        self.go_to(next);
    }
}
