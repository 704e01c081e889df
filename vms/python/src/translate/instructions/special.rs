//! Operators and protocols on instances whose special methods are in Python. Each such method is
//! inlined, with the sequel that completes its instruction (see `continuation.rs`).

use crate::bytecode::Opcode::*;
use crate::cpython::{PyFunction, lookup};
use crate::translate::continuation::{Continuation, Sequel};
use crate::translate::plans::{Arguments, CallPlan, Callee};
use crate::translate::prelude::*;
use crate::translate::routines::IS_ITERATOR;
use std::ffi::CStr;

/// What follows the call of the method that [`Translator::plan_truth`] picks.
pub fn sequel_of_truth(class: Class) -> Sequel {
    if class.lookup_special(c"__bool__").is_some() { Sequel::Truth } else { Sequel::LengthAsTruth }
}

impl<'a> Translator<'a, '_> {
    /// None unless the function will be inlined, and its results have been of the usual sort.
    pub fn plan_special(&mut self, function: PyFunction, args: Arguments) -> Option<CallPlan<'a>> {
        let plan = self.plan_call(Callee::Known(function), args)?;
        // The sequel reads the instruction's argument from its one code unit.
        let is_short = self.i().start == self.i().offset;
        let is_usual =
            !plan.analysis.has_unusual_results() && self.b.may_speculate(Reason::Override);
        (is_short && is_usual && self.is_worth_inlining(&plan)).then_some(plan)
    }

    pub fn plan_method(
        &mut self,
        class: Class,
        name: &'static CStr,
        count: usize,
    ) -> Option<CallPlan<'a>> {
        let method = lookup::special_method(class, name, self)?;
        self.plan_special(method, Arguments(count, &[]))
    }

    /// An `__iter__` that is a generator runs none of its code, and so need not be inlined.
    pub fn plan_iteration(&mut self, class: Class) -> Option<CallPlan<'a>> {
        let method = lookup::special_method(class, c"__iter__", self)?;
        match method.code().makes_iterator() {
            true => self.plan_call(Callee::Known(method), Arguments(1, &[])),
            false => self.plan_special(method, Arguments(1, &[])),
        }
    }

    pub fn require_iterator(&mut self, value: Value, otherwise: Otherwise) {
        if self
            .class_of(value)
            .is_none_or(|it| lookup::special_method(it, c"__next__", self).is_none())
        {
            let is_iterator = self.b.call_routine(&IS_ITERATOR, &[value]);
            self.require_unequal(is_iterator, 0, otherwise);
        }
    }

    /// Whether the first operand that the profiler recorded has had a special method in Python, and never
    /// a type with a fast path.
    pub fn has_only_instances(&self) -> bool {
        let (mut pairs, has_more) = self.site().types();
        !has_more
            && self.site().saw(Seen::SPECIAL_METHOD)
            && pairs.all(|[ty, _]| ty == TypeTag::Other)
    }

    /// Calls the method of the first argument's class.
    pub fn call_special(&mut self, name: &'static CStr, args: &[Value], sequel: Sequel) {
        let plan = |this: &mut Self, class| this.plan_method(class, name, args.len());
        self.by_class(args[0], plan, |this, _, plan| {
            this.call_known(plan, args, Continuation::Then(sequel))
        });
    }

    /// An operator or a comparison asks the left operand first, unless the right one is of a subclass.
    /// So that must be of the same class, or of the builtin type that it has mostly had.
    pub fn call_binary(&mut self, plan: CallPlan<'a>, class: Class, sequel: Sequel) {
        let (left, right) = (self.operand(0), self.operand(1));
        let usual = self.site().types().0.next().and_then(|[_, right]| right.class());
        let is_allowed = |it: &Class| {
            sequel == Sequel::Comparison || [Class::int(), Class::float()].contains(it)
        };
        let otherwise = match self.site().0.shapes[0].only() {
            Some(_) if !self.site().saw(Seen::UNUSUAL) => self.b.otherwise(Reason::Shape),
            _ => Otherwise::Goto(self.b.general_case()),
        };
        self.require_class(right, usual.filter(is_allowed).unwrap_or(class), otherwise);
        self.call_known(plan, &[left, right], Continuation::Then(sequel));
    }

    pub fn operate_on_instance(&mut self) {
        let (left, i) = (self.operand(0), self.i());
        let plan = |this: &mut Self, class| {
            let method = lookup::operator_method(class, i, this)?;
            this.plan_special(method, Arguments(2, &[]))
        };
        let sequel = if i.op == COMPARE_OP { Sequel::Comparison } else { Sequel::Operator };
        self.by_class(left, plan, |this, class, plan| this.call_binary(plan, class, sequel));
    }

    /// `len`. The site's profile is of its callees, so the function keeps the class that it last saw there.
    pub fn length_of_instance(&mut self, value: Value) {
        let class = self
            .class_of(value)
            .or_else(|| self.jit.resolve_class(self.current().analysis.measured.get()));
        let Some((class, plan)) =
            class.and_then(|it| Some((it, self.plan_method(it, c"__len__", 1)?)))
        else {
            return self.b.fall_back();
        };
        self.require_class(value, class, Reason::Type);
        self.call_known(plan, &[value], Continuation::Then(Sequel::Length));
    }

    /// The plan for an instance's truth, by `__bool__` or else by `__len__`.
    pub fn plan_truth(&mut self, class: Class) -> Option<CallPlan<'a>> {
        let has_bool = sequel_of_truth(class) == Sequel::Truth;
        self.plan_method(class, if has_bool { c"__bool__" } else { c"__len__" }, 1)
    }

    /// Finds `__enter__`, `__exit__` or their like, which the next instructions call as any method.
    pub fn load_special(&mut self) {
        let (manager, name) = (self.operand(0), self.i().special_name());
        let plan = |this: &mut Self, class: Class| {
            let entry = class.lookup_special(name?).filter(|_| this.depend_on(class))?;
            (entry.class().is_static() && entry.class().is_method_descriptor()).then_some(entry)
        };
        self.by_class(manager, plan, |this, _, method| {
            let method = this.rooted_constant(method);
            this.complete(&[method, manager]);
        });
    }
}
