//! Guards, and the dispatch among the cases that a site has seen.
//!
//! A guard on a class is not repeated. Its result is kept as a *fact* of the value, which the builder
//! carries along each path. Guest code can assign to `__class__`, so after a reentrant call only the
//! facts about classes that forbid that remain.

use super::constants::IS_ITSELF;
use super::schema::{SHAPES, at};
use super::translator::Translator;
use crate::cpython::{Class, Dependencies, Object, TypeTag};
use crate::jit::Seen;
use jitd_agent::build::{Builder, Otherwise};
use jitd_agent::ir::{Access, Op, Reason, Value, Width};

/// The cases that have a fast path, and whether the site has seen any other.
pub struct Cases<T> {
    handled: Vec<T>,
    is_open: bool,
}

impl<T> Cases<T> {
    pub fn new(all: impl IntoIterator<Item = Option<T>>, has_more: bool) -> Cases<T> {
        let all = Vec::from_iter(all);
        let is_open = has_more || all.iter().any(Option::is_none);
        Cases { handled: all.into_iter().flatten().collect(), is_open }
    }
}

/// Where a failed guard goes: straight to an [`Otherwise`], or for a [`Reason`], where the profile says.
pub trait OnFailure {
    fn resolve(self, translator: &mut Translator) -> Otherwise;
}

impl OnFailure for Otherwise {
    fn resolve(self, _: &mut Translator) -> Otherwise {
        self
    }
}

impl OnFailure for Reason {
    fn resolve(self, translator: &mut Translator) -> Otherwise {
        if translator.site().saw(Seen::UNUSUAL) && !matches!(self, Reason::Type | Reason::Target) {
            Otherwise::Goto(translator.b.general_case())
        } else {
            translator.b.otherwise(self)
        }
    }
}

/// An operand of a comparison: a value, or a number that stands for its constant.
pub trait Word {
    fn value(self, b: &mut Builder) -> Value;
}

impl Word for Value {
    fn value(self, _: &mut Builder) -> Value {
        self
    }
}

impl Word for i64 {
    fn value(self, b: &mut Builder) -> Value {
        b.int(self)
    }
}

fn class_in(fact: u64) -> Option<Class> {
    // SAFETY: facts are made from objects, and no guest code runs meanwhile.
    unsafe { Object::at(fact as usize) }?.as_class()
}

impl Dependencies for Translator<'_, '_> {
    fn depend_on_entry(&mut self, class: Class, name: Option<Object>) -> bool {
        let watches = &self.jit.watches;
        watches.classes.depend_on(&self.jit.vm, &watches.namespaces, self.b, class, name)
    }

    fn require_field(&mut self, object: Object, offset: usize, value: Object) {
        let (holder, expected) = (self.address_of(object), self.address_of(value));
        let actual = self.b.load(holder, Access::new(SHAPES, Width::U64, offset));
        self.require_op(actual, Op::Ieq, expected, Reason::Target);
    }
}

impl Translator<'_, '_> {
    pub fn require(&mut self, condition: Value, or: impl OnFailure) {
        let otherwise = or.resolve(self);
        self.b.require(condition, otherwise);
    }

    pub fn require_not(&mut self, condition: Value, or: impl OnFailure) {
        let opposite = self.b.not(condition);
        self.require(opposite, or);
    }

    /// Returns a copy of `value` whose uses cannot move above the guard.
    pub fn require_for(&mut self, value: Value, condition: Value, or: impl OnFailure) -> Value {
        let otherwise = or.resolve(self);
        self.b.require_for(value, condition, otherwise)
    }

    pub fn test(&mut self, left: impl Word, op: Op, right: impl Word) -> Value {
        let operands = [left.value(self.b), right.value(self.b)];
        self.b.op(op, &operands)
    }

    pub fn require_op(&mut self, left: impl Word, op: Op, right: impl Word, or: impl OnFailure) {
        let holds = self.test(left, op, right);
        self.require(holds, or);
    }

    pub fn require_unequal(&mut self, left: Value, right: impl Word, or: impl OnFailure) {
        let is_equal = self.test(left, Op::Ieq, right);
        self.require_not(is_equal, or);
    }

    /// Takes the new object that a routine returned. If there was no memory, the interpreter tries again.
    pub fn require_allocated(&mut self, address: Value, class: Option<Class>) -> Value {
        self.require_unequal(address, 0, Otherwise::Exit(Reason::Memory));
        self.owned_instance_at(address, class)
    }

    pub fn owned_instance_at(&mut self, address: Value, class: Option<Class>) -> Value {
        let value = self.owned_object_at(address);
        if let Some(class) = class {
            self.learn_class(value, class);
        }
        value
    }

    pub fn learn_class(&mut self, value: Value, class: Class) {
        self.b.learn(value, class.address() as u64);
    }

    pub fn forget_changeable_classes(&mut self) {
        self.b.keep_facts(|fact| class_in(fact).is_none_or(Class::is_final_for_instances));
    }

    pub fn class_of(&self, value: Value) -> Option<Class> {
        let is_final = |class: &Class| class.is_final_for_instances();
        let is_virtual = self.b.virtual_object(value).is_some();
        let made_as =
            self.layout_of(value).and_then(|it| it.class()).filter(|it| is_virtual || is_final(it));
        made_as
            .or_else(|| self.constant_of(value).map(Object::class).filter(is_final))
            .or_else(|| self.b.fact(value).filter(|fact| fact & IS_ITSELF == 0).and_then(class_in))
    }

