//! Subscripts, and `in`.

use crate::abi::{ABSENT, WORD};
use crate::cpython::TypeTag::{Dict, Int, List, Other, Str, Tuple};
use crate::cpython::{Container, Packed, lookup};
use crate::translate::continuation::Sequel;
use crate::translate::numbers::is_int;
use crate::translate::plans::Action;
use crate::translate::prelude::*;
use crate::translate::routines::{ADD_ENTRY, CHARACTER_AT, CONTAINS, DICT_PLACE, SEARCH_ELSEWHERE};
use jitd_agent::build::Label;

/// How an instance has its items, if no method in Python gives them.
enum Items {
    Packed((Container, Packed)),
    /// As the builtin base of this type does.
    Inherited(TypeTag),
}

impl Translator<'_, '_> {
    /// Returns an index that lies within the sequence.
    fn checked_index(&mut self, sequence: Value, ty: TypeTag, key: Value) -> Value {
        let length = self.length_of(sequence, ty).expect("it is a sequence");
        self.index_within(length, key)
    }

    pub fn index_within(&mut self, length: Value, key: Value) -> Value {
        let mut index = self.int_of(key);
        if self.site().saw(Seen::NEGATIVE_INDEX) {
            let sign = self.b.op_int(Op::Sar, index, 63);
            let correction = self.b.op(Op::Iand, &[sign, length]);
            index = self.b.op(Op::Iadd, &[index, correction]);
        }
        let is_within = self.test(index, Op::Ult, length);
        match self.b.as_bool(is_within) {
            Some(true) => index,
            _ => self.require_for(index, is_within, Reason::Bounds),
        }
    }

    /// Where a list or a tuple has the item at an index that is within it.
    pub fn place_of_item(&mut self, sequence: Value, ty: TypeTag, index: Value) -> (Value, Access) {
        let (items, access) = match ty {
            List => (self.b.load(sequence, at::LIST_ITEMS), at::ITEM),
            _ => (sequence, at::TUPLE_ITEM),
        };
        let offset = self.b.op_int(Op::Imul, index, WORD as i64);
        (self.b.op(Op::Iadd, &[items, offset]), access)
    }

    pub fn item_at(&mut self, sequence: Value, ty: TypeTag, index: Value) -> Value {
        let known = self.parts_of(sequence).zip(self.b.as_int(index));
        if let Some(((_, items), index)) = known
            && let Some(&item) = items.get(index as usize)
        {
            return item;
        }
        let (place, access) = self.place_of_item(sequence, ty, index);
        self.load_object(place, access)
    }

    /// The address of the key's value, if the dict has it at that position.
    pub fn place_at(&mut self, dict: Value, key: Value, position: u32, elsewhere: Label) -> Value {
        let table = self.b.load(dict, at::DICT_KEYS);
        let class = self.b.load(table, at::TABLE_CLASS);
        let is_as_seen = self.test(class, Op::Ieq, i64::from(position & 0xFFFF));
        let table = self.require_for(table, is_as_seen, Otherwise::Cold(elsewhere));
        let entry = self.b.op_int(Op::Iadd, table, i64::from(position >> 16));
        let found = self.b.load(entry, at::TABLE_KEY);
        self.require_op(found, Op::Ieq, key, Otherwise::Cold(elsewhere));
        self.b.op_int(Op::Iadd, entry, WORD as i64)
    }

    /// If the site has always found its key at one position in the table, this looks there first.
    fn search_dict(&mut self, dict: Value, key: Value) -> Value {
        let Some(position) = self.site().only_position() else {
            return self.b.call_routine(&DICT_PLACE, &[dict, key]);
        };
        let (dict, key) = (self.b.materialize(dict), self.b.materialize(key));
        let (elsewhere, done) = (self.b.label(), self.b.label());
        let place = self.place_at(dict, key, position, elsewhere);
        self.b.goto(done, &[place]);
        self.b.bind(elsewhere);
        let place = self.b.call_routine(&SEARCH_ELSEWHERE, &[dict, key]);
        self.b.join(done, place)
    }

    /// The address of the key's value, or zero if the dict lacks the key.
    pub fn place_in_dict(&mut self, dict: Value, key: Value) -> Value {
        let place = self.search_dict(dict, key);
        self.require_unequal(place, ABSENT as i64, Reason::Override);
        place
    }

    /// Likewise, behind a guard that the dict has the key.
    pub fn place_of_entry(&mut self, dict: Value, key: Value) -> Value {
        let place = self.search_dict(dict, key);
        let is_found = self.test(ABSENT as i64, Op::Ult, place);
        self.require_for(place, is_found, Reason::Bounds)
    }

