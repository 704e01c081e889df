//! Loading code, running it and using its results.

use std::ffi::{CStr, CString, c_int};
use std::marker::PhantomData;
use std::ptr;

use super::error::{self, Error, Result};
use super::ffi::*;
use super::interrupt::interruptible;
use super::protect::{check, protect};
use super::state::Lua;

/// A stack that holds a function and then its arguments.
pub struct Call<'lua>(*mut State, PhantomData<&'lua mut Lua>);

/// A stack that holds the message handler and then what a call returned.
pub struct Results<'lua>(*mut State, PhantomData<&'lua mut Lua>);

impl Lua {
    pub fn load(&mut self, source: &[u8], chunk_name: &CStr) -> Result<Call<'_>> {
        let state = self.begin();
        let (start, length) = (source.as_ptr().cast(), source.len());
        // SAFETY: the length is that of `source`, and the parser catches its own errors.
        unsafe {
            let status = luaL_loadbufferx(state, start, length, chunk_name.as_ptr(), ptr::null());
            check(state, status)?;
        }
        Ok(Call(state, PhantomData))
    }

    /// Loads the file at `path`, or standard input.
    pub fn load_file(&mut self, path: Option<&CStr>) -> Result<Call<'_>> {
        let state = self.begin();
        let path = path.map_or(ptr::null(), CStr::as_ptr);
        // SAFETY: the operation has no locals. Loading pushes a function or a message.
        unsafe {
            protect(state, 0, || match luaL_loadfilex(state, path, ptr::null()) {
                LUA_OK => 1,
                _ => lua_error(state),
            })?;
        }
        Ok(Call(state, PhantomData))
    }

    /// Prepares a call of whatever the global `require` is by now.
    pub fn require(&mut self, module: &[u8]) -> Result<Call<'_>> {
        let state = self.begin();
        // SAFETY: the operation has no locals, and the length is that of `module`.
        unsafe {
            protect(state, 0, || {
                lua_getglobal(state, c"require".as_ptr());
                lua_pushlstring(state, module.as_ptr().cast(), module.len());
                2
            })?;
        }
        Ok(Call(state, PhantomData))
    }
}

impl<'lua> Call<'lua> {
    /// Passes the items of the global `arg`, which earlier code may have changed.
    pub fn with_script_arguments(self) -> Result<Self> {
        let state = self.0;
        // SAFETY: the locals are integers, and the stack is grown before the items are pushed.
        unsafe {
            protect(state, 0, || {
                if lua_getglobal(state, c"arg".as_ptr()) != LUA_TTABLE {
                    return luaL_error(state, c"'arg' is not a table".as_ptr());
                }
                // `__len` may say anything. The bound is far above what a stack can hold.
                let count = luaL_len(state, 1).clamp(0, 1 << 30) as c_int;
                luaL_checkstack(state, count + 1, c"too many arguments to script".as_ptr());
                for key in 1..=count {
                    lua_rawgeti(state, 1, key.into());
                }
                count
            })?;
        }
        Ok(self)
    }

    /// Makes the call. Ctrl-C interrupts it, and its error has a traceback.
    pub fn run(self) -> Result<Results<'lua>> {
        let state = self.0;
        // SAFETY: there is room for the handler, which goes under the function. The call is
        // protected.
        unsafe {
            if lua_checkstack(state, 1) == 0 {
                return Err(Error::stack_overflow());
            }
            let arguments = lua_gettop(state) - 1;
            lua_pushcclosure(state, error::describe, 0);
            lua_rotate(state, 1, 1);
            let status = interruptible(state, || {
                lua_pcallk(state, arguments, LUA_MULTRET, 1, 0, ptr::null())
            });
            check(state, status)?;
        }
        Ok(Results(state, PhantomData))
    }
}

impl Results<'_> {
    /// Assigns the first result, or nil, to a global.
    pub fn set_global(self, name: &[u8]) -> Result<()> {
        let state = self.0;
        // Names come from the command line, so they hold no NUL.
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the stack always has room for two values, and the operation has no locals.
        unsafe {
            lua_settop(state, 2);
            protect(state, 1, || {
                lua_setglobal(state, name.as_ptr());
                0
            })
        }
    }

    /// Passes the results, if any, to the global `print`. The outer error comes from looking it up,
    /// the inner one from calling it.
    pub fn print(self) -> Result<Result<()>> {
        let state = self.0;
        // SAFETY: the operation has no locals. The function goes under the results, and its call is
        // protected.
        unsafe {
            let count = lua_gettop(state) - 1;
            if count == 0 {
                return Ok(Ok(()));
            }
            protect(state, 0, || {
                lua_getglobal(state, c"print".as_ptr());
                1
            })?;
            lua_rotate(state, 2, 1);
            Ok(check(state, lua_pcallk(state, count, 0, 0, 0, ptr::null())))
        }
    }
}
