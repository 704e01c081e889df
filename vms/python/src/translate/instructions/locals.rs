//! Local variables and cells.
//!
//! A local is usually a slot, which the builder tracks as an SSA value. In code that needs a real frame,
//! it is a word of that frame, so that a frame object always sees its current value.

use crate::abi::{ABSENT, BORROWED};
use crate::bytecode::Opcode::*;
use crate::jit::local_slot;
use crate::translate::host_ops::{self, IMMORTAL_BIT_ANY};
use crate::translate::prelude::*;
use crate::translate::schema::LOCALS;
use crate::translate::shapes::is_index;

pub fn local_at(index: u32) -> Access {
    Access::new(LOCALS, Width::U64, Frame::place(index))
}

impl Translator<'_, '_> {
    pub fn has_locals_in_memory(&self) -> bool {
        self.needs_real_frame && self.is_outermost()
    }

    /// The stack reference in the outermost frame.
    pub fn local_in_memory(&mut self, index: u32) -> Value {
        let frame = self.b.argument();
        self.b.load(frame, local_at(index))
    }

    pub fn local(&mut self, index: u32, is_bound: bool) -> Value {
        if self.has_locals_in_memory() {
            let bits = self.local_in_memory(index);
            return if is_bound { self.untagged(bits) } else { self.untagged_any(bits) };
        }
        let readonly_parameters =
            self.readonly_locals.get(&index).copied().filter(|_| self.is_outermost());
        readonly_parameters.unwrap_or_else(|| self.b.get(local_slot(index)))
    }

    /// The word that an interpreter's frame holds for an owned value. It tags an immortal one as borrowed.
    pub fn stack_reference(&mut self, value: Value) -> Value {
        let tag = match self.symbols.literal(self.b, value) {
            Some(_) => self.b.int(BORROWED as i64),
            None if is_index(self.b, value) => self.b.int(0),
            None if self.counting.may_be_odd(self.b, value) => {
                self.host_op(&IMMORTAL_BIT_ANY, &[value])
            }
            None => host_ops::immortal_bit(self.b, value),
        };
        self.b.op(Op::Ior, &[value, tag])
    }

    pub fn set_local(&mut self, index: u32, value: Value) {
        let old = if self.has_locals_in_memory() {
            let frame = self.b.argument();
            let (given, bits) = (self.b.give(value), self.b.load(frame, local_at(index)));
            let reference = self.stack_reference(given);
            self.b.store(frame, local_at(index), reference);
            // A borrowed reference is odd, and so its release does nothing.
            let old = self.any_value(bits);
            self.b.own(old);
            old
        } else {
            let old = self.b.get(local_slot(index));
            self.b.set(local_slot(index), value);
            old
        };
        self.note_dropped(&[old]);
    }

    pub fn move_locals(&mut self) {
        let i = self.i();
        let (mut stored, pair) = (self.operands_from(0), [i.arg >> 4, i.arg & 15]);
        let mut loaded = Vec::new();
        match i.op {
            LOAD_FAST | LOAD_FAST_BORROW => loaded.push(self.local(i.arg, true)),
            LOAD_FAST_LOAD_FAST | LOAD_FAST_BORROW_LOAD_FAST_BORROW => {
                loaded.extend(pair.map(|it| self.local(it, true)))
            }
            LOAD_FAST_AND_CLEAR => loaded.push(self.local(i.arg, false)),
            LOAD_FAST_CHECK | DELETE_FAST => {
                let value = self.local(i.arg, false);
                let is_unbound = self.is_absent(value);
                self.require_not(is_unbound, Reason::Override);
                loaded.extend((i.op == LOAD_FAST_CHECK).then_some(value));
            }
            _ => {}
        }
        for index in i.assigned() {
            let value = stored.pop().unwrap_or_else(|| self.absent());
            self.set_local(index, value);
        }
        if i.op == STORE_FAST_LOAD_FAST {
            loaded.push(self.local(pair[1], true));
        }
        self.complete(&loaded);
    }

    pub fn new_cell(&mut self, content: Value) -> Value {
        self.new_object(Layout::Cell, &[content])
    }

    pub fn make_cell(&mut self) {
        let content = self.local(self.i().arg, false);
        let cell = self.new_cell(content);
        self.set_local(self.i().arg, cell);
        self.complete(&[]);
    }

    pub fn load_cell(&mut self) {
        let cell = self.local(self.i().arg, true);
        if let Some((_, fields)) = self.parts_of(cell) {
            let is_empty = self.is_absent(fields[0]);
            self.require_not(is_empty, Reason::Override);
            return self.complete(&fields);
        }
        let address = self.b.load(cell, at::CELL_VALUE);
        self.require_unequal(address, 0, Reason::Override);
        let value = self.object_at(address);
        let owner = self.current().function;
        if let Some(callee) = owner.and_then(|it| it.free_variable(self.i().arg)?.as_function()) {
            self.likely_callees.insert(value, *callee);
        }
        self.complete(&[value]);
    }

    pub fn store_cell(&mut self) {
        let (cell, value) = (self.local(self.i().arg, true), self.operand(0));
        // A cycle must be real, since only the collector can free it.
        if self.parts_of(cell).is_some() && !self.leads_to(value, cell) {
            self.set_field(cell, 0, value);
            return self.complete(&[]);
        }
        let cell = self.b.materialize(cell);
        let (old, given) = (self.b.load(cell, at::CELL_VALUE), self.b.give(value));
        self.b.store(cell, at::CELL_VALUE, given);
        let (was_empty, absent) = (self.b.op_int(Op::Ieq, old, 0), self.b.int(ABSENT as i64));
        let old = self.b.select(was_empty, absent, old);
        let old = self.any_value(old);
        self.b.own(old);
        self.complete(&[]);
    }
}
