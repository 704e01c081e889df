//! A Lua state on the scenario's agent, with a workload that compiles, deopts and invalidates.

use crate::harness::eventually;
use crate::host::{agent, is_jit_on, stats};
use std::ffi::{CStr, CString, c_char, c_int, c_void};

pub type State = *mut c_void;
pub type Allocator = unsafe extern "C" fn(*mut c_void, *mut c_void, usize, usize) -> *mut c_void;
type Native = extern "C" fn(State) -> c_int;

unsafe extern "C" {
    fn luaL_openlibs(state: State);
    fn luaL_loadstring(state: State, text: *const c_char) -> c_int;
    fn lua_pcallk(state: State, args: c_int, results: c_int, _: c_int, _: isize, _: usize)
    -> c_int;
    fn luaL_tolstring(state: State, index: c_int, length: *mut usize) -> *const c_char;
    fn lua_settop(state: State, index: c_int);
    fn lua_pushcclosure(state: State, function: Native, upvalues: c_int);
    fn lua_setglobal(state: State, name: *const c_char);
    fn lua_setallocf(state: State, allocator: Allocator, data: *mut c_void);
    fn lua_getallocf(state: State, data: *mut *mut c_void) -> Allocator;
    fn lua_close(state: State);
}

const WORKLOAD: &str = "scale = 2
    local function area(w, h) return w * h * scale end
    function total(w) local sum = 0 for h = 1, 100 do sum = sum + area(w, h) end return sum end";

pub struct Lua(State);

impl Lua {
    pub fn new() -> Lua {
        let lua = Lua(jitd_lua::new_state_with(agent()));
        // SAFETY: the state is new, and there is memory for the libraries.
        unsafe { luaL_openlibs(lua.0) };
        lua.run(WORKLOAD);
        lua
    }

    /// Returns the chunk's first result as text.
    pub fn run(&self, chunk: &str) -> String {
        let chunk = CString::new(chunk).unwrap();
        // SAFETY: the chunk runs protected, and its result is copied before it leaves the stack.
        unsafe {
            let failed = luaL_loadstring(self.0, chunk.as_ptr()) != 0
                || lua_pcallk(self.0, 0, 1, 0, 0, 0) != 0;
            let text = CStr::from_ptr(luaL_tolstring(self.0, -1, std::ptr::null_mut()));
            let text = text.to_string_lossy().into_owned();
            lua_settop(self.0, 0);
            assert!(!failed, "{text}");
            text
        }
    }

    pub fn define(&self, name: &CStr, function: Native) {
        // SAFETY: the stack is empty, so it has room.
        unsafe {
            lua_pushcclosure(self.0, function, 0);
            lua_setglobal(self.0, name.as_ptr());
        }
    }

    /// Returns the allocator that it replaces.
    ///
    /// # Safety
    ///
    /// `wrapper` either fails, or passes its arguments on to that allocator.
    pub unsafe fn wrap_allocator(&self, wrapper: Allocator) -> Allocator {
        let mut data = std::ptr::null_mut();
        // SAFETY: every block still comes from the original, and goes back to it.
        unsafe {
            let original = lua_getallocf(self.0, &mut data);
            lua_setallocf(self.0, wrapper, data);
            original
        }
    }

    pub fn total(&self) -> String {
        self.run("return total(3)")
    }

    /// Repeats the workload until a call enters compiled code, or until a compile fails.
    pub fn warm(&self) -> String {
        let (before, total) = (stats(), self.total());
        eventually("the workload is compiled", || {
            assert_eq!(self.total(), total);
            !is_jit_on()
                || stats().compile_failures > before.compile_failures
                || self.enters_total_at_its_start()
        });
        total
    }

    /// Then the one entry is the call's, since the loop and the callee are part of that unit.
    fn enters_total_at_its_start(&self) -> bool {
        let before = stats();
        self.run("for _ = 1, 10 do total(3) end");
        let after = stats();
        after.call_entries == before.call_entries + 10
            && (after.osr_entries, after.deopts) == (before.osr_entries, before.deopts)
    }

    /// Fails a guard, and then breaks an assumption.
    pub fn change(&self) -> String {
        self.run("local wide = total(1.5); scale = scale + 1; return wide .. ' ' .. total(3)")
    }

    pub fn work(&self) {
        println!("{} {}", self.warm(), self.change());
    }
}

impl Drop for Lua {
    fn drop(&mut self) {
        // SAFETY: nothing uses the state after this.
        unsafe { lua_close(self.0) };
    }
}
