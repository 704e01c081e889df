//! Comparisons and truth.

use super::special::sequel_of_truth;
use crate::cpython::lookup;
use crate::translate::continuation::Continuation;
use crate::translate::host_ops::sign_of;
use crate::translate::numbers::{is_int, is_number};
use crate::translate::plans::Action;
use crate::translate::prelude::*;
use crate::translate::routines::{ARE_STRINGS_EQUAL, COMPARE_STRINGS};

/// In the order of COMPARE_OP's argument.
#[derive(Clone, Copy, PartialEq, Eq, strum::FromRepr)]
pub enum Relation {
    Less,
    AtMost,
    Equal,
    Unequal,
    Greater,
    AtLeast,
}

use Relation::*;

impl Translator<'_, '_> {
    pub fn compare(&mut self) {
        let Some(relation) = Relation::from_repr(self.i().arg as usize >> 5) else {
            return self.b.fall_back();
        };
        if self.has_only_instances() {
            return self.operate_on_instance();
        }
        let (left, right, is_equality) =
            (self.operand(0), self.operand(1), matches!(relation, Equal | Unequal));
        let has_plain_instances = self.site().saw(Seen::CACHED);
        let has_fast_path = |types: [TypeTag; 2]| match types {
            _ if types.into_iter().all(is_number) => true,
            [TypeTag::Str, TypeTag::Str] => true,
            _ if types.contains(&TypeTag::Other) => is_equality && has_plain_instances,
            _ => is_equality && (types[0] != types[1] || types[0] == TypeTag::None),
        };
        self.by_types(&[left, right], has_fast_path, |this, types| {
            let is_equal = match types {
                _ if types.into_iter().all(is_number) => {
                    let holds = this.relate(relation, [left, right], types);
                    return this.complete_with_truth(holds);
                }
                [TypeTag::Str, TypeTag::Str] if !is_equality => {
                    let order =
                        [this.b.call_routine(&COMPARE_STRINGS, &[left, right]), this.b.int(0)];
                    let holds = this.relate_numbers(relation, order, true);
                    return this.complete_with_truth(holds);
                }
                [TypeTag::Str, TypeTag::Str] => this.are_strings_equal(left, right),
                [TypeTag::Other, _] | [_, TypeTag::Other] => {
                    for (value, _) in
                        [left, right].into_iter().zip(types).filter(|it| it.1 == TypeTag::Other)
                    {
                        this.require_equality_by_identity(value);
                    }
                    match types.iter().all(|it| matches!(it, TypeTag::Other | TypeTag::None)) {
                        true => this.are_identical(left, right),
                        false => this.b.bool(false),
                    }
                }
                _ => this.b.bool(types[0] == types[1]),
            };
            this.complete_with_equality(relation == Unequal, is_equal);
        });
    }

    pub fn complete_with_equality(&mut self, is_inverted: bool, is_equal: Value) {
        let holds = if is_inverted { self.b.not(is_equal) } else { is_equal };
        self.complete_with_truth(holds);
    }

    pub fn relate(&mut self, relation: Relation, values: [Value; 2], types: [TypeTag; 2]) -> Value {
        let are_ints = types.into_iter().all(is_int);
        let numbers = [0, 1].map(|index| match types[index] {
            TypeTag::Float => self.float_of(values[index], TypeTag::Float),
            _ if are_ints => self.int_of(values[index]),
            _ => {
                let int = self.int_of(values[index]);
                self.exact_float(int)
            }
        });
        self.relate_numbers(relation, numbers, are_ints)
    }

    fn relate_numbers(
        &mut self,
        relation: Relation,
        [left, right]: [Value; 2],
        are_ints: bool,
    ) -> Value {
        let [less, at_most, equal] =
            if are_ints { [Op::Ilt, Op::Ile, Op::Ieq] } else { [Op::Flt, Op::Fle, Op::Feq] };
        let holds = match relation {
            Less => self.b.op(less, &[left, right]),
            AtMost => self.b.op(at_most, &[left, right]),
            Equal | Unequal => self.b.op(equal, &[left, right]),
            Greater => self.b.op(less, &[right, left]),
            AtLeast => self.b.op(at_most, &[right, left]),
        };
        if relation == Unequal { self.b.not(holds) } else { holds }
    }

    fn are_strings_equal(&mut self, left: Value, right: Value) -> Value {
        let (done, other, yes) = (self.b.label(), self.b.label(), self.b.int(1));
        let is_same = self.have_same_address(left, right);
        self.b.require(is_same, Otherwise::Goto(other));
        self.b.goto(done, &[yes]);
        self.b.bind(other);
        let answer = self.b.call_routine(&ARE_STRINGS_EQUAL, &[left, right]);
        let answer = self.b.join(done, answer);
        self.b.op_int(Op::Ieq, answer, 1)
    }

