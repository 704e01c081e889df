//! Calls from one unit straight to another, for a host that uses [`Vm::run`](crate::Vm::run).

use crate::compile::request::Request;
use crate::compile::routine::Routine;
use crate::deopt::frames::{Exited, HAS_EXITED};
use crate::ir::{Access, AliasClass, Callee, Convention, Op, Operand, Slot, Type, Value};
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

impl Request<'_> {
    /// The entry of the code that a function has when the call is made, for [`Request::call_code`]. While
    /// it has none, the instruction takes its [general case](Request::general_case), which must count
    /// the call.
    pub fn require_code(&mut self, callee: &Function) -> Value {
        self.function(callee);
        let word = callee.counters().call_entry.as_ptr().addr();
        let symbol = self.symbol(word, || format!("entry of {}", callee.describe_entry(0)));
        let address = self.address_of(symbol);
        let entry = self.load(address, Access::of(AliasClass::FRAME));
        let (has_none, general_case) = (self.op_int(Op::Ieq, entry, 0), self.general_case());
        self.require_not(has_none, Otherwise::Cold(general_case));
        entry
    }

    /// Runs such code on the frame that starts at `base`, and gives the word that its unit returns. The
    /// host has checked that the frame has room, and that calls are not nested too deeply.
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
        let (slots, has_exited, done) = (self.slot_address(base), self.label(), self.label());
        let unit = Callee::new(Type::Int).by(Convention::Compiled);
        let result = self.call(unit, entry, &[Operand::Int], &[slots]);
        self.forget_from(base);
        let may_have_exited = self.op_int(Op::Ieq, result, HAS_EXITED as i64);
        self.require_not(may_have_exited, Otherwise::Cold(has_exited));
        self.goto(done, &[result]);

        self.bind(has_exited);
        let vm = self.symbol(Rc::as_ptr(&self.owner().0).addr(), || "vm".into());
        let finish = self.keep(Rc::new(finish), || "finish".into());
        let args = [self.address_of(vm), self.address_of(finish), self.context(), slots];
        let result = self.call_routine(&TAKE_OVER, &args);
        self.join(done, result)
    }
}
