//! Fast paths for calls of builtin functions.
//!
//! The callee has been guarded already, and the profile has the types of its first two arguments, of
//! which a method's receiver is the first. Any other form of call falls back to the general case.

use super::compare::Relation;
use crate::bytecode::Opcode::RETURN_VALUE;
use crate::cpython::Builtin;
use crate::cpython::TypeTag::{Dict, Float, Int, List, Set, Str, Tuple};
use crate::translate::host_ops::NEW_INT;
use crate::translate::numbers::{INT_LIMIT, NUMBERS, is_number};
use crate::translate::prelude::*;
use crate::translate::routines::{CODE_POINT_AT, COS, EXP, SIN, TRY_HASH};

impl Translator<'_, '_> {
    pub fn call_builtin(&mut self, callable: Object, builtin: Builtin, args: &[Value]) {
        use Builtin::*;
        match (builtin, args) {
            _ if !self.b.is_reachable() => {}
            (Len, &[value]) if self.has_only_instances() => self.length_of_instance(value),
            (Len, &[value]) => self.by_type(value, &[Str, List, Tuple, Dict, Set], |this, ty| {
                let length = this.length_of(value, ty).expect("it has a length");
                this.complete_with_int(length);
            }),
            (Abs, &[value]) => self.by_type(value, &[Int, Float], |this, ty| this.abs(value, ty)),
            (Min, &[first, second]) => self.choose(Relation::Greater, first, second),
            (Max, &[first, second]) => self.choose(Relation::Less, first, second),
            (Ord, &[text]) => self.by_type(text, &[Str], |this, _| {
                let (length, zero) = (this.b.load(text, at::STR_LENGTH), this.b.int(0));
                this.require_op(length, Op::Ieq, 1, Reason::Override);
                let code_point = this.b.call_routine(&CODE_POINT_AT, &[text, zero]);
                this.complete_with_int(code_point);
            }),
            (Sqrt | Sin | Cos | Exp, &[value]) => self.by_type(value, NUMBERS, |this, ty| {
                let number = this.float_of(value, ty);
                let result = match builtin {
                    Sin => this.b.call_routine(&SIN, &[number]),
                    Cos => this.b.call_routine(&COS, &[number]),
                    Exp => this.b.call_routine(&EXP, &[number]),
                    _ => this.b.op(Op::Fsqrt, &[number]),
                };
                this.complete_if_finite(result);
            }),
            (Floor, &[value]) => self.round(value, Some(Op::Ffloor)),
            (Ceil, &[value]) => self.round(value, Some(Op::Fceil)),
            (IsInstance, &[value, wanted]) => self.test_instance(value, wanted),
            (GetAttr, &[owner, name] | &[owner, name, _]) => {
                self.get_attribute_or(owner, name, args.len() == 3)
            }
            (HasAttr, &[owner, name]) => self.has_attribute(owner, name),
            (New, &[class]) => self.allocate_plainly(class),
            (NewTuple, &[class, items]) => self.new_subtuple(class, items),
            (Initialize, [_]) => {
                let none = self.constant(Object::none());
                self.complete(&[none]);
            }
            (SetAttr | GenericSetAttr, &[owner, name, value]) => {
                self.set_attribute([owner, name, value], builtin == GenericSetAttr)
            }
            (Hash, &[value]) => {
                let hash = self.b.call_routine(&TRY_HASH, &[value]);
                self.require_unequal(hash, -1, Reason::Override);
                self.complete_with_hash(hash);
            }
            (Iter, &[iterable]) => self.call_iter(iterable),
            (Next, &[iterator] | &[iterator, _]) => self.call_next(iterator, args.len() == 2),
            (Method(method), [_, ..]) => self.call_method(callable, method, args),
            _ => self.b.fall_back(),
        }
    }

    /// A hash may have more bits than an unboxed int, so it goes without a box only to a lookup.
    fn complete_with_hash(&mut self, hash: Value) {
        let is_returned = self.bytecode().at(self.next_pc()).op == RETURN_VALUE;
        if is_returned && self.current().sequel.is_some_and(|it| it.is_lookup()) {
            return self.complete_with_int(hash);
        }
        let address = self.host_op(&NEW_INT, &[hash]);
        let int = self.owned_instance_at(address, Some(Class::int()));
        self.complete(&[int]);
    }

    /// `object.__new__`.
    fn allocate_plainly(&mut self, value: Value) {
        let class = self.constant_of(value).and_then(Object::as_class);
        let Some(class) = class.filter(|&it| self.depend_on(it) && it.is_plain_for_object_new())
        else {
            return self.b.fall_back();
        };
        let instance = self.new_instance(class, value);
        self.complete(&[instance]);
    }

    /// `tuple.__new__`, as a named tuple calls it.
    fn new_subtuple(&mut self, value: Value, items: Value) {
        let class = self.constant_of(value).and_then(Object::as_class);
        let class = class.filter(|&it| self.depend_on(it) && it.is_plain_for_tuple_new());
        let items = self.parts_of(items).filter(|it| matches!(*it.0, Layout::Tuple(_)));
        let Some((class, (_, mut fields))) = class.zip(items) else { return self.b.fall_back() };
        let layout = Layout::Subtuple(class, fields.len());
        fields.push(value);
        let tuple = self.new_object(layout, &fields);
        self.complete(&[tuple]);
    }

    /// Gives the second of two numbers if the first has that relation to it, and else the first.
    fn choose(&mut self, relation: Relation, first: Value, second: Value) {
        let are_numbers = |types: [TypeTag; 2]| types.into_iter().all(is_number);
        self.by_types(&[first, second], are_numbers, |this, types| {
            let (holds, other) = (this.relate(relation, [first, second], types), this.b.label());
            this.b.require(holds, Otherwise::Goto(other));
            this.complete(&[second]);
            this.b.bind(other);
            this.complete(&[first]);
        });
    }

    fn abs(&mut self, value: Value, ty: TypeTag) {
        if ty == Float {
            let number = self.float_of(value, ty);
            let size = self.b.op(Op::Fabs, &[number]);
            return self.complete_with_float(size);
        }
        let number = self.int_of(value);
        let (negated, is_negative) = (self.negated(number), self.b.op_int(Op::Ilt, number, 0));
        let size = self.b.select(is_negative, negated, number);
        self.complete_with_int(size);
    }

    /// Converts a number to an int. With no `rounding`, it truncates.
    pub fn round(&mut self, value: Value, rounding: Option<Op>) {
        self.by_type(value, &[Int, Float], |this, ty| {
            if ty == Int {
                return this.complete(&[value]);
            }
            let number = this.float_of(value, ty);
            let whole = rounding.map_or(number, |op| this.b.op(op, &[number]));
            let int = this.b.op(Op::FloatToInt, &[whole]);
            this.require_within(int, INT_LIMIT / 2);
            this.complete_with_int(int);
        });
    }
}
