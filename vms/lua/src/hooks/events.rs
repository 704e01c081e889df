//! The functions that C calls, as declared in `csrc/ljit.h`.
//!
//! Nothing here raises a Lua error, so no `longjmp` crosses these frames.

use crate::heap::Thread;
use crate::heap::{Object, Proto, Str};
use crate::profile::profiler;
use crate::state::jit::{self, Jit};
use crate::state::record::Prototype;
use std::ffi::c_int;

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_close(_jit: Option<Box<Jit>>) {}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_exiting(jit: Option<&Jit>) {
    jit.inspect(|jit| jit.vm.save_profiles());
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_tick(jit: Option<&Jit>, thread: Thread, pc: c_int) -> usize {
    jit.and_then(|jit| jit.tick(thread, pc as u32)).map_or(0, |entry| entry.address())
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_called(jit: Option<&Jit>) {
    jit.inspect(|jit| jit.vm.count_direct_call());
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_profile(jit: Option<&Jit>, thread: Thread, pc: c_int) {
    jit.inspect(|jit| profiler::record(jit, thread, pc as u32));
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_hooked(jit: Option<&Jit>, thread: Thread, ticks: c_int) {
    jit.inspect(|jit| jit.note_hooked(thread, ticks as u64));
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_cramped(jit: Option<&Jit>) {
    if let Some(jit) = jit {
        jit.vm.agent().note_obstacle(jit::SMALL_STACK);
    }
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_freed(jit: Option<&Jit>, object: Object) {
    jit.inspect(|jit| jit.forget(object));
    object.as_proto().inspect(|&proto| Prototype::detach(proto));
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_cloned(jit: Option<&Jit>, proto: Proto) {
    jit.inspect(|jit| jit.note_second_closure(proto));
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_tampered(jit: Option<&Jit>, proto: Proto) {
    jit.inspect(|jit| {
        jit.invalidate_proto(
            proto,
            jit::is_untampered(proto),
            "had a variable set by the debug library",
        )
    });
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_changed(
    jit: Option<&Jit>,
    writer: Option<Thread>,
    subject: usize,
    key: Option<Str>,
) {
    jit.inspect(|jit| jit.note_change(subject, key, || writer?.place()));
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_stopped_allocating(jit: Option<&Jit>) {
    let cause = || "the allocator was replaced, or ran out of memory".into();
    jit.inspect(|jit| jit.vm.agent().invalidate(jit::has_own_allocator(jit.global), cause));
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_metered(jit: Option<&Jit>) {
    let cause = || "a count hook was set".into();
    jit.inspect(|jit| jit.vm.agent().invalidate(jit::is_unmetered(jit.global), cause));
}

#[unsafe(no_mangle)]
extern "C" fn jitd_lua_is_watched(jit: Option<&Jit>, table: usize, key: Option<Str>) -> c_int {
    jit.is_some_and(|jit| jit.watches.is_active(table, key)).into()
}
