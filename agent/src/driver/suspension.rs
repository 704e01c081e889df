//! Suspends calls between compiled functions, and hands their frames to the interpreter.
//!
//! **Problem.** In a VM with fibers, all calls share one loop of the interpreter, and any of them may be set aside. So
//! a compiled caller cannot wait on the native stack while the interpreter finishes its callee.
//!
//! **Approach.** When a unit exits or is suspended, so is each unit that has called it. A caller's slots have been in
//! memory since its call, and which frames it has there is known when it is built. So it only adds a constant list
//! to the pending exit, and returns.
//!
//! **Invariant.** Frames are placed by their distances from each other, and no address of a slot is kept. So the
//! guest's stack may have moved by the time of a suspension.

use crate::code::units::UnitRecord;
use crate::compile::frame::FrameState;
use crate::compile::request::Request;
use crate::compile::routine::Routine;
use crate::deopt::frames::HAS_EXITED;
use crate::ir::{AliasClass, Callee, Op, Operand, Pc, Slot, Type, Value};
use crate::profile::function::Function;
use crate::vm::State;
use jitd_compiler::build::Otherwise;
use std::rc::{Rc, Weak};

const BOOKKEEPING: Callee = Callee::pure(Type::Int).writing(&[AliasClass::FRAME]);
const SUSPEND: Routine =
    Routine::new("suspend", suspend as *const (), &[Operand::Int; 2], BOOKKEEPING);
const FOLLOW_CALLEE: Routine =
    Routine::new("follow callee", follow_callee as *const (), &[Operand::Int; 2], BOOKKEEPING);

struct Suspension {
    frames: Vec<FrameState>,
    unit: Weak<UnitRecord>,
    /// The instruction that suspends.
    blame: (Function, Pc),
}

struct Call {
    callers: Vec<FrameState>,
    /// The callee's slot 0, counted from the unit's.
    base: Slot,
}

extern "C" fn suspend(vm: &State, Suspension { frames, unit, blame }: &Suspension) -> u64 {
    if let Some(unit) = unit.upgrade() {
        vm.policy.weigh_suspension(&unit, (&blame.0, blame.1));
    }
    vm.pending_exit.suspend(frames);
    HAS_EXITED
}

/// Returns whether the callee has left its frames. If not, its result only looks like that.
extern "C" fn follow_callee(vm: &State, call: &Call) -> u64 {
    if vm.pending_exit.is_pending() {
        vm.pending_exit.add_callers(&call.callers, call.base);
    }
    vm.pending_exit.is_pending().into()
}

impl Request<'_> {
    /// Ends the current path, and hands all compiled frames to the interpreter, as when a routine has switched fibers,
    /// raised an error or moved the guest's stack. The current frame is to go on at `pc`. [`Vm::run`](crate::Vm::run)
    /// returns the frames with [`Reason::Suspended`](crate::ir::Reason::Suspended), and nothing counts as a deopt.
    ///
    /// Slots that have been set since the last call that could see frames are stored first. So set none after a
    /// routine that has moved them.
    pub fn suspend_at(&mut self, pc: Pc) {
        let mut frames = Vec::from_iter(self.frames());
        let Some(current) = frames.last_mut() else {
            return self.misuse("suspend_at", "there is no frame; do this inside `translate`");
        };
        let blame = (self.current_function().clone(), std::mem::replace(&mut current.pc, pc));
        self.write_out();
        let suspension = Suspension { frames, unit: Rc::downgrade(&self.unit), blame };
        let suspension = self.keep(Rc::new(suspension), || "suspension".into());
        let args = [self.vm_state(), self.address_of(suspension)];
        let result = self.call_routine(&SUSPEND, &args);
        self.ret(result);
    }

    /// Runs the code from [`Request::require_code`] on the frame that starts at `base`, and gives the word that its unit
    /// returns. The host has checked that the frame has room.
    ///
    /// If the callee exits or is [suspended](Request::suspend_at), so is this unit, with its current frame waiting on
    /// the call. The interpreter never runs above compiled frames then, and needs no record of them until it gets them.
    pub fn call_suspendable_code(&mut self, entry: Value, base: Slot) -> Value {
        self.call_unit(entry, base, |b, result| {
            let callers = Vec::from_iter(b.frames());
            let base = base + callers.last().map_or(0, |frame| frame.base.0);
            let call = b.keep(Rc::new(Call { callers, base }), || "callers".into());
            let args = [b.vm_state(), b.address_of(call)];
            let has_left = b.call_routine(&FOLLOW_CALLEE, &args);
            let (has_returned, goes_on) = (b.op_int(Op::Ieq, has_left, 0), b.label());
            b.require_not(has_returned, Otherwise::Goto(goes_on));
            b.ret(result);
            b.bind(goes_on);
            result
        })
    }
}
