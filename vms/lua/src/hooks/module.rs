//! The Rust half of the `jitd` module, which `csrc/ljit_module.c` calls.

use crate::abi::{JitEntry, LUA_TBOOLEAN, LUA_TNUMBER, LUA_TSTRING};
use crate::heap::Proto;
use crate::state::Jit;
use jitd_agent::{Agent, Setting};
use std::ffi::c_int;

/// Where C wants an entry of a list.
type Out<'a> = &'a mut std::mem::MaybeUninit<JitEntry>;

/// A state that is closing has no JIT, but the process's agent still has options and counters.
fn agent_of(jit: Option<&Jit>) -> Option<&Agent> {
    jit.map(|jit| jit.vm.agent()).or(Agent::of_process_if_made())
}

fn write_entry(found: Option<(&'static str, Setting)>, entry: Out) -> c_int {
    let Some((name, setting)) = found else { return 0 };
    let mut text = [0; _];
    let (lua_type, number) = match setting {
        Setting::Flag(flag) => (LUA_TBOOLEAN, flag.into()),
        Setting::Number(number) => (LUA_TNUMBER, number as i64),
        Setting::Text(bytes) => (
            LUA_TSTRING,
            text.iter_mut().zip(bytes).map(|(place, byte)| *place = byte).count() as i64,
        ),
        _ => (LUA_TBOOLEAN, true.into()),
    };
    let (name, namelength) = (name.as_ptr(), name.len());
    entry.write(JitEntry { name, namelength, lua_type, number, text });
    1
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_stat(jit: Option<&Jit>, index: c_int, entry: Out) -> c_int {
    let stat = agent_of(jit).and_then(|agent| agent.stats().named().nth(index as usize));
    write_entry(stat.map(|(name, count)| (name, Setting::Number(count))), entry)
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_option(jit: Option<&Jit>, index: c_int, entry: Out) -> c_int {
    write_entry(
        agent_of(jit).and_then(|it| it.options().named().into_iter().nth(index as usize)),
        entry,
    )
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_obstacle(jit: Option<&Jit>, index: c_int, entry: Out) -> c_int {
    let obstacle = agent_of(jit).and_then(|it| it.obstacles().into_iter().nth(index as usize));
    write_entry(obstacle.map(|it| (it.name(), Setting::Text(it.cause().into()))), entry)
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_enable(jit: Option<&Jit>, proto: Proto, is_enabled: c_int) {
    if let Some(jit) = jit {
        let function = &jit.record(proto, || None).function;
        if function.is_enabled() != (is_enabled != 0) {
            jit.vm.set_enabled(function, is_enabled != 0);
            proto.set_warm();
        }
    }
}