    /// Likewise, but a missing key goes to the clause for it if that ignores the exception.
    fn place_or_key_error(&mut self, dict: Value, key: Value) -> Value {
        let may_be_missing = self.site().saw(Seen::MISSES) || self.site().exits() > 0;
        let Some(catcher) = may_be_missing.then(|| self.catcher_of(Class::key_error())).flatten()
        else {
            return self.place_of_entry(dict, key);
        };
        let (found, place) = (self.b.label(), self.place_in_dict(dict, key));
        self.require_op(place, Op::Ieq, 0, Otherwise::Goto(found));
        // The exception would hold the key.
        let key = self.operand(1);
        self.raise_silently(catcher, Some(key));
        self.b.bind(found);
        self.b.op(Op::Pin, &[place])
    }

    /// Dispatches on the container's type. The key's is guarded only for a sequence.
    fn by_container(
        &mut self,
        [container, key]: [Value; 2],
        types: &[TypeTag],
        mut emit: impl FnMut(&mut Self, TypeTag),
    ) {
        // An instance has no test of its own, so it must be the only case.
        let has_one_case = self.site().0.shapes[0].only().is_some();
        let is_handled = |[ty, key]: [TypeTag; 2]| match ty {
            _ if !types.contains(&ty) => false,
            Other => has_one_case,
            _ => ty == Dict || is_int(key),
        };
        let cases = self.type_cases(&[container, key], is_handled);
        self.dispatch(cases, Reason::Type, |this, [ty, key_type], otherwise| {
            this.require_type(container, ty, otherwise);
            if !matches!(ty, Dict | Other) {
                this.require_type(key, key_type, otherwise);
            }
            if this.b.is_reachable() {
                emit(this, ty);
            }
        });
    }

    pub fn load_item(&mut self) {
        let (container, key) = (self.operand(0), self.operand(1));
        if let Some(Some(value)) = self.virtual_entry(container, key) {
            return self.complete(&[value]);
        } else if let Some(bounds) = self.constant_of(key).and_then(Object::bounds_of_slice)
            && self.site().saw(Seen::SLICES)
        {
            let bounds = bounds.map(|it| self.constant(it));
            return self.slice(container, bounds);
        }
        self.by_container([container, key], &[List, Tuple, Str, Dict, Other], |this, ty| {
            let item = match ty {
                Other => return this.subscript_instance(&[container, key]),
                Dict => {
                    this.try_hashed_key(key, Sequel::Value);
                    let place = this.place_or_key_error(container, key);
                    this.load_object(place, at::DICT_VALUE)
                }
                Str => {
                    let index = this.checked_index(container, ty, key);
                    let character = this.b.call_routine(&CHARACTER_AT, &[container, index]);
                    this.require_allocated(character, Some(Class::str()))
                }
                _ => {
                    let index = this.checked_index(container, ty, key);
                    this.item_at(container, ty, index)
                }
            };
            this.complete(&[item]);
        });
    }

    /// Subscripts anything but an exact builtin. `args` are the
    /// container, the key, and for a store the value.
    fn subscript_instance(&mut self, args: &[Value]) {
        let (container, key, stored) = (args[0], args[1], args.get(2).copied());
        let method = if stored.is_some() { c"__setitem__" } else { c"__getitem__" };
        let has_int_key = self.site().types().0.all(|[_, key]| key == Int);
        let plan = |this: &mut Self, class| {
            if let Some(packed) = this.plan_packed(class) {
                let is_allowed = stored.is_none() || class != Class::bytes();
                return (has_int_key && is_allowed).then_some(Action::Plain(Items::Packed(packed)));
            }
            let bases = [Class::dict(), Class::list(), Class::tuple()];
            if let Some(base) = lookup::inherited_from(class, method, &bases, this) {
                let is_handled = stored.is_none() && (has_int_key || base == Class::dict());
                return is_handled.then_some(Action::Plain(Items::Inherited(base.instance_tag())));
            }
            let method = lookup::special_method(class, method, this)?;
            this.plan_accessor(method, args.len())
        };
        self.by_class(container, plan, |this, _, action| match action {
            Action::Plain(Items::Packed(packed)) => {
                this.subscript_packed(container, key, stored, packed)
            }
            Action::Plain(Items::Inherited(ty)) => this.load_inherited_item(container, key, ty),
            Action::Call(plan) => this.call_accessor(plan, args),
        });
    }

