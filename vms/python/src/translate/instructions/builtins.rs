//! Fast paths for calls of builtin functions, methods and classes.
//!
//! The callee has been guarded already, and the profile has the types of its first two arguments, of
//! which a method's receiver is the first. Any other form of call falls back to the general case.

use super::compare::Relation;
use crate::cpython::Builtin;
use crate::cpython::TypeTag::{Dict, Float, Int, List, Set, Str, Tuple};
use crate::translate::numbers::{INT_LIMIT, NUMBERS, is_int, is_number};
use crate::translate::prelude::*;
use crate::translate::routines::{CODE_POINT_AT, COS, EXP, IS_INSTANCE, NEW_VIEW, POP_ITEM, SIN};
use jitd_agent::Routine;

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
            (Pop, &[list]) => {
                self.by_type(list, &[List], |this, _| this.try_method(&POP_ITEM, callable, list))
            }
            (View, &[dict]) => {
                self.by_type(dict, &[Dict], |this, _| this.try_method(&NEW_VIEW, callable, dict))
            }
            (Text, _) => self.call_text_method(callable, args),
            (Append, &[list, item]) => self.by_type(list, &[List], |this, _| {
                this.append(list, item);
                let none = this.constant(Object::none());
                this.complete(&[none]);
            }),
            (Get, &[dict, key] | &[dict, key, _]) => {
                self.by_type(dict, &[Dict], |this, _| this.get_or(dict, key, args.len() == 3))
            }
            _ => self.b.fall_back(),
        }
    }

    fn try_method(&mut self, routine: &Routine, method: Object, receiver: Value) {
        let method = self.address_of(method);
        let result = self.b.call_routine(routine, &[method, receiver]);
        self.complete_unless_null(result, None);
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
    fn round(&mut self, value: Value, rounding: Option<Op>) {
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

    fn test_instance(&mut self, value: Value, wanted: Value) {
        let class = self.constant_of(wanted).and_then(Object::as_class);
        let class = class.filter(|it| it.class() == Class::metaclass());
        if let Some((actual, class)) = self.class_of(value).zip(class)
            && self.depend_on(actual)
            && (actual.is_subclass_of(class) || actual.instance_tag() != TypeTag::Other)
        {
            let answer = self.b.bool(actual.is_subclass_of(class));
            return self.complete_with_truth(answer);
        }
        let usual = self.site().types().0.next().and_then(|[ty, _]| ty.class());
        if let Some((usual, class)) = usual.zip(class).filter(|_| self.class_of(value).is_none()) {
            let other = self.b.label();
            self.require_class(value, usual, Otherwise::Goto(other));
            let answer = self.b.bool(usual.is_subclass_of(class));
            self.complete_with_truth(answer);
            self.b.bind(other);
        }
        if self.site().saw(Seen::UNUSUAL) {
            // The routine would go through the classes, only for the general case to do so again.
            return self.b.fall_back();
        }
        let answer = self.b.call_routine(&IS_INSTANCE, &[value, wanted]);
        self.require_unequal(answer, 0, Reason::Override);
        let answer = self.bool_at(answer);
        self.complete(&[answer]);
    }

    fn get_or(&mut self, dict: Value, key: Value, has_default: bool) {
        match self.virtual_entry(dict, key) {
            Some(Some(value)) => return self.complete(&[value]),
            Some(None) => {}
            None => {
                let (missing, place) = (self.b.label(), self.place_in_dict(dict, key));
                let is_missing = self.b.op_int(Op::Ieq, place, 0);
                let is_found = self.b.not(is_missing);
                let place = self.b.require_for(place, is_found, Otherwise::Goto(missing));
                let value = self.load_object(place, at::DICT_VALUE);
                self.complete(&[value]);
                self.b.bind(missing);
            }
        }
        // The operand is read again, since the lookup may have materialized it along with the key.
        let default = match has_default {
            true => self.operand(self.i().popped - 1),
            false => self.constant(Object::none()),
        };
        self.complete(&[default]);
    }

    /// A call of a builtin class.
    pub fn convert(&mut self, class: Class, args: &[Value]) {
        match (class.instance_tag(), args) {
            _ if !self.b.is_reachable() => {}
            (Dict, []) => {
                let dict = self.new_dict(Vec::new());
                self.complete(&[dict]);
            }
            (Str, &[value]) => self.format(value),
            (Int, &[value]) => self.round(value, None),
            (Float, &[value]) => self.by_type(value, NUMBERS, |this, ty| match ty {
                Float => this.complete(&[value]),
                _ => {
                    let number = this.float_of(value, ty);
                    this.complete_with_float(number);
                }
            }),
            (_, &[value]) if class == Class::metaclass() => {
                let class = match self.class_of(value) {
                    Some(known) => self.constant(*known),
                    None => self.load_object(value, at::CLASS),
                };
                self.complete(&[class]);
            }
            (_, [_] | [_, _] | [_, _, _]) if class == Class::range() && self.is_iterated() => {
                self.range(args)
            }
            _ => self.b.fall_back(),
        }
    }

    fn range(&mut self, args: &[Value]) {
        let step = args.get(2).map_or(Some(1), |&step| {
            let (_, fields) =
                self.parts_of(step).filter(|_| self.class_of(step) == Some(Class::int()))?;
            let step = self.b.unboxed(fields[0]);
            self.b.as_int(step).filter(|&step| step != 0 && step.abs() < 1 << 32)
        });
        let (Some(step), bounds) = (step, &args[..args.len().min(2)]) else {
            return self.b.fall_back();
        };
        let are_ints = |types: [TypeTag; 2]| types[..bounds.len()].iter().copied().all(is_int);
        self.by_types(bounds, are_ints, |this, _| {
            let start = if let [start, _] = *bounds { this.int_of(start) } else { this.b.int(0) };
            let stop = this.int_of(bounds[bounds.len() - 1]);
            this.start_range(start, stop, step);
        });
    }
}
