//! Calls: which callee it is, and how it is called.
//!
//! Each callee that is constant, or that the site has seen, becomes a [`Target`] with a guard. A Python
//! function gets a [`CallPlan`], with its arguments bound now, and is then inlined (`inline.rs`) or called
//! directly (`direct.rs`). Planning emits nothing that has an effect, so any call can still be left to
//! the general case.

use super::dispatch::Cases;
use super::prelude::*;
use crate::abi::WORD;
use crate::bytecode::Opcode::CALL_KW;
use crate::bytecode::arguments::Argument;
use crate::cpython::{Builtin, PyFunction};
use crate::jit::{Analysis, Call, Called, Record, watch};

#[derive(Clone, Copy)]
pub enum Callee {
    Known(PyFunction),
    /// Any function that has this code.
    WithCode(Code),
}

/// A call of a function whose frame compiled code can push.
pub struct CallPlan<'a> {
    pub callee: Callee,
    pub record: &'a Record,
    pub analysis: &'a Analysis,
    parameters: Vec<Argument<Object>>,
}

/// How many arguments a call has, and the keywords that name the last of them.
#[derive(Clone, Copy)]
struct Arguments<'k>(usize, &'k [Object]);

impl Arguments<'_> {
    fn with_self(self, has_self: bool) -> Self {
        Arguments(self.0 + usize::from(has_self), self.1)
    }
}

/// A planned call with its values.
pub struct Invocation<'a> {
    pub plan: CallPlan<'a>,
    pub function: Value,
    pub parameters: Vec<Value>,
    pub continuation: Continuation,
}

/// What the calling instruction does with the result.
#[derive(Clone, Copy)]
pub enum Continuation {
    Push,
    /// It drops the result, and pushes this instead if there is one, as a constructor does its instance.
    Discard(Option<Value>),
}

/// What an attribute or a subscript does for one class: an access, or a call of a Python function.
pub enum Action<'a, T> {
    Plain(T),
    Call(CallPlan<'a>),
}

