//! Gives each new Lua state its JIT.

use crate::abi;
use crate::deopt::LuaHost;
use crate::heap::{Global, Thread};
use crate::inspector::LuaInspector;
use crate::schema::schema;
use crate::state::{Jit, warm};
use jitd_agent::{Agent, GuestThread, Options, Vm, service_of_script};
use std::ffi::c_void;
use std::path::Path;

/// Where LuaRocks and distributions install modules.
const LIBRARIES: [&str; 3] = ["/share/lua/", "/lua_modules/", "/.luarocks/"];

fn agent_of_process(options: impl FnOnce() -> Options) -> &'static Agent {
    Agent::of_process(|| {
        let mut options = options();
        options.vm = "lua".into();
        options.libraries = LIBRARIES.map(String::from).into();
        options.interpreter = vec!["luaV_execute".into()];
        options
    })
}

/// Creates a `lua_State` on the process's agent, or returns null when out of memory.
///
/// On the first call, `read_environment` says whether the `JITD` variable sets the options, and `script` names the service.
pub fn new_state(read_environment: bool, script: Option<&Path>) -> *mut c_void {
    new_state_with(agent_of_process(|| {
        let mut options =
            if read_environment { Options::from_environment() } else { Options::default() };
        options.program = script.and_then(service_of_script);
        options
    }))
}

/// Creates a `lua_State` on the given agent, or returns null when out of memory.
pub fn new_state_with(agent: &Agent) -> *mut c_void {
    abi::luaJ_standalone();
    let state = abi::luaJ_newbarestate();
    if !state.is_null() {
        // SAFETY: the state has just been made.
        attach(agent, unsafe { Thread::at(state as usize) }.global());
    }
    state.cast()
}

/// Attaches a state that an embedder or a C module has made with `lua_newstate`.
#[unsafe(no_mangle)]
extern "C" fn jitd_lua_attach(global: Global) {
    attach(agent_of_process(Options::from_environment), global);
}

/// The state owns its JIT until `jitd_lua_close`. It has one even while that is off, since `jitd set` can switch it on.
fn attach(agent: &Agent, global: Global) {
    let jit = Jit::new(Vm::new(agent, schema(), LuaHost), global);
    warm::set_first_countdown(&jit.vm, global);
    agent.inspect_with(LuaInspector);
    global.set_jit(Box::into_raw(Box::new(jit)).cast());
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_new_thread(root: usize) {
    GuestThread::add_current(root);
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_close(_jit: Option<Box<Jit>>) {}
