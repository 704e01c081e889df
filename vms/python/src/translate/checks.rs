//! What is known of a value's class, and the choice among the cases that a site has seen.

use super::constants::IS_ITSELF;
use super::schema::{SHAPES, at};
use super::translator::Translator;
use crate::cpython::{Class, Dependencies, Object, TypeTag};
use crate::jit::Seen;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Access, Op, Reason, Value, Width};

/// The cases that have a fast path, and whether the site has seen any other.
pub struct Cases<T> {
    handled: Vec<T>,
    is_open: bool,
}

impl<T> Cases<T> {
    pub fn new(all: impl IntoIterator<Item = Option<T>>, has_more: bool) -> Cases<T> {
        let mut is_open = has_more;
        let handled = all.into_iter().inspect(|case| is_open |= case.is_none()).flatten().collect();
        Cases { handled, is_open }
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
        let is_unchanged = self.b.op(Op::Ieq, &[actual, expected]);
        self.require(is_unchanged, Reason::Target);
    }
}

impl Translator<'_, '_> {
    /// Where a fast path goes if it cannot go on.
    pub fn otherwise(&mut self, reason: Reason) -> Otherwise {
        if self.site().saw(Seen::UNUSUAL) && !matches!(reason, Reason::Type | Reason::Target) {
            Otherwise::Goto(self.b.general_case())
        } else {
            self.b.otherwise(reason)
        }
    }

    pub fn require(&mut self, condition: Value, reason: Reason) {
        let otherwise = self.otherwise(reason);
        self.b.require(condition, otherwise);
    }

    pub fn require_not(&mut self, condition: Value, reason: Reason) {
        let opposite = self.b.not(condition);
        self.require(opposite, reason);
    }

    pub fn require_equal(&mut self, word: Value, expected: i64, reason: Reason) {
        let is_equal = self.b.op_int(Op::Ieq, word, expected);
        self.require(is_equal, reason);
    }

    pub fn require_nonzero(&mut self, word: Value, reason: Reason) {
        let is_zero = self.b.op_int(Op::Ieq, word, 0);
        self.require_not(is_zero, reason);
    }

    /// For a routine's new object. Without memory, the interpreter raises.
    pub fn require_allocated(&mut self, address: Value, class: Option<Class>) -> Value {
        let failed = self.b.op_int(Op::Ieq, address, 0);
        self.b.require_not(failed, Otherwise::Exit(Reason::Memory));
        let value = self.owned_object_at(address);
        class.inspect(|&class| self.learn_class(value, class));
        value
    }

    pub fn learn_class(&mut self, value: Value, class: Class) {
        self.b.learn(value, class.address() as u64);
    }

    /// Guest code can assign to `__class__`.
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

    /// The unit relies on the class already.
    pub fn require_class(&mut self, value: Value, class: Class, otherwise: Otherwise) {
        match self.class_of(value) {
            Some(known) if known == class => {}
            Some(_) => self.b.give_up(otherwise),
            None => {
                let field =
                    if class.is_final_for_instances() { at::FINAL_CLASS } else { at::CLASS };
                let (actual, expected) = (self.b.load(value, field), self.address_of(*class));
                let is_it = self.b.op(Op::Ieq, &[actual, expected]);
                self.b.require(is_it, otherwise);
                if self.constant_of(value).is_none() {
                    self.learn_class(value, class);
                }
            }
        }
    }

    pub fn require_type(&mut self, value: Value, ty: TypeTag, otherwise: Otherwise) {
        ty.class().inspect(|&class| self.require_class(value, class, otherwise));
    }

    pub fn require_identity(&mut self, value: Value, object: Object, otherwise: Otherwise) {
        let is_it = self.is(value, object);
        self.b.require(is_it, otherwise);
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
                let otherwise = self.otherwise(reason);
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

    /// The pairs of sorts that the site has seen, as far as the values are not known here.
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
        Cases::new(
            pairs.into_iter().map(|pair| is_handled(pair).then_some(pair)),
            has_more && !is_certain,
        )
    }

    /// For one value, the second sort is `None`.
    pub fn by_types(
        &mut self,
        values: &[Value],
        is_handled: impl Fn([TypeTag; 2]) -> bool,
        mut emit: impl FnMut(&mut Self, [TypeTag; 2]),
    ) {
        self.dispatch(
            self.type_cases(values, is_handled),
            Reason::Type,
            |this, types, otherwise| {
                values
                    .iter()
                    .zip(types)
                    .for_each(|(&value, ty)| this.require_type(value, ty, otherwise));
                if this.b.is_reachable() {
                    emit(this, types);
                }
            },
        );
    }

    /// `plan` says what to do for a class, and makes the unit rely on it.
    pub fn by_class<T>(
        &mut self,
        value: Value,
        mut plan: impl FnMut(&mut Self, Class) -> Option<T>,
        mut emit: impl FnMut(&mut Self, Class, T),
    ) {
        let (seen, has_more) = self.site().classes();
        let (classes, has_more) =
            match self.class_of(value).or(self.constant_of(value).map(Object::class)) {
                Some(class) => (vec![Some(class)], false),
                None => (
                    seen.map(|address| self.jit.watches.classes.resolve(address)).collect(),
                    has_more,
                ),
            };
        let plans: Vec<_> = classes
            .into_iter()
            .map(|class| class.and_then(|it| Some((it, plan(self, it)?))))
            .collect();
        self.dispatch(
            Cases::new(plans, has_more),
            Reason::Type,
            |this, (class, plan), otherwise| {
                this.require_class(value, class, otherwise);
                if this.b.is_reachable() {
                    emit(this, class, plan);
                }
            },
        );
    }
}
