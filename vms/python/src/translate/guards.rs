//! Guards, and what they make known about a value.
//!
//! A guard on a class is not repeated. Its result is kept as a *fact* of the value, which the builder
//! carries along each path. Guest code can assign to `__class__`, so after a reentrant call only the
//! facts about classes that forbid that remain.

use super::constants::IS_ITSELF;
use super::prelude::*;
use super::schema::SHAPES;
use jitd_agent::build::Builder;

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
}
