//! The call instructions: which callee it is.
//!
//! Each callee that is constant, or that the site has seen, becomes a [`Target`] with a guard. Whatever
//! leads to a Python function has a plan from `plans.rs`.

use super::continuation::{Continuation, Sequel};
use super::dispatch::Cases;
use super::partials::PartialPlan;
use super::plans::{Arguments, CallPlan, Callee};
use super::prelude::*;
use crate::bytecode::Opcode::{CALL, CALL_FUNCTION_EX, CALL_KW};
use crate::cpython::{Builtin, Native, lookup};
use crate::jit::{Call, Called, watch};

enum Target<'a> {
    Function(CallPlan<'a>),
    BoundMethod(CallPlan<'a>),
    /// A class, with the plan for its `__init__` unless that is `object`'s.
    Constructor(Class, Option<CallPlan<'a>>),
    /// A class that has a `__new__` and no `__init__`.
    Factory(Class, CallPlan<'a>),
    /// Any instance of a class that has a `__call__`.
    Instance(Class, CallPlan<'a>),
    Partial(PartialPlan<'a>),
    Conversion(Class),
    Builtin(Object, Builtin),
    /// A method of a builtin class that has a fast path, bound to any receiver.
    BoundBuiltin(Object, Builtin),
    /// Any other function in C. The flag is for an unbound method.
    Native(Native, bool),
}

impl<'a> Translator<'a, '_> {
    /// The callee for a profile's handle on code: the one function that has run it, or else any.
    fn callee_with(&self, address: usize) -> Option<Callee> {
        let code = watch::resolve(&self.jit.vm, address)?.as_code()?;
        let analysis =
            self.jit.analyze(self.jit.record_of(code)?).filter(|it| !it.has_many_functions.get());
        let only = analysis
            .and_then(|it| watch::resolve(&self.jit.vm, it.last_function.get())?.as_function());
        let only =
            only.filter(|it| it.code() == code && (!code.is_nested() || it.defaults().is_some()));
        Some(only.map_or(Callee::WithCode(code), Callee::Known))
    }

    /// The fast paths of builtins take their arguments from the stack, and the profile has their types.
    fn has_plain_arguments(&self) -> bool {
        self.i().op == CALL
    }

    fn suits_builtins(&self) -> bool {
        self.has_plain_arguments()
            && (!self.site().saw(Seen::UNUSUAL) || self.site().saw(Seen::HASHES))
    }

    fn native_target(&self, native: Native, is_unbound: bool) -> Option<Target<'a>> {
        (self.i().op != CALL_FUNCTION_EX).then_some(Target::Native(native, is_unbound))
    }

    fn constructor(&mut self, class: Class, args: Arguments) -> Option<Target<'a>> {
        if class.is_static() {
            let has_start = self.i().op == CALL_KW
                && class == Class::enumerate()
                && *args.1 == [Object::name(c"start")?];
            return (self.has_plain_arguments() || has_start).then_some(Target::Conversion(class));
        } else if !(self.depend_on(class) && self.depend_on_class_of(*class)) {
            return None;
        } else if !class.is_plain() {
            let factory = lookup::factory(class, self).filter(|_| self.has_plain_arguments())?;
            let plan = self.plan_special(factory, args.with_self(true))?;
            return Some(Target::Factory(class, plan));
        }
        let entry = class.lookup_special(c"__init__");
        let Some(initializer) = entry.and_then(Object::as_function) else {
            let is_inherited = entry == Class::object().lookup_special(c"__init__");
            return (is_inherited && args.0 == 0).then_some(Target::Constructor(class, None));
        };
        let plan = self.plan_call(Callee::Known(initializer), args.with_self(true))?;
        let is_none = |i: &_| plan.record.constant_of(i) == Some(Object::none());
        let returns_none = plan.analysis.bytecode.only_returns(is_none);
        returns_none.then_some(Target::Constructor(class, Some(plan)))
    }

    fn callable_instance(&mut self, class: Class, args: Arguments) -> Option<Target<'a>> {
        let method = lookup::special_method(class, c"__call__", self)?;
        let plan = self.plan_call(Callee::Known(method), args.with_self(true))?;
        Some(Target::Instance(class, plan))
    }

    fn target_of(&mut self, callable: Object, args: Arguments) -> Option<Target<'a>> {
        if let Some(function) = callable.as_function() {
            self.plan_call(Callee::Known(function), args).map(Target::Function)
        } else if let Some(class) = callable.as_class() {
            self.constructor(class, args)
        } else if let Some([function, _]) = callable.as_method() {
            let callee = Callee::Known(function.as_function()?);
            self.plan_call(callee, args.with_self(true)).map(Target::BoundMethod)
        } else if let Some(builtin) = Builtin::of(callable).filter(|_| self.suits_builtins()) {
            Some(Target::Builtin(callable, builtin))
        } else if let Some([function, bound, named]) = callable.as_partial() {
            let (callee, keywords) =
                (Callee::Known(function.as_function()?), named.as_dict()?.all_keys());
            let bound = Arguments(bound.items().len(), &keywords);
            self.plan_partial(callable.class(), callee, bound, args).map(Target::Partial)
        } else if let Some(native) = Native::of(callable) {
            self.native_target(native, callable.class_of_method().is_some())
        } else {
            self.callable_instance(callable.class(), args)
        }
    }

    fn target_seen(&mut self, call: Call, args: Arguments) -> Option<Target<'a>> {
        let builtin = self.jit.watches.resolve_builtin(call.address);
        if let Some(method) = builtin.filter(|_| call.called == Called::BoundMethod) {
            return match self.suits_builtins() {
                true => Some(Target::BoundBuiltin(method, Builtin::of(method)?)),
                false => self.native_target(Native::of(method)?, false),
            };
        } else if let Some(native) = self.jit.watches.resolve_native(call.address)
            && matches!(call.called, Called::BoundMethod | Called::Other)
        {
            return self.native_target(native, call.called == Called::Other);
        }
        let mut plan = |args| self.plan_call(self.callee_with(call.address)?, args);
        match call.called {
            Called::Function => plan(args).map(Target::Function),
            Called::BoundMethod => plan(args.with_self(true)).map(Target::BoundMethod),
            Called::Class => self.constructor(self.jit.resolve_class(call.address)?, args),
            Called::Other => match builtin {
                Some(builtin) => self.target_of(builtin, args),
                None => match self.callee_with(call.address) {
                    Some(callee) => {
                        let class = self.jit.resolve_class(self.jit.partial_class.get())?;
                        let bound = Arguments(self.site().only_length()?, &[]);
                        self.plan_partial(class, callee, bound, args).map(Target::Partial)
                    }
                    None => self.callable_instance(self.jit.resolve_class(call.address)?, args),
                },
            },
        }
    }

    /// The target that the callable's origin shows, with no need of a profile. `Some(None)` has no fast path.
    fn known_target(&mut self, callable: Value, args: Arguments) -> Option<Option<Target<'a>>> {
        if let Some(known) = self.constant_of(callable) {
            return Some(self.target_of(known, args));
        } else if let Some(&Layout::Function(code)) = self.layout_of(callable).as_deref() {
            return Some(self.plan_call(Callee::WithCode(code), args).map(Target::Function));
        } else if let Some([function, _]) = self.parts_of_method(callable) {
            let callee = Callee::Known(self.constant_of(function)?.as_function()?);
            return Some(self.plan_call(callee, args.with_self(true)).map(Target::BoundMethod));
        }
        // All functions that one decorator has wrapped share its profile, but each has its own cell.
        let is_shared =
            self.site().0.targets.only().is_none() && self.b.may_speculate(Reason::Target);
        let likely = self.likely_callees.get(&callable).copied().filter(|_| is_shared)?;
        self.target_of(likely, args).map(Some)
    }

    fn parts_of_method(&self, callable: Value) -> Option<[Value; 2]> {
        self.parts_of(callable).filter(|it| *it.0 == Layout::Method)?.1.try_into().ok()
    }

    /// The operands are the callable, its receiver or NULL, the arguments, and for CALL_KW the keywords.
    pub fn call(&mut self) {
        let mut args = self.operands_from(2);
        let names = if self.i().op == CALL_KW { args.pop() } else { None };
        let keywords: Vec<Object> = match names.map(|it| self.constant_of(it)) {
            Some(None) => return self.b.fall_back(),
            names => names.flatten().into_iter().flat_map(Object::items).collect(),
        };
        self.call_with(args, &keywords);
    }

    /// The operands are the callable, NULL, an iterable of arguments, and a dict of keywords or NULL.
    pub fn call_unpacked(&mut self) {
        let (positional, named) = (self.operand(2), self.operand(3));
        let has_no_dict = self.is_absent(named);
        let entries = match self.b.as_bool(has_no_dict) {
            Some(true) => Some(Vec::new()),
            _ => self.entries_of(named),
        };
        let Some(entries) = entries else { return self.b.fall_back() };
        let Some(mut args) = self.forwarded_items(positional, self.site()) else {
            return self.b.fall_back();
        };
        let (keywords, values): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        args.extend(values);
        self.call_with(args, &keywords);
    }

    fn call_with(&mut self, mut args: Vec<Value>, keywords: &[Object]) {
        let (callable, receiver) = (self.operand(0), self.operand(1));
        let given = Arguments(args.len(), keywords);
        args.insert(0, receiver);
        let is_absent = match self.i().op {
            CALL_FUNCTION_EX => self.b.bool(true),
            _ => self.is_absent(receiver),
        };
        let known_self = self.b.as_bool(is_absent).map(|is_absent| !is_absent);
        let known = known_self.and_then(|it| self.known_target(callable, given.with_self(it)));
        let cases = if let Some(target) = known {
            Cases::new([target.zip(known_self)], false)
        } else {
            let (seen, has_more) = self.site().calls();
            let has_more = has_more || self.expects_more_targets();
            let target = |call: Option<Call>| {
                let has_self = known_self.unwrap_or(call?.has_self);
                self.target_seen(call?, given.with_self(has_self)).zip(Some(has_self))
            };
            Cases::new(seen.map(target), has_more)
        };
        self.dispatch(cases, Reason::Target, |this, (target, has_self), otherwise| {
            let is_as_seen = if has_self { this.b.not(is_absent) } else { is_absent };
            this.b.require(is_as_seen, otherwise);
            if has_self && matches!(target, Target::Factory(..)) {
                // Its sequel expects the arguments right after the NULL.
                return this.b.fall_back();
            }
            this.call_target(target, callable, &args[usize::from(!has_self)..], otherwise);
        });
    }

    pub fn require_callee(&mut self, function: Value, callee: Callee, otherwise: Otherwise) {
        match callee {
            Callee::Known(known) => {
                // The unit depends on its code and its defaults, even if it needs no test.
                self.address_of(*known);
                self.require_identity(function, *known, otherwise);
            }
            Callee::WithCode(code)
                if self.parts_of(function).is_some_and(|it| *it.0 == Layout::Function(code)) => {}
            Callee::WithCode(code) => {
                self.require_class(function, Class::function(), otherwise);
                let symbol = self.b.object(code.address(), || code.describe());
                let (actual, expected) =
                    (self.b.load(function, at::FUNCTION_CODE), self.b.address_of(symbol));
                self.require_op(actual, Op::Ieq, expected, otherwise);
            }
        }
    }

    /// Guards that `callable` is the target, and completes the instruction with its call.
    fn call_target(&mut self, target: Target<'a>, callable: Value, args: &[Value], or: Otherwise) {
        let after = |first: Value| [&[first], args].concat();
        match target {
            Target::Function(plan) => {
                self.require_callee(callable, plan.callee, or);
                self.call_function(plan, callable, args, Continuation::Push);
            }
            Target::BoundMethod(plan) => {
                self.require_class(callable, Class::method(), or);
                let [function, receiver] = self.parts_of_method(callable).unwrap_or_else(|| {
                    [at::METHOD_FUNCTION, at::METHOD_SELF].map(|it| self.load_object(callable, it))
                });
                self.require_callee(function, plan.callee, or);
                let continuation = self.continuation_for(plan.record.code, None);
                self.call_function(plan, function, &after(receiver), continuation);
            }
            Target::Constructor(class, initializer) => {
                self.require_identity(callable, *class, or);
                self.construct(class, callable, initializer, args);
            }
            Target::Factory(class, plan) => {
                self.require_identity(callable, *class, or);
                self.call_known(
                    plan,
                    &after(callable),
                    Continuation::Then(Sequel::Instance(class)),
                );
            }
            Target::Instance(class, plan) => {
                self.require_class(callable, class, or);
                self.call_known(plan, &after(callable), Continuation::Then(Sequel::Keep));
            }
            Target::Partial(plan) => self.call_partial(plan, callable, args, or),
            Target::Conversion(class) => {
                self.require_identity(callable, *class, or);
                self.convert(class, args);
            }
            Target::Builtin(object, builtin) => {
                self.require_identity(callable, object, or);
                self.call_builtin(object, builtin, args);
            }
            Target::BoundBuiltin(method, builtin) => {
                let Some(native) = Native::of(method) else { return self.b.fall_back() };
                self.require_native(callable, native, false, or);
                let receiver = self.load_object(callable, at::NATIVE_SELF);
                self.call_builtin(method, builtin, &after(receiver));
            }
            Target::Native(native, is_unbound) => {
                self.call_native(callable, native, is_unbound, args, or)
            }
        }
    }

    /// Completes the instruction with a new instance, which `initializer` is called on. `value` is the class.
    fn construct(
        &mut self,
        class: Class,
        value: Value,
        initializer: Option<CallPlan<'a>>,
        args: &[Value],
    ) {
        let Some(plan) = initializer else {
            let instance = self.new_instance(class, value);
            return self.complete(&[instance]);
        };
        let Callee::Known(function) = plan.callee else { return self.b.fall_back() };
        let function = self.rooted_constant(*function);
        let Some(keyword_defaults) = self.require_callable(&plan, function) else { return };
        let instance = self.new_instance(class, value);
        let continuation = self.continuation_for(plan.record.code, Some(instance));
        self.call_checked(
            plan,
            function,
            &[&[instance], args].concat(),
            &keyword_defaults,
            continuation,
        );
    }

    /// `value` is the class.
    pub fn new_instance(&mut self, class: Class, value: Value) -> Value {
        self.new_object(Layout::Instance(class, Default::default()), &[value])
    }
}
