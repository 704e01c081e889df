//! Plans the call of a Python function, with its arguments bound now, and then makes that call.
//!
//! Planning emits nothing that has an effect, so a planned call can still be left to the general case.
//! The call is then inlined (`inline.rs`) or direct (`direct.rs`). `*args` and `**kwargs` are virtual
//! objects, which an inlined callee that only passes them on never allocates.

use super::continuation::Continuation;
use super::instructions::closures::CLOSURE;
use super::instructions::dicts::is_virtual_key;
use super::prelude::*;
use crate::abi::WORD;
use crate::bytecode::arguments::Argument;
use crate::cpython::{MAX_VIRTUAL_KEYS, PyFunction};
use crate::jit::{Analysis, Record};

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
pub struct Arguments<'k>(pub usize, pub &'k [Object]);

impl Arguments<'_> {
    pub fn with_self(self, has_self: bool) -> Self {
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

/// What an attribute or a subscript does for one class: an access, or a call of a Python function.
pub enum Action<'a, T> {
    Plain(T),
    Call(CallPlan<'a>),
}

fn can_be_virtual(argument: &Argument<Object>) -> bool {
    let Argument::Keywords(keywords) = argument else { return true };
    keywords.len() <= MAX_VIRTUAL_KEYS && keywords.iter().all(|&(key, _)| is_virtual_key(key))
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

    pub fn plan_call(&mut self, callee: Callee, args: Arguments) -> Option<CallPlan<'a>> {
        let (code, defaults) = match callee {
            Callee::Known(function) if !function.is_called_as_usual() => return None,
            Callee::Known(function) => (function.code(), function.defaults()),
            Callee::WithCode(code) => (code, None),
        };
        let record = self.jit.warm(code)?;
        let analysis = self.jit.analyze(record)?;
        let parameters = code.signature(defaults).bind(args.0, args.1)?;
        self.jit.update_switch(record, analysis);
        let plan = CallPlan { callee, record, analysis, parameters };
        let has_usual_frame =
            analysis.bytecode.prologue.is_some() && !record.needs_real_frame.get();
        let is_callable = plan.parameters.iter().all(can_be_virtual)
            && (has_usual_frame || analysis.bytecode.returns_generator());
        is_callable.then_some(plan)
    }

    /// Completes the instruction with a call of a plan's known function.
    pub fn call_known(&mut self, plan: CallPlan<'a>, args: &[Value], continuation: Continuation) {
        let Callee::Known(function) = plan.callee else { return self.b.fall_back() };
        let function = self.rooted_constant(*function);
        self.call_function(plan, function, args, continuation);
    }

    /// Likewise for a property's accessor, `__getitem__` or `__setitem__`.
    pub fn call_accessor(&mut self, plan: CallPlan<'a>, args: &[Value]) {
        let continuation = self.continuation_for(plan.record.code, None);
        self.call_known(plan, args, continuation);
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

    pub fn call_function(
        &mut self,
        plan: CallPlan<'a>,
        function: Value,
        args: &[Value],
        continuation: Continuation,
    ) {
        if let Some(keyword_defaults) = self.require_callable(&plan, function) {
            self.call_checked(plan, function, args, &keyword_defaults, continuation);
        }
    }

    /// Makes the guards of a call, and gives the keyword defaults that it uses, or None if no path passes.
    /// A guard may lead to the general case, so these come before any object is made for the call.
    pub fn require_callable(&mut self, plan: &CallPlan, function: Value) -> Option<Vec<Value>> {
        if self.may_patch_functions && self.parts_of(function).is_none() {
            self.require_usual_call(function, plan.callee);
        }
        let mut keyword_defaults = Vec::new();
        for argument in &plan.parameters {
            if let Argument::KeywordDefault(name) = argument
                && self.b.is_reachable()
            {
                keyword_defaults.push(self.keyword_default(function, *name));
            }
        }
        self.b.is_reachable().then_some(keyword_defaults)
    }

    /// The rest of a call, after [`Translator::require_callable`].
    pub fn call_checked(
        &mut self,
        plan: CallPlan<'a>,
        function: Value,
        args: &[Value],
        keyword_defaults: &[Value],
        continuation: Continuation,
    ) {
        let mut keyword_defaults = keyword_defaults.iter().copied();
        let value_of = |argument| self.value_of(argument, args, &mut keyword_defaults);
        let parameters = Vec::from_iter(plan.parameters.iter().map(value_of));
        if !self.b.is_reachable() {
            return;
        }
        let call = Invocation { plan, function, parameters, continuation };
        if call.plan.analysis.bytecode.returns_generator() {
            self.new_generator(call)
        } else if continuation.needs_inlining()
            || (self.is_worth_inlining(&call.plan) && !self.is_better_shared(&call))
        {
            self.inline(call)
        } else {
            self.call_directly(call)
        }
    }

    fn value_of(
        &mut self,
        argument: &Argument<Object>,
        args: &[Value],
        keyword_defaults: &mut impl Iterator<Item = Value>,
    ) -> Value {
        match argument {
            Argument::Given(index) => args[*index],
            Argument::Default(default) => self.constant(*default),
            Argument::KeywordDefault(_) => keyword_defaults.next().expect("each has been loaded"),
            Argument::Rest(range) => self.new_tuple(&args[range.clone()]),
            Argument::Keywords(keywords) => {
                self.new_dict(keywords.iter().map(|&(key, index)| (key, args[index])).collect())
            }
        }
    }

    fn keyword_default(&mut self, function: Value, name: Object) -> Value {
        let defaults = self.b.load(function, at::FUNCTION_KEYWORD_DEFAULTS);
        let has_defaults = self.test(0, Op::Ult, defaults);
        let defaults = self.require_for(defaults, has_defaults, Reason::Bounds);
        let name = self.constant(name);
        let place = self.place_of_entry(defaults, name);
        self.load_object(place, at::DICT_VALUE)
    }

    /// The cells of a function's free variables. They live as long as it does, unless it is patched.
    pub fn free_variables(&mut self, function: Value, code: Code) -> Vec<Value> {
        let field =
            if self.may_patch_functions { at::PATCHABLE_CLOSURE } else { at::FUNCTION_CLOSURE };
        let closure = match self.parts_of(function) {
            _ if code.free_variables() == 0 => return Vec::new(),
            Some((_, fields)) => fields[CLOSURE],
            None => self.b.load(function, field),
        };
        if let Some((_, cells)) = self.parts_of(closure) {
            return cells;
        }
        let cell = |index: u32| {
            let address = self.b.load(closure, at::TUPLE_ITEM.plus(index as i32 * WORD as i32));
            if !self.may_patch_functions {
                self.b.set_uncounted(address);
            }
            self.object_at(address)
        };
        (0..code.free_variables()).map(cell).collect()
    }
}
