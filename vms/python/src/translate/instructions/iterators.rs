//! The builtin iterators: how each is made as a virtual object, and how it takes a step.
//!
//! Those over a range, a sequence or a dict take the same step when they are real. Those that give tuples, such as
//! `enumerate`, are handled only where a loop unpacks each at once. Stock then uses one tuple throughout, so it is
//! known how long the items live.

use crate::abi::{self, WORD};
use crate::cpython::Field;
use crate::cpython::TypeTag::{Dict, Int, List, Other, Tuple};
use crate::translate::numbers::INT_LIMIT;
use crate::translate::prelude::*;
use crate::translate::routines::NEXT_POSITION;
use crate::translate::schema::ITERATORS;
use jitd_agent::build::Label;

// The fields of the layouts.
const SOURCE: usize = 0;
const INDEX: usize = 1;
const LEFT: usize = 2;
const USED: usize = 3;

/// Where a step goes when this iterator, which may be one within another, is exhausted.
pub struct End {
    label: Label,
    iterator: Value,
    layout: Layout,
}

/// The layout of the iterators of a class that give their items singly.
pub fn simple_layout(class: Class) -> Option<Layout> {
    if [Class::list_iterator(), Class::tuple_iterator(), Class::reverse_iterator()].contains(&class)
    {
        return Some(Layout::Iterator(class));
    }
    [Class::key_iterator(), Class::value_iterator()]
        .contains(&class)
        .then_some(Layout::DictIterator(class))
}

impl Translator<'_, '_> {
    fn new_pair(&mut self, width: usize) -> Value {
        let none = self.constant(Object::none());
        self.new_tuple(&vec![none; width])
    }

    /// The iterator over a list, a tuple, a dict or a view of one. Anything else is taken for an iterator.
    pub fn new_iterator(&mut self, iterable: Value, class: Class) -> Value {
        let start = self.b.int(0);
        if let Some(iterator) = class.dict_iterator() {
            let dict = match self.parts_of(iterable) {
                _ if class == Class::dict() => iterable,
                Some((_, fields)) => fields[0],
                None => self.load_object(iterable, at::VIEW_DICT),
            };
            let dict = self.b.materialize(dict);
            let used = self.b.load(dict, at::DICT_LENGTH);
            let pair = if class == Class::dict_items() { self.new_pair(2) } else { self.absent() };
            return self
                .new_object(Layout::DictIterator(iterator), &[dict, start, used, used, pair]);
        }
        let iterator = match class.instance_tag() {
            List => Class::list_iterator(),
            Tuple => Class::tuple_iterator(),
            _ => return iterable,
        };
        let sequence = self.b.materialize(iterable);
        self.new_object(Layout::Iterator(iterator), &[sequence, start])
    }

    /// Whether a value of that type has an iterator with a [`simple_layout`], or is a virtual one.
    fn is_simple_iterable(&self, value: Value, ty: TypeTag) -> bool {
        let class = self.parts_of(value).and_then(|it| it.0.class());
        let is_simple =
            |class: Class| simple_layout(class.dict_iterator().unwrap_or(class)).is_some();
        matches!(ty, List | Tuple | Dict) || (ty == Other && class.is_some_and(is_simple))
    }

    fn iterator_over(&mut self, value: Value) -> Value {
        self.class_of(value).map_or(value, |class| self.new_iterator(value, class))
    }

    /// Has `emit` end a path with the iterators over these values, of which the profile has the first two.
    fn by_iterables(&mut self, values: &[Value], mut emit: impl FnMut(&mut Self, Vec<Value>)) {
        let is_handled = |types: [TypeTag; 2]| {
            values
                .iter()
                .enumerate()
                .all(|(index, &it)| self.is_simple_iterable(it, types[index.min(1)]))
        };
        let cases = self.type_cases(&values[..values.len().min(2)], is_handled);
        self.dispatch(cases, Reason::Type, |this, types, otherwise| {
            for (index, &value) in values.iter().enumerate() {
                this.require_type(value, types[index.min(1)], otherwise);
            }
            let iterators = values.iter().map(|&it| this.iterator_over(it)).collect();
            emit(this, iterators);
        });
    }

    pub fn call_iter(&mut self, iterable: Value) {
        self.by_iterables(&[iterable], |this, iterators| this.complete(&iterators));
    }

