//! Calls of builtin functions and classes that need no call.

use super::compare::Relation;
use crate::cpython::{Builtin, Class, Dependencies, Object, TypeTag};
use crate::jit::Seen;
use crate::translate::numbers::{INT_LIMIT, is_int, is_number};
use crate::translate::routines::{CODE_POINT_AT, COS, EXP, IS_INSTANCE, SIN};
use crate::translate::schema::at;
use crate::translate::translator::Translator;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Reason, Value};

impl Translator<'_, '_> {
    fn by_type(
        &mut self,
        value: Value,
        is_handled: impl Fn(TypeTag) -> bool,
        mut emit: impl FnMut(&mut Self, TypeTag),
    ) {
        self.by_types(&[value], |[ty, _]| is_handled(ty), |this, [ty, _]| emit(this, ty));
    }

    pub fn call_builtin(&mut self, builtin: Builtin, args: &[Value]) {
        use Builtin::*;
        match (builtin, args) {
            _ if !self.b.is_reachable() => {}
            (Len, &[value]) => {
                let has_length = |ty| {
                    matches!(
                        ty,
                        TypeTag::Str
                            | TypeTag::List
                            | TypeTag::Tuple
                            | TypeTag::Dict
                            | TypeTag::Set
                    )
                };
                self.by_type(value, has_length, |this, ty| {
                    let length = this.length_of(value, ty).expect("it has a length");
                    this.complete_with_int(length);
                });
            }
            (Abs, &[value]) => self.by_type(
                value,
                |ty| matches!(ty, TypeTag::Int | TypeTag::Float),
                |this, ty| this.absolute(value, ty),
            ),
            (Min | Max, &[first, second]) => self.by_types(
                args,
                |types| types.into_iter().all(is_number),
                |this, types| {
                    let relation = if builtin == Min { Relation::Greater } else { Relation::Less };
                    let takes_second = this.relate_numbers(relation, [first, second], types);
                    this.complete_with_either(takes_second, second, first);
                },
            ),
            (Ord, &[text]) => self.by_type(
                text,
                |ty| ty == TypeTag::Str,
                |this, _| {
                    let (length, zero) = (this.b.load(text, at::STR_LENGTH), this.b.int(0));
                    this.require_equal(length, 1, Reason::Override);
                    let code_point = this.b.call_routine(&CODE_POINT_AT, &[text, zero]);
                    this.complete_with_int(code_point);
                },
            ),
            (Sqrt | Sin | Cos | Exp, &[value]) => self.by_type(value, is_number, |this, ty| {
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
            (Append, &[list, item]) => self.by_type(
                list,
                |ty| ty == TypeTag::List,
                |this, _| {
                    this.append(list, item);
                    let none = this.constant(Object::none());
                    this.complete(&[none]);
                },
            ),
            (Get, &[dict, key] | &[dict, key, _]) => self.by_type(
                dict,
                |ty| ty == TypeTag::Dict,
                |this, _| {
                    this.get_or(dict, key, args.get(2).copied());
                },
            ),
            _ => self.b.fall_back(),
        }
    }

    fn complete_with_either(&mut self, condition: Value, yes: Value, no: Value) {
        let other = self.b.label();
        self.b.require(condition, Otherwise::Goto(other));
        self.complete(&[yes]);
        self.b.bind(other);
        self.complete(&[no]);
    }

    fn absolute(&mut self, value: Value, ty: TypeTag) {
        if ty == TypeTag::Float {
            let number = self.float_of(value, ty);
            let size = self.b.op(Op::Fabs, &[number]);
            return self.complete_with_float(size);
        }
        let number = self.int_of(value);
        let (negated, is_negative) = (self.negated(number), self.b.op_int(Op::Ilt, number, 0));
        let size = self.b.select(is_negative, negated, number);
        self.complete_with_int(size);
    }

    /// With no rounding of its own, it cuts the fraction off.
    fn round(&mut self, value: Value, rounding: Option<Op>) {
        self.by_type(
            value,
            |ty| matches!(ty, TypeTag::Int | TypeTag::Float),
            |this, ty| {
                if ty == TypeTag::Int {
                    return this.complete(&[value]);
                }
                let number = this.float_of(value, ty);
                let whole = rounding.map_or(number, |op| this.b.op(op, &[number]));
                let int = this.b.op(Op::FloatToInt, &[whole]);
                this.require_within(int, INT_LIMIT / 2);
                this.complete_with_int(int);
            },
        );
    }

    fn test_instance(&mut self, value: Value, wanted: Value) {
        let class = self
            .constant_of(wanted)
            .and_then(Object::as_class)
            .filter(|it| it.class() == Class::metaclass());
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
        self.require_nonzero(answer, Reason::Override);
        let answer = self.bool_at(answer);
        self.complete(&[answer]);
    }

    fn get_or(&mut self, dict: Value, key: Value, default: Option<Value>) {
        let (missing, place) = (self.b.label(), self.place_in_dict(dict, key));
        let is_missing = self.b.op_int(Op::Ieq, place, 0);
        let is_found = self.b.not(is_missing);
        let place = self.b.require_for(place, is_found, Otherwise::Goto(missing));
        let address = self.b.load(place, at::DICT_VALUE);
        let value = self.object_at(address);
        self.complete(&[value]);
        self.b.bind(missing);
        // The lookup may have made the key, and with it the default.
        let default = match default {
            Some(_) => self.operand(self.i().popped - 1),
            None => self.constant(Object::none()),
        };
        self.complete(&[default]);
    }

    /// A call of a builtin class.
    pub fn convert(&mut self, class: Class, args: &[Value]) {
        match (class.instance_tag(), args) {
            _ if !self.b.is_reachable() => {}
            (TypeTag::Int, &[value]) => self.round(value, None),
            (TypeTag::Float, &[value]) => self.by_type(value, is_number, |this, ty| match ty {
                TypeTag::Float => this.complete(&[value]),
                _ => {
                    let number = this.float_of(value, ty);
                    this.complete_with_float(number);
                }
            }),
            (_, &[value]) if class == Class::metaclass() => {
                let class = match self.class_of(value) {
                    Some(known) => self.constant(*known),
                    None => {
                        let address = self.b.load(value, at::CLASS);
                        self.object_at(address)
                    }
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
        self.by_types(
            bounds,
            |types| types[..bounds.len()].iter().copied().all(is_int),
            |this, _| {
                let start =
                    if let [start, _] = *bounds { this.int_of(start) } else { this.b.int(0) };
                let stop = this.int_of(bounds[bounds.len() - 1]);
                this.start_range(start, stop, step);
            },
        );
    }
}
