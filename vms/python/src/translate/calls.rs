//! Calls: which callee it is, and which argument goes to which parameter.

use super::checks::Cases;
use super::schema::at;
use super::translator::Translator;
use crate::bytecode::Opcode::CALL_KW;
use crate::bytecode::arguments::Argument;
use crate::cpython::{Builtin, Class, Code, Dependencies, Layout, Object, PyFunction, lookup};
use crate::jit::{Analysis, Call, Called, Record, watch};
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Access, Op, Reason, Value};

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

/// What the calling instruction does with the result.
#[derive(Clone, Copy)]
pub enum Continuation {
    Push,
    /// It pushes this in its place, if anything.
    Discard(Option<Value>),
}

/// What an instruction comes to for one class.
pub enum Action<'a, T> {
    Plain(T),
    Call(CallPlan<'a>),
}

enum Target<'a> {
    Function(CallPlan<'a>),
    BoundMethod(CallPlan<'a>),
    /// With its `__init__`, unless that is `object`'s.
    Constructor(Class, Option<CallPlan<'a>>),
    Conversion(Class),
    Builtin(Object, Builtin),
}

impl<'a> Translator<'a, '_> {
    pub fn plan_call(
        &mut self,
        callee: Callee,
        count: usize,
        keywords: &[Object],
    ) -> Option<CallPlan<'a>> {
        let (code, defaults) = match callee {
            Callee::Known(function) if !function.is_called_as_usual() => return None,
            Callee::Known(function) => (function.code(), function.defaults()),
            Callee::WithCode(code) => (code, None),
        };
        let record = self.jit.warm(code).filter(|_| !code.has_star_parameters())?;
        let (analysis, parameters) =
            (self.jit.analyze(record)?, code.signature(defaults).bind(count, keywords)?);
        self.jit.update_switch(record, analysis);
        let plan = CallPlan { callee, record, analysis, parameters };
        let is_callable = || {
            analysis
                .bytecode
                .cells
                .as_ref()
                .is_some_and(|it| it.is_empty() || self.is_worth_inlining(&plan))
        };
        (analysis.bytecode.is_plain_generator || (!record.needs_real_frame.get() && is_callable()))
            .then_some(plan)
    }

    /// Completes the instruction with a call of a plan's known function.
    pub fn call_known(&mut self, plan: CallPlan<'a>, args: &[Value], continuation: Continuation) {
        let Callee::Known(function) = plan.callee else { return self.b.fall_back() };
        let keeps_all =
            plan.record.readonly_parameters.get() == plan.record.code.named_parameters();
        if matches!(continuation, Continuation::Discard(None)) && !keeps_all {
            // The interpreter calls a setter through C, which holds the arguments until it returns.
            return self.b.fall_back();
        }
        let function = self.rooted_constant(*function);
        self.call_function(plan, function, args, continuation);
    }

    /// An extension can give a function its own `vectorcall`, and no watcher hears of that.
    fn require_usual_call(&mut self, function: Value, callee: Callee) {
        let version = match callee {
            Callee::Known(known) => known.version(),
            Callee::WithCode(_) => None,
        };
        if let Some(version) = version {
            let actual = self.b.load(function, at::FUNCTION_VERSION);
            return self.require_equal(actual, version.into(), Reason::Target);
        }
        let actual = self.b.load(function, at::FUNCTION_VECTORCALL);
        let [is_stock, is_ours] =
            PyFunction::usual_vectorcalls().map(|it| self.is_address(actual, it, "vectorcall"));
        let is_usual = self.b.op(Op::Or, &[is_stock, is_ours]);
        self.require(is_usual, Reason::Target);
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
        match continuation {
            Continuation::Push if plan.analysis.bytecode.is_plain_generator => {
                self.new_generator(function, parameters)
            }
            _ if self.is_worth_inlining(&plan) => {
                self.inline(&plan, function, parameters, continuation)
            }
            _ => self.call_directly(&plan, function, parameters, continuation),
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
            let address =
                self.b.load(closure, at::TUPLE_ITEM.plus(index as i32 * crate::abi::WORD as i32));
            if !self.may_patch_functions {
                self.b.set_uncounted(address);
            }
            self.object_at(address)
        };
        (0..code.free_variables()).map(cell).collect()
    }

    /// A function that is made anew each time is known by its code alone.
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

    fn constructor(
        &mut self,
        class: Class,
        count: usize,
        keywords: &[Object],
    ) -> Option<Target<'a>> {
        if class.is_static() {
            return keywords.is_empty().then_some(Target::Conversion(class));
        }
        (self.depend_on(class) && self.depend_on_class_of(*class) && class.is_plain())
            .then_some(())?;
        let Some(initializer) =
            lookup::special_method(class, c"__init__", &mut lookup::NoDependencies)
        else {
            let is_inherited =
                class.lookup_special(c"__init__") == Class::object().lookup_special(c"__init__");
            return (is_inherited && count == 0).then_some(Target::Constructor(class, None));
        };
        let plan = self.plan_call(Callee::Known(initializer), 1 + count, keywords)?;
        let returns_none = plan
            .analysis
            .bytecode
            .only_returns(|i| plan.record.constant_of(i) == Some(Object::none()));
        returns_none.then_some(Target::Constructor(class, Some(plan)))
    }

    fn target_of(
        &mut self,
        callable: Object,
        count: usize,
        keywords: &[Object],
    ) -> Option<Target<'a>> {
        if let Some(function) = callable.as_function() {
            self.plan_call(Callee::Known(function), count, keywords).map(Target::Function)
        } else if let Some(class) = callable.as_class() {
            self.constructor(class, count, keywords)
        } else if let Some([function, _]) = callable.as_method() {
            self.plan_call(Callee::Known(function.as_function()?), 1 + count, keywords)
                .map(Target::BoundMethod)
        } else {
            Builtin::of(callable)
                .filter(|_| keywords.is_empty())
                .map(|it| Target::Builtin(callable, it))
        }
    }

    fn target_seen(
        &mut self,
        Call { called, address, .. }: Call,
        count: usize,
        keywords: &[Object],
    ) -> Option<Target<'a>> {
        match called {
            Called::Function => {
                self.plan_call(self.callee_with(address)?, count, keywords).map(Target::Function)
            }
            Called::BoundMethod => self
                .plan_call(self.callee_with(address)?, 1 + count, keywords)
                .map(Target::BoundMethod),
            Called::Class => {
                self.constructor(self.jit.watches.classes.resolve(address)?, count, keywords)
            }
            Called::Builtin => {
                self.target_of(self.jit.watches.resolve_builtin(address)?, count, keywords)
            }
        }
    }

    pub fn call(&mut self) {
        let (i, callable, receiver) = (self.i(), self.operand(0), self.operand(1));
        let mut args = self.operands_from(1);
        let names = if i.op == CALL_KW { args.pop().map(|it| self.constant_of(it)) } else { None };
        let keywords: Vec<Object> = match names {
            Some(None) => return self.b.fall_back(),
            _ => names.flatten().into_iter().flat_map(Object::items).collect(),
        };
        let is_absent = self.is_absent(receiver);
        let known_self = self.b.as_bool(is_absent).map(|is_absent| !is_absent);
        let count = |has_self: bool| i.arg as usize + usize::from(has_self);
        let (seen, has_more) = self.site().calls();
        let cases = match self.constant_of(callable).zip(known_self) {
            Some((known, has_self)) => Cases::new(
                [self.target_of(known, count(has_self), &keywords).zip(Some(has_self))],
                false,
            ),
            None if self.new_functions.contains_key(&callable) && known_self == Some(false) => {
                let plan = self.plan_call(
                    Callee::WithCode(self.new_functions[&callable]),
                    count(false),
                    &keywords,
                );
                Cases::new([plan.map(|plan| (Target::Function(plan), false))], false)
            }
            None => {
                let target = |call: Option<Call>| {
                    let has_self = known_self.unwrap_or(call?.has_self);
                    self.target_seen(call?, count(has_self), &keywords).zip(Some(has_self))
                };
                Cases::new(seen.map(target).collect::<Vec<_>>(), has_more)
            }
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
                let is_it = self.b.op(Op::Ieq, &[actual, expected]);
                self.b.require(is_it, otherwise);
            }
        }
    }

    fn call_target(
        &mut self,
        target: Target<'a>,
        callable: Value,
        args: &[Value],
        otherwise: Otherwise,
    ) {
        match target {
            Target::Function(plan) => {
                self.require_callee(callable, plan.callee, otherwise);
                self.call_function(plan, callable, args, Continuation::Push);
            }
            Target::BoundMethod(plan) => {
                self.require_class(callable, Class::method(), otherwise);
                let [function, receiver] = [at::METHOD_FUNCTION, at::METHOD_SELF].map(|field| {
                    let address = self.b.load(callable, field);
                    self.object_at(address)
                });
                self.require_callee(function, plan.callee, otherwise);
                self.call_function(
                    plan,
                    function,
                    &[&[receiver], args].concat(),
                    Continuation::Push,
                );
            }
            Target::Constructor(class, initializer) => {
                self.require_identity(callable, *class, otherwise);
                let instance =
                    self.new_object(Layout::Instance(class, Default::default()), &[callable]);
                match initializer {
                    Some(plan) => self.call_known(
                        plan,
                        &[&[instance], args].concat(),
                        Continuation::Discard(Some(instance)),
                    ),
                    None => self.complete(&[instance]),
                }
            }
            Target::Conversion(class) => {
                self.require_identity(callable, *class, otherwise);
                self.convert(class, args);
            }
            Target::Builtin(object, builtin) => {
                self.require_identity(callable, object, otherwise);
                self.call_builtin(builtin, args);
            }
        }
    }

    /// Sets what the instruction leaves whatever the callee returns, and gives the slot after it.
    pub fn prepare_continuation(&mut self, continuation: Continuation) -> jitd_agent::ir::Slot {
        let kept = if let Continuation::Discard(kept) = continuation { kept } else { None };
        self.replace_operands(kept.as_slice());
        self.operand_slot(kept.is_some().into())
    }
}
