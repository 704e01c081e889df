//! Suspends compiled frames when a fiber yields, and resumes them.
//!
//! **Problem.** A VM's fibers share one native stack, so a yield takes their compiled frames off it. If those are
//! lost, each function that was waiting goes on in the interpreter.
//!
//! **Approach.** The frames return one by one, and each is copied to the fiber's [`SuspendedFrames`] as it does. A
//! resume puts only the innermost back, and the next one when that has returned. So a switch costs as much as the
//! frames that have run since the last, however deep the fiber is, and every `ret` goes where the processor expects.
//!
//! **Invariant.** Suspended frames are a cache of the host's own, which were written back for their calls. They are
//! lost whenever code is freed or memory is short, and so keep no code alive.

use super::Vm;
use super::frame_lists::{Frame, List};
use crate::base::x64::frames::{self, NativeFrame};
use crate::compile::request::Request;
use crate::compile::routine::Routine;
use crate::ir::{Callee, Convention, Op, Operand, Type, Value};
use jitd_compiler::build::Otherwise;

const CALL_WITH_FRAME: Routine = Routine::new(
    "call with frame",
    frames::call_with_frame as *const (),
    &[Operand::Int; 3],
    Callee::new(Type::Int).by(Convention::Compiled),
);

/// The compiled frames of one fiber that are not on the native stack. To C it is two pointers, which start as null.
///
/// Each frame has a *key*, by which the host knows the call that it waits on, such as the address of the callee's
/// own frame.
#[derive(Default)]
#[repr(C)]
pub struct SuspendedFrames {
    /// Innermost first.
    older: List,
    /// Those of the last yield, which have come from the innermost out, and so lie outermost first.
    newer: List,
}

impl SuspendedFrames {
    /// Drops the frames, and lets `vm` use their memory again.
    pub fn clear(&self, vm: &Vm) {
        while let Some(frame) = self.newer.pop().or_else(|| self.older.pop()) {
            vm.0.spare_frames.keep(frame);
        }
        vm.0.spare_frames.trim();
    }

    /// Saves the frame that a routine of [`Request::call_suspending`] has been given. The frames of one yield come
    /// from the innermost out. One for which there is no memory is left out.
    ///
    /// # Safety
    ///
    /// The routine has not returned, and its caller is code of `vm`, as are all frames that are saved here.
    #[inline]
    pub unsafe fn save(&self, vm: &Vm, native: NativeFrame, key: usize) {
        match vm.0.spare_frames.take(native.words()) {
            // SAFETY: the caller's promise, and the frame has room.
            Some(frame) => unsafe { self.save_in(frame, vm, native, key) },
            // SAFETY: the caller's promise.
            None => unsafe { self.allocate_and_save(vm, native, key) },
        }
    }

    #[cold]
    unsafe fn allocate_and_save(&self, vm: &Vm, native: NativeFrame, key: usize) {
        if let Some(frame) = vm.0.spare_frames.take_or_allocate(native.words()) {
            // SAFETY: as in `save`.
            unsafe { self.save_in(frame, vm, native, key) };
        }
    }

    #[inline(always)]
    unsafe fn save_in(&self, mut frame: Box<Frame>, vm: &Vm, native: NativeFrame, key: usize) {
        // SAFETY: as in `save`.
        unsafe { native.copy_to(frame.words.as_mut_ptr()) };
        (frame.key, frame.frees) = (key, vm.0.policy.units.frees());
        self.newer.push(frame);
    }

    /// Runs the innermost frame if it has this key, and returns what that frame returns. Its call gives `result`.
    /// If there is no such frame, this returns `missing`. Like [`enter`](crate::enter), it may be crossed by `longjmp`.
    ///
    /// # Safety
    ///
    /// The call with this key has ended, and no frame is saved here whose call ended before it. `context` is that
    /// of the frames. This thread has entered the VM's code before, and its stack has room.
    #[inline]
    pub unsafe fn resume(
        &self,
        vm: &Vm,
        key: usize,
        context: usize,
        result: u64,
        missing: u64,
    ) -> u64 {
        while let Some(frame) = self.newer.pop() {
            self.older.push(frame);
        }
        let is_due = |frame: &Frame| frame.key == key && frame.frees == vm.0.policy.units.frees();
        let Some(frame) = self.older.pop_if(is_due) else { return missing };
        if vm.0.spare_frames.is_full() {
            vm.0.spare_frames.trim();
        }
        let copy = frame.words.as_ptr();
        vm.0.spare_frames.keep(frame);
        // SAFETY: the spare frame still has the copy, and no code has been freed since that was made.
        unsafe { frames::resume(copy, context, result) }
    }
}

impl Request<'_> {
    /// Calls a routine that may suspend the unit's frame, and gives its result.
    ///
    /// The routine takes the context, `args` and a [`NativeFrame`], and may do anything. If it returns `suspended`,
    /// so does the unit, at once. If it has [saved](SuspendedFrames::save) the frame before that, the call ends a
    /// second time when the frame is resumed.
    pub fn call_suspending(
        &mut self,
        routine: &Routine,
        args: [Value; 2],
        suspended: i64,
    ) -> Value {
        let target = self.address_of_routine(routine);
        let result = self.call_routine(&CALL_WITH_FRAME, &[target, args[0], args[1]]);
        let (goes_on, is_suspended) = (self.label(), self.op_int(Op::Ieq, result, suspended));
        self.require(is_suspended, Otherwise::Goto(goes_on));
        self.ret(result);
        self.bind(goes_on);
        result
    }
}