enum Target<'a> {
    Function(CallPlan<'a>),
    BoundMethod(CallPlan<'a>),
    /// A class, with the plan for its `__init__` unless that is `object`'s.
    Constructor(Class, Option<CallPlan<'a>>),
    Conversion(Class),
    Builtin(Object, Builtin),
}

impl<'a> Translator<'a, '_> {
    /// Plans the call of a property's accessor or of a special method, with so many arguments.
    pub fn plan_accessor<T>(
        &mut self,
        function: PyFunction,
        count: usize,
    ) -> Option<Action<'a, T>> {
        self.plan_call(Callee::Known(function), Arguments(count, &[])).map(Action::Call)
    }

    fn plan_call(&mut self, callee: Callee, args: Arguments) -> Option<CallPlan<'a>> {
        let (code, defaults) = match callee {
            Callee::Known(function) if !function.is_called_as_usual() => return None,
            Callee::Known(function) => (function.code(), function.defaults()),
            Callee::WithCode(code) => (code, None),
        };
        let record = self.jit.warm(code).filter(|_| !code.has_star_parameters())?;
        let analysis = self.jit.analyze(record)?;
        let parameters = code.signature(defaults).bind(args.0, args.1)?;
        self.jit.update_switch(record, analysis);
        let plan = CallPlan { callee, record, analysis, parameters };
        let is_callable = match &analysis.bytecode.cells {
            _ if analysis.bytecode.is_plain_generator => true,
            Some(cells) if !record.needs_real_frame.get() => {
                cells.is_empty() || self.is_worth_inlining(&plan)
            }
            _ => false,
        };
        is_callable.then_some(plan)
    }

    /// Completes the instruction with a call of a plan's known function.
    pub fn call_known(&mut self, plan: CallPlan<'a>, args: &[Value], continuation: Continuation) {
        let Callee::Known(function) = plan.callee else { return self.b.fall_back() };
        let assigns_parameter =
            plan.record.readonly_parameters.get() < plan.record.code.named_parameters();
        if matches!(continuation, Continuation::Discard(None)) && assigns_parameter {
            // The interpreter calls a setter through C, which holds the arguments until it returns.
            return self.b.fall_back();
        }
        let function = self.rooted_constant(*function);
        self.call_function(plan, function, args, continuation);
    }

    /// An extension can give a function its own `vectorcall`, and no watcher hears of that.
    fn require_usual_call(&mut self, function: Value, callee: Callee) {
        if let Callee::Known(known) = callee
            && let Some(version) = known.version()
        {
            let actual = self.b.load(function, at::FUNCTION_VERSION);
            return self.require_op(actual, Op::Ieq, i64::from(version), Reason::Target);
        }
        let actual = self.b.load(function, at::FUNCTION_VECTORCALL);
        let [is_stock, is_ours] =
            PyFunction::usual_vectorcalls().map(|it| self.is_address(actual, it, "vectorcall"));
        self.require_op(is_stock, Op::Or, is_ours, Reason::Target);
    }

    fn call_function(
        &mut self,
        plan: CallPlan<'a>,
        function: Value,
        args: &[Value],
        continuation: Continuation,
    ) {
        if self.may_patch_functions {
            self.require_usual_call(function, plan.callee);
        }
        if !self.b.is_reachable() {
            return;
        }
        let value_of = |argument: &Argument<Object>| match *argument {
            Argument::Given(index) => args[index],
            Argument::Default(default) => self.constant(default),
        };
        let parameters = plan.parameters.iter().map(value_of).collect();
        if plan.analysis.bytecode.is_plain_generator && matches!(continuation, Continuation::Push) {
            self.new_generator(function, parameters)
        } else if self.is_worth_inlining(&plan) {
            self.inline(Invocation { plan, function, parameters, continuation })
        } else {
            self.call_directly(Invocation { plan, function, parameters, continuation })
        }
    }

    pub fn closure_field(&self) -> Access {
        if self.may_patch_functions { at::PATCHABLE_CLOSURE } else { at::FUNCTION_CLOSURE }
    }

    /// The cells of a function's free variables. They live as long as it does, unless it is patched.
    pub fn free_variables(&mut self, function: Value, code: Code) -> Vec<Value> {
        let field = self.closure_field();
        let closure = self.b.load(function, field);
        let cell = |index: u32| {
            let address = self.b.load(closure, at::TUPLE_ITEM.plus(index as i32 * WORD as i32));
            if !self.may_patch_functions {
                self.b.set_uncounted(address);
            }
            self.object_at(address)
        };
        (0..code.free_variables()).map(cell).collect()
    }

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

    fn constructor(&mut self, class: Class, args: Arguments) -> Option<Target<'a>> {
        if class.is_static() {
            return args.1.is_empty().then_some(Target::Conversion(class));
        } else if !(self.depend_on(class) && self.depend_on_class_of(*class) && class.is_plain()) {
            return None;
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

    fn target_of(&mut self, callable: Object, args: Arguments) -> Option<Target<'a>> {
        if let Some(function) = callable.as_function() {
            self.plan_call(Callee::Known(function), args).map(Target::Function)
        } else if let Some(class) = callable.as_class() {
            self.constructor(class, args)
        } else if let Some([function, _]) = callable.as_method() {
            let callee = Callee::Known(function.as_function()?);
            self.plan_call(callee, args.with_self(true)).map(Target::BoundMethod)
        } else {
            Some(Target::Builtin(callable, Builtin::of(callable).filter(|_| args.1.is_empty())?))
        }
    }

    fn target_seen(&mut self, call: Call, args: Arguments) -> Option<Target<'a>> {
        let mut plan = |args| self.plan_call(self.callee_with(call.address)?, args);
        match call.called {
            Called::Function => plan(args).map(Target::Function),
            Called::BoundMethod => plan(args.with_self(true)).map(Target::BoundMethod),
            Called::Class => self.constructor(self.jit.resolve_class(call.address)?, args),
            Called::Builtin => {
                self.target_of(self.jit.watches.resolve_builtin(call.address)?, args)
            }
        }
    }

    /// The operands are the callable, its receiver or NULL, the arguments, and for CALL_KW the keywords.
    pub fn call(&mut self) {
        let (i, callable, receiver) = (self.i(), self.operand(0), self.operand(1));
        let mut args = self.operands_from(1);
        let names = if i.op == CALL_KW { args.pop().map(|it| self.constant_of(it)) } else { None };
        let keywords: Vec<Object> = match names {
            Some(None) => return self.b.fall_back(),
            _ => names.flatten().into_iter().flat_map(Object::items).collect(),
        };
        let given = Arguments(i.arg as usize, &keywords);
        let is_absent = self.is_absent(receiver);
        let known_self = self.b.as_bool(is_absent).map(|is_absent| !is_absent);
        let cases = if let Some((known, has_self)) = self.constant_of(callable).zip(known_self) {
            Cases::new([self.target_of(known, given.with_self(has_self)).zip(known_self)], false)
        } else if let (Some(&code), Some(false)) = (self.new_functions.get(&callable), known_self) {
            let plan = self.plan_call(Callee::WithCode(code), given);
            Cases::new([plan.map(Target::Function).zip(known_self)], false)
        } else {
            let (seen, has_more) = self.site().calls();
            let target = |call: Option<Call>| {
                let has_self = known_self.unwrap_or(call?.has_self);
                self.target_seen(call?, given.with_self(has_self)).zip(Some(has_self))
            };
            Cases::new(seen.map(target), has_more)
        };
        self.dispatch(cases, Reason::Target, |this, (target, has_self), otherwise| {
            let is_as_seen = if has_self { this.b.not(is_absent) } else { is_absent };
            this.b.require(is_as_seen, otherwise);
            this.call_target(target, callable, &args[usize::from(!has_self)..], otherwise);
        });
    }

    fn require_callee(&mut self, function: Value, callee: Callee, otherwise: Otherwise) {
        match callee {
            Callee::Known(known) => {
                // The unit depends on its code and its defaults, even if it needs no test.
                self.address_of(*known);
                self.require_identity(function, *known, otherwise);
            }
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
                let function = self.load_object(callable, at::METHOD_FUNCTION);
                let receiver = self.load_object(callable, at::METHOD_SELF);
                self.require_callee(function, plan.callee, or);
                self.call_function(plan, function, &after(receiver), Continuation::Push);
            }
            Target::Constructor(class, initializer) => {
                self.require_identity(callable, *class, or);
                let layout = Layout::Instance(class, Default::default());
                let instance = self.new_object(layout, &[callable]);
                let Some(plan) = initializer else { return self.complete(&[instance]) };
                self.call_known(plan, &after(instance), Continuation::Discard(Some(instance)));
            }
            Target::Conversion(class) => {
                self.require_identity(callable, *class, or);
                self.convert(class, args);
            }
            Target::Builtin(object, builtin) => {
                self.require_identity(callable, object, or);
                self.call_builtin(builtin, args);
            }
        }
    }

    /// Pops the operands, pushes what the continuation keeps, and returns the first free slot.
    pub fn prepare_continuation(&mut self, continuation: Continuation) -> Slot {
        let kept = if let Continuation::Discard(kept) = continuation { kept } else { None };
        self.replace_operands(kept.as_slice());
        self.operand_slot(kept.is_some().into())
    }
}