    pub fn reverse(&mut self, list: Value) {
        self.by_type(list, &[List], |this, _| {
            let length = this.b.load(list, at::LIST_LENGTH);
            let last = this.b.op_int(Op::Iadd, length, -1);
            let iterator =
                this.new_object(Layout::Iterator(Class::reverse_iterator()), &[list, last]);
            this.complete(&[iterator]);
        });
    }

    pub fn enumerate(&mut self, args: &[Value]) {
        if !self.is_unpacked_by_loop(2) {
            return self.b.fall_back();
        }
        let mut count = self.b.int(0);
        if let Some(&start) = args.get(1) {
            self.require_type(start, Int, Reason::Override);
            count = self.int_of(start);
            self.require_within(count, INT_LIMIT / 2);
        }
        self.by_iterables(&args[..1], |this, iterators| {
            let pair = this.new_pair(2);
            let enumerator = this.new_object(Layout::Enumerator, &[iterators[0], count, pair]);
            this.complete(&[enumerator]);
        });
    }

    pub fn zip(&mut self, args: &[Value]) {
        if !self.is_unpacked_by_loop(args.len()) {
            return self.b.fall_back();
        }
        self.by_iterables(args, |this, iterators| {
            let fields = [
                this.new_tuple(&iterators),
                this.b.int(args.len() as i64),
                this.new_pair(args.len()),
            ];
            let zipper = this.new_object(Layout::Zipper, &fields);
            this.complete(&[zipper]);
        });
    }

    /// Whether [`Translator::step`] can take a step with this iterator of that class.
    pub fn can_step(&self, iterator: Value, class: Class) -> bool {
        let is_virtual = |&value: &Value| self.parts_of(value).is_some();
        let Some((layout, fields)) = self.parts_of(iterator) else {
            return class == Class::range_iterator() || simple_layout(class).is_some();
        };
        let has_tuple = fields.last().is_some_and(is_virtual);
        match *layout {
            Layout::Range { .. } | Layout::Iterator(_) => true,
            Layout::DictIterator(_) => has_tuple || simple_layout(class).is_some(),
            Layout::Enumerator => has_tuple && is_virtual(&fields[SOURCE]),
            Layout::Zipper => {
                has_tuple
                    && self.parts_of(fields[SOURCE]).is_some_and(|it| it.1.iter().all(is_virtual))
            }
            _ => false,
        }
    }

    /// Returns the next item. The paths on which there is none are added to `ends`, for [`Translator::reach_end`].
    pub fn step(&mut self, iterator: Value, class: Class, ends: &mut Vec<End>) -> Value {
        let (layout, fields) = match self.parts_of(iterator) {
            Some((layout, fields)) => ((*layout).clone(), fields),
            None => (simple_layout(class).unwrap_or(Layout::Range { step: 0 }), Vec::new()),
        };
        let step_within = |this: &mut Self, inner: Value, ends: &mut Vec<End>| {
            this.class_of(inner).map_or(inner, |class| this.step(inner, class, ends))
        };
        match layout {
            _ if !self.b.is_reachable() => iterator,
            Layout::Enumerator => {
                let (item, count) =
                    (step_within(self, fields[SOURCE], ends), self.b.unboxed(fields[INDEX]));
                let next = self.b.op_int(Op::Iadd, count, 1);
                self.set_field(iterator, INDEX, next);
                self.set_field(fields[2], 1, item);
                let count = self.new_int(count);
                self.new_tuple(&[count, item])
            }
            Layout::Zipper => {
                // Stock releases each of the last items before it takes the next iterator's step.
                let last_items = self.parts_of(fields[2]).map(|it| it.1).unwrap_or_default();
                let mut early =
                    self.in_order_of_release(&last_items[..last_items.len().saturating_sub(1)]);
                early.retain(|it| self.b.is_owned(*it));
                self.require_survivors(&early, Reason::Shape);
                self.b.checkpoint();
                let mut items = self.parts_of(fields[SOURCE]).map(|it| it.1).unwrap_or_default();
                for (index, item) in items.iter_mut().enumerate() {
                    *item = step_within(self, *item, ends);
                    self.set_field(fields[2], index, *item);
                }
                self.new_tuple(&items)
            }
            layout => {
                let end = End { label: self.b.label(), iterator, layout };
                let item = match end.layout {
                    Layout::Iterator(_) => self.step_in_sequence(&end, class),
                    Layout::DictIterator(_) => self.step_in_dict(&end, class),
                    _ => self.step_in_range(&end),
                };
                ends.push(end);
                item
            }
        }
    }

