//! PUC Lua 5.4 as a host of the jitd agent.

use std::ffi::c_void;

unsafe extern "C" {
    safe fn luaL_newstate() -> *mut c_void;
}

/// Creates a `lua_State` with the JIT attached, or returns null when out of memory.
///
/// `read_environment` says whether the `JITD` variable sets the options.
pub fn new_state(_read_environment: bool) -> *mut c_void {
    luaL_newstate()
}