    fn load_inherited_item(&mut self, container: Value, key: Value, ty: TypeTag) {
        let item = if ty == Dict {
            // A subclass of `dict` is mostly there for its `__missing__`.
            let (place, missing) =
                (self.b.call_routine(&DICT_PLACE, &[container, key]), self.b.general_case());
            let is_found = self.test(ABSENT as i64, Op::Ult, place);
            let place = self.require_for(place, is_found, Otherwise::Goto(missing));
            self.load_object(place, at::DICT_VALUE)
        } else {
            self.require_type(key, Int, Reason::Shape);
            let index = self.checked_index(container, ty, key);
            self.item_at(container, ty, index)
        };
        self.complete(&[item]);
    }

    pub fn store_item(&mut self) {
        let (value, container, key) = (self.operand(0), self.operand(1), self.operand(2));
        if self.store_virtual_entry(container, key, value) {
            return self.complete(&[]);
        }
        self.by_container([container, key], &[List, Dict, Other], |this, ty| {
            let (place, access) = if ty == Other {
                return this.subscript_instance(&[container, key, value]);
            } else if ty == List {
                let index = this.checked_index(container, ty, key);
                this.place_of_item(container, ty, index)
            } else if this.site().saw(Seen::UNUSUAL)
                && !this.site().has_replaced()
                && !this.site().saw(Seen::ADDS)
            {
                // Only guest code can compare the site's keys, so a search here would be in vain.
                return this.b.fall_back();
            } else {
                this.require_plain_dict(container);
                let place = match this.site().saw(Seen::ADDS) {
                    true => this.add_if_missing([container, key, value], None),
                    false => this.place_of_entry(container, key),
                };
                (place, at::DICT_VALUE)
            };
            let old = this.b.load(place, access);
            this.replace(place, access, old, value);
        });
    }

    /// A watcher must be called, and a split dict's values may be an instance's attributes.
    pub fn require_plain_dict(&mut self, dict: Value) {
        let watchers = self.b.load(dict, at::DICT_WATCHERS);
        let split = self.b.load(dict, at::DICT_SPLIT_VALUES);
        let special = self.b.op(Op::Ior, &[watchers, split]);
        self.require_op(special, Op::Ieq, 0, Reason::Override);
    }

    /// If the dict lacks the key, adds the value and completes the instruction. The path goes on with the place
    /// of a key that it has.
    pub fn add_if_missing(
        &mut self,
        args @ [dict, key, _]: [Value; 3],
        result: Option<Value>,
    ) -> Value {
        let (found, place) = (self.b.label(), self.place_in_dict(dict, key));
        self.require_op(place, Op::Ieq, 0, Otherwise::Goto(found));
        let is_added = self.b.call_routine(&ADD_ENTRY, &args);
        self.require_unequal(is_added, 0, Otherwise::Exit(Reason::Memory));
        self.complete(result.as_slice());
        self.b.bind(found);
        self.b.op(Op::Pin, &[place])
    }

    pub fn contains(&mut self) {
        let (key, container) = (self.operand(0), self.operand(1));
        if let Some(entry) = self.virtual_entry(container, key) {
            let is_missing = self.b.bool(entry.is_none());
            return self.complete_with_equality(self.i().arg == 0, is_missing);
        }
        if self.has_only_instances() {
            return self.call_special(c"__contains__", &[container, key], Sequel::Containment);
        }
        if self.site().saw(Seen::HASHES) {
            let is_hashed = |_: &mut Self, class| {
                [Class::dict(), Class::set(), Class::frozenset()].contains(&class)
            };
            return self.by_class_if(container, is_hashed, |this, _| {
                this.try_hashed_key(key, Sequel::Presence);
                this.b.fall_back();
            });
        }
        let has_only_dicts = self.site().types().0.all(|[ty, _]| ty == Dict);
        if !has_only_dicts && !self.site().saw(Seen::UNUSUAL) {
            let answer = self.b.call_routine(&CONTAINS, &[container, key]);
            let is_unknown = self.test(answer, Op::Ilt, 0);
            self.require_not(is_unknown, Reason::Override);
            let is_missing = self.b.op_int(Op::Ieq, answer, 0);
            return self.complete_with_equality(self.i().arg == 0, is_missing);
        }
        let cases = self.type_cases(&[container], |[ty, _]| ty == Dict);
        self.dispatch(cases, Reason::Type, |this, [ty, _], otherwise| {
            this.require_type(container, ty, otherwise);
            let place = this.place_in_dict(container, key);
            let is_missing = this.b.op_int(Op::Ieq, place, 0);
            this.complete_with_equality(this.i().arg == 0, is_missing);
        });
    }
}
