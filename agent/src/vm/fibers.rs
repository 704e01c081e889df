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
use crate::base::x64::frames::{self, NativeFrame};
use crate::compile::request::Request;
use crate::compile::routine::Routine;
use crate::ir::{Callee, Convention, Op, Operand, Type, Value};
use jitd_compiler::build::Otherwise;
use std::mem::MaybeUninit;

const CALL_WITH_FRAME: Routine = Routine::new(
    "call with frame",
    frames::call_with_frame as *const (),
    &[Operand::Int; 3],
    Callee::new(Type::Int).by(Convention::Compiled),
);

/// The words of a record besides the frame's own: their number, and the frame's key.
const HEADER: usize = 2;

/// The compiled frames of one fiber that are not on the native stack.
///
/// Each has a *key*, by which the host knows the call that the frame waits on, such as the address of the callee's
/// own frame.
#[derive(Default)]
pub struct SuspendedFrames {
    /// A stack of records, with the innermost frame on top and each record's header last. Frames are suspended in
    /// the opposite order, so those past `ordered` lie back to front until the next resume turns them.
    words: Vec<MaybeUninit<u64>>,
    ordered: usize,
    /// How many units the VM had freed when they were suspended.
    frees: u64,
}

impl SuspendedFrames {
    /// Drops the frames, and keeps their memory if it is no more than `kept_bytes`.
    #[inline]
    pub fn clear(&mut self, kept_bytes: usize) {
        if self.words.capacity() * size_of::<u64>() > kept_bytes {
            self.words = Vec::new();
        }
        self.words.clear();
        self.ordered = 0;
    }

    #[inline]
    fn drop_if_stale(&mut self, vm: &Vm) {
        let frees = vm.0.policy.units.frees();
        if self.frees != frees {
            self.clear(usize::MAX);
            self.frees = frees;
        }
    }

    /// Saves the frame that a routine of [`Request::call_suspending`] has been given. The frames of one yield come
    /// from the innermost out. One for which there is no memory is left out.
    ///
    /// # Safety
    ///
    /// The routine has not returned, and its caller is code of `vm`, as are all frames that are saved here.
    #[inline]
    pub unsafe fn save(&mut self, vm: &Vm, frame: NativeFrame, key: usize) {
        self.drop_if_stale(vm);
        // SAFETY: the caller's promise.
        let words = unsafe { frame.words() };
        if self.words.try_reserve(HEADER + words.len()).is_ok() {
            self.words.extend([words.len(), key].map(|word| MaybeUninit::new(word as u64)));
            self.words.extend_from_slice(words);
        }
    }

    /// The key of the frame that is next to be resumed, if there is one.
    #[inline]
    pub fn innermost(&mut self, vm: &Vm) -> Option<usize> {
        self.drop_if_stale(vm);
        self.words[self.ordered..].reverse();
        self.ordered = self.words.len();
        let [key, _] = self.words.last_chunk::<HEADER>()?;
        // SAFETY: `save` has written each header.
        Some(unsafe { key.assume_init() } as usize)
    }

    /// Runs the innermost frame, whose call gives `result`, and returns what that frame returns. Like
    /// [`enter`](crate::enter), it may be crossed by `longjmp`.
    ///
    /// # Safety
    ///
    /// [`SuspendedFrames::innermost`] has just given the key of a call that has now ended, and `context` is the frame's.
    /// This thread has entered the VM's code before, and its stack has room.
    #[inline]
    pub unsafe fn resume(this: *mut SuspendedFrames, context: usize, result: u64) -> u64 {
        // SAFETY: the caller's promise. The borrow ends before the frame runs, which may save frames here again.
        let SuspendedFrames { words, ordered, .. } = unsafe { &mut *this };
        // SAFETY: there is a record, and `save` has written its header.
        let count = unsafe { words[*ordered - 1].assume_init() } as usize;
        *ordered -= HEADER + count;
        words.truncate(*ordered);
        let frame = std::ptr::slice_from_raw_parts(words.as_ptr().wrapping_add(*ordered), count);
        // SAFETY: the words are still in the vector's memory, and no code has been freed since they were saved.
        unsafe { frames::resume(frame, context, result) }
    }
}

impl Request<'_> {
    /// Calls a routine that may suspend the unit's frame, and gives its result.
    ///
    /// The routine takes the context, `args` and a [`NativeFrame`], and may do anything. If it returns `suspended`,
    /// so does the unit, at once. If it has [saved](SuspendedFrames::save) the frame before that, the call ends a
    /// second time when the frame is resumed.
    pub fn call_suspending(&mut self, routine: &Routine, args: [Value; 2], suspended: i64) -> Value {
        let target = self.address_of_routine(routine);
        let result = self.call_routine(&CALL_WITH_FRAME, &[target, args[0], args[1]]);
        let (goes_on, is_suspended) = (self.label(), self.op_int(Op::Ieq, result, suspended));
        self.require(is_suspended, Otherwise::Goto(goes_on));
        self.ret(result);
        self.bind(goes_on);
        result
    }
}
