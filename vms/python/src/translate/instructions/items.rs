//! Subscripts, and `in`.

use crate::abi::{ABSENT, WORD};
use crate::cpython::{Class, TypeTag, lookup};
use crate::jit::Seen;
use crate::translate::calls::{Action, Callee, Continuation};
use crate::translate::numbers::is_int;
use crate::translate::routines::{CHARACTER_AT, CONTAINS, DICT_PLACE};
use crate::translate::schema::at;
use crate::translate::translator::Translator;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Access, Op, Reason, Value};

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
        let (is_within, otherwise) =
            (self.b.op(Op::Ult, &[index, length]), self.otherwise(Reason::Bounds));
        match self.b.as_bool(is_within) {
            Some(true) => index,
            _ => self.b.require_for(index, is_within, otherwise),
        }
    }

    /// For a list or a tuple, and an index within it.
    pub fn place_of_item(&mut self, sequence: Value, ty: TypeTag, index: Value) -> (Value, Access) {
        let (items, access) = match ty {
            TypeTag::List => (self.b.load(sequence, at::LIST_ITEMS), at::ITEM),
            _ => (sequence, at::TUPLE_ITEM),
        };
        let offset = self.b.op_int(Op::Imul, index, WORD as i64);
        (self.b.op(Op::Iadd, &[items, offset]), access)
    }

    pub fn item_at(&mut self, sequence: Value, ty: TypeTag, index: Value) -> Value {
        let known = self.parts_of(sequence).zip(self.b.as_int(index));
        if let Some(item) = known.and_then(|((_, items), index)| items.get(index as usize).copied())
        {
            return item;
        }
        let (place, access) = self.place_of_item(sequence, ty, index);
        let address = self.b.load(place, access);
        self.object_at(address)
    }

    /// Zero if the dict lacks the key.
    pub fn place_in_dict(&mut self, dict: Value, key: Value) -> Value {
        let place = self.b.call_routine(&DICT_PLACE, &[dict, key]);
        let is_unknown = self.b.op_int(Op::Ieq, place, ABSENT as i64);
        self.require_not(is_unknown, Reason::Override);
        place
    }

    pub fn place_of_entry(&mut self, dict: Value, key: Value) -> Value {
        let (absent, place) =
            (self.b.int(ABSENT as i64), self.b.call_routine(&DICT_PLACE, &[dict, key]));
        let (is_found, otherwise) =
            (self.b.op(Op::Ult, &[absent, place]), self.otherwise(Reason::Bounds));
        self.b.require_for(place, is_found, otherwise)
    }

    /// The key's sort is tested only for a sequence.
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
            TypeTag::Other => has_one_case,
            _ => ty == TypeTag::Dict || is_int(key),
        };
        self.dispatch(
            self.type_cases(&[container, key], is_handled),
            Reason::Type,
            |this, [ty, key_type], otherwise| {
                this.require_type(container, ty, otherwise);
                if !matches!(ty, TypeTag::Dict | TypeTag::Other) {
                    this.require_type(key, key_type, otherwise);
                }
                if this.b.is_reachable() {
                    emit(this, ty);
                }
            },
        );
    }

    pub fn load_item(&mut self) {
        let (container, key) = (self.operand(0), self.operand(1));
        self.by_container(
            [container, key],
            &[TypeTag::List, TypeTag::Tuple, TypeTag::Str, TypeTag::Dict, TypeTag::Other],
            |this, ty| {
                let item = match ty {
                    TypeTag::Other => return this.load_from_instance(container, key),
                    TypeTag::Dict => {
                        let place = this.place_of_entry(container, key);
                        let address = this.b.load(place, at::DICT_VALUE);
                        this.object_at(address)
                    }
                    TypeTag::Str => {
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
            },
        );
    }

    fn load_from_instance(&mut self, container: Value, key: Value) {
        let has_int_key = self.site().types().0.all(|[_, key]| key == TypeTag::Int);
        let plan = |this: &mut Self, class| {
            if let Some(packed) = this.plan_packed(class) {
                return has_int_key.then_some(Action::Plain(packed));
            }
            let getter = lookup::special_method(class, c"__getitem__", this)?;
            this.plan_call(Callee::Known(getter), 2, &[]).map(Action::Call)
        };
        self.by_class(container, plan, |this, _, action| match action {
            Action::Plain(packed) => this.load_packed(container, key, packed),
            Action::Call(plan) => this.call_known(plan, &[container, key], Continuation::Push),
        });
    }

    fn store_in_instance(&mut self, container: Value, key: Value, value: Value) {
        let has_int_key = self.site().types().0.all(|[_, key]| key == TypeTag::Int);
        let plan = |this: &mut Self, class| {
            if let Some(packed) = this.plan_packed(class) {
                return (has_int_key && class != Class::bytes()).then_some(Action::Plain(packed));
            }
            let setter = lookup::special_method(class, c"__setitem__", this)?;
            this.plan_call(Callee::Known(setter), 3, &[]).map(Action::Call)
        };
        self.by_class(container, plan, |this, _, action| match action {
            Action::Plain(packed) => this.store_packed(container, key, value, packed),
            Action::Call(plan) => {
                this.call_known(plan, &[container, key, value], Continuation::Discard(None))
            }
        });
    }

    pub fn store_item(&mut self) {
        let (value, container, key) = (self.operand(0), self.operand(1), self.operand(2));
        self.by_container(
            [container, key],
            &[TypeTag::List, TypeTag::Dict, TypeTag::Other],
            |this, ty| {
                let (place, access) = if ty == TypeTag::Other {
                    return this.store_in_instance(container, key, value);
                } else if ty == TypeTag::List {
                    let index = this.checked_index(container, ty, key);
                    this.place_of_item(container, ty, index)
                } else if this.site().saw(Seen::UNUSUAL) && !this.site().has_replaced() {
                    // It only adds keys, so a search here would be made twice.
                    return this.b.fall_back();
                } else {
                    // A split dict's values may be an instance's attributes.
                    let (watchers, split) = (
                        this.b.load(container, at::DICT_WATCHERS),
                        this.b.load(container, at::DICT_SPLIT_VALUES),
                    );
                    let special = this.b.op(Op::Ior, &[watchers, split]);
                    this.require_equal(special, 0, Reason::Override);
                    (this.place_of_entry(container, key), at::DICT_VALUE)
                };
                let old = this.b.load(place, access);
                this.replace(place, access, old, value);
            },
        );
    }

    pub fn contains(&mut self) {
        let (key, container) = (self.operand(0), self.operand(1));
        let has_only_dicts = self.site().types().0.all(|[ty, _]| ty == TypeTag::Dict);
        if !has_only_dicts && !self.site().saw(Seen::UNUSUAL) {
            let answer = self.b.call_routine(&CONTAINS, &[container, key]);
            let is_unknown = self.b.op_int(Op::Ilt, answer, 0);
            self.require_not(is_unknown, Reason::Override);
            let is_missing = self.b.op_int(Op::Ieq, answer, 0);
            return self.complete_with_equality(self.i().arg == 0, is_missing);
        }
        let cases = self.type_cases(&[container], |[ty, _]| ty == TypeTag::Dict);
        self.dispatch(cases, Reason::Type, |this, [ty, _], otherwise: Otherwise| {
            this.require_type(container, ty, otherwise);
            let place = this.place_in_dict(container, key);
            let is_missing = this.b.op_int(Op::Ieq, place, 0);
            this.complete_with_equality(this.i().arg == 0, is_missing);
        });
    }
}