    /// Guards that the value's class has no comparisons of its own. It is then equal to no builtin, either.
    fn require_equality_by_identity(&mut self, value: Value) {
        if self.class_of(value).is_some_and(|it| self.depend_on(it) && it.compares_like_object()) {
            return;
        }
        let (class, plain) = (self.b.load(value, at::CLASS), self.address_of(*Class::object()));
        let [actual, expected] = [class, plain].map(|it| self.b.load(it, at::CLASS_COMPARISON));
        self.require_op(actual, Op::Ieq, expected, Reason::Override);
    }

    fn are_identical(&mut self, left: Value, right: Value) -> Value {
        // A virtual number may turn out to be a constant, or one of the cached ints.
        let is_unique = |value| {
            self.parts_of(value).is_some_and(|(it, _)| !matches!(*it, Layout::Int | Layout::Float))
        };
        let classes = self.class_of(left).zip(self.class_of(right));
        let differ = classes.is_some_and(|(left, right)| left != right);
        if left == right || differ || is_unique(left) || is_unique(right) {
            return self.b.bool(left == right);
        }
        self.have_same_address(left, right)
    }

    pub fn compare_identities(&mut self) {
        let (left, right) = (self.operand(0), self.operand(1));
        let is_same = self.are_identical(left, right);
        self.complete_with_equality(self.i().arg != 0, is_same);
    }

    /// The length of a value of that type. None if the type has no length.
    pub fn length_of(&mut self, value: Value, ty: TypeTag) -> Option<Value> {
        if let Some((layout, items)) = self.parts_of(value) {
            return match *layout {
                Layout::Tuple(length) | Layout::List(length) | Layout::Subtuple(_, length) => {
                    Some(self.b.int(length as i64))
                }
                Layout::Dict(_) => Some(self.b.int(items.len() as i64)),
                _ => None,
            };
        }
        let field = match ty {
            TypeTag::Str => at::STR_LENGTH,
            TypeTag::List => at::LIST_LENGTH,
            TypeTag::Tuple => at::TUPLE_LENGTH,
            TypeTag::Dict => at::DICT_LENGTH,
            TypeTag::Set => at::SET_LENGTH,
            _ => return None,
        };
        Some(self.b.load(value, field))
    }

    pub fn convert_to_bool(&mut self) {
        let value = self.operand(0);
        let plan = |this: &mut Self, class: Class| match this.type_for_truth(class) {
            Some(ty) => Some(Action::Plain(ty)),
            None => this.plan_truth(class).map(Action::Call),
        };
        self.by_class(value, plan, |this, class, action| match action {
            Action::Plain(ty) => this.complete_with_truth_of(value, ty),
            Action::Call(plan) => {
                this.call_known(plan, &[value], Continuation::Then(sequel_of_truth(class)))
            }
        });
    }

    /// The builtin type by whose rule the class's instances are true. `TypeTag::Other` means that all are.
    fn type_for_truth(&mut self, class: Class) -> Option<TypeTag> {
        let is_builtin = class.instance_tag() != TypeTag::Other;
        if is_builtin || (self.depend_on(class) && class.has_only_true_instances()) {
            return Some(class.instance_tag());
        }
        let bases =
            [Class::dict, Class::list, Class::tuple, Class::str, Class::set, Class::frozenset];
        let base = lookup::inherited_from(class, c"__len__", &bases.map(|it| it()), self)?;
        let ty = if base == Class::frozenset() { TypeTag::Set } else { base.instance_tag() };
        class.lookup_special(c"__bool__").is_none().then_some(ty)
    }

    pub fn complete_with_truth_of(&mut self, value: Value, ty: TypeTag) {
        let is_false = match ty {
            TypeTag::Bool => return self.complete(&[value]),
            TypeTag::None => self.b.bool(true),
            TypeTag::Other => self.b.bool(false),
            TypeTag::Int if self.parts_of(value).is_none() => {
                let tag = self.b.load(value, at::INT_TAG);
                let sign = sign_of(self.b, tag);
                self.b.op_int(Op::Ieq, sign, 0)
            }
            TypeTag::Float => {
                let (number, zero) = (self.float_of(value, TypeTag::Float), self.b.float(0.0));
                self.b.op(Op::Feq, &[number, zero])
            }
            ty => {
                let number = self.length_of(value, ty).unwrap_or_else(|| self.int_of(value));
                self.b.op_int(Op::Ieq, number, 0)
            }
        };
        self.complete_with_equality(true, is_false);
    }

    pub fn logical_not(&mut self) {
        let value = self.operand(0);
        let truth = self.truth_of(value);
        self.complete_with_equality(true, truth);
    }
}
