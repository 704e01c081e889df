//! Opening, setting up and closing the state.

use std::ffi::{CStr, c_int};
use std::path::Path;
use std::ptr;

use super::error::{Error, Result};
use super::ffi::*;
use super::protect::protect;

/// An open state, closed when dropped.
pub struct Lua(*mut State);

impl Lua {
    /// Returns `None` when out of memory. The collector starts out stopped.
    pub fn new(read_environment: bool, script: Option<&Path>) -> Option<Self> {
        let state = jitd_lua::new_state(read_environment, script).cast::<State>();
        if state.is_null() {
            return None;
        }
        // SAFETY: the state is open.
        unsafe { lua_gc(state, LUA_GCSTOP) };
        Some(Self(state))
    }

    /// Starts an operation: returns the state with an empty stack, which has room for 20 values.
    pub(super) fn begin(&mut self) -> *mut State {
        // SAFETY: the state is open, and nothing here marks a slot as to-be-closed.
        unsafe { lua_settop(self.0, 0) };
        self.0
    }

    /// Runs `body` as a C function. Stock `lua` has such a frame under every chunk, which scripts
    /// count on when they read a traceback or ask whether they are the main program.
    pub fn in_base_frame<T>(&mut self, mut body: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let state = self.begin();
        let mut outcome = Err(Error::stack_overflow());
        // SAFETY: `body` has only this module's safe methods, and no Lua error escapes those.
        unsafe {
            protect(state, 0, || {
                outcome = body(self);
                0
            })?;
        }
        outcome
    }

    /// `read_environment` says whether `LUA_PATH` and `LUA_CPATH` apply.
    pub fn open_libraries(&mut self, read_environment: bool) -> Result<()> {
        let state = self.begin();
        // SAFETY: the operation has no locals.
        unsafe {
            protect(state, 0, || {
                if !read_environment {
                    lua_pushboolean(state, 1);
                    lua_setfield(state, LUA_REGISTRYINDEX, c"LUA_NOENV".as_ptr());
                }
                luaL_openlibs(state);
                0
            })
        }
    }

    /// Sets the global `arg`, with `arguments[origin]` at index 0.
    pub fn set_arg(&mut self, arguments: &[&CStr], origin: usize) -> Result<()> {
        let state = self.begin();
        let positive = arguments.len().saturating_sub(origin + 1);
        // SAFETY: the iterators have no destructors, and the table stays at index 1.
        unsafe {
            protect(state, 0, || {
                lua_createtable(state, positive as c_int, origin as c_int + 1);
                for (key, argument) in (-(origin as i64)..).zip(arguments) {
                    lua_pushlstring(state, argument.as_ptr(), argument.count_bytes());
                    lua_rawseti(state, 1, key);
                }
                lua_setglobal(state, c"arg".as_ptr());
                0
            })
        }
    }

    pub fn start_generational_collector(&mut self) {
        let state = self.begin();
        // SAFETY: LUA_GCGEN takes two ints, for which 0 keeps the default.
        unsafe {
            lua_gc(state, LUA_GCRESTART);
            lua_gc(state, LUA_GCGEN, 0 as c_int, 0 as c_int);
        }
    }

    pub fn enable_warnings(&mut self) {
        // SAFETY: the state is open, and the message is a C string.
        unsafe { lua_warning(self.begin(), c"@on".as_ptr(), 0) };
    }

    /// Returns `global` as `tostring` would, or `default` if it is nil.
    pub fn prompt(&mut self, global: &CStr, default: &[u8]) -> Result<Vec<u8>> {
        let state = self.begin();
        let mut text = ptr::null();
        // SAFETY: the operation has no locals. It returns the string, which keeps `text` alive.
        unsafe {
            protect(state, 0, || {
                if lua_getglobal(state, global.as_ptr()) != LUA_TNIL {
                    text = luaL_tolstring(state, 1, ptr::null_mut());
                }
                1
            })?;
            Ok(if text.is_null() { default } else { CStr::from_ptr(text).to_bytes() }.to_vec())
        }
    }
}

impl Drop for Lua {
    fn drop(&mut self) {
        // SAFETY: the state is open, and nothing borrows it any more.
        unsafe { luaJ_closebeforeexit(self.0) };
    }
}

/// The release and copyright line of the Lua that is linked in.
pub fn version() -> &'static [u8] {
    // SAFETY: `lua_ident` is a constant C string.
    let ident = unsafe { CStr::from_ptr(&raw const lua_ident) }.to_bytes();
    // It reads "$LuaVersion: <line> $$LuaAuthors: <names> $".
    let field = ident.strip_prefix(b"$LuaVersion: ").unwrap_or(ident);
    field.split(|&byte| byte == b'$').next().unwrap_or(field).trim_ascii_end()
}
