//! Ctrl-C. A signal handler may do nothing to a state but set a hook, so the hook raises the error.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

use super::ffi::*;

/// The state to interrupt. It is open whenever `on_sigint` is installed.
static RUNNING: AtomicPtr<State> = AtomicPtr::new(ptr::null_mut());

/// Runs `call` with SIGINT turned into a Lua error. Afterwards SIGINT ends the process.
///
/// # Safety
/// `state` stays open during `call`, which returns normally.
pub(super) unsafe fn interruptible(state: *mut State, call: impl FnOnce() -> c_int) -> c_int {
    RUNNING.store(state, Ordering::Release);
    set_sigint(Some(on_sigint));
    let status = call();
    set_sigint(None);
    status
}

/// Delivers a Ctrl-C that the line editor read as a key.
pub fn raise_sigint() {
    // SAFETY: `raise` has no preconditions.
    unsafe { libc::raise(libc::SIGINT) };
}

fn set_sigint(handler: Option<extern "C" fn(c_int)>) {
    // SAFETY: all zeros is a valid `sigaction` with an empty mask, and the handler has the
    // signature that goes with these flags.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler.map_or(libc::SIG_DFL, |handler| handler as usize);
        // A second Ctrl-C ends code that never reaches the hook. There is no SA_RESTART, so that
        // the first one wakes a blocked read.
        action.sa_flags = libc::SA_RESETHAND;
        libc::sigaction(libc::SIGINT, &action, ptr::null_mut());
    }
}

extern "C" fn on_sigint(_signal: c_int) {
    let any_event = LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT;
    // SAFETY: the state is open, and Lua allows `lua_sethook` in a signal handler.
    unsafe { lua_sethook(RUNNING.load(Ordering::Acquire), Some(raise_interrupted), any_event, 1) };
}

unsafe extern "C" fn raise_interrupted(state: *mut State, _event: *mut c_void) {
    // SAFETY: a hook may raise an error, and this frame has nothing to drop.
    unsafe {
        lua_sethook(state, None, 0, 0);
        luaL_error(state, c"interrupted!".as_ptr());
    }
}
