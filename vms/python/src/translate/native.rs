//! Calls of functions and methods in C, by their own conventions.
//!
//! The general case would find the convention anew at each call, by branches that all sites share. An array of
//! arguments is passed where the interpreter's stack would have them.

use super::prelude::*;
use super::routines::{CLEAR_ERROR, FINISH_NATIVE, REENTRANT, RELEASE_REENTRANT};
use crate::abi;
use crate::bytecode::Opcode::CALL_KW;
use crate::cpython::{Convention, Native};
use jitd_agent::ir::{Callee, Operand};

/// A call of a C function, with its operands.
struct NativeCall {
    native: Native,
    receiver: Value,
    /// The class that defines it, if its convention has that.
    class: Value,
    args: Vec<Value>,
}

impl Translator<'_, '_> {
    /// Guards that the callable has this definition, and returns the address of that.
    pub fn require_native(
        &mut self,
        callable: Value,
        native: Native,
        is_unbound: bool,
        or: Otherwise,
    ) -> Value {
        let expected = self.address(native.definition, || "definition of a C function".into());
        if self.constant_of(callable).and_then(Native::of) == Some(native) {
            return expected;
        }
        let (class, field) = match native.convention {
            _ if is_unbound => (Class::native_method(), at::DESCRIPTOR_DEFINITION),
            Convention::ClassAndKeywords => {
                (Class::native_function_with_class(), at::NATIVE_DEFINITION)
            }
            _ => (Class::native_function(), at::NATIVE_DEFINITION),
        };
        self.require_class(callable, class, or);
        let actual = self.b.load(callable, field);
        self.require_op(actual, Op::Ieq, expected, or);
        // Another definition may have taken the address.
        let flags = self.b.load(actual, at::DEFINITION_FLAGS);
        self.require_op(flags, Op::Ieq, i64::from(native.flags), or);
        actual
    }

    /// Guards that an unbound method in C can take the receiver, and returns the class that has it.
    fn require_receiver(&mut self, method: Value, receiver: Value) -> Value {
        let class = self
            .constant_of(method)
            .and_then(Object::class_of_method)
            .filter(|it| it.is_immutable());
        if let Some((class, actual)) = class.zip(self.class_of(receiver))
            && self.depend_on(actual)
            && actual.is_subclass_of(class)
        {
            return self.address_of(*class);
        }
        let (class, actual) =
            (self.b.load(method, at::DESCRIPTOR_CLASS), self.b.load(receiver, at::CLASS));
        self.require_op(actual, Op::Ieq, class, Reason::Override);
        class
    }

    /// Completes the instruction with a reentrant call. `args` are its last operands, but for the keywords.
    pub fn call_native(
        &mut self,
        callable: Value,
        native: Native,
        is_unbound: bool,
        args: &[Value],
        or: Otherwise,
    ) {
        let definition = self.require_native(callable, native, is_unbound, or);
        let count = args.len().checked_sub(is_unbound.into());
        if !count.is_some_and(|count| native.accepts(count, self.i().op == CALL_KW)) {
            return self.b.fall_back();
        }
        let class = match native.convention {
            _ if is_unbound => self.require_receiver(callable, args[0]),
            Convention::ClassAndKeywords => self.b.load(callable, at::NATIVE_CLASS),
            _ => self.b.int(0),
        };
        self.b.write_out();
        let mut args = Vec::from_iter(args.iter().map(|&it| self.b.materialize(it)));
        let receiver =
            if is_unbound { args.remove(0) } else { self.b.load(callable, at::NATIVE_SELF) };
        let passed = self.pass_arguments(&NativeCall { native, receiver, class, args });
        let released = self.give_up_operands();
        let result = self.call_reentrant(None, |this| {
            let result = this.call_definition(REENTRANT, definition, &passed);
            let result = this.finish_native(callable, result);
            for value in released {
                this.b.call_routine(&RELEASE_REENTRANT, &[value]);
            }
            result
        });
        self.catch_if_raised(result);
        let result = self.owned_object_at(result);
        self.replace_operands(&[result]);
        self.continue_after_call(self.next_pc());
    }

