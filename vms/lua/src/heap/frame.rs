//! The frames of Lua functions. A frame is a `CallInfo`, and the slots from its `func` on.

use super::handle::handle;
use super::{closure::Closure, proto::Proto, value::Value};
use crate::abi::{self, TValue};
use crate::bytecode::FUNCTION_SLOT;
use crate::schema::{kind_of, tag_of};
use jitd_agent::GuestValue;
use jitd_agent::ir::{Kind, Pc, Slot};

handle!(Frame(abi::CallInfo));

impl Frame {
    pub fn caller(self) -> Option<Frame> {
        Frame::wrap(self.raw().previous)
    }

    pub fn and_callers(self) -> impl Iterator<Item = Frame> {
        std::iter::successors(Some(self), |frame| frame.caller())
    }

    pub fn place(self, slot: Slot) -> *mut TValue {
        self.raw().func.wrapping_add(slot.index())
    }

    pub fn slot_at(self, place: *mut TValue) -> Slot {
        Slot((place.addr().saturating_sub(self.raw().func.addr()) / size_of::<TValue>()) as u32)
    }

    /// Reads a slot, which must be one that the function uses.
    pub fn get(self, slot: Slot) -> Value {
        // SAFETY: a function's slots are on the stack, where the collector leaves nothing dead.
        unsafe { Value::new(*self.place(slot)) }
    }

    pub fn kind(self, slot: Slot) -> Kind {
        // SAFETY: a function's slots are on the stack.
        kind_of(unsafe { (*self.place(slot)).tag })
    }

    /// Writes a slot, which must be within the extent that compiled code checked on entry.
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
        self.update(|raw| raw.savedpc = self.proto().code().as_ptr().wrapping_add(pc as usize));
    }

    pub fn extra_argument_count(self) -> u32 {
        self.raw().nextraargs as u32
    }

    pub fn end(self) -> *mut TValue {
        self.raw().top
    }

    pub fn set_end(self, end: *mut TValue) {
        self.update(|raw| raw.top = end);
    }

    /// Whether its function was called as a debug hook.
    pub fn is_hook(self) -> bool {
        self.caller().is_some_and(|caller| caller.raw().callstatus & abi::CIST_HOOKED != 0)
    }

    pub fn set_extra_argument_count(self, count: u32) {
        self.update(|raw| raw.nextraargs = count as i32);
    }

    /// Makes it the frame of a C function, on which most other methods must not be called.
    pub fn mark_c(self) {
        self.update(|raw| raw.callstatus = abi::CIST_C);
    }

    pub fn is_c(self) -> bool {
        self.raw().callstatus & abi::CIST_C != 0
    }

    pub fn mark_tail_called(self) {
        self.update(|raw| raw.callstatus |= abi::CIST_TAIL);
    }

    pub fn mark_metamethod(self) {
        self.update(|raw| raw.callstatus |= abi::CIST_FRESH | abi::CIST_FINISH);
    }

    pub fn mark_resumed(self) {
        self.update(|raw| raw.callstatus |= abi::CIST_RESUMED);
    }

    /// Keeps line and count hooks from seeing the next instruction. `luaJ_profile` does the rest.
    pub fn hide_next_instruction(self) {
        self.set_profiled(true);
        self.update(|raw| raw.callstatus |= abi::CIST_HOOKYIELD);
    }

    pub fn is_profiled(self) -> bool {
        self.raw().callstatus & abi::CIST_PROFILE != 0
    }

    pub fn set_profiled(self, profiled: bool) {
        self.update(|raw| match profiled {
            true => (raw.callstatus, raw.trap) = (raw.callstatus | abi::CIST_PROFILE, 1),
            false => raw.callstatus &= !abi::CIST_PROFILE,
        });
    }
}
