//! Threads: the main one and the coroutines, each with a stack of values and a list of frames.

use super::handle::handle;
use super::{frame::Frame, global::Global, proto::Proto};
use crate::abi::{self, TValue};
use jitd_agent::Place;
use jitd_agent::ir::Slot;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{Ordering, compiler_fence};

handle!(Thread(abi::LuaState));

/// # Safety
///
/// `name` is null or a C string.
unsafe fn to_text(name: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_string_lossy().into())
}

impl Thread {
    /// # Safety
    ///
    /// `address` is a live thread's.
    pub unsafe fn at(address: usize) -> Thread {
        Thread::wrap(address as *mut _).expect("a thread has an address")
    }

    pub fn main(global: Global) -> Thread {
        Thread::wrap(global.raw().mainthread).expect("a state has a main thread")
    }

    pub fn global(self) -> Global {
        Global::wrap(self.raw().global).expect("a thread has a state")
    }

    /// The running function, which the caller knows to be a Lua function.
    pub fn frame(self) -> Frame {
        Frame::wrap(self.raw().ci).expect("a thread has a frame")
    }

    pub fn set_frame(self, frame: Frame) {
        self.update(|raw| raw.ci = frame.pointer());
    }

    /// Makes the next `CallInfo` current, with its function at `func`. This can run an emergency
    /// collection, so all that is live must be below the top. Gives none when out of memory.
    pub fn push_frame(self, func: *mut TValue, results: i32) -> Option<Frame> {
        // SAFETY: told not to raise, luaE_extendCI returns.
        let extend = || Frame::wrap(unsafe { abi::luaE_extendCI(self.pointer(), 0) });
        let frame = Frame::wrap(self.frame().raw().next).or_else(extend)?;
        frame.update(|raw| (raw.func, raw.nresults) = (func, results as i16));
        frame.update(|raw| (raw.callstatus, raw.trap) = (0, 0));
        self.set_frame(frame);
        Some(frame)
    }

    pub fn top(self) -> *mut TValue {
        self.raw().top
    }

    pub fn set_top(self, top: *mut TValue) {
        self.update(|raw| raw.top = top);
    }

    pub fn has_hook(self) -> bool {
        self.raw().hookmask != 0
    }

    /// Whether it has a hook that only the interpreter can serve.
    pub fn is_traced(self) -> bool {
        self.raw().hookmask & !abi::LUA_MASKCOUNT != 0
    }

    /// Takes instructions from a count hook's budget, but leaves one, so that the hook is still
    /// called. A signal handler may have set the hook after some of them had run.
    pub fn count_instructions(self, instructions: i64) {
        if instructions != 0 && self.has_hook() {
            // Read the count after the mask, so that it belongs to the hook that was just seen.
            compiler_fence(Ordering::SeqCst);
            let left = (i64::from(self.raw().hookcount) - instructions).max(1);
            self.update(|raw| raw.hookcount = left as u32);
        }
    }

    /// Tells `luaJ_resuming` that a frame of this thread hides its next instruction from hooks.
    pub fn note_hidden_instruction(self) {
        self.update(|raw| raw.base_ci.callstatus |= abi::CIST_HOOKYIELD);
    }

    /// The name by which the running function was called.
    pub fn called_as(self) -> Option<String> {
        // SAFETY: the result is null or one of the caller's strings.
        unsafe { to_text(abi::luaJ_calledas(self.pointer())) }
    }

    /// The current line of the nearest Lua function, as of when that last saved its pc.
    pub fn place(self) -> Option<Place> {
        let (mut line, mut name) = (0, std::ptr::null());
        // SAFETY: it only reads frames, and the name is null or one of a caller's strings.
        let (proto, name) =
            unsafe { (abi::luaJ_whereis(self.pointer(), &mut line, &mut name), to_text(name)) };
        let proto = Proto::wrap(proto)?;
        Some(Place::new(proto.title(|| name), proto.source_name(), line.max(0) as u32))
    }

    /// The Lua function, among the outermost `limit` frames, that has `place` as a register.
    pub fn owner_of(self, place: *mut TValue, limit: usize) -> Option<(Proto, Slot)> {
        if !(self.raw().stack..self.raw().stack_last).contains(&place) {
            return None;
        }
        let inner =
            |frame: &Frame| Frame::wrap(frame.raw().next).filter(|_| *frame != self.frame());
        let base = Frame::wrap(std::ptr::from_ref(&self.raw().base_ci).cast_mut());
        let frames = std::iter::successors(base, inner).take(limit);
        let owner = frames.take_while(|frame| frame.raw().func < place).last()?;
        let is_last = inner(&owner).is_none_or(|next| next.raw().func >= place);
        (is_last && owner.raw().callstatus & abi::CIST_C == 0)
            .then(|| (owner.proto(), owner.slot_at(place)))
    }

    /// Runs a step of the collector, and returns whether paused code can go on. Finalizers may run,
    /// so handles to objects that are not on the stack are invalid afterwards.
    pub fn collect(self) -> bool {
        // SAFETY: errors in finalizers are caught, and they cannot yield.
        unsafe { abi::luaJ_collect(self.pointer()) != 0 }
    }

    /// Completes the current instruction with the results of its metamethod, which end at `top`.
    pub fn finish_instruction(self, top: *mut TValue) {
        self.set_top(top);
        // SAFETY: for the instructions whose metamethods are inlined, it only moves a value or the pc.
        unsafe { abi::luaV_finishOp(self.pointer()) };
        self.set_top(self.frame().end());
    }

    /// Grows the stack and the list of frames, if there is memory. The stack may move.
    pub fn reserve_stack(self, slots: u32, frames: u32) {
        // SAFETY: it raises nothing.
        unsafe { abi::luaJ_reservestack(self.pointer(), slots as i32, frames as i32) }
    }

    /// The address of a string with this text, or zero if there is no memory. It does not collect.
    pub fn new_string(self, text: &[u8]) -> usize {
        // SAFETY: it is a leaf routine, and reads so many bytes.
        unsafe { abi::luaJ_newstring(self.pointer(), text.as_ptr(), text.len()) }
    }

    pub fn slots_in_use(self) -> u32 {
        ((self.frame().end().addr() - self.raw().stack.addr()) / size_of::<TValue>()) as u32
    }
}
