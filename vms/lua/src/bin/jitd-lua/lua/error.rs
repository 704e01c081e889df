//! Lua errors, copied out of the state.

use std::ffi::{CStr, c_int};
use std::ptr;

use super::ffi::*;
use super::protect::protect;

pub type Result<T> = std::result::Result<T, Error>;

pub struct Error {
    text: Option<Vec<u8>>,
    is_syntax: bool,
}

impl Error {
    /// The error object, if it was a string or a number.
    pub fn text(&self) -> Option<&[u8]> {
        self.text.as_deref()
    }

    pub fn message(&self) -> &[u8] {
        self.text().unwrap_or(b"(error message not a string)")
    }

    /// Whether the parser ran out of text, so that another line could help.
    pub fn is_unfinished_source(&self) -> bool {
        self.is_syntax && self.message().ends_with(b"<eof>")
    }

    pub(super) fn stack_overflow() -> Self {
        Self { text: Some(b"stack overflow".to_vec()), is_syntax: false }
    }

    /// Pops the error object, if `status` says that there is one.
    ///
    /// # Safety
    /// `status` comes from the latest load or protected call on `state`.
    pub(super) unsafe fn check(state: *mut State, status: c_int) -> Result<()> {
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
        Err(Self { text, is_syntax: status == LUA_ERRSYNTAX })
    }
}

/// The message handler for chunks: adds a traceback, unless the error object describes itself.
pub(super) unsafe extern "C" fn describe(state: *mut State) -> c_int {
    // SAFETY: Lua calls this with the error object at index 1, and no local has a destructor.
    unsafe {
        let message = match lua_type(state, 1) {
            LUA_TSTRING | LUA_TNUMBER => lua_tolstring(state, 1, ptr::null_mut()),
            _ if luaL_callmeta(state, 1, c"__tostring".as_ptr()) != 0
                && lua_type(state, -1) == LUA_TSTRING =>
            {
                return 1;
            }
            tag => {
                let format = c"(error object is a %s value)";
                lua_pushfstring(state, format.as_ptr(), lua_typename(state, tag))
            }
        };
        luaL_traceback(state, state, message, 1);
    }
    1
}