    /// Goes on where an iterator is exhausted. False if no path does. All but a reversed one release their source.
    pub fn reach_end(&mut self, end: &End) -> bool {
        if self.b.bind(end.label).is_none() {
            return false;
        } else if !matches!(end.layout, Layout::Range { .. })
            && end.layout != Layout::Iterator(Class::reverse_iterator())
        {
            let (source, none) = (self.read(end, SOURCE), self.absent());
            if self.parts_of(end.iterator).is_some() {
                self.set_field(end.iterator, SOURCE, none);
            } else {
                let null = self.b.int(0);
                self.write(end, SOURCE, null);
                self.b.own(source);
            }
            if end.layout == Layout::Iterator(Class::list_iterator()) {
                let past = self.b.int(-1);
                self.write(end, INDEX, past);
            }
        }
        true
    }

    fn read(&mut self, end: &End, index: usize) -> Value {
        let field = end.layout.struct_fields()[index];
        let access = Access::new(ITERATORS, Width::U64, field.offset());
        match (self.parts_of(end.iterator), field) {
            (Some((_, fields)), Field::Number(_)) => self.b.unboxed(fields[index]),
            (Some((_, fields)), _) => fields[index],
            (None, Field::Number(_)) => self.b.load(end.iterator, access),
            (None, _) => self.load_object(end.iterator, access),
        }
    }

    fn write(&mut self, end: &End, index: usize, word: Value) {
        let access = Access::new(ITERATORS, Width::U64, end.layout.struct_fields()[index].offset());
        match self.parts_of(end.iterator) {
            Some(_) => self.set_field(end.iterator, index, word),
            None => self.b.store(end.iterator, access, word),
        }
    }

    /// Guards that the iterator has not been exhausted before.
    fn source_of(&mut self, end: &End) -> Value {
        let source = self.read(end, SOURCE);
        let is_gone = match self.parts_of(end.iterator) {
            Some(_) => self.is_absent(source),
            None => self.test(source, Op::Ieq, 0),
        };
        self.require_not(is_gone, Reason::Shape);
        source
    }

    fn step_in_sequence(&mut self, end: &End, class: Class) -> Value {
        let ty = if class == Class::tuple_iterator() { Tuple } else { List };
        let (sequence, index) = (self.source_of(end), self.read(end, INDEX));
        let is_reversed = class == Class::reverse_iterator();
        let item = if is_reversed {
            self.require_op(0, Op::Ile, index, Otherwise::Goto(end.label));
            let length = self.b.load(sequence, at::LIST_LENGTH);
            let is_within = self.test(index, Op::Ult, length);
            let index = self.require_for(index, is_within, Reason::Shape);
            self.item_at(sequence, ty, index)
        } else {
            self.item_or_end(sequence, ty, index, end.label)
        };
        let next = self.b.op_int(Op::Iadd, index, if is_reversed { -1 } else { 1 });
        self.write(end, INDEX, next);
        item
    }

    pub fn item_or_end(&mut self, sequence: Value, ty: TypeTag, index: Value, end: Label) -> Value {
        let length = self.length_of(sequence, ty).expect("it is a sequence");
        self.require_op(index, Op::Ult, length, Otherwise::Goto(end));
        let index = self.b.op(Op::Pin, &[index]);
        self.item_at(sequence, ty, index)
    }

    /// The address of an entry's key, which its value follows. A table of any keys has their hashes before them.
    fn entry_at(&mut self, table: Value, position: Value) -> Value {
        let (log, kind, one) = (
            self.b.load(table, at::INDEX_BYTES),
            self.b.load(table, at::TABLE_KIND),
            self.b.int(1),
        );
        let (index_bytes, has_hashes) =
            (self.b.op(Op::Shl, &[one, log]), self.test(kind, Op::Ieq, 0));
        let (hashes, none) = (self.b.op_int(Op::Iadd, position, 1), self.b.int(0));
        let (hashes, pairs) =
            (self.b.select(has_hashes, hashes, none), self.b.op_int(Op::Imul, position, 2));
        let words = self.b.op(Op::Iadd, &[pairs, hashes]);
        let (entries, offset) = (
            self.b.op(Op::Iadd, &[table, index_bytes]),
            self.b.op_int(Op::Imul, words, WORD as i64),
        );
        let entry = self.b.op(Op::Iadd, &[entries, offset]);
        self.b.op_int(Op::Iadd, entry, abi::KEYS_INDICES)
    }

