//! Safe handles to a Lua thread and its frames, under the same rule as those in `heap`.

use crate::abi::{self, TValue};
use crate::bytecode::FUNCTION_SLOT;
use crate::heap::{Closure, Global, Proto, Value};
use crate::schema::{kind_of, tag_of};
use jitd_agent::ir::{Kind, Pc, Slot};
use jitd_agent::{GuestValue, Place};
use std::ffi::CStr;
use std::ptr::NonNull;
use std::sync::atomic::{Ordering, compiler_fence};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Thread(NonNull<abi::LuaState>);

/// The `CallInfo` of a Lua function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Frame(NonNull<abi::CallInfo>);

/// What a unit needs of the stack, and how many spare `CallInfo`s.
#[derive(Clone, Copy, Default)]
pub struct Room {
    pub slots: u32,
    pub frames: u32,
}

impl Thread {
    /// # Safety
    ///
    /// `address` is a live thread's.
    pub unsafe fn at(address: usize) -> Thread {
        Thread(NonNull::new(address as *mut _).expect("a thread has an address"))
    }

    fn raw<'a>(self) -> &'a mut abi::LuaState {
        // SAFETY: the thread is alive, and each reference ends with the statement that takes it.
        unsafe { &mut *self.0.as_ptr() }
    }

    pub fn main(global: Global) -> Thread {
        // SAFETY: the main thread lives as long as its state.
        unsafe { Thread::at(global.raw().mainthread as usize) }
    }

    pub fn global(self) -> Global {
        // SAFETY: a thread's state outlives it.
        unsafe { Global::new(NonNull::new_unchecked(self.raw().global)) }
    }

    /// The running function, which the caller knows to be a Lua function.
    pub fn frame(self) -> Frame {
        Frame(NonNull::new(self.raw().ci).expect("a thread has a frame"))
    }

    pub fn set_frame(self, frame: Frame) {
        self.raw().ci = frame.0.as_ptr();
    }

    /// Makes the next `CallInfo` current, with its function at `func`. This can run an emergency
    /// collection, so all that is live must be below the top. Gives none when out of memory.
    pub fn push_frame(self, func: *mut TValue, results: i32) -> Option<Frame> {
        // SAFETY: told not to raise, luaE_extendCI returns.
        let extend = || NonNull::new(unsafe { abi::luaE_extendCI(self.0.as_ptr(), 0) });
        let frame = Frame(NonNull::new(self.frame().raw().next).or_else(extend)?);
        let raw = frame.raw();
        (raw.func, raw.nresults, raw.callstatus, raw.trap) = (func, results as i16, 0, 0);
        self.set_frame(frame);
        Some(frame)
    }

    pub fn top(self) -> *mut TValue {
        self.raw().top
    }

    pub fn set_top(self, top: *mut TValue) {
        self.raw().top = top;
    }

    pub fn has_hook(self) -> bool {
        self.raw().hookmask != 0
    }

    /// Whether it has a hook that only the interpreter can serve.
    pub fn is_traced(self) -> bool {
        self.raw().hookmask & !abi::MASK_COUNT != 0
    }

    /// Takes instructions from the budget of a count hook, which must still run out. A signal handler
    /// may have set it after some of them.
    pub fn charge(self, instructions: i64) {
        if instructions != 0 && self.has_hook() {
            // The count is that of the hook that was just seen.
            compiler_fence(Ordering::SeqCst);
            let raw = self.raw();
            raw.hookcount = (i64::from(raw.hookcount) - instructions).max(1) as u32;
        }
    }

    /// Has `luaJ_resuming` look for frames that hide their next instruction.
    pub fn note_hiding_frame(self) {
        self.raw().base_ci.callstatus |= abi::CIST_HOOKYIELD;
    }

    /// The name by which the running function was called.
    pub fn called_as(self) -> Option<String> {
        // SAFETY: the result is null or one of the caller's strings.
        unsafe {
            let name = abi::luaJ_calledas(self.0.as_ptr());
            (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into())
        }
    }

    /// The line that the nearest Lua function is at, as far as that has saved its pc.
    pub fn place(self) -> Option<Place> {
        let (mut line, mut name) = (0, std::ptr::null());
        // SAFETY: it only reads frames, and the name is null or one of a caller's strings.
        let (proto, name) = unsafe {
            let proto = abi::luaJ_whereis(self.0.as_ptr(), &mut line, &mut name)?;
            (proto, (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into()))
        };
        Some(Place::new(proto.title(|| name), proto.source_name(), line.max(0) as u32))
    }

    /// The Lua function, among the outermost `limit` frames, that has `place` as a register.
    pub fn owner_of(self, place: *mut TValue, limit: usize) -> Option<(Proto, Slot)> {
        if !(self.raw().stack..self.raw().stack_last).contains(&place) {
            return None;
        }
        let inner = |frame: &Frame| {
            NonNull::new(frame.raw().next).map(Frame).filter(|_| *frame != self.frame())
        };
        let frames =
            std::iter::successors(Some(Frame(NonNull::from(&mut self.raw().base_ci))), inner)
                .take(limit);
        let owner = frames.take_while(|frame| frame.raw().func < place).last()?;
        let is_last = inner(&owner).is_none_or(|next| next.raw().func >= place);
        (is_last && owner.raw().callstatus & abi::CIST_C == 0)
            .then(|| (owner.proto(), owner.slot_at(place)))
    }

