//! `for` over ranges, lists and tuples.
//!
//! 3.14 keeps an iterator on the stack. 3.15 keeps two values: a list or a tuple and a tagged index,
//! or else an iterator and NULL.

use crate::abi::{self, SINCE_3_15};
use crate::bytecode::Opcode::GET_ITER;
use crate::translate::prelude::*;
use crate::translate::routines::ITERATE;

fn sequence_of(iterator: Class) -> Option<TypeTag> {
    match iterator {
        _ if iterator == Class::list_iterator() => Some(TypeTag::List),
        _ => (iterator == Class::tuple_iterator()).then_some(TypeTag::Tuple),
    }
}

fn is_sequence(class: Class) -> bool {
    matches!(class.instance_tag(), TypeTag::List | TypeTag::Tuple)
}

/// Whether a loop over an instance of the class, or with one as its iterator, needs no reentrant call.
pub fn has_inline_iteration(class: Class) -> bool {
    is_sequence(class)
        || sequence_of(class).is_some()
        || [Class::range(), Class::range_iterator()].contains(&class)
}

impl Translator<'_, '_> {
    /// Whether the current instruction's result goes straight into a loop.
    pub fn is_iterated(&self) -> bool {
        let next = self.bytecode().at(self.next_pc());
        next.op == GET_ITER && next.arg == 0
    }

    /// Completes a call of `range`, and the GET_ITER after it.
    pub fn start_range(&mut self, start: Value, stop: Value, step: i64) {
        let results = [self.new_object(Layout::Range { step }, &[start, stop]), self.absent()];
        self.replace_operands(&results[..1 + usize::from(SINCE_3_15)]);
        self.go_to(self.pc_at(self.bytecode().at(self.next_pc()).end));
    }

    pub fn get_iterator(&mut self) {
        let (iterable, start) = (self.operand(0), self.b.int(0));
        let is_for_loop = self.i().op == GET_ITER && (!SINCE_3_15 || self.i().arg == 0);
        let is_handled = |_: &mut Self, class: Class| {
            let is_builtin =
                is_sequence(class) || class.is_builtin_iterator() || class.is_builtin_collection();
            class == Class::generator() || (is_for_loop && is_builtin)
        };
        self.by_class_if(iterable, is_handled, |this, class| {
            if !is_sequence(class) {
                let mut iterator = iterable;
                if class.is_builtin_collection() {
                    let address = this.b.call_routine(&ITERATE, &[iterable]);
                    iterator = this.require_allocated(address, None);
                }
                let results = [iterator, this.absent()];
                return this.complete(&results[..this.i().pushed as usize]);
            }
            let sequence = this.b.materialize(iterable);
            if SINCE_3_15 {
                let index = this.new_object(Layout::Index, &[start]);
                return this.complete(&[sequence, index]);
            }
            let is_list = class == Class::list();
            let class = if is_list { Class::list_iterator() } else { Class::tuple_iterator() };
            let iterator = this.new_object(Layout::Iterator(class), &[sequence, start]);
            this.complete(&[iterator]);
        });
    }

    /// A coroutine is its own awaitable. If it has not started, nothing else can be awaiting it.
    pub fn get_awaitable(&mut self) {
        let awaited = self.operand(0);
        let is_coroutine = |_: &mut Self, class| class == Class::coroutine();
        self.by_class_if(awaited, is_coroutine, |this, _| {
            let state = this.b.load(awaited, at::GENERATOR_STATE);
            this.require_op(state, Op::Ieq, i64::from(abi::GENERATOR_CREATED), Reason::Shape);
            this.complete(&[awaited]);
        });
    }

    /// If `has_more`, completes the instruction with the item that `emit` gives. The exhausted path goes on.
    fn if_more(&mut self, has_more: Value, emit: impl FnOnce(&mut Self) -> Value) {
        self.fork(has_more, [self.next_pc(), self.jump_pc()], |this| {
            let item = emit(this);
            this.complete(&[item]);
        });
    }

