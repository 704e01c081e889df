//! Lua errors, copied out of the state.

use std::ffi::c_int;
use std::ptr;

use super::ffi::*;

pub type Result<T> = std::result::Result<T, Error>;

pub struct Error {
    pub(super) text: Option<Vec<u8>>,
    pub(super) is_syntax: bool,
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
