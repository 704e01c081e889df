//! Calls from one unit straight to another, for a host that uses [`Vm::run`](crate::Vm::run).

use crate::compile::request::Request;
use crate::compile::routine::Routine;
use crate::deopt::frames::{Exited, HAS_EXITED};
use crate::ir::{Access, AliasClass, Callee, Convention, Op, Operand, Reason, Slot, Type, Value};
use crate::profile::function::Function;
use crate::vm::State;
use jitd_compiler::build::Otherwise;
use std::rc::Rc;

type Finish = Box<dyn Fn(usize, usize, Exited) -> u64>;

const TAKE_OVER: Routine =
    Routine::new("take over", take_over as *const (), &[Operand::Int; 4], Callee::new(Type::Int));

/// Has the interpreter finish a callee that has exited. Nothing here has a destructor while the host runs, so it may `longjmp`.
extern "C" fn take_over(vm: &State, finish: &Finish, context: usize, slots: usize) -> u64 {
    // SAFETY: these are slots of the frame that the host has promised `Vm::run` room for.
    let exited = unsafe { vm.pending_exit.write_slots(&vm.schema.values, slots as *mut u64) };
    exited.map_or(HAS_EXITED, |it| finish(context, slots, it))
}

const DEMAND: Routine = Routine::new(
    "demand code",
    demand as *const (),
    &[Operand::Int; 2],
    Callee::pure(Type::Void).writing(&[AliasClass::FRAME]).by(Convention::Cold),
);

extern "C" fn demand(vm: &State, callee: &Function) {
    vm.policy.demand_code(callee);
}

impl Function {
    /// An address that stands for the function in [`Request::require_code_of`], for the host to keep in its own
    /// object. It lasts as long as the function.
    pub fn call_target(&self) -> usize {
        self.counters().call_entry.as_ptr().addr()
    }
}

impl Request<'_> {
    /// The entry of the code that a function has when the call is made, for [`Request::call_code`] or
    /// [`Request::call_suspendable_code`]. While it has none, the instruction takes its
    /// [general case](Request::general_case), which must count the call, and the function is compiled
    /// without waiting to become hot by itself. The call is also refused while the native stack is nearly full.
    pub fn require_code(&mut self, callee: &Function) -> Value {
        self.function(callee);
        let kept = self.keep(Rc::new(callee.clone()), || "callee".into());
        let word =
            self.address(callee.call_target(), || format!("entry of {}", callee.describe_entry(0)));
        self.require_entry(word, |b| {
            let args = [b.vm_state(), b.address_of(kept)];
            b.call_routine(&DEMAND, &args);
        })
    }

    /// Likewise for a callee that is known only when the code runs, as at a site with too many targets for a profile.
    /// `target` is its [`Function::call_target`]. Such a callee gets its code when the interpreter's calls make it hot.
    pub fn require_code_of(&mut self, target: Value) -> Value {
        self.require_entry(target, |_| {})
    }

    fn require_entry(&mut self, word: Value, when_missing: impl FnOnce(&mut Self)) -> Value {
        self.require_native_stack();
        let entry = self.load(word, Access::of(AliasClass::FRAME));
        let (has_none, has_code, is_missing) =
            (self.op_int(Op::Ieq, entry, 0), self.label(), self.label());
        self.require_not(has_none, Otherwise::Cold(is_missing));
        self.goto(has_code, &[]);

        self.bind(is_missing);
        when_missing(self);
        let otherwise = self.call_by_interpreter(Reason::Uncompiled);
        self.give_up(otherwise);
        self.bind(has_code);
        entry
    }

    fn require_native_stack(&mut self) {
        let limit = self.vm.units.stacks.limit.as_ptr().addr();
        let limit = self.address(limit, || "native stack limit".into());
        let limit = self.load(limit, Access::of(AliasClass::FRAME));
        let top = self.op(Op::StackPointer, &[]);
        let (has_room, otherwise) =
            (self.op(Op::Ult, &[limit, top]), self.call_by_interpreter(Reason::Stack));
        self.require(has_room, otherwise);
    }

    /// The general case, or an exit for this reason where the general case would only be an exit too.
    fn call_by_interpreter(&mut self, reason: Reason) -> Otherwise {
        match self.frames.last().is_some_and(|frame| frame.general_case_exits()) {
            true => Otherwise::Exit(reason),
            false => Otherwise::Cold(self.general_case()),
        }
    }

    pub(super) fn vm_state(&mut self) -> Value {
        let state = Rc::as_ptr(&self.owner().0).addr();
        self.address(state, || "vm".into())
    }

    /// Runs such code on the frame that starts at `base`, and gives the word that its unit returns. The
    /// host has checked that the frame has room.
    ///
    /// If the callee exits, `finish` gets the context, the address of the callee's slot 0 and its frames.
    /// It interprets them to their end, and returns the word that the unit would have. It must not panic.
    pub fn call_code<Context: 'static>(
        &mut self,
        entry: Value,
        base: Slot,
        finish: fn(&Context, usize, Exited) -> u64,
    ) -> Value {
        let typed = move |context, slots, exited| {
            // SAFETY: `Vm::run` is promised the context that the translation expects.
            finish(unsafe { &*(context as *const Context) }, slots, exited)
        };
        self.call_code_with(entry, base, Box::new(typed))
    }

    #[doc(hidden)]
    pub fn call_code_with(&mut self, entry: Value, base: Slot, finish: Finish) -> Value {
        let finish = self.keep(Rc::new(finish), || "finish".into());
        self.call_unit(entry, base, |b, _| {
            let args = [b.vm_state(), b.address_of(finish), b.context(), b.slot_address(base)];
            b.call_routine(&TAKE_OVER, &args)
        })
    }

    /// Calls a unit. Where its result may mean that it has exited, `after_exit` gets that, and gives the call's.
    pub(super) fn call_unit(
        &mut self,
        entry: Value,
        base: Slot,
        after_exit: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let (slots, has_exited, done) = (self.slot_address(base), self.label(), self.label());
        let unit = Callee::new(Type::Int).by(Convention::Compiled);
        let result = self.call(unit, entry, &[Operand::Int], &[slots]);
        self.forget_from(base);
        let may_have_exited = self.op_int(Op::Ieq, result, HAS_EXITED as i64);
        self.require_not(may_have_exited, Otherwise::Cold(has_exited));
        self.goto(done, &[result]);

        self.bind(has_exited);
        let result = after_exit(self, result);
        self.join(done, result)
    }
}
