//! Building and unpacking tuples and lists.

use crate::abi::LIST_TO_TUPLE;
use crate::bytecode::{Instruction, Opcode::*};
use crate::cpython::lookup;
use crate::jit::Site;
use crate::translate::prelude::*;
use crate::translate::routines::GROW_LIST;

/// A tuple that is passed on with more items takes the general case.
const MAX_FORWARDED_ITEMS: usize = 12;

impl Translator<'_, '_> {
    pub fn new_tuple(&mut self, items: &[Value]) -> Value {
        match items {
            [] => self.constant(Object::empty_tuple()),
            _ => self.new_object(Layout::Tuple(items.len()), items),
        }
    }

    pub fn build_tuple(&mut self) {
        let items = self.operands_from(0);
        let tuple = self.new_tuple(&items);
        self.complete(&[tuple]);
    }

    /// The items of a tuple that is virtual, or behind a guard, of one that has always had the same length
    /// at `site`. A real one must be a local, so that its items do not depend on the instruction for their lives.
    pub fn forwarded_items(&mut self, tuple: Value, site: Site) -> Option<Vec<Value>> {
        if self.constant_of(tuple) == Some(Object::empty_tuple()) {
            return Some(Vec::new());
        } else if let Some((layout, items)) = self.parts_of(tuple) {
            return (matches!(*layout, Layout::Tuple(_)) && items.len() <= MAX_FORWARDED_ITEMS)
                .then_some(items);
        }
        let length = match self.layout_of(tuple).as_deref() {
            Some(&Layout::Tuple(length)) => length,
            _ => site.only_length()?,
        };
        let is_local = !self.has_locals_in_memory()
            && (0..self.code().locals()).any(|index| self.local(index, false) == tuple);
        if !is_local || length > MAX_FORWARDED_ITEMS || !self.b.may_speculate(Reason::Arity) {
            return None;
        }
        self.require_class(tuple, Class::tuple(), Otherwise::Exit(Reason::Arity));
        let actual = self.b.load(tuple, at::TUPLE_LENGTH);
        let has_length = self.test(actual, Op::Ieq, length as i64);
        let checked = self.require_for(tuple, has_length, Otherwise::Exit(Reason::Arity));
        let indices = Vec::from_iter((0..length).map(|index| self.b.int(index as i64)));
        let items =
            indices.into_iter().map(|it| self.item_at(checked, TypeTag::Tuple, it)).collect();
        self.b.is_reachable().then_some(items)
    }

    /// `(first, *rest)`, as in a call that adds to `*args`, is four instructions that go through a list.
    /// This completes them all with a virtual tuple. None if they are others, or `rest` is unknown.
    fn prepend_to_tuple(&mut self) -> Option<()> {
        let (bytecode, mut pc) = (self.bytecode(), self.current().pc);
        let mut follow = |is_wanted: &dyn Fn(Instruction) -> bool| {
            pc = bytecode.pc_at(bytecode.at(pc).end)?;
            is_wanted(bytecode.at(pc)).then_some(pc)
        };
        let load = follow(&|i| matches!(i.op, LOAD_FAST | LOAD_FAST_BORROW))?;
        let extend = follow(&|i| i.op == LIST_EXTEND && i.arg == 1)?;
        follow(&|i| i.op == CALL_INTRINSIC_1 && i.arg == LIST_TO_TUPLE)?;
        let next = follow(&|_| true)?;

        let rest = self.local(bytecode.at(load).arg, true);
        let rest = self.forwarded_items(rest, self.current().analysis.site(extend))?;
        let items = [self.operands_from(0), rest].concat();
        let tuple = self.new_tuple(&items);
        self.replace_operands(&[tuple]);
        self.go_to(next);
        Some(())
    }

    pub fn build_list(&mut self) {
        if self.prepend_to_tuple().is_some() {
            return;
        }
        let items = self.operands_from(0);
        self.complete_with_list(&items);
    }

    pub fn complete_with_list(&mut self, items: &[Value]) {
        let list = self.new_object(Layout::List(items.len()), items);
        self.complete(&[list]);
    }

    /// Appends an operand of the current instruction, which is not completed.
    pub fn append(&mut self, list: Value, item: Value) {
        let (list, full, has_room) = (self.b.materialize(list), self.b.label(), self.b.label());
        let [length, capacity] =
            [at::LIST_LENGTH, at::LIST_CAPACITY].map(|it| self.b.load(list, it));
        self.require_op(length, Op::Ilt, capacity, Otherwise::Cold(full));
        self.b.goto(has_room, &[]);
        self.b.bind(full);
        let grown = self.b.call_routine(&GROW_LIST, &[list]);
        self.require_unequal(grown, 0, Otherwise::Exit(Reason::Memory));
        self.b.rejoin(has_room);

        let (given, (place, access)) =
            (self.b.give(item), self.place_of_item(list, TypeTag::List, length));
        self.b.store(place, access, given);
        let longer = self.b.op_int(Op::Iadd, length, 1);
        self.b.store(list, at::LIST_LENGTH, longer);
    }

    pub fn list_append(&mut self) {
        let (list, item) = (self.operand(0), self.operand(self.i().arg));
        self.append(list, item);
        self.complete(&[]);
    }

    pub fn unpack(&mut self) {
        let (sequence, count) = (self.operand(0), i64::from(self.i().arg));
        let unpack = |this: &mut Self, ty| {
            let length = this.length_of(sequence, ty).expect("it is a sequence");
            this.require_op(length, Op::Ieq, count, Reason::Arity);
            let indices = Vec::from_iter((0..count).rev().map(|index| this.b.int(index)));
            let items = Vec::from_iter(indices.iter().map(|&it| this.item_at(sequence, ty, it)));
            this.complete(&items);
        };
        if !self.site().types().0.all(|[ty, _]| ty == TypeTag::Other) {
            return self.by_type(sequence, &[TypeTag::List, TypeTag::Tuple], unpack);
        }
        let plan = |this: &mut Self, class| {
            lookup::inherited_from(class, c"__iter__", &[Class::tuple()], this)
        };
        self.by_class(sequence, plan, |this, _, _| unpack(this, TypeTag::Tuple));
    }
}
