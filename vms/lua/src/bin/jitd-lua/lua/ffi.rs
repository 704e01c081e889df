//! The part of `lua.h`, `lauxlib.h` and `lualib.h` that the command line uses.

pub use jitd_lua::constants::*;
use std::ffi::{c_char, c_int, c_void};

#[repr(C)]
pub struct State {
    _opaque: [u8; 0],
}

pub type CFunction = unsafe extern "C" fn(*mut State) -> c_int;
pub type Hook = unsafe extern "C" fn(*mut State, *mut c_void);

// These raise no Lua error.
unsafe extern "C" {
    pub static lua_ident: c_char;

    pub fn lua_checkstack(state: *mut State, slots: c_int) -> c_int;
    pub fn luaJ_closebeforeexit(state: *mut State);
    pub fn lua_gc(state: *mut State, what: c_int, ...) -> c_int;
    pub fn lua_gethook(state: *mut State) -> Option<Hook>;
    pub fn lua_gethookcount(state: *mut State) -> c_int;
    pub fn lua_gethookmask(state: *mut State) -> c_int;
    pub fn lua_gettop(state: *mut State) -> c_int;
    pub fn lua_pcallk(
        state: *mut State,
        arguments: c_int,
        results: c_int,
        handler: c_int,
        context: isize,
        continuation: *const c_void,
    ) -> c_int;
    pub fn lua_pushboolean(state: *mut State, value: c_int);
    /// Raises no error when `upvalues` is 0.
    pub fn lua_pushcclosure(state: *mut State, function: CFunction, upvalues: c_int);
    pub fn lua_pushlightuserdata(state: *mut State, pointer: *mut c_void);
    pub fn lua_rawgeti(state: *mut State, index: c_int, key: i64) -> c_int;
    pub fn lua_rotate(state: *mut State, index: c_int, by: c_int);
    pub fn lua_sethook(state: *mut State, hook: Option<Hook>, mask: c_int, count: c_int);
    /// Raises no error unless it drops a to-be-closed slot.
    pub fn lua_settop(state: *mut State, index: c_int);
    pub fn lua_touserdata(state: *mut State, index: c_int) -> *mut c_void;
    pub fn lua_type(state: *mut State, index: c_int) -> c_int;
    pub fn lua_typename(state: *mut State, tag: c_int) -> *const c_char;
    pub fn lua_warning(state: *mut State, message: *const c_char, continued: c_int);
    pub fn luaL_loadbufferx(
        state: *mut State,
        source: *const c_char,
        length: usize,
        name: *const c_char,
        mode: *const c_char,
    ) -> c_int;
}

// These may raise one, and so leave by `longjmp`.
unsafe extern "C" {
    pub fn lua_createtable(state: *mut State, items: c_int, fields: c_int);
    pub fn lua_error(state: *mut State) -> c_int;
    pub fn lua_getglobal(state: *mut State, name: *const c_char) -> c_int;
    pub fn lua_pushfstring(state: *mut State, format: *const c_char, ...) -> *const c_char;
    pub fn lua_pushlstring(state: *mut State, bytes: *const c_char, length: usize)
    -> *const c_char;
    pub fn lua_rawseti(state: *mut State, index: c_int, key: i64);
    pub fn lua_setfield(state: *mut State, index: c_int, key: *const c_char);
    pub fn lua_setglobal(state: *mut State, name: *const c_char);
    /// Raises no error unless the value is a number.
    pub fn lua_tolstring(state: *mut State, index: c_int, length: *mut usize) -> *const c_char;
    pub fn luaL_callmeta(state: *mut State, index: c_int, event: *const c_char) -> c_int;
    pub fn luaL_checkstack(state: *mut State, slots: c_int, message: *const c_char);
    pub fn luaL_error(state: *mut State, format: *const c_char, ...) -> c_int;
    pub fn luaL_len(state: *mut State, index: c_int) -> i64;
    pub fn luaL_loadfilex(state: *mut State, path: *const c_char, mode: *const c_char) -> c_int;
    pub fn luaL_openlibs(state: *mut State);
    pub fn luaL_tolstring(state: *mut State, index: c_int, length: *mut usize) -> *const c_char;
    pub fn luaL_traceback(state: *mut State, of: *mut State, message: *const c_char, level: c_int);
}