    /// Runs a step of the collector, and returns whether paused code can go on. Finalizers may run,
    /// so handles to objects that are not on the stack are invalid afterwards.
    pub fn collect(self) -> bool {
        // SAFETY: errors in finalizers are caught, and they cannot yield.
        unsafe { abi::luaJ_collect(self.0.as_ptr()) != 0 }
    }

    /// Completes the current instruction with the results of its metamethod, which end at `top`.
    pub fn finish_instruction(self, top: *mut TValue) {
        self.set_top(top);
        // SAFETY: for the instructions whose metamethods are inlined, it only moves a value or the pc.
        unsafe { abi::luaV_finishOp(self.0.as_ptr()) };
        self.set_top(self.frame().end());
    }

    /// Makes room past the current frame's function if it can. The stack may move.
    pub fn make_room(self, Room { slots, frames }: Room) {
        // SAFETY: it raises nothing.
        unsafe { abi::luaJ_makeroom(self.0.as_ptr(), slots as i32, frames as i32) }
    }

    pub fn slots_in_use(self) -> u32 {
        ((self.frame().end().addr() - self.raw().stack.addr()) / size_of::<TValue>()) as u32
    }
}

impl Frame {
    fn raw<'a>(self) -> &'a mut abi::CallInfo {
        // SAFETY: the frame is alive, and each reference ends with the statement that takes it.
        unsafe { &mut *self.0.as_ptr() }
    }

    pub fn caller(self) -> Option<Frame> {
        NonNull::new(self.raw().previous).map(Frame)
    }

    pub fn place(self, slot: Slot) -> *mut TValue {
        self.raw().func.wrapping_add(slot.index())
    }

    pub fn slot_at(self, place: *mut TValue) -> Slot {
        Slot((place.addr().saturating_sub(self.raw().func.addr()) / size_of::<TValue>()) as u32)
    }

    /// `slot` is one that the function uses.
    pub fn get(self, slot: Slot) -> Value {
        // SAFETY: a function's slots are on the stack, where the collector leaves nothing dead.
        unsafe { Value::new(*self.place(slot)) }
    }

    pub fn kind(self, slot: Slot) -> Kind {
        // SAFETY: a function's slots are on the stack.
        kind_of(unsafe { (*self.place(slot)).tag })
    }

    /// `slot` is within the extent that compiled code checked on entry.
    pub fn set(self, slot: Slot, value: GuestValue) {
        // SAFETY: the slot is on the stack. Its padding links to-be-closed variables, so the fields
        // are written one by one.
        unsafe {
            ((*self.place(slot)).payload, (*self.place(slot)).tag) =
                (value.payload, tag_of(value.kind))
        };
    }

    pub fn closure(self) -> Closure {
        self.get(FUNCTION_SLOT).as_closure().expect("the frame is a Lua function's")
    }

    pub fn proto(self) -> Proto {
        self.closure().proto()
    }

    /// The instruction before the saved pc, which is the one that ran last while profiling.
    pub fn previous_pc(self) -> Option<Pc> {
        let bytes = self.raw().savedpc.addr().wrapping_sub(self.proto().code().as_ptr().addr());
        ((bytes / size_of::<u32>()) as Pc).checked_sub(1)
    }

    pub fn set_next_pc(self, pc: Pc) {
        self.raw().savedpc = self.proto().code().as_ptr().wrapping_add(pc as usize);
    }

    pub fn extra_argument_count(self) -> u32 {
        self.raw().nextraargs as u32
    }

    pub fn end(self) -> *mut TValue {
        self.raw().top
    }

    pub fn set_end(self, end: *mut TValue) {
        self.raw().top = end;
    }

    pub fn mark_tail_called(self) {
        self.raw().callstatus |= abi::CIST_TAIL;
    }

    pub fn mark_metamethod(self) {
        self.raw().callstatus |= abi::CIST_FRESH | abi::CIST_FINISH;
    }

    pub fn mark_resumed(self) {
        self.raw().callstatus |= abi::CIST_RESUMED;
    }

    /// Keeps line and count hooks from seeing the next instruction. `luaJ_profile` does the rest.
    pub fn hide_next_instruction(self) {
        self.set_profiled(true);
        self.raw().callstatus |= abi::CIST_HOOKYIELD;
    }

    pub fn is_profiled(self) -> bool {
        self.raw().callstatus & abi::CIST_PROFILE != 0
    }

    pub fn set_profiled(self, profiled: bool) {
        let raw = self.raw();
        raw.callstatus =
            raw.callstatus & !abi::CIST_PROFILE | if profiled { abi::CIST_PROFILE } else { 0 };
        if profiled {
            raw.trap = 1;
        }
    }
}
