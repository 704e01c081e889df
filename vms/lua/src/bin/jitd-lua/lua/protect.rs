//! Turns Lua's `longjmp` into a `Result`.

use std::ffi::{CStr, c_int};
use std::ptr;

use super::error::{Error, Result};
use super::ffi::*;

type Operation<'a> = &'a mut dyn FnMut() -> c_int;

/// Runs `operation` as a C function, whose stack starts with the top `arguments` values. It returns
/// how many values it leaves in their place.
///
/// # Safety
/// `state` is open and has that many values. While `operation` calls anything that can raise an
/// error, none of its locals has a destructor. What it captures is out of the jump's way.
pub unsafe fn protect(
    state: *mut State,
    arguments: c_int,
    mut operation: impl FnMut() -> c_int,
) -> Result<()> {
    let mut operation: Operation = &mut operation;
    // SAFETY: there is room for both pushes, and `operation` outlives the call that uses it.
    unsafe {
        if lua_checkstack(state, 2) == 0 {
            return Err(Error::stack_overflow());
        }
        lua_pushcclosure(state, enter, 0);
        lua_rotate(state, -(arguments + 1), 1);
        lua_pushlightuserdata(state, (&raw mut operation).cast());
        let status = hidden_from_hooks(state, || {
            lua_pcallk(state, arguments + 1, LUA_MULTRET, 0, 0, ptr::null())
        });
        check(state, status)
    }
}

unsafe extern "C" fn enter(state: *mut State) -> c_int {
    // SAFETY: `protect` passes its operation as the last argument.
    unsafe {
        let operation = lua_touserdata(state, -1).cast::<Operation>();
        lua_settop(state, -2);
        (*operation)()
    }
}

/// Stock `lua` makes no such calls, so a script's call and return hooks must not see them.
///
/// # Safety
/// `state` is open.
unsafe fn hidden_from_hooks(state: *mut State, call: impl FnOnce() -> c_int) -> c_int {
    // SAFETY: the hook that is put back is the one that the state had.
    unsafe {
        let mask = lua_gethookmask(state);
        let muted = mask & !(LUA_MASKCALL | LUA_MASKRET);
        if muted == mask {
            return call();
        }
        let (hook, count) = (lua_gethook(state), lua_gethookcount(state));
        lua_sethook(state, hook, muted, count);
        let status = call();
        // A metamethod may have set a hook of its own.
        if lua_gethookmask(state) == muted {
            lua_sethook(state, hook, mask, count);
        }
        status
    }
}

/// Pops the error object, if `status` says that there is one.
///
/// # Safety
/// `status` comes from the latest load or protected call on `state`.
pub unsafe fn check(state: *mut State, status: c_int) -> Result<()> {
    if status == LUA_OK {
        return Ok(());
    }
    // SAFETY: the object is on top. Only a number's conversion can raise an error, and a
    // string's bytes last until it is popped.
    let text = unsafe {
        if lua_type(state, -1) == LUA_TNUMBER {
            protect(state, 1, || {
                lua_tolstring(state, 1, ptr::null_mut());
                1
            })?;
        }
        let text = lua_tolstring(state, -1, ptr::null_mut());
        let text = (!text.is_null()).then(|| CStr::from_ptr(text).to_bytes().to_vec());
        lua_settop(state, -2);
        text
    };
    Err(Error { text, is_syntax: status == LUA_ERRSYNTAX })
}