    /// Pops the operands, and returns the references that keep them alive meanwhile, in the order of their release.
    fn give_up_operands(&mut self) -> Vec<Value> {
        let mut operands = self.operands_as_dropped(0..self.i().popped);
        // These last as long as their class or the interpreter does, and the keywords as long as the code.
        operands.retain(|&it| !self.constant_of(it).is_some_and(|it| self.is_lasting_native(it)));
        operands.drain(..usize::from(self.i().op == CALL_KW));
        self.pop_operands();
        operands.into_iter().for_each(|it| self.b.protect_one(it));
        self.order_releases();
        self.b.take_spare_counts().collect()
    }

    fn is_lasting_native(&self, object: Object) -> bool {
        object.class_of_method().is_some_and(Class::is_static)
            || self.jit.watches.resolve_builtin(object.address()).is_some()
    }

    /// As the interpreter does, this checks that a failure has an exception, and polls.
    fn finish_native(&mut self, callable: Value, result: Value) -> Value {
        let (unusual, done) = (self.b.label(), self.b.label());
        self.require_unequal(result, 0, Otherwise::Cold(unusual));
        let breaker = self.b.load(self.thread, private(abi::THREAD_EVAL_BREAKER));
        let events = self.b.op_int(Op::Iand, breaker, abi::EVENTS_MASK);
        self.require_op(events, Op::Ieq, 0, Otherwise::Cold(unusual));
        self.b.goto(done, &[result]);
        self.b.bind(unusual);
        let result = self.b.call_routine(&FINISH_NATIVE, &[self.thread, callable, result]);
        self.b.join(done, result)
    }

    /// Calls a method of a builtin class that runs no guest code, and changes nothing if it fails. `args` start
    /// with the receiver, whose class is known to be that one.
    pub fn call_leaf_method(
        &mut self,
        method: Object,
        args: &[Value],
        effects: Callee,
        result: Option<Class>,
    ) {
        let native = Native::of(method).filter(|it| it.accepts(args.len() - 1, false));
        let Some(native) = native.filter(|it| it.convention != Convention::ClassAndKeywords) else {
            return self.b.fall_back();
        };
        let definition = self.address(native.definition, || "definition of a C function".into());
        let mut args = Vec::from_iter(args.iter().map(|&it| self.b.materialize(it)));
        let (receiver, class) = (args.remove(0), self.b.int(0));
        let passed = self.pass_arguments(&NativeCall { native, receiver, class, args });
        let (address, failed) =
            (self.call_definition(effects, definition, &passed), self.b.label());
        self.require_unequal(address, 0, Otherwise::Cold(failed));
        let result = match result {
            Some(class) if class == Class::bool() => self.bool_at(address),
            class => self.owned_instance_at(address, class),
        };
        self.complete(&[result]);
        if self.b.bind(failed).is_some() {
            self.b.call_routine(&CLEAR_ERROR, &[]);
            let never = self.b.bool(false);
            self.require(never, Reason::Override);
        }
    }

    fn call_definition(&mut self, effects: Callee, definition: Value, passed: &[Value]) -> Value {
        let function = self.b.load(definition, at::DEFINITION_FUNCTION);
        self.b.call(effects, function, &[Operand::Int; 5][..passed.len()], passed)
    }

    fn pass_arguments(&mut self, call: &NativeCall) -> Vec<Value> {
        let NativeCall { native, receiver, class, ref args } = *call;
        let null = self.b.int(0);
        if let Convention::Nothing | Convention::One = native.convention {
            return vec![receiver, args.first().copied().unwrap_or(null)];
        }
        let names = (self.i().op == CALL_KW).then(|| self.operand(self.i().popped - 1));
        let named = names.and_then(|it| self.constant_of(it)).map_or(0, |it| it.items().len());
        let (array, count) = (self.pass_on_stack(args), self.b.int((args.len() - named) as i64));
        match native.convention {
            Convention::Array => vec![receiver, array, count],
            Convention::Keywords => vec![receiver, array, count, names.unwrap_or(null)],
            _ => vec![receiver, class, array, count, names.unwrap_or(null)],
        }
    }

    /// Writes no more values than the instruction has operands to the frame's stack, and returns their address.
    pub fn pass_on_stack(&mut self, values: &[Value]) -> Value {
        let (place, field) = (self.place(), self.operand_fields());
        for (index, &value) in (0..).zip(values) {
            place.write(self.b, field(index), value);
        }
        place.address_of(self.b, field(0))
    }
}
