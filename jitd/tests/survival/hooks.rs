//! Count hooks that only the C API can set: from a signal handler, and ones that yield.

use crate::host::*;
use crate::lua::{Lua, State};
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::SeqCst};

const MASK_COUNT: c_int = 8;
type Hook = unsafe extern "C" fn(State, *mut c_void);

unsafe extern "C" {
    fn lua_sethook(state: State, hook: Option<Hook>, mask: c_int, count: c_int);
    fn lua_gethookmask(state: State) -> c_int;
    fn lua_pushboolean(state: State, truth: c_int);
    fn lua_yieldk(state: State, results: c_int, _: isize, _: usize) -> c_int;
}

static WATCHED: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static TURNS_UNDER_HOOK: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" fn remove_itself(state: State, _: *mut c_void) {
    TURNS_UNDER_HOOK.store(0, SeqCst);
    // SAFETY: Lua passes a live state.
    unsafe { lua_sethook(state, None, 0, 0) }
}

extern "C" fn on_signal(_: c_int) {
    let state = WATCHED.load(SeqCst);
    // SAFETY: the state is running on this thread, and Lua allows both in a signal handler.
    unsafe {
        if !state.is_null() && lua_gethookmask(state) == 0 {
            lua_sethook(state, Some(remove_itself), MASK_COUNT, 100);
        }
    }
}

/// Says whether a hook has stayed for longer than its count allows.
extern "C" fn is_hook_overdue(state: State) -> c_int {
    WATCHED.store(state, SeqCst);
    // SAFETY: Lua passes a live state, with room for a result.
    unsafe {
        let is_set = lua_gethookmask(state) != 0;
        lua_pushboolean(state, (is_set && TURNS_UNDER_HOOK.fetch_add(1, SeqCst) > 100).into());
    }
    1
}

#[test]
fn a_hook_that_a_signal_handler_sets_is_never_lost() {
    let run = survive("sync", || {
        let lua = Lua::new();
        lua.define(c"is_hook_overdue", is_hook_overdue);
        // SAFETY: the handler is fit for a signal, and the timer signals this thread alone.
        unsafe {
            libc::signal(libc::SIGALRM, on_signal as *const () as usize);
            let (mut event, mut timer): (libc::sigevent, _) = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGALRM);
            event.sigev_notify_thread_id = libc::gettid();
            assert_eq!(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer), 0);
            let every = libc::timespec { tv_sec: 0, tv_nsec: 100_000 };
            let times = libc::itimerspec { it_interval: every, it_value: every };
            assert_eq!(libc::timer_settime(timer, 0, &times, std::ptr::null_mut()), 0);
        }
        let outcome = lua.run("for _ = 1, 1e7 do if is_hook_overdue() then return 'lost' end end");
        WATCHED.store(std::ptr::null_mut(), SeqCst);
        println!("{outcome}");
    });
    assert!(run.stat("osr_entries") > 0, "{}", run.log);
}

unsafe extern "C" fn yield_once(state: State, _: *mut c_void) {
    // SAFETY: a count hook may yield, which returns here.
    unsafe {
        lua_sethook(state, None, 0, 0);
        lua_yieldk(state, 0, 0, 0);
    }
}

extern "C" fn preempt(state: State) -> c_int {
    // SAFETY: Lua passes a live state.
    unsafe { lua_sethook(state, Some(yield_once), MASK_COUNT, 100) };
    0
}

#[test]
fn a_coroutine_is_compiled_after_its_hook_has_yielded_and_gone() {
    let run = survive("sync", || {
        let lua = Lua::new();
        lua.define(c"preempt", preempt);
        let sum = lua.run(
            "local sum = coroutine.wrap(function()
               preempt()
               local sum = 0 for i = 1, 100000 do sum = sum + i end return sum
             end)
             assert(sum() == nil) return sum()",
        );
        println!("{sum}");
    });
    assert!(run.stat("osr_entries") > 0, "{}", run.log);
}
