//! Building and unpacking tuples and lists.

use crate::translate::prelude::*;
use crate::translate::routines::{GROW_LIST, NEW_LIST};

impl Translator<'_, '_> {
    pub fn build_tuple(&mut self) {
        let tuple = match self.operands_from(0) {
            items if items.is_empty() => self.constant(Object::empty_tuple()),
            items => self.new_object(Layout::Tuple(items.len()), &items),
        };
        self.complete(&[tuple]);
    }

    pub fn build_list(&mut self) {
        let count = self.i().arg;
        let length = self.b.int(count.into());
        let list = self.b.call_routine(&NEW_LIST, &[length]);
        let list = self.require_allocated(list, Some(Class::list()));
        for index in 0..count {
            let (item, index) = (self.operand(index), self.b.int(index.into()));
            let (given, (place, access)) =
                (self.b.give(item), self.place_of_item(list, TypeTag::List, index));
            let address = self.b.unboxed(given);
            self.b.initialize(place, access, address);
        }
        self.complete(&[list]);
    }

    /// Appends an operand of the current instruction, which is not completed.
    pub fn append(&mut self, list: Value, item: Value) {
        let (full, has_room) = (self.b.label(), self.b.label());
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
        self.by_type(sequence, &[TypeTag::List, TypeTag::Tuple], |this, ty| {
            let length = this.length_of(sequence, ty).expect("it is a sequence");
            this.require_op(length, Op::Ieq, count, Reason::Arity);
            let indices = Vec::from_iter((0..count).rev().map(|index| this.b.int(index)));
            let items = Vec::from_iter(indices.iter().map(|&it| this.item_at(sequence, ty, it)));
            this.complete(&items);
        });
    }
}
