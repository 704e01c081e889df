//! What `csrc/ljit_module.c` calls.

use crate::heap::Proto;
use crate::state::jit::Jit;
use jitd_agent::{Agent, Setting};
use std::ffi::c_int;

const BOOLEAN: c_int = 1;
const NUMBER: c_int = 3;
const STRING: c_int = 4;

/// `JitEntry`. For a string, `number` is its length.
#[repr(C)]
struct Entry {
    name: *const u8,
    name_length: usize,
    kind: c_int,
    number: i64,
    text: [u8; libc::PATH_MAX as usize],
}

/// A state has no JIT while that is off.
fn agent_of(jit: Option<&Jit>) -> Option<&Agent> {
    jit.map(|jit| jit.vm.agent()).or(Agent::of_process_if_made())
}

fn give(found: Option<(&'static str, Setting)>, entry: *mut Entry) -> c_int {
    let Some((name, setting)) = found else { return 0 };
    let mut text = [0; _];
    let (kind, number) = match setting {
        Setting::Flag(flag) => (BOOLEAN, flag.into()),
        Setting::Number(number) => (NUMBER, number as i64),
        Setting::Text(bytes) => {
            (STRING, text.iter_mut().zip(bytes).map(|(place, byte)| *place = byte).count() as i64)
        }
        _ => (BOOLEAN, true.into()),
    };
    // SAFETY: C passes room for an entry.
    unsafe {
        entry.write(Entry { name: name.as_ptr(), name_length: name.len(), kind, number, text })
    };
    1
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_stat(jit: Option<&Jit>, index: c_int, entry: *mut Entry) -> c_int {
    let stat = agent_of(jit).and_then(|agent| agent.stats().named().nth(index as usize));
    give(stat.map(|(name, count)| (name, Setting::Number(count))), entry)
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_option(jit: Option<&Jit>, index: c_int, entry: *mut Entry) -> c_int {
    give(agent_of(jit).and_then(|it| it.options().named().into_iter().nth(index as usize)), entry)
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_obstacle(jit: Option<&Jit>, index: c_int, entry: *mut Entry) -> c_int {
    let obstacle = agent_of(jit).and_then(|it| it.obstacles().into_iter().nth(index as usize));
    give(obstacle.map(|it| (it.name(), Setting::Text(it.cause().into()))), entry)
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_enable(jit: Option<&Jit>, proto: Proto, is_enabled: c_int) {
    if let Some(jit) = jit {
        let function = &jit.prototype(proto, || None).function;
        if function.is_enabled() != (is_enabled != 0) {
            jit.vm.set_enabled(function, is_enabled != 0);
            proto.set_warm();
        }
    }
}