    /// Likewise for a sequence and an index. `advance` is to store the next index.
    fn if_item(
        &mut self,
        sequence: Value,
        ty: TypeTag,
        index: Value,
        advance: impl FnOnce(&mut Self, Value),
    ) {
        let length = self.length_of(sequence, ty).expect("it is a sequence");
        let has_more = self.b.op(Op::Ult, &[index, length]);
        self.if_more(has_more, |this| {
            let index = this.b.op(Op::Pin, &[index]);
            let (item, next) =
                (this.item_at(sequence, ty, index), this.b.op_int(Op::Iadd, index, 1));
            advance(this, next);
            item
        });
    }

    pub fn iterate(&mut self) {
        let iterator = self.operand(0);
        let is_handled = |_: &mut Self, class| {
            class == Class::range_iterator()
                || sequence_of(class).is_some()
                || (SINCE_3_15 && is_sequence(class))
        };
        self.by_class_if(iterator, is_handled, |this, class| {
            match (this.parts_of(iterator), sequence_of(class)) {
                _ if is_sequence(class) => this.next_by_index(iterator, class.instance_tag()),
                (Some((layout, fields)), _) => this.next_of_virtual(iterator, &layout, &fields),
                (None, Some(ty)) => this.next_of_sequence(iterator, ty),
                (None, None) => this.next_of_range(iterator),
            }
            this.go_to(this.jump_pc());
        });
    }

    fn next_by_index(&mut self, sequence: Value, ty: TypeTag) {
        let (slot, tagged) = (self.operand_slot(1), self.operand(1));
        let index = match self.parts_of(tagged) {
            Some((_, fields)) => self.b.unboxed(fields[0]),
            None => self.b.op_int(Op::Sar, tagged, 2),
        };
        self.if_item(sequence, ty, index, |this, next| {
            this.indices.insert(tagged);
            let next = this.new_object(Layout::Index, &[next]);
            this.b.set(slot, next);
        });
    }

    fn next_of_virtual(&mut self, iterator: Value, layout: &Layout, fields: &[Value]) {
        let shape = self.shape(layout.clone());
        if let Some(ty) = layout.class().and_then(sequence_of) {
            let index = self.b.unboxed(fields[1]);
            return self.if_item(fields[0], ty, index, |this, next| {
                this.b.update_object(iterator, shape, &[fields[0], next])
            });
        }
        let (&Layout::Range { step }, &[number, stop]) = (layout, fields) else {
            return self.b.fall_back();
        };
        let has_more = self.b.op(Op::Ilt, &if step > 0 { [number, stop] } else { [stop, number] });
        self.if_more(has_more, |this| {
            let next = this.b.op_int(Op::Iadd, number, step);
            this.b.update_object(iterator, shape, &[next, stop]);
            this.new_int(number)
        });
    }

    fn next_of_range(&mut self, iterator: Value) {
        let left = self.b.load(iterator, at::RANGE_LEFT);
        let has_more = self.test(0, Op::Ilt, left);
        self.if_more(has_more, |this| {
            let (number, step) =
                (this.b.load(iterator, at::RANGE_NEXT), this.b.load(iterator, at::RANGE_STEP));
            this.require_in_range(number);
            let (next, left) =
                (this.b.op(Op::Iadd, &[number, step]), this.b.op_int(Op::Iadd, left, -1));
            this.b.store(iterator, at::RANGE_NEXT, next);
            this.b.store(iterator, at::RANGE_LEFT, left);
            this.new_int(number)
        });
    }

    fn next_of_sequence(&mut self, iterator: Value, ty: TypeTag) {
        let address = self.b.load(iterator, at::ITERATOR_SEQUENCE);
        self.require_unequal(address, 0, Reason::Shape);
        let (sequence, index) =
            (self.object_at(address), self.b.load(iterator, at::ITERATOR_INDEX));
        self.if_item(sequence, ty, index, |this, next| {
            this.b.store(iterator, at::ITERATOR_INDEX, next)
        });
        // At its end, an iterator releases its sequence.
        let (zero, past) = (self.b.int(0), self.b.int(-1));
        self.b.store(iterator, at::ITERATOR_SEQUENCE, zero);
        if ty == TypeTag::List {
            self.b.store(iterator, at::ITERATOR_INDEX, past);
        }
        self.b.own(sequence);
    }
}