    /// The position and the address of the next entry that has not been deleted.
    fn next_entry(&mut self, table: Value, position: Value, end: Label) -> [Value; 2] {
        let (deleted, found, count) =
            (self.b.label(), self.b.label(), self.b.load(table, at::KEY_COUNT));
        let entry_or_end = |this: &mut Self, position: Value| {
            let has_more = this.test(position, Op::Ilt, count);
            let position = this.require_for(position, has_more, Otherwise::Goto(end));
            [position, this.entry_at(table, position)]
        };
        let next = entry_or_end(self, position);
        let key = self.b.load(next[1], at::TABLE_KEY);
        self.require_unequal(key, 0, Otherwise::Cold(deleted));
        self.b.goto(found, &next);
        self.b.bind(deleted);
        let position = self.b.call_routine(&NEXT_POSITION, &[table, position]);
        let next = entry_or_end(self, position);
        self.b.goto(found, &next);
        self.b.bind(found).map_or(next, |merged| [merged[0], merged[1]])
    }

    fn step_in_dict(&mut self, end: &End, class: Class) -> Value {
        let dict = self.source_of(end);
        let [position, left, used] = [INDEX, LEFT, USED].map(|index| self.read(end, index));
        let (length, split) =
            (self.b.load(dict, at::DICT_LENGTH), self.b.load(dict, at::DICT_SPLIT_VALUES));
        self.require_op(length, Op::Ieq, used, Reason::Shape);
        self.require_op(split, Op::Ieq, 0, Reason::Shape);
        let table = self.b.load(dict, at::DICT_KEYS);
        let [position, entry] = self.next_entry(table, position, end.label);
        // It has given as many keys as there were, so some have been replaced.
        self.require_unequal(left, 0, Reason::Shape);
        let place = self.b.op_int(Op::Iadd, entry, WORD as i64);
        let both =
            [self.load_object(entry, at::TABLE_KEY), self.load_object(place, at::DICT_VALUE)];
        for (index, old, change) in [(INDEX, position, 1), (LEFT, left, -1)] {
            let new = self.b.op_int(Op::Iadd, old, change);
            self.write(end, index, new);
        }
        if class != Class::item_iterator() {
            return both[usize::from(class == Class::value_iterator())];
        }
        let pair = self.read(end, USED + 1);
        self.set_field(pair, 0, both[0]);
        self.set_field(pair, 1, both[1]);
        self.new_tuple(&both)
    }

    fn step_in_range(&mut self, &End { label, iterator, ref layout }: &End) -> Value {
        if let (&Layout::Range { step }, Some((_, fields))) = (layout, self.parts_of(iterator)) {
            let [number, stop] = [fields[0], fields[1]];
            let [low, high] = if step > 0 { [number, stop] } else { [stop, number] };
            self.require_op(low, Op::Ilt, high, Otherwise::Goto(label));
            let next = self.b.op_int(Op::Iadd, number, step);
            self.set_field(iterator, 0, next);
            return self.new_int(number);
        }
        let left = self.b.load(iterator, at::RANGE_LEFT);
        self.require_op(0, Op::Ilt, left, Otherwise::Goto(label));
        let (number, step) =
            (self.b.load(iterator, at::RANGE_NEXT), self.b.load(iterator, at::RANGE_STEP));
        self.require_in_range(number);
        let (next, left) =
            (self.b.op(Op::Iadd, &[number, step]), self.b.op_int(Op::Iadd, left, -1));
        self.b.store(iterator, at::RANGE_NEXT, next);
        self.b.store(iterator, at::RANGE_LEFT, left);
        self.new_int(number)
    }

    /// `next` of an iterator whose class is known. The default is the last operand.
    pub fn call_next(&mut self, iterator: Value, has_default: bool) {
        let is_simple = |&class: &Class| simple_layout(class).is_some();
        let Some(class) = self.class_of(iterator).filter(is_simple) else {
            return self.b.fall_back();
        };
        let mut ends = Vec::new();
        let item = self.step(iterator, class, &mut ends);
        self.complete(&[item]);
        for end in ends {
            if has_default && self.reach_end(&end) {
                let default = self.operand(self.i().popped - 1);
                self.complete(&[default]);
            } else if self.b.bind(end.label).is_some() {
                let never = self.b.bool(false);
                self.require(never, Reason::Bounds);
            }
        }
    }
}
