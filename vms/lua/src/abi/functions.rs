//! The C functions that Rust calls. Those that only compiled code calls are in `runtime::routines`.

use super::structs::{CallInfo, GlobalState, LuaState, Proto, TValue};
use std::ffi::{c_char, c_int};

unsafe extern "C" {
    pub safe static luaJ_dummynode: usize;

    pub safe fn luaJ_standalone();
    pub safe fn luaJ_newbarestate() -> *mut LuaState;
    pub safe fn luaJ_uncompiled() -> isize;
    pub fn luaE_extendCI(state: *mut LuaState, raise: c_int) -> *mut CallInfo;
    pub fn luaG_getfuncline(proto: *const Proto, pc: c_int) -> c_int;
    pub fn luaO_chunkid(out: *mut c_char, source: *const u8, length: usize);
    pub fn luaV_finishOp(state: *mut LuaState);
    pub fn luaJ_whereis(
        state: *mut LuaState,
        line: &mut c_int,
        name: &mut *const c_char,
    ) -> *mut Proto;
    pub fn luaJ_calledas(state: *mut LuaState) -> *const c_char;
    pub fn luaJ_collect(state: *mut LuaState) -> c_int;
    pub fn luaJ_reservestack(state: *mut LuaState, slots: c_int, frames: c_int);
    pub fn luaJ_reserve(global: *mut GlobalState) -> c_int;
    pub fn luaJ_newobject(global: *mut GlobalState, tag: c_int, size: usize) -> usize;
    pub fn luaJ_fillclosure(
        state: *mut LuaState,
        new: u64,
        of: *mut Proto,
        parent: u64,
        base: *mut TValue,
    );
    pub fn luaJ_newstring(state: *mut LuaState, text: *const u8, length: usize) -> usize;
    pub fn luaJ_findbuiltins(chunk: *const c_char, found: *mut usize, count: c_int);
}
