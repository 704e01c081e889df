//! Gives each new Lua state its JIT.

use crate::abi;
use crate::heap::Global;
use crate::state::jit::Jit;
use jitd_agent::{Agent, Options};
use std::cell::RefCell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;

enum Choice {
    OfProcess,
    Given(Agent),
    NoJit,
}

thread_local! {
    /// `lua_newstate` has no parameter for it. It has no destructor, since noting one takes memory.
    static CHOICE: RefCell<ManuallyDrop<Choice>> =
        const { RefCell::new(ManuallyDrop::new(Choice::OfProcess)) };
}

fn choosing<T>(choice: Choice, make_state: impl FnOnce() -> T) -> T {
    let before = CHOICE.replace(ManuallyDrop::new(choice));
    let made = make_state();
    drop(ManuallyDrop::into_inner(CHOICE.replace(before)));
    made
}

fn agent_of_process(options: fn() -> Options) -> &'static Agent {
    Agent::of_process(|| {
        let mut options = options();
        options.vm = "lua".into();
        options.interpreter = vec!["luaV_execute".into()];
        options
    })
}

/// Creates a `lua_State` on the process's agent, or returns null when out of memory.
///
/// On the first call, `read_environment` says whether the `JITD` variable sets the options.
pub fn new_state(read_environment: bool) -> *mut c_void {
    let options = if read_environment { Options::from_environment } else { Options::default };
    new_state_with(agent_of_process(options))
}

/// Creates a `lua_State` on the given agent, or returns null when out of memory.
pub fn new_state_with(agent: &Agent) -> *mut c_void {
    abi::luaJ_standalone();
    choosing(Choice::Given(agent.clone()), || abi::luaL_newstate().cast())
}

pub fn without_jit<T>(make_state: impl FnOnce() -> T) -> T {
    choosing(Choice::NoJit, make_state)
}

/// `jitd_lua_close` takes the result back.
#[unsafe(no_mangle)]
extern "C" fn jitd_lua_attach(global: Global) -> Option<Box<Jit>> {
    let chosen = CHOICE.with_borrow(|choice| match &**choice {
        Choice::OfProcess => Some(agent_of_process(Options::from_environment).clone()),
        Choice::Given(agent) => Some(agent.clone()),
        Choice::NoJit => None,
    });
    let jit = Jit::new(&chosen?, global);
    jit.set_cold_counts();
    jit.vm.cold_count().map(|_| Box::new(jit))
}