    /// The caller has made the unit depend on the class, unless that is a builtin.
    pub fn require_class(&mut self, value: Value, class: Class, or: impl OnFailure) {
        let otherwise = or.resolve(self);
        match self.class_of(value) {
            Some(known) if known == class => {}
            Some(_) => self.b.give_up(otherwise),
            None => {
                let field =
                    if class.is_final_for_instances() { at::FINAL_CLASS } else { at::CLASS };
                let (actual, expected) = (self.b.load(value, field), self.address_of(*class));
                self.require_op(actual, Op::Ieq, expected, otherwise);
                if self.constant_of(value).is_none() {
                    self.learn_class(value, class);
                }
            }
        }
    }

    /// `TypeTag::Other` gets no guard.
    pub fn require_type(&mut self, value: Value, ty: TypeTag, or: impl OnFailure) {
        if let Some(class) = ty.class() {
            self.require_class(value, class, or);
        }
    }

    pub fn require_identity(&mut self, value: Value, object: Object, or: impl OnFailure) {
        let is_it = self.is(value, object);
        self.require(is_it, or);
        self.b.learn(value, object.address() as u64 | IS_ITSELF);
    }

    /// Tries each case in turn. `emit` tests for it, and then ends the path.
    pub fn dispatch<T>(
        &mut self,
        cases: Cases<T>,
        reason: Reason,
        mut emit: impl FnMut(&mut Self, T, Otherwise),
    ) {
        let mut rest = cases.handled.into_iter().peekable();
        while let Some(case) = rest.next() {
            if rest.peek().is_none() && !cases.is_open {
                let otherwise = reason.resolve(self);
                return emit(self, case, otherwise);
            }
            let next = self.b.label();
            emit(self, case, Otherwise::Goto(next));
            if self.b.bind(next).is_none() {
                return;
            }
        }
        self.b.fall_back();
    }

    /// The pairs of types that the site has seen, with each type replaced that is already known here.
    pub fn type_cases(
        &self,
        values: &[Value],
        is_handled: impl Fn([TypeTag; 2]) -> bool,
    ) -> Cases<[TypeTag; 2]> {
        let known = [0, 1].map(|index| match values.get(index) {
            Some(&value) => self.class_of(value).map(Class::instance_tag),
            None => Some(TypeTag::None),
        });
        let (seen, has_more) = self.site().types();
        let mut pairs = Vec::from_iter(known[0].zip(known[1]).map(<[TypeTag; 2]>::from));
        let is_certain = !pairs.is_empty();
        for pair in seen.map(|pair| [0, 1].map(|index| known[index].unwrap_or(pair[index]))) {
            pairs.extend((!pairs.contains(&pair)).then_some(pair));
        }
        let cases = pairs.into_iter().map(|pair| is_handled(pair).then_some(pair));
        Cases::new(cases, has_more && !is_certain)
    }

    /// Has `emit` end a path for each pair of types that the site saw, and that `is_handled`.
    pub fn by_types(
        &mut self,
        values: &[Value],
        is_handled: impl Fn([TypeTag; 2]) -> bool,
        mut emit: impl FnMut(&mut Self, [TypeTag; 2]),
    ) {
        let cases = self.type_cases(values, is_handled);
        self.dispatch(cases, Reason::Type, |this, types, otherwise| {
            for (&value, ty) in values.iter().zip(types) {
                this.require_type(value, ty, otherwise);
            }
            if this.b.is_reachable() {
                emit(this, types);
            }
        });
    }

    /// Likewise for one value, which is the first operand whose type the profiler recorded.
    pub fn by_type(
        &mut self,
        value: Value,
        handled: &[TypeTag],
        mut emit: impl FnMut(&mut Self, TypeTag),
    ) {
        self.by_types(&[value], |[ty, _]| handled.contains(&ty), |this, [ty, _]| emit(this, ty));
    }

    /// Likewise for each class that the site saw. `plan` decides what to do for a class, and makes the
    /// unit depend on whatever that rests on. It gives None for a class that has no fast path.
    pub fn by_class<T>(
        &mut self,
        value: Value,
        mut plan: impl FnMut(&mut Self, Class) -> Option<T>,
        mut emit: impl FnMut(&mut Self, Class, T),
    ) {
        let (seen, has_more) = self.site().classes();
        let known = self.class_of(value).or(self.constant_of(value).map(Object::class));
        let classes = match known {
            Some(class) => vec![Some(class)],
            None => seen.map(|handle| self.jit.resolve_class(handle)).collect(),
        };
        let plans = classes.into_iter().map(|class| Some((class?, plan(self, class?)?)));
        let cases = Cases::new(plans, has_more && known.is_none());
        self.dispatch(cases, Reason::Type, |this, (class, plan), otherwise| {
            this.require_class(value, class, otherwise);
            if this.b.is_reachable() {
                emit(this, class, plan);
            }
        });
    }

    /// For cases that need no plan.
    pub fn by_class_if(
        &mut self,
        value: Value,
        is_handled: impl Fn(&mut Self, Class) -> bool,
        mut emit: impl FnMut(&mut Self, Class),
    ) {
        let plan = |this: &mut Self, class| is_handled(this, class).then_some(class);
        self.by_class(value, plan, |this, class, _| emit(this, class));
    }
}
